import { errnoOf, HawserError, messageOf } from "../../core/errors.js";
import { counted } from "../../core/words.js";
import { textOf } from "../../files/names.js";
import { whileOwning } from "../../ledger/owners.js";
import { redactText } from "../../output/redact.js";
import { resumeAttempt } from "../attempts/attempt.js";
import { findAttempt } from "../attempts/store.js";
import { takeOver } from "../attempts/take-over.js";
import { moveOntoBranch, promptFor } from "./conflict.js";
import { type LandConflict, tryLanding } from "./landing.js";
import { type LandGuard, type LandPlan, planLanding } from "./plan.js";
import { openLandings, recoverLandings } from "./recover.js";
import { namedFiles, notLanded } from "./refusal.js";
import { chooseBranch } from "./target.js";
import { throwIfAborted } from "./trial.js";
import { takeLandingTurn } from "./turn.js";
import type { LandOptions, LandResult } from "./types.js";

/**
 * Adds the agent's own work, committed or not, to a branch as one commit, once the check has passed on the merged files.
 * A conflict rejects with `MERGE_CONFLICT`, a failed check with `CHECK_FAILED`, and a collision with uncommitted edits
 * with `WOULD_LOSE_WORK`. The branch and its checkout are then as they were. The attempt stays until it is discarded.
 */
export async function landAttempt(id: string, options: LandOptions = {}): Promise<LandResult> {
  return landGuarded(id, options, undefined);
}

/** Works like `landAttempt`, for a caller that may change only some files. */
export async function landGuarded(id: string, options: LandOptions, guard: LandGuard | undefined): Promise<LandResult> {
  const plan = planLanding(options, guard);
  const observerFailures = new Set<unknown>();
  const emit: LandPlan["emit"] = (event) =>
    plan.emit(event).catch((error: unknown) => {
      observerFailures.add(error);
      throw error;
    });
  try {
    return await landOrResolve(id, { ...plan, emit });
  } catch (error) {
    // A system error such as ENOSPC can reach this point only before the branch has moved, so nothing has landed.
    if (error instanceof HawserError || observerFailures.has(error) || errnoOf(error) === undefined) throw error;
    throw notLanded("LAND_REFUSED", `a file could not be read or written: ${messageOf(error)}.`, { cause: error });
  }
}

async function landOrResolve(id: string, plan: LandPlan): Promise<LandResult> {
  await using _owning = whileOwning();
  const { record, store } = await findAttempt(id);
  const place = {
    id: record.id,
    home: store.home,
    gitDir: record.gitDir,
    branch: await chooseBranch(record, plan.onto),
  };
  let outcome = await landInTurn(place, plan, plan.resolve !== false);
  if (outcome.status === "conflict" && plan.resolve) {
    await plan.emit({ type: "land", stage: "resolve", branch: place.branch });
    const prompt = promptFor(place.id, place.branch, outcome.paths, outcome.merge?.merged.messages ?? []);
    // Other landings may take their turns while the agent works.
    const { warnings } = await resumeAttempt(place.id, {
      ...plan.resolve,
      prompt,
      signal: plan.signal,
      onEvent: plan.emit,
    });
    outcome = await landInTurn(place, plan, false);
    if (outcome.status !== "conflict") outcome.warnings.unshift(...warnings);
  }
  if (outcome.status === "conflict") throw conflictError(place, outcome, plan);
  return outcome;
}

interface Place {
  id: string;
  home: string;
  gitDir: string;
  branch: string;
}

async function landInTurn({ id, home, gitDir, branch }: Place, plan: LandPlan, willResolve: boolean) {
  await using _turn = await takeLandingTurn(home, gitDir, branch, plan);
  await recoverLandings(home, await openLandings(home));
  for (let tries = 1; tries <= plan.maxTries; tries++) {
    throwIfAborted(plan.signal);
    const attempt = await findAttempt(id);
    await takeOver(attempt);
    const outcome = await tryLanding(attempt, branch, plan);
    if (outcome.status === "moved") continue;
    const merge = outcome.status === "conflict" && willResolve && outcome.merge;
    if (merge) await moveOntoBranch(attempt, merge.work, merge.tip, merge.merged);
    return outcome;
  }
  const problem = `${branch} moved while the work was being merged and checked, ${counted(plan.maxTries, "time")} in a row. Land again, or raise the limit (--max-tries, maxTries).`;
  throw notLanded("LAND_REFUSED", problem);
}

function conflictError(
  { id, branch }: Place,
  { paths, merge }: LandConflict,
  { onto, check, redact }: LandPlan,
): HawserError {
  const quoted = (word: string) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const flags = [
    ...(onto === undefined ? [] : ["--onto", quoted(branch)]),
    ...(check ? ["--check", quoted(redactText(check, redact))] : []),
    ...(check === false ? ["--no-check"] : []),
  ];
  const command = ["hawser agent land --resolve", ...flags, id].join(" ");
  const problem = merge ? `attempt ${id} conflicts with ${branch}` : `attempt ${id} still has conflict markers`;
  const message = `${problem}, in ${namedFiles(paths)}. To have the agent resolve that: ${command}`;
  return notLanded("MERGE_CONFLICT", message, { paths: paths.map(textOf) });
}
