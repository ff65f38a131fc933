import { sleep } from "../../../core/async.js";
import { HawserError, hasCode } from "../../../core/errors.js";
import * as is from "../../../core/rules.js";
import { stateFolder } from "../../../core/state.js";
import { abortSignal, checked, checkNames } from "../../../core/validate.js";
import { isActive } from "../record.js";
import { statusOf } from "../status.js";
import { AttemptStore, findAttempt, type StoredAttempt } from "../store.js";
import type { Attempt } from "../types.js";
import type { AttemptWaitOptions, WaitedAttempt } from "./types.js";

export const POLL_MS = 100;
/** One look can fail to tell whether the owner lives, as when this process is short of descriptors. */
const MAX_DOUBTFUL_LOOKS = 20;
const WAIT_LIMIT = is.numberWhere("a number of milliseconds, 0 or more", (ms) => ms >= 0);

/**
 * Waits until no process works on an attempt, whichever process started it. It does not reject for an attempt that
 * failed or for a timeout, so read `ok` and `ended`.
 */
export async function waitForAttempt(id: string, options: AttemptWaitOptions = {}): Promise<WaitedAttempt> {
  const { timeoutMs, signal } = checkedWait(options, Infinity);
  const deadline = performance.now() + timeoutMs;
  const looks = watchAttempt(id, signal);
  for (;;) {
    const { stored, status } = (await looks.next()).value;
    if (!isActive(status.state) || performance.now() >= deadline) return waitedOf(stored, status);
  }
}

export function checkedWait(options: AttemptWaitOptions, defaultMs: number) {
  checkNames("option", options, ["timeoutMs", "signal"]);
  const timeoutMs = checked("timeoutMs", options.timeoutMs ?? defaultMs, WAIT_LIMIT);
  return { timeoutMs, signal: abortSignal(options.signal) };
}

/** Looks at an attempt at once, and then after each pause. */
export async function* watchAttempt(
  idOrPrefix: string,
  signal: AbortSignal | undefined,
): AsyncGenerator<{ stored: StoredAttempt; status: Attempt }, never> {
  let id = idOrPrefix;
  for (let doubtfulLooks = 0; ; await sleep(POLL_MS)) {
    if (signal?.aborted) throw new HawserError("ABORTED", `The wait for attempt ${id} was aborted.`);
    const stored = await findAttempt(id);
    const status = await statusOf(stored);
    id = status.id;
    // The status is of a newer record if the owner has just finished.
    yield { stored: status.updatedAt === stored.record.updatedAt ? stored : await findAttempt(id), status };
    const doubt = status.reasons.find(({ kind }) => kind === "unknown");
    doubtfulLooks = doubt ? doubtfulLooks + 1 : 0;
    if (doubt && doubtfulLooks >= MAX_DOUBTFUL_LOOKS)
      throw new HawserError("ATTEMPT_BUSY", `hawser cannot wait for attempt ${id}, because it ${doubt.message}.`);
  }
}

export function waitedOf({ record }: StoredAttempt, status: Attempt): WaitedAttempt {
  const { state, error, answer, check } = status;
  const ended = !isActive(state);
  const isFinished = ended && state !== "interrupted" && error?.code !== "OWNER_DIED";
  const ok = isFinished && error === null && answer !== null && (check === null || check.ok === true);
  const ending = isFinished ? record.ending : undefined;
  const byMessage = new Map([...(ending?.warnings ?? []), ...status.warnings].map((one) => [one.message, one]));
  return { ok, ended, ...status, ...ending, warnings: [...byMessage.values()] };
}

/** Returns the attempt that an id or its start names, or all attempts of the fleet that it names. */
export async function attemptIdsOf(id: string): Promise<{ ids: string[]; isFleet: boolean }> {
  try {
    return { ids: [(await findAttempt(id)).record.id], isFleet: false };
  } catch (error) {
    if (!hasCode(error, "ATTEMPT_NOT_FOUND") || id === "") throw error;
    const store = await AttemptStore.open(stateFolder());
    const members = (await store.inFleets(id.toLowerCase())).map(({ record }) => record);
    const isAmbiguous = (await store.startingWith(id.toLowerCase())).length > 0;
    if (isAmbiguous || new Set(members.map(({ fleet }) => fleet)).size !== 1) throw error;
    return { ids: members.map((record) => record.id), isFleet: true };
  }
}
