// A private folder for the files that hawser unpacks. Anything in it may be deleted at any time, and is then written again.
import {
  accessSync,
  chmodSync,
  constants,
  existsSync,
  promises as fs,
  lstatSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { errnoOf, messageOf } from "../core/errors.js";
import { removeFolder } from "../core/remove.js";
import { bestEffort } from "../core/settle.js";
import { cacheFolders, entryName, openCacheFolder } from "./cache-folder.js";

const FILE_MODE = 0o500;
const DAY_MS = 24 * 60 * 60 * 1000;
const UNUSED_LIMIT_MS = 14 * DAY_MS;
/** Nothing else in the folder is pruned. */
const ENTRY = /^v1-[a-z-]+-[0-9a-f]{16}/;

/**
 * Returns a folder in which `files` have exactly these contents and can be executed. Throws if no cache allows that.
 *
 * @param name A kind and a hash of the contents, such as `keeper-0123456789abcdef`.
 */
export function unpack(name: string, files: Record<string, Buffer>): string {
  return inFirstCache(name, (entry) => {
    const isNew = !existsSync(entry);
    for (const [path, bytes] of Object.entries(files)) {
      if (!holds(join(entry, path), bytes)) replace(join(entry, path), bytes);
      // This fails on a file system that is mounted with `noexec`.
      accessSync(join(entry, path), constants.X_OK);
    }
    if (isNew) void bestEffort("prune the cache", prune(dirname(entry)));
    else markUsed(entry);
  });
}

/** Writes a file that only saves time, and that is made again after it has been pruned. */
export async function store(name: string, file: string, make: () => Buffer): Promise<void> {
  await prune(dirname(inFirstCache(name, (entry) => replace(join(entry, file), make()))));
}

function inFirstCache(name: string, use: (entry: string) => void): string {
  const reasons: string[] = [];
  for (const folder of cacheFolders()) {
    try {
      const entry = join(openCacheFolder(folder), entryName(name));
      use(entry);
      return entry;
    } catch (error) {
      // Without descriptors, trying the next cache folder would only create it and leave it empty.
      if (errnoOf(error) === "EMFILE" || errnoOf(error) === "ENFILE") throw error;
      reasons.push(`${folder}: ${errnoOf(error) ?? messageOf(error)}`);
    }
  }
  throw new Error(`no folder allows both writing and executing (${reasons.join("; ")})`);
}

/** Replaces a file in one step, because another process may be writing the same file, or running the old one. */
function replace(file: string, bytes: Buffer): void {
  const fresh = `${file}.${Math.random().toString(36).slice(2)}`;
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  try {
    writeFileSync(fresh, bytes, { flag: "wx", mode: FILE_MODE });
    chmodSync(fresh, FILE_MODE);
    renameSync(fresh, file);
  } catch (error) {
    rmSync(fresh, { force: true });
    throw error;
  }
}

/** Keeps an entry from being pruned. */
export function markUsed(entry: string): void {
  const now = new Date();
  try {
    if (statSync(entry).mtimeMs < now.getTime() - DAY_MS) utimesSync(entry, now, now);
  } catch {
    // Nobody can prune an entry that is read-only or gone.
  }
}

function holds(file: string, bytes: Buffer): boolean {
  const stat = lstatSync(file, { throwIfNoEntry: false });
  if (!stat?.isFile() || stat.size !== bytes.length || (stat.mode & 0o777) !== FILE_MODE) return false;
  return readFileSync(file).equals(bytes);
}

async function prune(folder: string): Promise<void> {
  for (const name of await fs.readdir(folder)) {
    if (ENTRY.test(name) && (await fs.lstat(join(folder, name))).mtimeMs < Date.now() - UNUSED_LIMIT_MS) {
      await removeFolder(join(folder, name));
    }
  }
}
