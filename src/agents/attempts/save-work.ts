// Finds the work that removing an attempt would lose, and saves that work under a ref.
import { HawserError, messageOf } from "../../core/errors.js";
import { countedList } from "../../files/names.js";
import { addedFiles, submodulesWithWork } from "../../git/baseline.js";
import { independentCommits, listCommits, tipsOf } from "../../git/commits.js";
import { type Contents, readContents } from "../../git/contents.js";
import { withoutEncrypted } from "../../git/filters.js";
import { unreferencedCommits } from "../../git/losses.js";
import { commitTree, isInGitFolder, withExactFiles, writeTrees } from "../../git/save.js";
import { changesBetween } from "../../git/trees.js";
import type { Worktree } from "../../git/worktree.js";
import { savedChanges } from "./check/save.js";
import { commitsOfAttempt, ownChanges } from "./own-work.js";
import { isIncomplete } from "./record.js";
import type { StoredAttempt } from "./store.js";

export const MAX_IGNORED_BYTES = 256 * 1024 * 1024;

interface UnsavedWork {
  staged?: string | undefined;
  /** The tree of the files that are not ignored. */
  files?: string;
  /** The tree of all files, including ignored files. */
  allFiles?: string;
  /** The commits that only the worktree refers to, with HEAD first. */
  commits: string[];
}

export function notDiscarded({ record }: StoredAttempt, problem: string, errno?: string): HawserError {
  const message = `Attempt ${record.id} was not discarded: ${problem}`;
  return new HawserError("WOULD_LOSE_WORK", message, { path: record.worktree, errno });
}

/** Stores the worktree's files as git objects. Without `force`, it throws if a ref cannot hold some of the work. */
export async function collectWork(attempt: StoredAttempt, force: boolean): Promise<UnsavedWork> {
  const { worktree, record } = attempt;
  const { hasFolder, registered } = await worktree.locate();
  if (!registered && !hasFolder) return { commits: [] };
  if (!registered) {
    const problem = `git does not list ${worktree.path} as a worktree, so its files cannot be saved.`;
    throw notDiscarded(attempt, `${problem} Copy the files that you need, and then use --force.`);
  }
  if (registered.locked) {
    throw notDiscarded(attempt, `its worktree is locked. To unlock it, run: git worktree unlock ${registered.path}`);
  }
  const contents = hasFolder ? await readContents(worktree.git) : undefined;
  const { untracked, ignored } = await savableFiles(attempt, contents, force);
  const commits = await commitsIn(worktree);
  if (!contents) return { staged: await worktree.history.tryLine("write-tree"), commits };

  const trees = await writeTrees(worktree, contents, untracked);
  const head = await worktree.history.resolveCommit("HEAD");
  const changed = await changesBetween(worktree.shared, head ?? record.base, trees.files);
  const written = [...changed.keys()].filter((path) => contents.present.has(path)).concat(untracked);
  // A filter may lose content, so files are saved byte for byte. Encrypted files are not, because they hold secrets.
  const exact = [...(await withoutEncrypted(worktree.git, written)), ...ignored];
  return { ...trees, allFiles: await withExactFiles(worktree, trees.files, exact), commits };
}

/** Returns the new files to save. Work that no ref can hold is an error, or with `force` a warning. */
async function savableFiles(attempt: StoredAttempt, contents: Contents | undefined, force: boolean) {
  const { untracked = [], ignored = [] } = contents ? await addedFiles(attempt.worktree, contents) : {};
  const ignoredBytes = ignored.reduce((sum, path) => sum + (contents?.otherFiles.get(path)?.size ?? 0), 0);
  const nested = [...untracked, ...ignored].filter(isInGitFolder).map((path) => path.replace(/(?<=\.git)\/.*/is, ""));
  const repositories = [...new Set(nested), ...(await submodulesWithWork(attempt.worktree, contents))];
  const lost: string[] = [];
  if (repositories.length > 0) lost.push(countedList("submodule(s) or nested repositories", repositories));
  if (ignoredBytes > MAX_IGNORED_BYTES) lost.push(countedList("ignored file(s), over 256 MiB together", ignored));
  if (lost.length > 0) {
    const problem = `a git ref cannot hold ${lost.join("; or ")}. Copy the files that you need, and then use --force.`;
    if (!force) throw notDiscarded(attempt, problem);
    attempt.warnCaller({ code: "WORK_NOT_SAVED", message: `This work was not saved: ${lost.join("; and ")}.` });
  }
  return { untracked, ignored: ignoredBytes > MAX_IGNORED_BYTES ? [] : ignored };
}

