import { HawserError } from "../../core/errors.js";
import { newJobId } from "../../core/identity.js";
import { stateFolder } from "../../core/state.js";
import { checkNames } from "../../core/validate.js";
import { registration } from "../../git/registration.js";
import { whileOwning } from "../../ledger/owners.js";
import { SETTING_NAMES } from "../plan.js";
import { checkArgsKnown } from "./any-program.js";
import { AttemptRun } from "./attempt-run.js";
import type { Heir } from "./heir.js";
import { checkSandbox, findOrigin, newRecord } from "./new-record.js";
import { type AttemptRecord, isResumable, versionFor } from "./record.js";
import { AttemptStore, findAttempt, type StoredAttempt } from "./store.js";
import { takeOver } from "./take-over.js";
import type { AttemptOptions, AttemptResult, ResumeOptions } from "./types.js";

const SCRIPT_NAMES = ["setup", "setupTimeoutMs", "setupSandbox", "setupLimits", "check", "checkTimeoutMs"];
export const RESUME_NAMES = [
  ...SETTING_NAMES,
  ...SCRIPT_NAMES,
  "keep",
  "maxKept",
  "maxIncludeBytes",
  "maxIncludeFiles",
];
export const ATTEMPT_NAMES = [...RESUME_NAMES, "with", "repo", "ref"];

/**
 * Runs an agent in a new git worktree, on a new branch. Afterwards the worktree is removed only if that loses nothing.
 * If the call fails after the attempt was recorded, `error.attempt` describes the attempt.
 */
export async function runAttempt(options: AttemptOptions): Promise<AttemptResult> {
  return runAttemptAs(newJobId(), options);
}

/** Works like `runAttempt`, for a caller that must know the id before the attempt starts. */
export async function runAttemptAs(id: string, options: AttemptOptions): Promise<AttemptResult> {
  await using _owning = whileOwning();
  const { run, attempt } = await recordAttempt(id, options);
  return await run.execute(attempt);
}

/** Checks the options, and records a new attempt. Its owner is this process, unless there is an `heir`. */
export async function recordAttempt(id: string, options: AttemptOptions, heir?: Heir) {
  checkNames("option", options, ATTEMPT_NAMES);
  const run = new AttemptRun(options, options.with);
  const origin = await findOrigin(options);
  const store = await AttemptStore.open(stateFolder(), "add");
  const limit = await store.worktreeLimit(run.maxKept);
  const record = await newRecord(id, run, origin);
  await checkSandbox(record);
  if (heir) record.owner = await heir([{ id, plan: run.plan }]);
  return { run, attempt: await store.add(record, limit) };
}

/** Continues an attempt's session with a new prompt. A worktree that was removed is made again from the attempt's branch. */
export async function resumeAttempt(id: string, options: ResumeOptions): Promise<AttemptResult> {
  await using _owning = whileOwning();
  const { run, attempt } = await recordResume(id, options);
  warnOfNewSession(attempt, run);
  return await run.execute(attempt);
}

/** Checks the options, and records that the attempt is active again. Its owner is this process, unless there is an `heir`. */
export async function recordResume(id: string, options: ResumeOptions, heir?: Heir) {
  checkNames("option", options, RESUME_NAMES);
  const attempt = await findAttempt(id);
  await takeOver(attempt);
  await checkResumable(attempt);
  checkArgsKnown(attempt.record, options);
  const { state, settings } = attempt.record;
  const run = runOfResume(attempt.record, options);
  const limit = state === "kept" ? undefined : await attempt.store.worktreeLimit(run.maxKept);
  // The set-up may run next, so a new sandbox must be on record before it.
  const { sandbox, limits, setupSandbox, setupLimits } = run.settings;
  const version = Math.max(versionFor(run.settings), attempt.record.check ? 3 : 1) as 1 | 2 | 3;
  const confined = version > 1 && { version, settings: { ...settings, sandbox, limits, setupSandbox, setupLimits } };
  await checkSandbox({ ...attempt.record, ...confined });
  const restarted = {
    reasons: [],
    error: null,
    savedRef: null,
    beforeCheck: undefined,
    ...confined,
    ...run.pendingCheck(attempt.record.check),
  };
  const handedOver = heir && { owner: await heir([{ id: attempt.record.id, plan: run.plan }]) };
  await attempt.update({ state: limit ? "creating" : "running", ...restarted, ...handedOver }, limit);
  return { run, attempt };
}

export function runOfResume({ agent, sessionId, settings }: AttemptRecord, options: ResumeOptions): AttemptRun {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  const merged = { ...settings, ...Object.fromEntries(given) } as ResumeOptions;
  return new AttemptRun(merged, agent, sessionId ?? undefined);
}

export function warnOfNewSession(attempt: StoredAttempt, { plan }: AttemptRun): void {
  if (attempt.record.sessionId || plan.adapter.isAnyProgram) return;
  const message = "The attempt had no session to resume, so the agent began a new one without the earlier prompt.";
  attempt.warnCaller({ code: "NEW_SESSION", message });
}

export async function checkResumable({ record, worktree }: StoredAttempt): Promise<void> {
  const { id, state, branch } = record;
  const refusal = (problem: string, advice = "Start a new attempt instead.") =>
    new HawserError("ATTEMPT_ENDED", `Attempt ${id} cannot be resumed, because ${problem}. ${advice}`);
  if (state === "removed") return;
  if (state === "lost") throw refusal("its folder is lost", `To build on its commits: hawser agent --ref ${branch}`);
  if (state !== "kept") throw refusal(`its state is "${state}"`);
  if (!isResumable(record)) throw refusal("the checkout or set-up of its worktree may be incomplete");
  const registered = await registration(worktree.shared, worktree.path);
  if (registered.is === "unknown") throw refusal("its repository may be gone", registered.reason);
  if (registered.is === "no") throw refusal("git no longer lists its folder as a worktree");
}
