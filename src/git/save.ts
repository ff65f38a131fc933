// Stores a worktree's files as git objects. Only `moveIntoIndex` changes the worktree.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { newJobId } from "../core/identity.js";
import { removeFolder } from "../core/remove.js";
import { type ByteString, pathIn } from "../files/names.js";
import { addedFiles } from "./baseline.js";
import { type Contents, readContents } from "./contents.js";
import { toleratingFilters } from "./filters.js";
import { ALLOW_ANY_NAME, type Git } from "./git.js";
import { initBare } from "./repository.js";
import { addToIndex, buildTree, setEntries, updateIndex, withTemporaryIndex, writeFileBlobs } from "./trees.js";
import type { Worktree } from "./worktree.js";

export const HAWSER_AS_AUTHOR = {
  GIT_AUTHOR_NAME: "hawser",
  GIT_AUTHOR_EMAIL: "hawser@localhost",
  GIT_COMMITTER_NAME: "hawser",
  GIT_COMMITTER_EMAIL: "hawser@localhost",
};

/** A git tree cannot hold a path with `.git` in it, such as a file of a nested repository. */
export const isInGitFolder = (path: ByteString): boolean => /(^|\/)\.git(\/|$)/i.test(path);

/** Lists a worktree's files, and writes the trees of those that are work and are not ignored. */
export async function readWork(worktree: Worktree) {
  const contents = await readContents(worktree.git);
  const added = await addedFiles(worktree, contents);
  return { contents, added, ...(await writeTrees(worktree, contents, added.untracked)) };
}

/** Writes two trees. `staged` is the index, and `files` has the tracked files and `added` as they are on the disk. */
export async function writeTrees(worktree: Worktree, { index, present }: Contents, added: readonly ByteString[]) {
  const config = ["core.safecrlf=false", "core.sparseCheckout=false"];
  const tolerant = (await toleratingFilters(worktree.git)).with({ config });
  const unconflicted = index.filter(({ info }) => info.endsWith(" 0"));
  const entries = unconflicted.map(({ path, info }): [ByteString, string] => [path, info]);
  const deleted = unconflicted.filter(({ path, optional }) => !optional && !present.has(path)).map(({ path }) => path);
  // A new index has no cached times and no assume-unchanged flags, so git reads every file.
  return withTemporaryIndex(tolerant, worktree.ownGitDir, async (git) => {
    await setEntries(git, entries);
    const staged = await git.line("write-tree");
    await updateIndex(git, deleted, "--force-remove", "--stdin");
    await addToIndex(git, [...present, ...added.filter((path) => !isInGitFolder(path))]);
    return { staged, files: await git.line("write-tree") };
  });
}

/** Returns `tree` with these files added byte for byte, without any filter or rule for line endings. */
export async function withExactFiles(worktree: Worktree, tree: string, paths: readonly ByteString[]): Promise<string> {
  if (paths.length === 0) return tree;
  const gitDir = join(worktree.ownGitDir, `hawser-save-${newJobId()}`);
  const env = { GIT_DIR: gitDir, GIT_OBJECT_DIRECTORY: join(worktree.shared.cwd, "objects") };
  const git = worktree.git.with({ env, config: [...ALLOW_ANY_NAME, "core.autocrlf=false"] });
  const files = paths.filter((path) => !isInGitFolder(path));
  try {
    await initBare(worktree.shared, gitDir, tree);
    await disableAttributes(gitDir);
    return await buildTree(git, tree, new Map(), files);
  } finally {
    await removeFolder(gitDir);
  }
}

/** Stores an untracked file byte for byte, and deletes it from the disk. `writeTrees` then takes it from the index. */
export async function moveIntoIndex({ git, path: folder }: Worktree, path: ByteString): Promise<void> {
  const { mode } = await fs.lstat(pathIn(folder, path));
  const [blob] = await writeFileBlobs(git, [path]);
  await setEntries(git, [[path, `${mode & 0o100 ? "100755" : "100644"} ${blob}`]]);
  await updateIndex(git, [path], "--skip-worktree", "--stdin");
  await fs.rm(pathIn(folder, path));
}

/** Overrides every `.gitattributes`, so that git reads and writes files byte for byte. */
export async function disableAttributes(gitDir: string): Promise<void> {
  await fs.mkdir(join(gitDir, "info"), { recursive: true });
  await fs.writeFile(join(gitDir, "info/attributes"), "* -text -filter -ident !eol !working-tree-encoding\n");
}

export function commitTree(git: Git, tree: string, parents: readonly string[], message: string): Promise<string> {
  const flags = [...new Set(parents)].flatMap((parent) => ["-p", parent]);
  return git.with({ env: HAWSER_AS_AUTHOR }).line("commit-tree", "--no-gpg-sign", ...flags, "-m", message, tree);
}