/** Returns HEAD, followed by the commits that only the worktree refers to. */
export async function commitsIn(worktree: Worktree): Promise<string[]> {
  const head = await worktree.history.resolveCommit("HEAD");
  return [...(head ? [head] : []), ...(await unreferencedCommits(worktree))];
}

/**
 * Points `refs/hawser/discarded/ID` at a commit with every file. That commit's first parent lacks the ignored files, and
 * its other parents keep the index, every commit of the attempt, and the changes that were undone after its checks.
 * `tip` is the tip of the attempt's branch.
 */
export async function saveWork(attempt: StoredAttempt, tip: string | undefined, unsaved: UnsavedWork): Promise<void> {
  const { staged, files, allFiles, commits } = unsaved;
  const undone = await savedChanges(attempt);
  if (!files && !tip && commits.length === 0 && undone.length === 0) return;
  const { id, base, savedRef } = attempt.record;
  const git = attempt.worktree.shared;
  const ref = `refs/hawser/discarded/${id}`;
  const earlier = await git.resolveCommit(ref);
  const head = commits[0] ?? tip ?? base;
  // Deleting the branch deletes its reflog too.
  const logged = tip ? [tip, ...(await git.lines("rev-list", "--walk-reflogs", attempt.branchRef, "--"))] : [];
  // These commits may be only on another branch, which the user may delete once the attempt is saved.
  const made = tipsOf(await listCommits(git, await commitsOfAttempt(attempt), [base]));
  const work = files ? await commitTree(git, files, [head], `Uncommitted work of attempt ${id}`) : head;
  const parents = [work];
  if (staged && staged !== files) parents.push(await commitTree(git, staged, [head], `Staged in attempt ${id}`));
  parents.push(...(await independentCommits(git, [base, ...commits, ...made, ...logged])));
  parents.push(...undone);
  if (earlier) parents.push(earlier);

  let tree = allFiles ?? `${work}^{tree}`;
  let { savedWork } = attempt.record;
  if (earlier && savedRef && (!files || isIncomplete(attempt.record))) {
    // An interrupted discard saved files that may be gone by now, so its files stay on top.
    tree = `${earlier}^{tree}`;
    parents.unshift(`${earlier}^`);
    if (allFiles) parents.push(await commitTree(git, allFiles, [work], `What was left of attempt ${id}`));
  } else {
    savedWork = files || tip ? await commitOwnWork(attempt, files, work) : undefined;
    if (savedWork) parents.push(savedWork);
  }
  const saved = await commitTree(git, tree, parents, `All that attempt ${id} held`);
  await git.output("update-ref", ref, saved, earlier ?? "");
  await attempt.updateIfRoom({ savedRef: ref, savedWork });
}

/** Makes a commit whose diff is the agent's own work, because the reflog that identifies that work will be removed. */
async function commitOwnWork(attempt: StoredAttempt, files: string | undefined, work: string) {
  const { id, base } = attempt.record;
  const git = attempt.worktree.shared;
  // All of the work is saved in any case, so a failure here must not stop the discard.
  const { from, to } = await ownChanges(attempt, files).catch((error: unknown) => {
    const message = `Could not tell the agent's work from other changes, so the attempt's diff will show everything that differs from its base: ${messageOf(error)}`;
    attempt.warnCaller({ code: "CLEANUP_FAILED", message });
    return { from: base, to: files ?? work };
  });
  if (from === base && to === (files ?? work)) return undefined;
  const start = await commitTree(git, `${from}^{tree}`, [base], `What attempt ${id} took in from elsewhere`);
  return commitTree(git, `${to}^{tree}`, [start], `The agent's own work in attempt ${id}`);
}
