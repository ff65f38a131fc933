// Finds the work to land, and remembers in refs what has landed. A ref is written before the branch moves, and counts
// only while the branch has its commit. So neither a kill nor a `git reset` can make the refs lie.
import { isAncestor } from "../../git/commits.js";
import type { Git } from "../../git/git.js";
import { commitTree } from "../../git/save.js";
import { sidesOfDiff } from "../attempts/inspect.js";
import { statusOf } from "../attempts/status.js";
import type { StoredAttempt } from "../attempts/store.js";
import { landRefsOf } from "./refs.js";

/** Two trees, whose diff is the agent's own work. */
export interface LandWork {
  from: string;
  to: string;
}

export async function workOf(attempt: StoredAttempt): Promise<LandWork> {
  const { from, to } = await sidesOfDiff(attempt, await statusOf(attempt));
  return treesOf(attempt.worktree.shared, from, to);
}

async function treesOf(git: Git, before: string, after: string): Promise<LandWork> {
  const [from = "", to = ""] = await git.lines("rev-parse", `${before}^{tree}`, `${after}^{tree}`);
  return { from, to };
}

/** Points `ref` at a commit whose diff is the work. */
export async function storeWork({ worktree, record }: StoredAttempt, ref: string, { from, to }: LandWork) {
  const git = worktree.shared;
  const start = await commitTree(git, from, [], `The start of attempt ${record.id}`);
  await git.output("update-ref", ref, await commitTree(git, to, [start], `The work of attempt ${record.id}`));
}

export async function storedWork(git: Git, ref: string): Promise<LandWork | undefined> {
  const commit = await git.resolveCommit(ref);
  return commit === undefined ? undefined : treesOf(git, `${commit}^`, commit);
}

/** Returns the newest landing of this attempt that is in the history of `tip`. */
export async function earlierLanding({ worktree, record }: StoredAttempt, tip: string) {
  const git = worktree.shared;
  const folder = landRefsOf(record.id).landed;
  let commit: string | undefined;
  for (const id of await git.lines("for-each-ref", "--format=%(refname:lstrip=-1)", folder)) {
    if (!/^[0-9a-f]+$/.test(id) || !(await isAncestor(git, id, tip))) continue;
    if (commit === undefined || (await isAncestor(git, commit, id))) commit = id;
  }
  const work = commit && (await storedWork(git, `${folder}/${commit}`));
  return commit && work ? { commit, work } : undefined;
}
