// One try at landing: merge, check, and then the last step. The caller holds the repository's turn.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { HawserError, messageOf } from "../../core/errors.js";
import { newTreeMarker } from "../../core/identity.js";
import { bestEffort } from "../../core/settle.js";
import { privateFolder } from "../../core/state.js";
import { type ByteString, textOf } from "../../files/names.js";
import { RescueGuardian } from "../../process/rescue-guardian.js";
import { reservePort } from "../attempts/port.js";
import { gitSandboxOf } from "../attempts/record.js";
import type { StoredAttempt } from "../attempts/store.js";
import { landedPaths } from "./collisions.js";
import { unresolvedFiles, warnOfUnmarkedConflicts } from "./conflict.js";
import { IndexLock } from "./index-lock.js";
import { LANDINGS, LandJournal } from "./journal.js";
import { inspectCheckout, takeLastStep } from "./last-step.js";
import { commitMerged, type MergedWork, mergeWork } from "./merge.js";
import { checkScriptOf, type LandPlan } from "./plan.js";
import { removeLanding, settleLanding } from "./recover.js";
import { landRefsOf } from "./refs.js";
import { findTarget, type LandTarget } from "./target.js";
import { checkTrial, exportFiles, moveTrialTo, throwIfAborted } from "./trial.js";
import type { LandResult } from "./types.js";
import { earlierLanding, type LandWork, storeWork, workOf } from "./work.js";

export interface LandConflict {
  status: "conflict";
  paths: ByteString[];
  /** This is absent if the agent left markers after an earlier conflict. */
  merge?: { work: LandWork; tip: string; merged: MergedWork };
}

type TryOutcome = LandResult | LandConflict | { status: "moved" };

export async function tryLanding(attempt: StoredAttempt, branch: string, plan: LandPlan): Promise<TryOutcome> {
  const { id, gitDir, settings } = attempt.record;
  const { home } = attempt.store;
  const [target, work] = await Promise.all([findTarget(attempt, branch), workOf(attempt)]);
  const earlier = await earlierLanding(attempt, target.tip);
  if (earlier?.work.to === work.to) return { ...resultOf(attempt, target, "already"), commit: earlier.commit };
  // After a resume, only the work since the last landing is merged.
  const from = earlier?.work.from === work.from ? earlier.work.to : work.from;
  if (from === work.from) await warnOfUnmarkedConflicts(attempt, work, branch);
  if (from === work.to) return resultOf(attempt, target, "empty");
  const unresolved = await unresolvedFiles(attempt, work);
  if (unresolved.length > 0) return { status: "conflict", paths: unresolved };

  const marker = newTreeMarker();
  const folder = join(await privateFolder(home, LANDINGS), marker);
  const journal = new LandJournal(folder, { version: 1, attempt: id, gitDir, sandbox: gitSandboxOf(settings) });
  await using _guardian = new RescueGuardian(home, "land-rescue", marker);
  await fs.mkdir(folder, 0o700);
  try {
    await journal.write(undefined);
    return await mergeAndLand(attempt, journal, target, { work, from }, plan);
  } finally {
    // A last step that could not be settled needs its journal.
    if (!journal.isUnsettled) await bestEffort("remove a landing's worktree", removeLanding(journal), "CLEANUP_FAILED");
  }
}

async function mergeAndLand(
  attempt: StoredAttempt,
  journal: LandJournal,
  target: LandTarget,
  { work, from }: { work: LandWork; from: string },
  plan: LandPlan,
): Promise<TryOutcome> {
  const { record } = attempt;
  const { branch, tip, checkout } = target;
  const { trial } = journal;
  const { signal, emit, redact } = plan;
  const script = checkScriptOf(plan, record);
  await emit({ type: "land", stage: "merge", branch });
  attempt.warnCaller(...(await trial.add(tip, record.repo, signal)).warnings);
  const merged = await mergeWork(trial.writingGit.with({ signal }), tip, { from, to: work.to });
  if (!merged.isClean) return { status: "conflict", paths: merged.conflicts, merge: { work, tip, merged } };
  const paths = await landedPaths(trial.shared, tip, merged.tree);
  if (paths.length === 0) return resultOf(attempt, target, "already");
  plan.guard?.(
    checkout?.path,
    paths.map(({ path }) => textOf(path)),
  );
  // A collision is reported before the check, which may take long. The last step looks again.
  if (checkout) {
    await new IndexLock(journal, checkout).awaitFree();
    if ((await trial.shared.resolveCommit(`refs/heads/${branch}`)) !== tip) return { status: "moved" };
    await inspectCheckout(attempt, journal, checkout, paths);
  }
  const commit = await commitMerged(attempt, merged.tree, tip, plan.message);
  attempt.warnCaller(...(await moveTrialTo(trial, commit, signal)));
  if (checkout) await exportFiles(journal, paths);

  let check: LandResult["check"] = null;
  if (script !== undefined) {
    await emit({ type: "land", stage: "check", branch });
    const settings = { ...record.settings, ...plan.settings };
    using reserved = await reservePort(record.port, (warning) => attempt.warnCaller(warning));
    const env = { ...(reserved && { PORT: `${reserved.port}`, HAWSER_PORT: `${reserved.port}` }), ...plan.env };
    check = await checkTrial(trial, commit, { ...record, settings }, script, { signal, emit, env, redact });
    attempt.worktree.afterCommand();
  }
  await emit({ type: "land", stage: "update", branch });
  throwIfAborted(signal);
  await storeWork(attempt, `${landRefsOf(record.id).landed}/${commit}`, work);
  const step = { branch, previous: tip, commit, checkout, paths: [] };
  const failures: unknown[] = [];
  await takeLastStep(attempt, journal, step, paths).catch((error: unknown) => failures.push(error));
  if (await settle(attempt, journal)) {
    return { ...resultOf(attempt, target, "landed"), commit, check, paths: paths.map(({ path }) => textOf(path)) };
  }
  const [failure] = failures;
  if (failures.length === 0) return { status: "moved" };
  if (failure instanceof HawserError) throw failure;
  throw new HawserError("LAND_REFUSED", `Nothing was landed: ${messageOf(failure)}.`, { cause: failure });
}

async function settle({ store }: StoredAttempt, journal: LandJournal): Promise<boolean> {
  try {
    return await settleLanding(store.home, journal);
  } catch (cause) {
    journal.isUnsettled = true;
    const message = `The landing could be neither finished nor rolled back: ${messageOf(cause)}. Mend that, and once this process has ended, run: hawser reconcile`;
    throw new HawserError("CLEANUP_FAILED", message, { cause });
  }
}

function resultOf(
  attempt: StoredAttempt,
  { branch, tip, checkout }: LandTarget,
  status: LandResult["status"],
): LandResult {
  const { record, warnings } = attempt;
  return {
    id: record.id,
    status,
    branch,
    commit: null,
    previous: tip,
    checkout: checkout?.path ?? null,
    paths: [],
    check: null,
    warnings,
  };
}
