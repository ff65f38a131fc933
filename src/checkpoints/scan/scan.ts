// Brings a project's index up to date, and stores the contents of the files that changed. The caller holds the turn.
import { closeSync, constants, fstatSync, openSync, readlinkSync, readSync } from "node:fs";
import { join, relative } from "node:path";
import { setImmediate } from "node:timers/promises";
import { errnoOf } from "../../core/errors.js";
import { sizeText } from "../../core/units.js";
import type { CheckpointPlan } from "../../exec/checkpoint-option.js";
import { HeldFolder } from "../../files/held-folder.js";
import { type ByteString, byteStringOf, textOf } from "../../files/names.js";
import { nextTick, statOf } from "../../files/walk.js";
import { realPath } from "../../sandbox/paths.js";
import { type Entry, foldersFrom, isAtOrUnder, totalsOf } from "../entry.js";
import { MAX_PROJECT_ENTRIES, maxProjectBytes } from "../limits.js";
import { IndexFile } from "../store/index-file.js";
import { type Objects, PIECE_BYTES } from "../store/objects.js";
import type { Store } from "../store/store.js";
import { type Head, ProjectGit, stampOfFiles } from "./git.js";
import { type Listed, type ListRequest, listProject, ProjectTooLarge } from "./list.js";
import { findStale } from "./stale.js";

const LONGEST_BLOCK_MS = 10;
/** Where times are whole seconds, as on Deno, reading the newest files again is faster than waiting for the clock. */
const MAX_TICK_WAIT_MS = 30;

export interface ScanOptions extends Partial<Pick<CheckpointPlan, "onProgress">> {
  signal: AbortSignal;
  /** Whether a command is about to run. Only then is a project that is past a limit refused. */
  isBeforeCommand?: boolean;
  include?: readonly ByteString[];
}

export interface Scan {
  index: IndexFile;
  head: Head | undefined;
}

export async function scanProject(store: Store, options: ScanOptions): Promise<Scan> {
  const { project } = store;
  const { signal, isBeforeCommand = false, include = [] } = options;
  const git = new ProjectGit(project, store.folder, signal);
  const notes = store.readNotes();
  const facts = await git.facts(notes.git);
  const rulesStamp = stampOfFiles(facts.ruleFiles);
  const last = IndexFile.open(store.indexPath);
  const stale = last && realPath(project) === project ? await findStale(project, last, signal) : [""];
  // A file in a large ignored folder may have become tracked. It must be recorded before the next command.
  const hasNewRules = isBeforeCommand && rulesStamp !== notes.rulesStamp;
  if (hasNewRules) stale.push(...notes.leftOutFolders);
  if (last && stale.length === 0 && include.length === 0 && !notes.isIncomplete) {
    if (facts !== notes.git) store.writeNotes({ ...notes, git: facts });
    return { index: last, head: facts.head };
  }

  const stateFolder = byteStringOf(relative(project, realPath(store.home)));
  const tickMs = await nextTick(join(store.folder, "clock"), MAX_TICK_WAIT_MS);
  const clock = statOf(store.folder, "clock");
  const known = { previous: await last?.read(), stale, include, keepsPrevious: !isBeforeCommand };
  const { root, unread } = await listWithinLimits({
    ...known,
    project,
    git,
    signal,
    stateFolder,
    tickMs,
    knowsBirths: clock?.birthtimeMs !== clock?.ctimeMs,
    onlyKnown: false,
  });
  await store.counting(() => readContents(project, unread, store.objects, options));
  const index = await IndexFile.write(store.indexPath, root);
  const leftOutFolders = foldersFrom(root).flatMap(([path, { leftOut }]) => (leftOut === "ignored" ? path : []));
  // After a command, a folder that is left out may have gained a tracked file, so the next command asks git again.
  const mayLackTracked = leftOutFolders.some((folder) => stale.some((path) => isAtOrUnder(path, folder)));
  const keptStamp = isBeforeCommand ? rulesStamp : mayLackTracked ? "" : notes.rulesStamp;
  store.writeNotes({
    git: facts,
    rulesStamp: keptStamp,
    leftOutFolders,
    isIncomplete: !root || root.isPartial === true,
  });
  return { index, head: facts.head };
}

async function listWithinLimits(request: ListRequest): Promise<Listed> {
  // A command may have put a link in the place of the project, or of a folder above it.
  if (realPath(request.project) !== request.project) return { root: undefined, unread: [] };
  try {
    return await listProject(request);
  } catch (error) {
    if (!(error instanceof ProjectTooLarge)) throw error;
    if (request.keepsPrevious) return listProject({ ...request, onlyKnown: true });
    throw new Error(describeExcess(request.project, error));
  }
}

function describeExcess(project: string, { root, limit }: ProjectTooLarge): string {
  const folders = [...(root.children ?? [])].filter(([, { kind, leftOut }]) => kind === "folder" && !leftOut);
  const [largest] = folders
    .sort(([, a], [, b]) => totalsOf(b)[limit] - totalsOf(a)[limit])
    .map(([name]) => textOf(name));
  const ignore = `Add large folders${largest ? `, such as ${largest}/,` : ""} to .gitignore`;
  return limit === "entries"
    ? `${project} has more than ${MAX_PROJECT_ENTRIES} files and folders. ${ignore}, or run the command in a smaller project.`
    : `The files in ${project} take more than ${sizeText(maxProjectBytes())}, which is half of the quota for checkpoints. ` +
        `${ignore}, or raise HAWSER_CHECKPOINT_QUOTA.`;
}

async function readContents(project: string, unread: Listed["unread"], objects: Objects, options: ScanOptions) {
  using held = new HeldFolder(project);
  const buffer = Buffer.allocUnsafe(PIECE_BYTES);
  let pauseAt = performance.now() + LONGEST_BLOCK_MS;
  for (const [files, { path, entry, folder }] of unread.entries()) {
    for (const piece of piecesOf(held, path, entry, buffer)) {
      if (piece) entry.content += objects.add(piece);
      else {
        // The path has changed since it was listed, and the next scan looks at it again.
        folder.children?.delete(path.slice(path.lastIndexOf("/") + 1));
        folder.changedUs = 0;
      }
      if (performance.now() < pauseAt) continue;
      options.onProgress?.({ files, totalFiles: unread.length });
      await setImmediate();
      options.signal.throwIfAborted();
      pauseAt = performance.now() + LONGEST_BLOCK_MS;
    }
  }
  options.onProgress?.({ files: unread.length, totalFiles: unread.length });
}

/** Yields the bytes of a file or of a link's target, and `undefined` if the path is no longer of its kind. */
function* piecesOf(held: HeldFolder, path: ByteString, entry: Entry, buffer: Buffer): Generator<Buffer | undefined> {
  let descriptor: number | undefined;
  try {
    if (entry.kind === "link") return yield readlinkSync(held.reach(path), "buffer");
    descriptor = openSync(held.reach(path), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    if (!fstatSync(descriptor).isFile()) return yield undefined;
    for (let at = 0, count = 1; at < entry.size && count > 0; at += count) {
      count = readSync(descriptor, buffer, 0, Math.min(buffer.length, entry.size - at), at);
      if (count > 0) yield buffer.subarray(0, count);
    }
  } catch (error) {
    if (!["ENOENT", "ENOTDIR", "ELOOP", "EINVAL"].includes(errnoOf(error) ?? "")) throw error;
    yield undefined;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
