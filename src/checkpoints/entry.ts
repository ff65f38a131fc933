// A project's files as a tree in memory. A scan shares the folders that did not change with the tree before it.
import type { ByteString } from "../files/names.js";

/** Why the contents of a path are not stored. `ignored` is a large ignored folder, and `git` is a repository's own. */
export type LeftOut = "size" | "ignored" | "git" | "unreadable" | "depth" | "name";

/** What a checkpoint stores of one path. */
export interface Version {
  kind: "file" | "link" | "folder";
  mode: number;
  uid: number;
  gid: number;
  /** The bytes of a file. For a folder that is left out, this is the number of names directly in it. */
  size: number;
  /** The hashes of the pieces of a file or of a link's target. A file that is left out has its mtime here instead. */
  content: string;
  leftOut?: LeftOut | undefined;
  /** The inode and the time of birth, which identify a file or a folder after it has moved. */
  ino: number;
  bornMs: number;
}

export interface Entry extends Version {
  /** The ctime in microseconds. It is 0 if the next scan must look again, and -1 if only the inode matters. */
  changedUs: number;
  children?: Map<ByteString, Entry> | undefined;
  /** Whether the folder may hold more than `children`. */
  isPartial?: boolean | undefined;
  /** Whether this is the top of an ignored folder. */
  isIgnored?: boolean | undefined;
}

export interface Totals {
  entries: number;
  bytes: number;
}

const totals = new WeakMap<Entry, Totals>();

/** A path here has no slash at its end, and the root's path is empty. */
export const childPath = (folder: ByteString, name: ByteString): ByteString => (folder ? `${folder}/${name}` : name);
export const parentPath = (path: ByteString): ByteString => path.slice(0, Math.max(path.lastIndexOf("/"), 0));
export const isAtOrUnder = (path: string, top: string): boolean =>
  top === "" || path === top || path.startsWith(`${top}/`);

export function entryAt(root: Entry | undefined, path: ByteString): Entry | undefined {
  return path === "" ? root : path.split("/").reduce((entry, name) => entry?.children?.get(name), root);
}

/** Yields the entry, and then everything below it, parents first. */
export function* entriesFrom(entry: Entry | undefined, path: ByteString): Generator<[ByteString, Entry]> {
  const pending: [ByteString, Entry][] = entry ? [[path, entry]] : [];
  // The entries of one folder come together, so that whoever looks at them needs to open the folder only once.
  for (const item of pending) {
    yield item;
    for (const [name, child] of item[1].children ?? []) pending.push([childPath(item[0], name), child]);
  }
}

/** Lists the root and every folder below it, parents first. */
export function foldersFrom(root: Entry | undefined): [ByteString, Entry][] {
  const folders: [ByteString, Entry][] = root ? [["", root]] : [];
  for (const [path, { children }] of folders) {
    children?.forEach((child, name) => {
      if (child.children) folders.push([childPath(path, name), child]);
    });
  }
  return folders;
}

/** Counts the entries and the stored bytes. The tree must be complete, because the answer is kept. */
export function totalsOf(entry: Entry): Totals {
  if (!entry.children) return { entries: 1, bytes: entry.leftOut ? 0 : entry.size };
  let sum = totals.get(entry);
  if (sum) return sum;
  sum = { entries: 1, bytes: 0 };
  for (const child of entry.children.values()) {
    const { entries, bytes } = totalsOf(child);
    sum.entries += entries;
    sum.bytes += bytes;
  }
  totals.set(entry, sum);
  return sum;
}

/** Whether a path needs no restoring to get from one version to the other. `undefined` means that the path is absent. */
export function isSameVersion(one: Version | undefined, other: Version | undefined): boolean {
  if (!one || !other) return one === other;
  return one.kind === other.kind && one.content === other.content && (one.kind === "link" || one.mode === other.mode);
}

export function versionOf({ kind, mode, uid, gid, size, content, leftOut, ino, bornMs }: Version): Version {
  return { kind, mode, uid, gid, size, content, leftOut, ino, bornMs };
}
