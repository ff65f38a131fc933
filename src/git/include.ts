// Copies the untracked files that `.worktreeinclude` names, in the syntax of `.gitignore`, into a new worktree.
import { constants, promises as fs } from "node:fs";
import { join } from "node:path";
import { errnoOf, HawserError, ignoreErrno, messageOf } from "../core/errors.js";
import { readText } from "../core/text.js";
import { type ByteString, pathIn, textOf } from "../files/names.js";
import { Git } from "./git.js";

const LIST = ".worktreeinclude";
const MAX_LIST_BYTES = 1024 * 1024;
const MAX_FILES = 100_000;
const MAX_BYTES = 2 ** 30;

/** `isHidden` tells a file that a sandbox hides. A sandboxed command may have written the list, and a link to such a file. */
export async function includedFiles(root: string, isHidden: (path: string) => boolean): Promise<ByteString[]> {
  const list = join(root, LIST);
  if (await fs.access(list).catch((error: unknown) => errnoOf(error) === "ENOENT")) return [];
  // Reading the list checks that it is UTF-8. Git would take UTF-16 for patterns that match no file.
  await readText({ path: list }, list, MAX_LIST_BYTES);
  const listed = await new Git(root).fields("ls-files", "-z", "--others", "--ignored", `--exclude-from=${list}`);
  const files = listed.filter((path) => !path.endsWith("/"));
  if (files.length <= MAX_FILES) {
    const stats = await Promise.all(files.map((path) => fs.lstat(pathIn(root, path))));
    for (const path of files.filter((_, at) => stats[at]?.isSymbolicLink())) await refuseHidden(root, path, isHidden);
    if (stats.reduce((sum, { size }) => sum + size, 0) <= MAX_BYTES) return files;
  }
  const message = `${list} names more than ${MAX_FILES} files or 1 GiB. Let a set-up command (--setup) make the large files.`;
  throw new HawserError("TOO_LARGE", message, { path: list });
}

async function refuseHidden(root: string, link: ByteString, isHidden: (path: string) => boolean): Promise<void> {
  const target = await fs.realpath(pathIn(root, link)).catch(() => undefined);
  if (target === undefined || !isHidden(target)) return;
  const message = `${LIST} names ${textOf(link)}, a link to ${target}, which the sandbox hides. Remove the link, or allow reading that file.`;
  throw new HawserError("SETUP_FAILED", message, { path: target });
}

/** Returns the files that were copied. A file is skipped if the commit already has something at its path. */
export async function copyFiles(files: ByteString[], from: string, to: string, signal?: AbortSignal) {
  const copied: ByteString[] = [];
  const isFolder = new Map<ByteString, boolean>([["", true]]);
  // If the commit has a link in place of a parent folder, the link could lead the copy out of the worktree.
  async function makeParent(path: ByteString): Promise<boolean> {
    const folder = path.slice(0, Math.max(path.lastIndexOf("/"), 0));
    if (!isFolder.has(folder))
      isFolder.set(folder, (await makeParent(folder)) && (await makeFolder(pathIn(to, folder))));
    return isFolder.get(folder) === true;
  }
  for (const path of files) {
    if (signal?.aborted) throw new HawserError("ABORTED", `Aborted while copying the files of ${LIST}.`);
    try {
      if (!(await makeParent(path))) continue;
      await copy(pathIn(from, path), pathIn(to, path), from);
      copied.push(path);
    } catch (cause) {
      if (errnoOf(cause) === "EEXIST") continue;
      const message = `Cannot copy ${textOf(path)}, which ${LIST} names: ${messageOf(cause)}.`;
      throw new HawserError("SETUP_FAILED", message, { cause });
    }
  }
  return copied;
}

/** Returns false if something other than a folder is already at `path`. */
async function makeFolder(path: Buffer): Promise<boolean> {
  await fs.mkdir(path).catch(ignoreErrno("EEXIST"));
  return (await fs.lstat(path)).isDirectory();
}

/** A link that leads out of the worktree would break or let an agent write there, so its target file is copied. */
async function copy(from: Buffer, to: Buffer, root: string): Promise<void> {
  if ((await fs.lstat(from)).isSymbolicLink()) {
    const [link, target] = await Promise.all([fs.readlink(from, "buffer"), fs.realpath(from).catch(() => undefined)]);
    const staysInside = target?.startsWith(`${root}/`) && !link.toString().startsWith("/");
    if (!target || staysInside) return fs.symlink(link, to);
    if (!(await fs.stat(target)).isFile()) return fs.symlink(target, to);
  }
  await fs.copyFile(from, to, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
}
