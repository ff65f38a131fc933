// Changes the files of the user's checkout by renames alone, so that each file is whole and each change can be undone.
// The old and the new files wait in a folder at the top of the checkout, which is on the same file system.
import {
  constants,
  existsSync,
  promises as fs,
  mkdirSync,
  readdirSync,
  renameSync,
  rmdirSync,
  unlinkSync,
} from "node:fs";
import { join } from "node:path";
import { debug } from "../../core/debug.js";
import { type ByteString, parentFolders, pathIn } from "../../files/names.js";
import type { Git } from "../../git/git.js";
import { isDeletion, isSubmodule, modeOf } from "../../git/trees.js";
import { type InspectedPath, isFileEntry, lastingStamp, statOf } from "./collisions.js";
import type { LandJournal, SwappedPath } from "./journal.js";
import { collision } from "./refusal.js";
import { exportedFile } from "./trial.js";

export const swapFolder = (journal: LandJournal, root: string): string => join(root, `.${journal.name}`);

export async function prepareSwap(journal: LandJournal, git: Git, paths: readonly InspectedPath[]) {
  const folder = swapFolder(journal, git.cwd);
  await fs.mkdir(folder);
  await fs.writeFile(join(folder, ".gitignore"), "*\n");
  const prepared: SwappedPath[] = [];
  for (const [at, change] of paths.entries()) {
    const [source, file] = [exportedFile(journal, at), pathIn(folder, `new-${at}`)];
    if (isFileEntry(change.after) && !change.sparse) await makeFile(git, source, file, modeOf(change.after));
    prepared.push({ ...change, newStamp: lastingStamp(file) });
  }
  return prepared;
}

async function makeFile(git: Git, source: string, file: Buffer, mode: string): Promise<void> {
  if (mode === "120000" && (await git.tryLine("config", "--type=bool", "core.symlinks")) !== "false") {
    return fs.symlink(await fs.readFile(source), file);
  }
  await fs.copyFile(source, file, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
  if (mode !== "100755") return;
  // The umask has shaped the file's mode, so whoever may read the file may run it.
  const { mode: bits } = await fs.stat(file);
  await fs.chmod(file, bits | ((bits & 0o444) >> 2));
}

/** This is synchronous, to keep short the time in which the checkout has some old and some new files. */
export function swapFiles(root: string, folder: string, paths: readonly SwappedPath[]): void {
  const setAside = (at: number, { path, stamp }: SwappedPath) => {
    if (stamp === "") return;
    const old = pathIn(folder, `old-${at}`);
    renameSync(pathIn(root, path), old);
    // An editor may have saved the file since it was inspected.
    if (lastingStamp(old) !== stamp) throw collision(root, [path]);
  };
  for (const [at, change] of paths.entries()) {
    if (isFileEntry(change.after)) continue;
    setAside(at, change);
    if (isDeletion(change.after)) removeEmptyFolders(root, change.path);
  }
  for (const [at, change] of paths.entries()) {
    const { path, after, newStamp, sparse } = change;
    if (isDeletion(after) || sparse) continue;
    if (!makeFolders(root, isSubmodule(after) ? `${path}/.` : path)) throw collision(root, [path]);
    if (newStamp === "") continue;
    setAside(at, change);
    if (!isFree(root, path)) throw collision(root, [path]);
    renameSync(pathIn(folder, `new-${at}`), pathIn(root, path));
  }
}

/** Undoes any part of `swapFiles`, and can be repeated. A file that somebody has changed since stays as it is. */
export function swapBack(root: string, folder: string, paths: readonly SwappedPath[]): void {
  if (!existsSync(folder)) return;
  for (const { path, before, newStamp } of paths) {
    if (newStamp !== "" && lastingStamp(pathIn(root, path)) === newStamp) unlinkSync(pathIn(root, path));
    if (isDeletion(before)) removeEmptyFolders(root, path);
  }
  for (const [at, { path, before, sparse }] of paths.entries()) {
    const old = pathIn(folder, `old-${at}`);
    if (statOf(old) && makeFolders(root, path) && isFree(root, path)) renameSync(old, pathIn(root, path));
    if (isSubmodule(before) && !sparse) makeFolders(root, `${path}/.`);
  }
}

/** Makes the folders above `path`. Returns false if a file is in the way, or a link, which could lead out of the checkout. */
function makeFolders(root: string, path: ByteString): boolean {
  return parentFolders(path).every((name) => {
    const stat = statOf(pathIn(root, name));
    if (!stat) mkdirSync(pathIn(root, name));
    return !stat || stat.isDirectory();
  });
}

/** Whether nothing is at `path`, once any folders there that hold no file are removed. */
function isFree(root: string, path: ByteString): boolean {
  const stat = statOf(pathIn(root, path));
  if (!stat?.isDirectory()) return !stat;
  const isEmpty = readdirSync(pathIn(root, path), "latin1").every((name) => isFree(root, `${path}/${name}`));
  if (isEmpty) rmdirSync(pathIn(root, path));
  return isEmpty;
}

/** Removes `path` and the folders above it, as far as they are empty folders. */
function removeEmptyFolders(root: string, path: ByteString): void {
  const names = parentFolders(`${path}/.`);
  const end = names.findIndex((name) => !statOf(pathIn(root, name))?.isDirectory());
  for (const name of names.slice(0, end < 0 ? undefined : end).reverse()) {
    try {
      if (readdirSync(pathIn(root, name)).length > 0) return;
      rmdirSync(pathIn(root, name));
    } catch (error) {
      debug("could not remove an empty folder", { error });
      return;
    }
  }
}
