// Copies the untracked files that `.worktreeinclude` names, in the syntax of `.gitignore`, into a new worktree.
import { constants, promises as fs } from "node:fs";
import { join } from "node:path";
import { errnoOf, HawserError, ignoreErrno, messageOf } from "../core/errors.js";
import { settled } from "../core/settle.js";
import { readText } from "../core/text.js";
import { sizeText } from "../core/units.js";
import { wholeNumber } from "../core/validate.js";
import { type ByteString, pathIn, textOf } from "../files/names.js";
import { Git } from "./git.js";

const LIST = ".worktreeinclude";
const MAX_LIST_BYTES = 1024 * 1024;
export const DEFAULT_MAX_INCLUDE_FILES = 100_000;
export const DEFAULT_MAX_INCLUDE_BYTES = 2 ** 30;
const COPIES_AT_ONCE = 16;
const PROGRESS_PAUSE_MS = 100;

/** The progress of copying the files that `.worktreeinclude` names. In the last event, `files` equals `totalFiles`. */
export interface IncludeEvent {
  /** More files are in the new worktree. */
  type: "include";
  /** How many files are done. */
  files: number;
  /** How many files there are. */
  totalFiles: number;
  /** The size of the files that are done. */
  bytes: number;
  /** The size of all the files. */
  totalBytes: number;
  /** Whether the file system has cloned the files so far, which takes no space until a file changes. */
  cloned: boolean;
}

export interface IncludeOptions {
  maxIncludeBytes?: number | undefined;
  maxIncludeFiles?: number | undefined;
  signal?: AbortSignal | undefined;
  onProgress?: ((event: IncludeEvent) => Promise<void>) | undefined;
}

interface IncludedFile {
  path: ByteString;
  size: number;
}

export function checkIncludeLimits({ maxIncludeBytes, maxIncludeFiles }: IncludeOptions): void {
  if (maxIncludeBytes !== undefined) wholeNumber("maxIncludeBytes", maxIncludeBytes, 0, Infinity);
  if (maxIncludeFiles !== undefined) wholeNumber("maxIncludeFiles", maxIncludeFiles, 1, Infinity);
}

/** `isHidden` tells a file that a sandbox hides. A sandboxed command may have written the list, and a link to such a file. */
export async function includedFiles(
  root: string,
  isHidden: (path: string) => boolean,
  { maxIncludeFiles = DEFAULT_MAX_INCLUDE_FILES }: IncludeOptions,
): Promise<IncludedFile[]> {
  const list = join(root, LIST);
  if (await fs.access(list).catch((error: unknown) => errnoOf(error) === "ENOENT")) return [];
  // Reading the list checks that it is UTF-8. Git would take UTF-16 for patterns that match no file.
  await readText({ path: list }, list, MAX_LIST_BYTES);
  const listed = await new Git(root).fields("ls-files", "-z", "--others", "--ignored", `--exclude-from=${list}`);
  const paths = listed.filter((path) => !path.endsWith("/"));
  if (paths.length > maxIncludeFiles) {
    const message = `${list} names ${paths.length} files, and the limit is ${maxIncludeFiles}. Raise the limit (--max-include-files, maxIncludeFiles), or let a set-up command (--setup) make the files.`;
    throw new HawserError("TOO_LARGE", message, { path: list });
  }
  const stats = await Promise.all(paths.map((path) => fs.lstat(pathIn(root, path))));
  for (const path of paths.filter((_, at) => stats[at]?.isSymbolicLink())) await refuseHidden(root, path, isHidden);
  return paths.map((path, at) => ({ path, size: stats[at]?.size ?? 0 }));
}

async function refuseHidden(root: string, link: ByteString, isHidden: (path: string) => boolean): Promise<void> {
  const target = await fs.realpath(pathIn(root, link)).catch(() => undefined);
  if (target === undefined || !isHidden(target)) return;
  const message = `${LIST} names ${textOf(link)}, a link to ${target}, which the sandbox hides. Remove the link, or allow reading that file.`;
  throw new HawserError("SETUP_FAILED", message, { path: target });
}

