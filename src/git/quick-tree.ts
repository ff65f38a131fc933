// Writes the tree of a worktree's files as `readWork` does, but trusts the index as `git status` does, and so reads only
// the files that changed. That is good enough to report on the work. Saving the work needs `readWork`.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { debug } from "../core/debug.js";
import { newJobId } from "../core/identity.js";
import { type ByteString, pathIn } from "../files/names.js";
import { readBaseline } from "./baseline.js";
import { stampOf } from "./contents.js";
import { readWork } from "./save.js";
import { updateIndex } from "./trees.js";
import type { Worktree } from "./worktree.js";

/** Matches the entries that are neither plainly tracked (`H`), changed (`C`) nor new (`?`), and nested repositories. */
const UNUSUAL_ENTRY = /^[^HC?]|\/$/;

export async function quickTree(worktree: Worktree): Promise<string> {
  const tree = await treeFromIndex(worktree).catch((error: unknown) => debug("could not use an index", { error }));
  return tree ?? (await readWork(worktree)).files;
}

/** Git reads each file that is as new as the index, as those of a new checkout are, until the index is written again. */
export async function refreshIndex({ git }: Worktree): Promise<void> {
  await git.try("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh");
}

async function treeFromIndex(worktree: Worktree): Promise<string | undefined> {
  const index = join(worktree.ownGitDir, `hawser-index-${newJobId()}`);
  // A link keeps the time of the index, which git relies on. Git replaces an index, and never writes into it.
  await fs.link(join(worktree.ownGitDir, "index"), index);
  try {
    const git = worktree.git.with({ env: { GIT_INDEX_FILE: index }, config: ["core.safecrlf=false"] });
    const entries = await git.fields(
      "ls-files",
      "-z",
      "-v",
      "--cached",
      "--modified",
      "--others",
      "--exclude-standard",
    );
    if (entries.some((entry) => UNUSUAL_ENTRY.test(entry))) return undefined;
    const tagged = (tag: string) => entries.filter((entry) => entry.startsWith(tag)).map((entry) => entry.slice(2));
    const changed = tagged("C");
    if (changed.length > 0 && entries.includes("H .gitmodules")) return undefined;
    const paths = [...changed, ...(await withoutSetupFiles(worktree, tagged("?")))];
    await updateIndex(git, paths, "--add", "--remove", "--replace", "--stdin");
    return await git.line("write-tree");
  } finally {
    await fs.rm(index, { force: true });
  }
}

async function withoutSetupFiles(worktree: Worktree, untracked: ByteString[]): Promise<ByteString[]> {
  if (untracked.length === 0) return untracked;
  const baseline = await readBaseline(worktree);
  const [copied, stamps] = [new Set(baseline.copied), new Map(baseline.stamps)];
  const work: ByteString[] = [];
  for (const path of untracked) {
    if (!copied.has(path) || stamps.get(path) !== (await stampOf(pathIn(worktree.path, path)))) work.push(path);
  }
  return work;
}
