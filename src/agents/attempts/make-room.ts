// Saves an attempt's work on a full disk. To make room in the repository, it deletes the least valuable files first.
import { promises as fs } from "node:fs";
import { debug } from "../../core/debug.js";
import { errnoOf } from "../../core/errors.js";
import { type ByteString, countedList, pathIn } from "../../files/names.js";
import { addedFiles, editedFiles } from "../../git/baseline.js";
import { readContents } from "../../git/contents.js";
import { withoutEncrypted } from "../../git/filters.js";
import { isInGitFolder, moveIntoIndex } from "../../git/save.js";
import { releaseReserve } from "../../ledger/reserve.js";
import { writingObjects } from "./full-disk.js";
import { collectWork, commitsIn, MAX_IGNORED_BYTES, notDiscarded, saveWork } from "./save-work.js";
import type { StoredAttempt } from "./store.js";

const MAX_NAMED_FILES = 1000;
/** Moving a smaller file into git would free too little to be worth the commands. */
const MIN_MOVED_BYTES = 64 * 1024;

interface WorkFile {
  path: ByteString;
  bytes: number;
  kind: "untracked" | "ignored" | "edited";
}

/** The agent's own files are deleted only with `force`, and then a warning names them. */
export async function saveMakingRoom(attempt: StoredAttempt, tip: string | undefined, force: boolean) {
  const { id, gitDir, worktree: folder } = attempt.record;
  const trySave = () => fits(gitDir, async () => saveWork(attempt, tip, await collectWork(attempt, force)));
  const refusal = (advice: string) =>
    notDiscarded(attempt, `the disk of ${gitDir} has no room to save its work. ${advice}`, "ENOSPC");

  if ((await trySave()) || (releaseReserve(attempt.store.home) && (await trySave()))) return;
  if (!(await areOnOneDisk(folder, gitDir))) throw refusal("Free some space on that disk, and try again.");
  const files = await filesOf(attempt);
  debug("deleting set-up's files to make room", { id, files: files.fromSetup.length, force });
  await removeFiles(folder, files.fromSetup);
  if (files.fromSetup.length > 0 && (await trySave())) return;
  if (!force) {
    const gone = files.fromSetup.length > 0 ? " The untouched files of its set-up were deleted to make room." : "";
    throw refusal(`Free some space, or use --force, which drops the files that cannot be made to fit.${gone}`);
  }
  let { work } = files;
  const dropped: ByteString[] = [];
  try {
    const ignoredBytes = ignoredAmong(work).reduce((sum, { bytes }) => sum + bytes, 0);
    // A forced discard drops ignored files over this size even on a disk with room.
    let batch = ignoredBytes > MAX_IGNORED_BYTES ? ignoredAmong(work) : [];
    while (work.length > 0) {
      const paths = new Set(batch.map(({ path }) => path));
      for (const path of paths) dropped.push(path);
      await removeFiles(folder, paths);
      work = work.filter(({ path }) => !paths.has(path));
      if (paths.size > 0 && (await trySave())) return;
      const moved = await moveWhatFits(attempt, work);
      work = work.filter(({ path }) => !moved.has(path));
      if (moved.size > 0 && (await trySave())) return;
      // The room that was gained may be enough for a file that did not fit before.
      batch = moved.size > 0 ? [] : cheapestToLose(work, ignoredBytes, dropped.length);
    }
    const commits = await commitsIn(attempt.worktree);
    await attempt.worktree.remove();
    await attempt.warn({ code: "WORK_NOT_SAVED", message: "The disk was full, so only the commits were saved." });
    await saveWork(attempt, tip, { commits });
  } finally {
    const message = `The disk had no room to save ${countedList("file(s)", dropped, MAX_NAMED_FILES)}.`;
    if (dropped.length > 0) await attempt.warn({ code: "WORK_NOT_SAVED", message });
  }
}

function fits(gitDir: string, write: () => Promise<void>): Promise<boolean> {
  return writingObjects(gitDir, write).then(
    () => true,
    (error: unknown) => (errnoOf(error) === "ENOSPC" ? false : Promise.reject(error)),
  );
}

const ignoredAmong = (files: readonly WorkFile[]): WorkFile[] => files.filter(({ kind }) => kind === "ignored");

/** Picks ignored files first, unless they are too small to help. The batches grow, so that many files take few tries. */
function cheapestToLose(work: readonly WorkFile[], ignoredBytes: number, droppedSoFar: number): WorkFile[] {
  const ignored = ignoredAmong(work);
  const candidates = ignored.length > 0 && ignoredBytes * 2 >= (work[0]?.bytes ?? 0) ? ignored : work;
  return candidates.slice(0, Math.max(Math.floor(droppedSoFar / 8), 1));
}

/** A save needs room for a copy of all the files at once. Moving them into git in turn needs room for only one file. */
async function moveWhatFits({ worktree, record }: StoredAttempt, work: readonly WorkFile[]): Promise<Set<ByteString>> {
  const large = work.filter(({ kind, bytes }) => kind === "untracked" && bytes >= MIN_MOVED_BYTES);
  const smallestFirst = large.flatMap(({ path }) => (isInGitFolder(path) ? [] : path)).reverse();
  const moved = new Set<ByteString>();
  for (const path of await withoutEncrypted(worktree.git, smallestFirst)) {
    if (await fits(record.gitDir, () => moveIntoIndex(worktree, path))) moved.add(path);
  }
  return moved;
}

/** Returns the agent's uncommitted files, largest first, and the files that the set-up could make again. */
async function filesOf({ worktree }: StoredAttempt): Promise<{ work: WorkFile[]; fromSetup: ByteString[] }> {
  const contents = await readContents(worktree.git);
  const edited = (await editedFiles(worktree)).flatMap(({ path }) => (contents.present.has(path) ? [path] : []));
  const byKind = { ...(await addedFiles(worktree, contents)), edited };
  const work = new Map<ByteString, WorkFile>();
  for (const kind of ["untracked", "ignored", "edited"] as const) {
    for (const path of byKind[kind]) {
      work.set(path, { path, kind, bytes: (await fs.lstat(pathIn(worktree.path, path))).size });
    }
  }
  const fromSetup = [...contents.otherFiles.keys()].filter((path) => !work.has(path));
  return { work: [...work.values()].sort((a, b) => b.bytes - a.bytes), fromSetup };
}

async function removeFiles(folder: string, paths: Iterable<ByteString>): Promise<void> {
  for (const path of paths) await fs.rm(pathIn(folder, path), { force: true });
}

async function areOnOneDisk(first: string, second: string): Promise<boolean> {
  const [a, b] = await Promise.all([fs.stat(first), fs.stat(second)]).catch(() => []);
  return a !== undefined && a.dev === b?.dev;
}
