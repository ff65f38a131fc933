// Hands a conflict to the agent, and afterwards finds the markers that the agent left.
import { HawserError } from "../../core/errors.js";
import { type ByteString, textOf } from "../../files/names.js";
import { addedFiles } from "../../git/baseline.js";
import { readContents } from "../../git/contents.js";
import type { Git } from "../../git/git.js";
import { commitTree, writeTrees } from "../../git/save.js";
import { changesBetween, isDeletion } from "../../git/trees.js";
import { mergeTrees } from "../../git/work/merge.js";
import { checkResumable } from "../attempts/attempt.js";
import { forgetSetupEdits } from "../attempts/setup-edits.js";
import type { StoredAttempt } from "../attempts/store.js";
import type { MergedWork } from "./merge.js";
import { landRefsOf } from "./refs.js";
import { MAX_NAMED_FILES } from "./refusal.js";
import { type LandWork, storedWork, storeWork } from "./work.js";

const MARKER = "^((<{7,}|>{7,}|[|]{7,})( .*)?|={7})\r?$";
const MAX_PROMPT_LINES = 200;
/** The commit of the earlier work has such a trailer for each conflict that has no markers. */
const UNMARKED = "Hawser-Unmarked-Conflict: ";
const MAX_UNMARKED_FILES = 200;

/**
 * Moves the attempt onto `tip`, as a rebase would, with the merged files and their markers as its work. The agent's
 * next run then sees the whole branch, and its result merges without that conflict.
 */
export async function moveOntoBranch(attempt: StoredAttempt, work: LandWork, tip: string, merged: MergedWork) {
  await checkResumable(attempt);
  const { worktree, branchRef } = attempt;
  const { id, state, reasons } = attempt.record;
  const { beforeResolve } = landRefsOf(id);
  // The work from before an earlier conflict may have a file that its resolution dropped.
  const earlier = await worktree.shared.resolveCommit(beforeResolve);
  const marked = await countMarkers(worktree.shared, merged.tree);
  const unmarked = [...new Set(merged.conflicts)].filter((path) => !marked.has(path)).slice(0, MAX_UNMARKED_FILES);
  const notes = unmarked.map((path) => `${UNMARKED}${encodeURI(path)}`);
  await storeWork(attempt, beforeResolve, work, { earlier, notes });
  const commit = await commitTree(worktree.shared, merged.tree, [tip], `The work of attempt ${id}, with conflicts`);
  const moveBranch = (git: Git, to: string) =>
    git.output("update-ref", "-m", "hawser agent land --resolve", branchRef, to);
  if (state === "removed") {
    await attempt.update({ base: tip, made: [...(attempt.record.made ?? []), commit] });
    await moveBranch(worktree.shared, commit);
    // The resume runs the set-up again, and records its edits again.
    return forgetSetupEdits(attempt);
  }
  // An active state keeps other calls away from the worktree.
  await attempt.update({ state: "checking" });
  try {
    const contents = await readContents(worktree.git);
    const { files } = await writeTrees(worktree, contents, (await addedFiles(worktree, contents)).untracked);
    const withSetupEdits = await mergeTrees(worktree.shared, work.to, merged.tree, files);
    const git = worktree.writingGit;
    await git.output("read-tree", "--reset", files);
    await git.try("update-index", "-q", "--refresh");
    await git.output("read-tree", "--reset", "-u", withSetupEdits);
    await git.output("symbolic-ref", "HEAD", branchRef);
    await moveBranch(git, tip);
    await git.output("reset", "--quiet", "--mixed");
    await attempt.update({ base: tip });
  } finally {
    await attempt.updateOrWarn({ state: "kept", reasons });
  }
}

