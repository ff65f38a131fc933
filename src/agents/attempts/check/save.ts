// Nothing tells a check's changes from those that a person made meanwhile, so all are saved before they are undone.
import { type ByteString, parentFolders } from "../../../files/names.js";
import { commitTree, type readWork } from "../../../git/save.js";
import type { StoredAttempt } from "../store.js";

const MAX_IGNORED_FILES = 200;
const MAX_IGNORED_FILE_BYTES = 1024 * 1024;

const refPrefixOf = (id: string): string => `refs/hawser/saved/${id}/check-`;

/** Saves the tree `after` as a commit whose first parent has the tree `before`, and which keeps `commits` alive. */
export async function saveChanges(attempt: StoredAttempt, before: string, after: string, commits: string[] = []) {
  const { id } = attempt.record;
  const git = attempt.worktree.shared;
  const start = await commitTree(git, before, [], `Before the check of attempt ${id}`);
  const saved = await commitTree(git, after, [start, ...commits], `The changes during the check of attempt ${id}`);
  const ref = `${refPrefixOf(id)}${saved.slice(0, 12)}`;
  await git.outputWithRetry("update-ref", ref, saved);
  return `To see them, run: git diff ${ref}~ ${ref}`;
}

/** The commits that `saveChanges` has made for the attempt. */
export function savedChanges({ worktree, record }: StoredAttempt): Promise<string[]> {
  return worktree.shared.lines("for-each-ref", "--format=%(objectname)", `${refPrefixOf(record.id)}*`);
}

/** Deletes the refs of those changes that the commit of a discard now keeps alive. */
export async function forgetSavedChanges({ worktree, record }: StoredAttempt): Promise<void> {
  if (!record.savedRef) return;
  const git = worktree.shared;
  const held = [`--merged=${record.savedRef}`, `${refPrefixOf(record.id)}*`];
  for (const line of await git.lines("for-each-ref", "--format=%(refname) %(objectname)", ...held))
    await git.outputWithRetry("update-ref", "-d", ...line.split(" "));
}

/**
 * Lists the changed ignored files that a person may have written, such as `.env`, and that do not count as `work`.
 * Build output is left out: it is large, or in a folder that has no tracked file.
 */
export function looseIgnoredFiles(
  { contents, added }: Awaited<ReturnType<typeof readWork>>,
  work: ReadonlySet<ByteString>,
): ByteString[] {
  const changed = added.ignored.filter((path) => !work.has(path));
  if (changed.length === 0) return [];
  const tracked = new Set(contents.index.flatMap(({ path }) => parentFolders(path)));
  return changed
    .filter((path) => parentFolders(path).every((folder) => tracked.has(folder)))
    .filter((path) => (contents.otherFiles.get(path)?.size ?? 0) <= MAX_IGNORED_FILE_BYTES)
    .slice(0, MAX_IGNORED_FILES);
}
