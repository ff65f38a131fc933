// A worktree's files as git objects. Its own index and HEAD are not touched.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { newJobId } from "../core/identity.js";
import type { Contents } from "./contents.js";
import { bytesOf, type Git, type Raw } from "./git.js";
import type { Worktree } from "./worktree.js";

const AUTHOR = {
  GIT_AUTHOR_NAME: "hawser",
  GIT_AUTHOR_EMAIL: "hawser@localhost",
  GIT_COMMITTER_NAME: "hawser",
  GIT_COMMITTER_EMAIL: "hawser@localhost",
};

export const isInRepository = (path: Raw): boolean => /(^|\/)\.git(\/|$)/i.test(path);

/** The tree of what is staged, and that of the tracked files and `added` as they are on the disk. */
export async function writeTrees(
  worktree: Worktree,
  { index, present }: Contents,
  added: readonly Raw[],
): Promise<{ staged: string; files: string }> {
  // A new index knows no times and no marks, so git reads every file.
  const file = join(worktree.ownGitDir, `hawser-index-${newJobId()}`);
  const git = worktree.git.with({ env: { GIT_INDEX_FILE: file } });
  const update = (lines: Raw[], ...flags: string[]) =>
    git
      .with({ stdin: bytesOf(lines.map((line) => `${line}\0`).join("")) })
      .output("-c", "core.safecrlf=false", "-c", "core.sparseCheckout=false", "update-index", "-z", ...flags);
  try {
    const merged = index.filter(({ info }) => info.endsWith(" 0"));
    await update(
      merged.map(({ info, path }) => `${info}\t${path}`),
      "--index-info",
    );
    const staged = await git.line("write-tree");
    const gone = merged.flatMap(({ path, optional }) => (optional || present.has(path) ? [] : [path]));
    await update(gone, "--force-remove", "--stdin");
    await update([...present, ...added.filter((path) => !isInRepository(path))], "--add", "--replace", "--stdin");
    return { staged, files: await git.line("write-tree") };
  } finally {
    await fs.rm(file, { force: true });
  }
}

export function commitTree(git: Git, tree: string, parents: readonly string[], message: string): Promise<string> {
  const flags = [...new Set(parents)].flatMap((parent) => ["-p", parent]);
  return git.with({ env: AUTHOR }).line("commit-tree", "--no-gpg-sign", ...flags, "-m", message, tree);
}
