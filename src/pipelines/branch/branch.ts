import { HawserError, type Warning } from "../../core/errors.js";
import { type ByteString, byteStringOf, textOf } from "../../files/names.js";
import type { Git } from "../../git/git.js";
import { commitTree } from "../../git/save.js";
import { stagedChanges, withChanges } from "../../git/trees.js";
import type { TreeState } from "../model.js";
import { CommitCopier } from "./commits.js";
import { Stager } from "./stager.js";
import { unpackRepository } from "./step-repository.js";
import { openTarget, sendCommits } from "./target.js";
import { treeOfFolder, withUncommitted } from "./uncommitted.js";

const MAX_SHOWN = 10;

/** Makes a branch from a run's snapshot. `scratch` is a git folder that has the snapshot of `state`. */
export async function makeBranch(repo: string, branch: string, scratch: Git, state: TreeState, runId: string) {
  const target = await openTarget(repo, scratch.cwd);
  const { git, staging } = target;
  if ((await git.try("check-ref-format", "--branch", branch)).code !== 0) {
    throw new HawserError("INVALID_OPTION", `Git does not allow a branch named ${JSON.stringify(branch)}.`);
  }
  const refusal = (problem: string) => new HawserError("INVALID_OPTION", `The repository in ${repo} ${problem}.`);
  if (!(await git.resolveCommit(state.commit))) {
    throw refusal(`lacks the run's commit, ${state.commit}. Fetch it, or name another repository with --repo`);
  }
  const ref = `refs/heads/${branch}`;
  if (await git.resolveCommit(ref)) throw refusal(`already has a branch ${branch}. Choose another name`);

  const steps = await unpackRepository(scratch, state, target);
  const stager = new Stager(target, scratch);
  const copier = new CommitCopier(staging, stager, state.filters ?? {}, [state.commit, ...steps.fetched]);
  const head = state.head ?? state.commit;
  const tip = await copier.copy(head);
  const { tree, excluded } = await withUncommitted(stager, state, tip, staging, steps.git);
  const isCommitted = tree === (await staging.line("rev-parse", `${tip}^{tree}`));
  const commit = isCommitted ? tip : await commitTree(staging, tree, [tip], `The changes of pipeline run ${runId}`);

  // The steps' other branches and stash entries get no ref. Their commits are copied, and a warning gives their ids.
  const others = new Map<string, string>();
  for (const [name, oid] of steps.tips) {
    const isStash = name.startsWith("stash@{");
    if (await copier.hasOwnCommits(oid, head)) others.set(textOf(name), await copier.copy(oid, isStash));
  }
  if (state.leftOut?.staged && steps.git) {
    const index = await withChanges(staging, head, await stagedChanges(steps.git, head));
    const saved = await commitTree(staging, index, [head], `The staged files of pipeline run ${runId}`);
    others.set("the staged files", await copier.copy(saved));
  }
  for (const path of state.leftOut?.submodules ?? []) {
    const files = await treeOfFolder(stager, staging, state, byteStringOf(path));
    const message = `The files of the submodule ${path} after pipeline run ${runId}`;
    others.set(`the files of the submodule ${path}`, await commitTree(staging, files, [], message));
  }
  await sendCommits(target, [commit, ...others.values()]);
  await steps.copyOtherObjects();
  await git.output("update-ref", ref, commit, "");
  return { commit, warnings: warningsOf(repo, others, excluded, stager) };
}

function warningsOf(repo: string, others: Map<string, string>, excluded: ByteString[], stager: Stager): Warning[] {
  const warnings: Warning[] = [];
  if (others.size > 0) {
    const named = Array.from(others, ([name, commit]) => `${name} at ${commit}`).join(", ");
    const message = `The steps left work that this branch lacks: ${named}. To keep a commit, run: git branch NAME COMMIT`;
    warnings.push({ code: "WORK_LEFT_OUT", message });
  }
  if (excluded.length > 0) {
    const more = excluded.length > MAX_SHOWN ? `, and ${excluded.length - MAX_SHOWN} more` : "";
    const named = excluded.slice(0, MAX_SHOWN).map(textOf).join(", ") + more;
    const message = `Git's exclude rules keep these new files off the branch: ${named}. The run's diff has them.`;
    warnings.push({ code: "WORK_LEFT_OUT", message });
  }
  for (const [name, path] of stager.missingFilters) {
    const message = `The repository in ${repo} has not set up the filter ${name}, so files such as ${path} are stored unfiltered. Check them before you push.`;
    warnings.push({ code: "FILTER_FAILED", message });
  }
  return warnings;
}
