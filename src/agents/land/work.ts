// Finds the work to land, and remembers in refs what has landed. A ref is written before the branch moves, and counts
// only while the branch has its commit. So neither a kill nor a `git reset` can make the refs lie.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { countedList } from "../../files/names.js";
import { submodulesWithWork } from "../../git/baseline.js";
import { isAncestor } from "../../git/commits.js";
import { readContents } from "../../git/contents.js";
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
  const status = await statusOf(attempt);
  const { from, to } = await sidesOfDiff(attempt, status);
  if (status.state === "kept") await warnOfSubmodules(attempt);
  return treesOf(attempt.worktree.shared, from, to);
}

/** The worktree has its own repository for each submodule, so even a commit that lands may name one that only it has. */
async function warnOfSubmodules(attempt: StoredAttempt): Promise<void> {
  const { worktree } = attempt;
  if (!existsSync(join(worktree.ownGitDir, "modules"))) return;
  const paths = await submodulesWithWork(worktree, await readContents(worktree.git));
  if (paths.length === 0) return;
  const message = `Edits and commits inside a submodule do not land, and the attempt may have some in ${countedList("submodule(s)", paths)}. Push or copy them from ${worktree.path} before you discard it.`;
  attempt.warnCaller({ code: "WORK_LEFT_OUT", message });
}

async function treesOf(git: Git, before: string, after: string): Promise<LandWork> {
  const [from = "", to = ""] = await git.lines("rev-parse", `${before}^{tree}`, `${after}^{tree}`);
  return { from, to };
}

/** Points `ref` at a commit whose diff is the work. The commit `earlier` becomes its second parent, and `notes` end its message. */
export async function storeWork(
  { worktree, record }: StoredAttempt,
  ref: string,
  { from, to }: LandWork,
  { earlier, notes = [] }: { earlier?: string | undefined; notes?: string[] } = {},
) {
  const git = worktree.shared;
  const start = await commitTree(git, from, [], `The start of attempt ${record.id}`);
  const message = [`The work of attempt ${record.id}`, "", ...notes].join("\n").trim();
  await git.output("update-ref", ref, await commitTree(git, to, earlier ? [start, earlier] : [start], message));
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
