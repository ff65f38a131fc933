// Stores the files of a workspace's git folders in a snapshot. A git tree cannot hold a path with `.git` in it, so
// the stored tree has one blob that lists the paths, and a flat folder with their contents.

import { promises as fs } from "node:fs";
import { join } from "node:path";
import { ignoreErrno } from "../../../core/errors.js";
import { newJobId } from "../../../core/identity.js";
import { removeFolder } from "../../../core/remove.js";
import { type ByteString, byteStringOf, bytesOf, pathIn } from "../../../files/names.js";
import { linkOnTheWay } from "../../../files/walk.js";
import type { Git } from "../../../git/git.js";
import { checkOutBlobs, readJsonLines, writeJsonLines } from "./blobs.js";

/** Replaces the workspace's path in a stored text file. Such a file never holds this byte otherwise. */
export const ROOT_MARK = "\0";

/** One path in a git folder. It is stored as JSON. */
export interface GitEntry {
  kind: "file" | "folder" | "link" | "removed";
  /** Two entries with the same identity mean the same to git. */
  identity: string;
  mode?: number;
  /** A file's contents. */
  blob?: string;
  /** The blob has `ROOT_MARK` where the file has the workspace's path. */
  marked?: true;
  /** A link's target, with `ROOT_MARK` for the workspace's path. */
  target?: ByteString;
  /** The text of a `config` file after the install. A merge needs it to tell which keys a step has set. */
  installed?: ByteString;
}

/** The keys are paths from the top of the workspace. A folder's path ends in a slash. */
export type GitEntries = Map<ByteString, GitEntry>;

export const REMOVED: GitEntry = { kind: "removed", identity: "removed" };
export const removalsOf = (paths: ByteString[]): GitEntries => new Map(paths.map((path) => [path, REMOVED]));
export const HEAD_FILE = ".git/HEAD";

/** The refs, reflogs and index of the workspace's own repository depend on each other, so they are saved together. */
export function isRefState(path: ByteString): boolean {
  return /^\.git\/((ORIG_|FETCH_)?HEAD|index|sharedindex\.\w+|packed-refs|shallow|(refs|logs)\/.*)$/s.test(path);
}

/** Whether the path is in the object store of the workspace's own repository. */
export function isOwnObject(path: ByteString): boolean {
  return path.startsWith(".git/objects/") && path !== ".git/objects/info/alternates";
}

export const isRefOrObject = (path: ByteString): boolean => isRefState(path) || isOwnObject(path);

export function entriesWhere(entries: GitEntries, test: (path: ByteString) => boolean): GitEntries {
  return new Map([...entries].filter(([path]) => test(path)));
}

/** Drops the links that could lead out of their folder, before hawser's own git works on the entries in a temp folder. */
export function withoutOutwardLinks(entries: GitEntries): GitEntries {
  const isOutward = (target: ByteString) => target.includes(ROOT_MARK) || /^\/|(^|\/)\.\.(\/|$)/.test(target);
  return entriesWhere(entries, (path) => !isOutward(entries.get(path)?.target ?? ""));
}

/** Returns the entries of `to` that differ from those of `from`, and `REMOVED` for those that `to` lacks. */
export function entriesChanged(from: GitEntries, to: GitEntries): GitEntries {
  const changed = entriesWhere(to, (path) => from.get(path)?.identity !== to.get(path)?.identity);
  for (const path of from.keys()) if (!to.has(path)) changed.set(path, REMOVED);
  return changed;
}

/** Resolves to the id of the tree. Each file's blob must be in `objects` already. */
export async function storeEntries(objects: Git, entries: GitEntries): Promise<string> {
  const sorted = sortedByPath(entries);
  const blobs = new Set(sorted.flatMap(([, { blob }]) => blob ?? []));
  const [list, folder] = await Promise.all([
    writeJsonLines(objects, sorted),
    objects.withFields(Array.from(blobs, (blob) => `100644 blob ${blob}\t${blob}`)).line("mktree", "-z"),
  ]);
  return objects.withFields([`100644 blob ${list}\tentries`, `040000 tree ${folder}\tblobs`]).line("mktree", "-z");
}

export const loadEntries = (objects: Git, tree?: string) => readJsonLines<GitEntry>(objects, tree && `${tree}:entries`);

/** Writes the entries below `root`, which must be on the same file system as the folder of `objects`. */
export async function writeEntries(objects: Git, root: string, entries: GitEntries): Promise<void> {
  const sorted = sortedByPath(entries);
  // A file may have replaced a folder of the same name, or the reverse, so the removals come first.
  for (const [path, { kind }] of sorted) {
    const file = pathIn(root, path.replace(/\/$/, ""));
    if (kind === "folder" || linkOnTheWay(root, path.replace(/\/$/, ""))) continue;
    await removeFolder(file).catch(ignoreErrno("ENOTDIR"));
  }
  // Git refuses to write a path with `.git` in it, so each file is first named after its position in the list.
  const staging = join(objects.cwd, `hawser-entries-${newJobId()}`);
  const blobs = new Map(sorted.flatMap(([, { blob }], index) => (blob ? [[`${index}`, `100644 ${blob}`]] : [])));
  try {
    await fs.mkdir(staging);
    if (blobs.size > 0) await checkOutBlobs(objects, staging, blobs);
    for (const [index, [path, { kind, mode, marked, target }]] of sorted.entries()) {
      if (kind === "removed") continue;
      const file = pathIn(root, path);
      // The install, or another step of a group, may have put a link where this entry needs a folder.
      const link = linkOnTheWay(root, path);
      if (link !== undefined) await fs.unlink(pathIn(root, link));
      await fs.mkdir(pathIn(root, path.slice(0, path.lastIndexOf("/") + 1)), { recursive: true });
      if (target !== undefined) await fs.symlink(withRoot(target, root), file);
      if (kind === "file") await fs.rename(join(staging, `${index}`), file);
      if (marked) await fs.writeFile(file, withRoot(await fs.readFile(file, "latin1"), root));
      if (kind === "file" && mode !== undefined) await fs.chmod(file, mode);
    }
  } finally {
    await removeFolder(staging);
  }
}

function withRoot(text: ByteString, root: string): Buffer {
  return bytesOf(text.replaceAll(ROOT_MARK, () => byteStringOf(root)));
}

function sortedByPath(entries: GitEntries): [ByteString, GitEntry][] {
  return [...entries].sort(([a], [b]) => (a < b ? -1 : 1));
}
