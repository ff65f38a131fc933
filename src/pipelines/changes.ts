// Gives a run's changes as a patch or a branch. It needs only the run's snapshots, and no workspace.
import { HawserError, type Warning } from "../core/errors.js";
import { checkNames, systemText, wholeNumber } from "../core/validate.js";
import { resolveDirectory } from "../exec/inherit.js";
import { byteStringOf, bytesOf } from "../files/names.js";
import type { Git } from "../git/git.js";
import type { GitRemote } from "../git/remote.js";
import { changesBetween, patchBetween, withChanges } from "../git/trees.js";
import { whileOwning } from "../ledger/owners.js";
import { GitAccess } from "./access.js";
import { makeBranch } from "./branch/branch.js";
import type { TaskRecord, TreeState } from "./model.js";
import { PIN, PREPARE } from "./planner.js";
import { findStep } from "./read-logs.js";
import { finalState, hasWork, locatedAttempts, runOf, stepsOf } from "./report.js";
import { type LocatedAttempt, recordOfStep, stepNameOf } from "./rounds.js";
import { RunHandle } from "./run-handle.js";
import type { StepResult, Where } from "./types.js";
import { rescueWorkspaces } from "./workspace/rescue.js";
import { type SnapshotInfo, Snapshots } from "./workspace/snapshots.js";

/** Selects the changes that `runPatch` and `runBranch` give. */
export interface ChangeOptions extends Where {
  /** Gives the changes up to and including this step, even if it did not pass. Default: all steps that passed. */
  step?: string | undefined;
  /** The attempt of `step`, from 1. Default: the attempt that passed, or else the latest that changed something. */
  attempt?: number | undefined;
}

/** The options of `runPatch`. */
export interface PatchOptions extends ChangeOptions {
  /** Gives a summary as `git diff --stat` does, in place of the patch. Default: false. */
  stat?: boolean | undefined;
}

/** The options of `runBranch`. */
export interface BranchOptions extends ChangeOptions {
  /** The repository that gets the branch. Default: the run's repository if it is local, or else the current one. */
  repo?: string | undefined;
}

/** The branch that `runBranch` made. */
export interface Branch {
  /** The path of the repository that has the branch. */
  repo: string;
  /** The branch's name. */
  branch: string;
  /** The commit at the branch's tip. */
  commit: string;
  /** Warnings about work that the branch lacks, and about files that were stored without their filter. */
  warnings: Warning[];
}

interface Fetched {
  git: Git;
  state: TreeState;
  origin: GitRemote;
  /** The state after the install, for an attempt that did not pass. Its patch then covers submodules' files too. */
  installed: TreeState | undefined;
}

/** Resolves to a patch for `git apply` on the pinned commit. It omits ignored files and the install's changes. */
export async function runPatch(id: string, options: PatchOptions = {}): Promise<Buffer> {
  return (await patchWithWarnings(id, options)).patch;
}

export async function patchWithWarnings(id: string, options: PatchOptions) {
  checkNames("option", options, ["temporal", "step", "attempt", "stat"]);
  const made = await withSnapshot(id, options, (fetched) => patchOf(fetched, options.stat));
  return made ?? { patch: Buffer.alloc(0), warnings: [] };
}

/**
 * Makes a branch with the steps' own commits, and one more commit for what they left uncommitted. It moves no other
 * ref, and touches no files or index.
 */
export async function runBranch(id: string, branch: string, options: BranchOptions = {}): Promise<Branch> {
  checkNames("option", options, ["temporal", "step", "attempt", "repo"]);
  const made = await withSnapshot(id, options, async ({ git, state, origin }) => {
    const useOrigin = options.repo === undefined && origin.isLocal;
    const repo = useOrigin ? origin.url : resolveDirectory(systemText("repo", options.repo ?? "."));
    return { repo, branch, ...(await makeBranch(repo, systemText("The branch", branch), git, state, id)) };
  });
  if (made) return made;
  throw new HawserError("INVALID_OPTION", `Run ${id} has changed nothing, so there is no branch to make.`);
}

