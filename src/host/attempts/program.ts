// The program that owns detached attempts. It catches no signal, so when the host ends, they are `interrupted`.
import { text } from "node:stream/consumers";
import { runOfResume, warnOfNewSession } from "../../agents/attempts/attempt.js";
import { AttemptRun } from "../../agents/attempts/attempt-run.js";
import { findAttempt, type StoredAttempt } from "../../agents/attempts/store.js";
import { polling } from "../../core/async.js";
import { debug } from "../../core/debug.js";
import { hasCode, messageOf } from "../../core/errors.js";
import { MARKER_VARIABLE, parseOwner } from "../../core/identity.js";
import { whileOwning } from "../../ledger/owners.js";
import { ownerLiveness } from "../../process/liveness.js";
import { type DetachedRequest, type DetachedWork, decodeRequest, START_LIMIT_MS } from "./protocol.js";

const PAUSE_MS = 20;

export async function main(): Promise<void> {
  process.title = "hawser agent";
  const request = decodeRequest(await text(process.stdin));
  process.umask(request.umask);
  for (const name of new Set([...Object.keys(process.env), ...Object.keys(request.env)])) {
    if (name === MARKER_VARIABLE) continue;
    if (request.env[name] === undefined) delete process.env[name];
    else process.env[name] = request.env[name];
  }
  try {
    await using _owning = whileOwning();
    const attempts = await inherit(request);
    if (attempts) await perform(request.work, attempts);
  } catch (error) {
    // The failure is also on the attempt's record, unless the ledger is what failed.
    debug("a detached attempt failed", { error });
    process.stderr.write(`hawser: ${messageOf(error)}\n`);
    process.exitCode = 1;
  }
}

/** Waits until the caller has recorded the attempts under this process's pid, and then puts them under its lock. */
async function inherit({ ids, caller }: DetachedRequest): Promise<StoredAttempt[] | undefined> {
  const unlessMissing = (error: unknown) => (hasCode(error, "ATTEMPT_NOT_FOUND") ? undefined : Promise.reject(error));
  for await (const _ of polling(START_LIMIT_MS, PAUSE_MS)) {
    const isCallerGone = (await ownerLiveness(caller)) === "gone";
    const found = await Promise.all(ids.map((id) => findAttempt(id).catch(unlessMissing)));
    const own = found
      .filter((one) => one !== undefined)
      .filter(({ record }) => parseOwner(record.owner)?.pid === process.pid);
    if (own.length === ids.length) {
      for (const attempt of own) await attempt.updateOrWarn({ state: attempt.record.state });
      return own;
    }
    if (isCallerGone) break;
  }
  return undefined;
}

async function perform(work: DetachedWork, attempts: StoredAttempt[]): Promise<unknown> {
  const [attempt] = attempts as [StoredAttempt];
  if (work.kind === "new") return new AttemptRun(work.options, work.options.with).execute(attempt);
  if (work.kind === "fleet") return (await import("../../agents/fleet/fleet.js")).runQueued(attempts, work.options);
  const run = runOfResume(attempt.record, work.options);
  warnOfNewSession(attempt, run);
  return run.execute(attempt);
}
