// Lists the files of a project, for checkpoints, pipelines and attempts.
// Git compares times in whole seconds and trusts a file's mtime. These functions use the inode and the ctime instead,
// which no program can set.

import { accessSync, constants, promises as fs, lstatSync, readdirSync, type Stats } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { polling } from "../core/async.js";
import { errnoOf, ignoreErrno } from "../core/errors.js";
import { type ByteString, parentFolders, pathIn } from "./names.js";

/** The calls are synchronous, because each takes a few microseconds, and ten times as long in the thread pool. */
const CALLS_PER_YIELD = 1000;
/** The coarsest file systems count time in steps of two seconds. */
const TICK_WAIT_MS = 2500;
/** The last two codes mean that a file or a link has taken the place of a folder on the path. */
const ignoreMissing = ignoreErrno("ENOENT", "ENOTDIR", "ELOOP");

export interface Stat
  extends Pick<Stats, "size" | "ino" | "nlink" | "uid" | "gid" | "ctimeMs" | "mtimeMs" | "birthtimeMs"> {
  kind: "file" | "link" | "folder" | "pipe" | "other";
  mode: number;
}

type Visitor = (stat: Stat, path: ByteString) => unknown;

let calls = 0;

/** Lets the event loop run now and then during a long loop of synchronous calls. */
export function yieldSometimes(): Promise<void> | undefined {
  return ++calls % CALLS_PER_YIELD === 0 ? setImmediate() : undefined;
}

/** Returns `undefined` for a missing path. Any other failure is thrown, so that it is not mistaken for a deletion. */
export function statOf(root: string, path: ByteString): Stat | undefined {
  try {
    const stat = lstatSync(pathIn(root, path));
    const { size, ino, nlink, uid, gid, ctimeMs, mtimeMs, birthtimeMs } = stat;
    const special = stat.isSymbolicLink() ? "link" : stat.isFIFO() ? "pipe" : "other";
    const kind = stat.isFile() ? "file" : stat.isDirectory() ? "folder" : special;
    return { kind, mode: stat.mode & 0o7777, size, ino, nlink, uid, gid, ctimeMs, mtimeMs, birthtimeMs };
  } catch (error) {
    return ignoreMissing(error);
  }
}

/** Returns the first folder on the way to `path` that is a link, and so could lead a write out of `root`. */
export function linkOnTheWay(root: string, path: ByteString): ByteString | undefined {
  return parentFolders(path).find((folder) => statOf(root, folder)?.kind === "link");
}

/** Lists a folder. A folder's path ends in a slash, both here and in the result. The root's path is empty. */
export async function entriesOf(root: string, folder: ByteString): Promise<[ByteString, Stat][]> {
  const entries: [ByteString, Stat][] = [];
  for (const name of readdirSync(pathIn(root, folder), { encoding: "latin1" }).sort()) {
    await yieldSometimes();
    const stat = statOf(root, folder + name);
    if (stat) entries.push([`${folder}${name}${stat.kind === "folder" ? "/" : ""}`, stat]);
  }
  return entries;
}

/** Calls `visit` for each path below `folder`, until it returns true. Resolves to whether it did. */
export async function walk(root: string, folder: ByteString, visit: Visitor): Promise<boolean> {
  for (const [path, stat] of await entriesOf(root, folder)) {
    if (visit(stat, path) || (stat.kind === "folder" && (await walk(root, path, visit)))) return true;
  }
  return false;
}

/** Whether anything below `folder` passes `test`, or may do so because it cannot be read. */
export async function mayHoldAny(root: string, folder: ByteString, test: Visitor): Promise<boolean> {
  return (await walk(root, folder, test).catch(ignoreErrno("EACCES"))) ?? true;
}

export function isReadable(root: string, path: ByteString, { kind }: Stat): boolean {
  try {
    if (kind === "file") accessSync(pathIn(root, path), constants.R_OK);
    if (kind === "folder") accessSync(pathIn(root, path), constants.R_OK | constants.X_OK);
    return true;
  } catch (error) {
    return errnoOf(error) !== "EACCES";
  }
}

export function isSameStat(one: Stat | undefined, other: Stat | undefined): boolean {
  return one !== undefined && one.ino === other?.ino && one.ctimeMs === other.ctimeMs;
}

/**
 * Waits for the file system's clock to tick, and resolves to its time. Every file that was written before the call has
 * an earlier ctime, so any later write changes the ctime. `probe` is a file of hawser's on the same file system.
 */
export async function nextTick(probe: string, maxWaitMs = TICK_WAIT_MS): Promise<number> {
  const read = () => fs.writeFile(probe, "", { mode: 0o600 }).then(async () => (await fs.stat(probe)).ctimeMs);
  const first = await read();
  for await (const _ of polling(maxWaitMs, 1)) {
    const now = await read();
    if (now > first) return now;
  }
  return first;
}