/** Fetches the snapshot that the options select, and passes it to `use`. Resolves to `undefined` without changes. */
async function withSnapshot<T>(id: string, options: ChangeOptions, use: (fetched: Fetched) => Promise<T>) {
  const attempt = options.attempt === undefined ? undefined : wholeNumber("attempt", options.attempt, 1, 1e6);
  if (attempt !== undefined && options.step === undefined) {
    throw new HawserError("INVALID_OPTION", "An attempt belongs to a step. Name the step too.");
  }
  await using handle = await RunHandle.open(id, options);
  const data = await handle.read();
  const { plan, records } = data;
  const step = options.step === undefined ? undefined : findStep(options.step, runOf(data).steps);
  const planned = stepsOf(plan).find(({ name }) => name === step?.name);
  const record = planned && recordOfStep(planned, records);
  const commit = records.get(PIN)?.commit;
  if (step && (!record?.attempts.length || !commit)) throw noSnapshot(step);
  // A record has only the last attempt's state, and none if the attempt's owner was killed. The stores have them all.
  const isOnRecord =
    !step || (attempt === undefined && (step.status === "passed" || (record?.changed && record.state)));
  let state = step ? record?.state : finalState(data);
  if (!commit || (isOnRecord && !hasAnyWork(state))) return undefined;

  const { runKey } = plan.source;
  await using _owning = whileOwning();
  const endedStep = data.lifecycle === "running" ? undefined : step?.name;
  const unrescued = isOnRecord ? [] : await rescueWorkspaces(handle.home, { runKey, endedStep });
  const kept = unrescued.find(({ task }) => task === undefined || stepNameOf(task) === step?.name);
  if (kept) {
    const message = `The work of the step ${step?.name} is not saved yet, and is still in ${kept.path}/checkout: ${kept.reason}`;
    throw new HawserError("SNAPSHOT_FAILED", message, { path: kept.path });
  }
  const access = new GitAccess(plan.source);
  const snapshots = new Snapshots(handle.home, runKey, access);
  await using scratch = await access.scratchRepository(commit);
  const { git } = scratch;
  if (step && record && !isOnRecord) {
    state = pickState(await fetchAttempts(snapshots, git, locatedAttempts(data)(step.name)), step, record, attempt);
  }
  if (!state || !hasAnyWork(state)) return undefined;
  await snapshots.fetch(git, [state]);
  const hasPassed = !step || (step.status === "passed" && state.snapshot === record?.state?.snapshot);
  return await use({ git, state, origin: access.repo, installed: hasPassed ? undefined : records.get(PREPARE)?.state });
}

/** Fetches the snapshots of all of a step's rounds, the latest first. No attempt's number selects that of a repair. */
async function fetchAttempts(snapshots: Snapshots, git: Git, attempts: LocatedAttempt[]): Promise<SnapshotInfo[]> {
  const all: SnapshotInfo[] = [];
  for (const task of new Set(attempts.map((one) => one.task).reverse())) {
    const first = attempts.find((one) => one.task === task);
    const before = first ? first.attempt.number - first.numberInTask : 0;
    for (const info of await snapshots.fetchAllOf(git, task)) {
      all.push({ ...info, attempt: first?.repair ? 0 : before + info.attempt });
    }
  }
  return all;
}

function hasAnyWork(state: TreeState | undefined): boolean {
  return state !== undefined && (hasWork(state) || state.leftOut !== undefined);
}

/** `stored` has the step's snapshots, the latest first. */
function pickState(stored: SnapshotInfo[], step: StepResult, record: TaskRecord, attempt?: number): TreeState {
  if (attempt === undefined) {
    const state = stored.find(({ changed }) => changed)?.state ?? record.state ?? stored[0]?.state;
    if (state) return state;
    throw noSnapshot(step);
  }
  const recorded = attempt === record.attempts.length ? record.state : undefined;
  const state = stored.find((snapshot) => snapshot.attempt === attempt)?.state ?? recorded;
  if (state) return state;
  const numbers = [...new Set(stored.map((snapshot) => snapshot.attempt))].filter(Boolean).reverse();
  const others = numbers.length > 0 ? `These attempts did: ${numbers.join(", ")}.` : "No attempt of that step did.";
  throw new HawserError("INVALID_OPTION", `Attempt ${attempt} of the step ${step.name} left no snapshot. ${others}`);
}

function noSnapshot({ name, status }: StepResult): HawserError {
  return new HawserError("INVALID_OPTION", `The step ${name} left no snapshot. Its status is ${status}.`);
}

async function patchOf({ git, state, installed }: Fetched, stat: boolean | undefined) {
  const { base, work, files, leftOut } = state;
  const submodules = leftOut?.submodules ?? [];
  let patch = work === base ? "" : await patchBetween(git, base, work, stat);
  if (installed && submodules.length > 0) {
    const changes = [...(await changesBetween(git, installed.files, files))];
    const inside = changes.filter(([path]) => submodules.some((folder) => path.startsWith(`${byteStringOf(folder)}/`)));
    patch += await patchBetween(git, installed.files, await withChanges(git, installed.files, new Map(inside)), stat);
  }
  const missing = installed ? [] : submodules.map((submodule) => `changes inside the submodule ${submodule}`);
  if (leftOut?.staged) missing.unshift("contents that are only in git's index");
  if (leftOut?.commits) missing.unshift("commits on another branch or in the stash");
  const message = `The steps left work that this patch lacks: ${missing.join(", ")}. To get it, use hawser pipeline branch.`;
  const warnings: Warning[] = missing.length > 0 ? [{ code: "WORK_LEFT_OUT", message }] : [];
  return { patch: bytesOf(patch), warnings };
}
