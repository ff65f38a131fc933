// Records the edits of the post-checkout hook and the set-up script, so that the agent's diff can leave them out. Each
// set-up adds two commits to a ref. The first has the files before the set-up, and the second has the files after it.

import type { ByteString } from "../../files/names.js";
import { listCommits, readReflog } from "../../git/commits.js";
import type { Contents } from "../../git/contents.js";
import { commitTree, writeTrees } from "../../git/save.js";
import { commitsMadeIn } from "../../git/work/authorship.js";
import { mergeTrees } from "../../git/work/merge.js";
import type { StoredAttempt } from "./store.js";

const refOf = ({ record }: StoredAttempt): string => `refs/hawser/setup/${record.id}`;

export interface NewWorktree {
  commit: string;
  /** The files that were copied in because `.worktreeinclude` names them. */
  copied: ByteString[];
  /** This is false if it is certain that no hook has run. */
  mayHaveHook: boolean;
}

export async function recordSetupEdits(
  attempt: StoredAttempt,
  checkout: NewWorktree,
  contents: Contents,
  untracked: ByteString[],
  hasEditedFiles: boolean,
) {
  const { worktree, record } = attempt;
  const git = worktree.shared;
  const copied = new Set(checkout.copied);
  const added = untracked.filter((path) => !copied.has(path));
  const head = (await worktree.history.resolveCommit("HEAD")) ?? checkout.commit;
  if (!hasEditedFiles && added.length === 0 && head === checkout.commit) return;

  const made = commitsMadeIn(await readReflog(worktree.history, "HEAD"));
  const chain = await listCommits(git, [head], [checkout.commit], "--first-parent");
  // Commits that the set-up only pulled are skipped here, because the diff already leaves out other people's commits.
  const commits = chain.slice(chain.findLastIndex(({ id, parents }) => !made.includes(id) || parents.length !== 1) + 1);
  const earlier = await git.resolveCommit(refOf(attempt));
  const start = `${commits[0]?.parents[0] ?? head}^{tree}`;
  const before = await commitTree(git, start, earlier ? [earlier] : [], `Before the set-up of attempt ${record.id}`);
  const { files } = await writeTrees(worktree, contents, added);
  const after = await commitTree(git, files, [before], `The set-up of attempt ${record.id}`);
  await git.output("update-ref", refOf(attempt), after);
  const setupCommits = [...(record.setupCommits ?? []), ...commits.map(({ signature }) => signature)];
  if (commits.length > 0) await attempt.updateOrWarn({ setupCommits });
}

/** Returns the tree `files` with every set-up undone. A line that the agent changed again stays as the agent left it. */
export async function withoutSetupEdits(attempt: StoredAttempt, files: string): Promise<string> {
  const git = attempt.worktree.shared;
  const commits = await listCommits(git, [refOf(attempt)], []);
  let result = files;
  for (const { id, parents } of commits.filter((_, at) => at % 2 === 1).reverse()) {
    result = await mergeTrees(git, id, result, parents[0] ?? id);
  }
  return result;
}

export async function forgetSetupEdits(attempt: StoredAttempt): Promise<void> {
  await attempt.worktree.shared.outputWithRetry("update-ref", "-d", refOf(attempt));
}