/** Returns the files that were copied. A file is skipped if the commit already has something at its path. */
export async function copyFiles(files: IncludedFile[], from: string, to: string, options: IncludeOptions) {
  const { signal, onProgress, maxIncludeBytes = DEFAULT_MAX_INCLUDE_BYTES } = options;
  const copied: ByteString[] = [];
  const totalBytes = files.reduce((sum, { size }) => sum + size, 0);
  const progress: IncludeEvent = {
    type: "include",
    files: 0,
    totalFiles: files.length,
    bytes: 0,
    totalBytes,
    cloned: true,
  };
  let clonedBytes = 0;
  const isFolder = new Map<ByteString, Promise<boolean>>([["", Promise.resolve(true)]]);
  // If the commit has a link in place of a parent folder, the link could lead the copy out of the worktree.
  function makeParent(path: ByteString): Promise<boolean> {
    const folder = path.slice(0, Math.max(path.lastIndexOf("/"), 0));
    const made = isFolder.get(folder) ?? makeParent(folder).then((exists) => exists && makeFolder(pathIn(to, folder)));
    isFolder.set(folder, made);
    return made;
  }
  async function copyOne({ path, size }: IncludedFile): Promise<void> {
    const [source, target] = [pathIn(from, path), pathIn(to, path)];
    if (!(await makeParent(path))) return;
    if (await copyLink(source, target, from)) clonedBytes += size;
    else if (progress.cloned && (await clone(source, target))) clonedBytes += size;
    else {
      progress.cloned = false;
      if (totalBytes - clonedBytes > maxIncludeBytes) throw tooLarge(from, totalBytes, maxIncludeBytes);
      await fs.copyFile(source, target, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    }
    copied.push(path);
  }
  let reportedAtMs = performance.now();
  for (let at = 0; at < files.length; at += COPIES_AT_ONCE) {
    if (signal?.aborted) throw new HawserError("ABORTED", `Aborted while copying the files of ${LIST}.`);
    const batch = files.slice(at, at + COPIES_AT_ONCE);
    const copies = batch.map((file) => copyOne(file).catch((cause: unknown) => explainFailure(file.path, cause)));
    // No copy may still be writing when the caller removes the worktree after a failure.
    await settled(...copies);
    await Promise.all(copies);
    progress.files += batch.length;
    progress.bytes += batch.reduce((sum, { size }) => sum + size, 0);
    if (progress.files < files.length && performance.now() - reportedAtMs < PROGRESS_PAUSE_MS) continue;
    await onProgress?.({ ...progress });
    reportedAtMs = performance.now();
  }
  return copied.sort();
}

/** Returns false if the file system cannot clone the file. */
async function clone(from: Buffer, to: Buffer): Promise<boolean> {
  try {
    await fs.copyFile(from, to, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE_FORCE);
    return true;
  } catch (error) {
    if (errnoOf(error) === "EEXIST") throw error;
    return false;
  }
}

function tooLarge(root: string, bytes: number, max: number): HawserError {
  const list = join(root, LIST);
  const message = `${list} names ${sizeText(bytes)} that the file system cannot clone, and the limit for copies is ${sizeText(max)}. Raise the limit (--max-include-size, maxIncludeBytes), or let a set-up command (--setup) make the large files.`;
  return new HawserError("TOO_LARGE", message, { path: list });
}

function explainFailure(path: ByteString, cause: unknown): void {
  if (cause instanceof HawserError) throw cause;
  if (errnoOf(cause) === "EEXIST") return;
  const message = `Cannot copy ${textOf(path)}, which ${LIST} names: ${messageOf(cause)}.`;
  throw new HawserError("SETUP_FAILED", message, { cause });
}

/** Returns false if something other than a folder is already at `path`. */
async function makeFolder(path: Buffer): Promise<boolean> {
  await fs.mkdir(path).catch(ignoreErrno("EEXIST"));
  return (await fs.lstat(path)).isDirectory();
}

/** Returns whether it made a link. A link that leads out of the worktree would break or let an agent write there, so its target file is left to be copied. */
async function copyLink(from: Buffer, to: Buffer, root: string): Promise<boolean> {
  if (!(await fs.lstat(from)).isSymbolicLink()) return false;
  const [link, target] = await Promise.all([fs.readlink(from, "buffer"), fs.realpath(from).catch(() => undefined)]);
  const staysInside = target?.startsWith(`${root}/`) && !link.toString().startsWith("/");
  if (target && !staysInside && (await fs.stat(target)).isFile()) return false;
  await fs.symlink(!target || staysInside ? link : target, to);
  return true;
}