export function promptFor(id: string, branch: string, paths: readonly ByteString[], messages: readonly string[]) {
  return [
    `Your work conflicts with newer commits on the branch ${branch}. Your worktree now has those commits, with your work merged on top. Resolve the conflicts in these files:`,
    ...paths.slice(0, MAX_PROMPT_LINES).map((path) => `- ${textOf(path)}`),
    ...messages.slice(0, MAX_PROMPT_LINES),
    `Between the conflict markers, the first part is from ${branch} and the second part is yours. Keep the intent of both, and remove every marker. A binary or deleted file has no markers, so decide what it should be. Your earlier work is the commit ${landRefsOf(id).beforeResolve}. You need not commit. Do not change ${branch} itself.`,
  ].join("\n");
}

/** Lists the files that have more markers than their two sides had, so that a file about markers can still land. */
export async function unresolvedFiles({ worktree, record }: StoredAttempt, work: LandWork): Promise<ByteString[]> {
  const git = worktree.shared;
  const before = await storedWork(git, landRefsOf(record.id).beforeResolve);
  if (!before) return [];
  const now = await countMarkers(git, work.to);
  const changed = await changesBetween(git, work.from, work.to);
  const suspects = [...now].filter(([path]) => changed.has(path));
  if (suspects.length === 0) return [];
  const [onBranch, atStart, ofAgent] = await Promise.all([
    countMarkers(git, work.from),
    countMarkers(git, before.from),
    countMarkers(git, before.to),
  ]);
  const allowed = (path: ByteString) =>
    (onBranch.get(path) ?? 0) + Math.max((ofAgent.get(path) ?? 0) - (atStart.get(path) ?? 0), 0);
  return suspects.filter(([path, count]) => count > allowed(path)).map(([path]) => path);
}

/** Says what became of each conflict that had no markers, because nothing else shows whether the agent dealt with it. */
export async function warnOfUnmarkedConflicts(attempt: StoredAttempt, work: LandWork, branch: string): Promise<void> {
  const git = attempt.worktree.shared;
  const ref = landRefsOf(attempt.record.id).beforeResolve;
  const before = await storedWork(git, ref);
  if (!before) return;
  const [lines, sinceBranch, sinceAttempt] = await Promise.all([
    git.lines("cat-file", "commit", ref),
    changesBetween(git, work.from, work.to),
    changesBetween(git, before.to, work.to),
  ]);
  const fateOf = (path: ByteString) => {
    const [notBranch, notAttempt] = [sinceBranch.get(path), sinceAttempt.get(path)];
    const end = isDeletion(notBranch ?? notAttempt ?? "") ? "is deleted" : "stays";
    if (notBranch === undefined) return `${end} as on ${branch}, without the attempt's change`;
    if (notAttempt === undefined) return `${end} as in the attempt, without the change on ${branch}`;
    return end === "stays" ? "has a new version from the agent" : end;
  };
  const unmarked = lines.flatMap((line) => (line.startsWith(UNMARKED) ? decodeURI(line.slice(UNMARKED.length)) : []));
  if (unmarked.length === 0) return;
  const fates = unmarked.slice(0, MAX_NAMED_FILES).map((path) => `${textOf(path)} ${fateOf(path)}`);
  if (unmarked.length > fates.length) fates.push("and more");
  const message = `Review the conflicts that had no markers, as in binary or deleted files: ${fates.join("; ")}. The attempt's earlier work is in ${ref}.`;
  attempt.warnCaller({ code: "CONFLICT_UNMARKED", message });
}

async function countMarkers(git: Git, tree: string): Promise<Map<ByteString, number>> {
  const flags = ["-z", "--count", "--text", "--no-color", "--no-recurse-submodules", "--extended-regexp"];
  const { code, stdout, stderr } = await git
    .with({ env: { LC_ALL: "C" } })
    .try("grep", ...flags, "-e", MARKER, tree, "--");
  if (code !== 0 && code !== 1) throw new HawserError("GIT_FAILED", `Could not search for conflict markers: ${stderr}`);
  const rows = stdout.matchAll(/[0-9a-f]+:([^\0]*)\0(\d+)\n/g);
  return new Map(Array.from(rows, ([, path = "", count]) => [path, Number(count)]));
}
