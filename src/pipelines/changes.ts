// What a run changed, from its snapshots alone.
import { HawserError } from "../core/errors.js";
import { checkNames, systemText } from "../core/validate.js";
import { directory } from "../exec/inherit.js";
import { FETCH } from "../git/fetch.js";
import { bytesOf, Git } from "../git/git.js";
import { patchBetween } from "../git/patch.js";
import type { Remote } from "../git/remote.js";
import { commitTree } from "../git/save.js";
import { Access } from "./access.js";
import { FoundRun } from "./found.js";
import type { TreeState } from "./model.js";
import { stepNamed } from "./read-logs.js";
import { finalState, runOf } from "./report.js";
import type { Where } from "./types.js";
import { scratchRepository } from "./workspace/merge.js";
import { Snapshots } from "./workspace/snapshots.js";

export interface ChangeOptions extends Where {
  /** Up to and with this step, even if it failed. Default: all that the steps that passed have left. */
  step?: string | undefined;
}

/** For `git apply` on the pinned commit. It has neither ignored files nor what the install changed. */
export async function runPatch(
  id: string,
  options: ChangeOptions & { stat?: boolean | undefined } = {},
): Promise<Buffer> {
  checkNames("option", options, ["temporal", "step", "stat"]);
  const patch = await withChanges(id, options, (git, { base, work }) => patchBetween(git, base, work, options.stat));
  return bytesOf(patch ?? "");
}

/** Makes a branch with one commit on the pinned one. It moves no other ref, and touches no files or index. */
export async function runBranch(
  id: string,
  branch: string,
  options: ChangeOptions & { repo?: string | undefined } = {},
): Promise<{ repo: string; branch: string; commit: string }> {
  checkNames("option", options, ["temporal", "step", "repo"]);
  const made = await withChanges(id, options, async (scratch, state, origin) => {
    const repo =
      options.repo === undefined && origin.isLocal ? origin.url : directory(systemText("repo", options.repo ?? "."));
    const git = new Git(repo);
    if ((await git.try("check-ref-format", "--branch", systemText("The branch", branch))).code !== 0)
      throw new HawserError("INVALID_OPTION", `Git does not allow a branch named ${JSON.stringify(branch)}.`);
    const refusal = (problem: string) => new HawserError("INVALID_OPTION", `The repository in ${repo} ${problem}.`);
    if (!(await git.commit(state.commit)))
      throw refusal(`lacks the run's commit, ${state.commit}. Fetch it, or give --repo`);
    if (await git.commit(`refs/heads/${branch}`)) throw refusal(`has a branch ${branch} already`);
    // A commit of its own, so that the run's outputs do not come along.
    await scratch.output("update-ref", "refs/work", await commitTree(scratch, state.work, [], "work"));
    await git.output(...FETCH, "--no-tags", scratch.cwd, "refs/work");
    const commit = await commitTree(git, state.work, [state.commit], `The changes of pipeline run ${id}`);
    await git.output("update-ref", `refs/heads/${branch}`, commit, "");
    return { repo, branch, commit };
  });
  if (made) return made;
  throw new HawserError("INVALID_OPTION", `Run ${id} has changed nothing, so there is no branch to make.`);
}

async function withChanges<T>(
  id: string,
  options: ChangeOptions,
  use: (git: Git, state: TreeState, origin: Remote) => Promise<T>,
): Promise<T | undefined> {
  await using found = await FoundRun.find(id, options);
  const data = await found.read();
  const { plan, records } = data;
  const step = options.step === undefined ? undefined : stepNamed(options.step, runOf(data).steps);
  const state = step ? records.get(step.name)?.state : finalState(plan, records);
  if (step && !state)
    throw new HawserError("INVALID_OPTION", `The step ${step.name} is ${step.status}, and left no snapshot.`);
  if (!state?.snapshot || state.work === state.base) return undefined;
  const access = new Access(plan.source);
  await using scratch = await scratchRepository(access, state.commit);
  await new Snapshots(found.home, plan.source.runKey, access).fetch(scratch.git, [state.snapshot]);
  return await use(scratch.git, state, access.repo);
}
