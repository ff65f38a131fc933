// Reads the entries of a git index, without the times and inodes that it caches.

import type { ByteString } from "../../../files/names.js";
import type { Git } from "../../../git/git.js";

const ASSUME_UNCHANGED = 0x8000;
const INTENT_TO_ADD = 1 << 29;
const SKIP_WORKTREE = 1 << 30;
const ENTRY = /(\d+ \w+) (\d)\t([^\0]*)\0(?:.*\n){4}.*flags: (\w+)\n/gy;

export interface IndexFileEntry {
  path: ByteString;
  /** The mode and the object id, as `MODE OID`. */
  entry: string;
  /** The stage is above 0 in a merge conflict. */
  stage: number;
  assumeUnchanged: boolean;
  intentToAdd: boolean;
  skipWorktree: boolean;
}

/** Resolves to `undefined` if git cannot read the index. */
export async function readIndex(git: Git): Promise<IndexFileEntry[] | undefined> {
  // Only --debug tells a file that was added with `git add -N` from an empty one.
  const { code, stdout } = await git.try("ls-files", "-z", "--stage", "--debug");
  if (code !== 0) return undefined;
  return Array.from(stdout.matchAll(ENTRY), ([, entry = "", stage, path = "", hex = ""]) => {
    const has = (flag: number) => (Number.parseInt(hex, 16) & flag) !== 0;
    return {
      path,
      entry,
      stage: Number(stage),
      assumeUnchanged: has(ASSUME_UNCHANGED),
      intentToAdd: has(INTENT_TO_ADD),
      skipWorktree: has(SKIP_WORKTREE),
    };
  });
}
