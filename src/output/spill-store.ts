import { promises as fs, type Stats } from "node:fs";
import { join } from "node:path";
import { Census, trimmedSize } from "../core/census.js";
import { debug } from "../core/debug.js";
import { ignoreErrno } from "../core/errors.js";
import { ownerId } from "../core/identity.js";
import { ownerFolder } from "../core/lock.js";
import { settings } from "../core/settings.js";
import { bestEffort } from "../core/settle.js";
import { privateFolder, stateFolder } from "../core/state.js";
import type { Stream } from "./types.js";

const MAX_FINISHED_FILES = 10_000;

export interface SpillFile {
  home: string;
  name: string;
  path: string;
  /** The size that is counted against `maxOwnerSpillBytes`. */
  bytes: number;
  /** All files of the same command. They share a result, so none of them is removed to make room for another. */
  siblings: Set<SpillFile>;
}

/** The files that may be removed to make room, oldest first. */
const finished = new Set<SpillFile>();
const sweptHomes = new Set<string>();
let usedBytes = 0;
let fileCount = 0;
let lastReservation: Promise<unknown> = Promise.resolve();

/** Chooses the path of a new spill file. `guardFolder` is told of the owner's folder before that folder is created. */
export async function newSpillFile(guardFolder: (path: string) => void, siblings: Set<SpillFile>): Promise<SpillFile> {
  const home = stateFolder();
  const folder = await ownerFolder(home, guardFolder);
  if (!sweptHomes.has(home)) {
    sweptHomes.add(home);
    await bestEffort("remove expired spill files", expireKept(join(home, "kept")));
  }
  const name = `${++fileCount}.log`;
  const file = { home, name, path: join(folder, name), bytes: 0, siblings };
  siblings.add(file);
  return file;
}

/** Resolves to how many of `wanted` bytes fit under the owner's cap, once old files have made room. */
export function reserve(file: SpillFile, wanted: number): Promise<number> {
  const reservation = lastReservation.then(async () => {
    for (const oldest of finished) {
      if (usedBytes + wanted <= settings.maxOwnerSpillBytes && finished.size < MAX_FINISHED_FILES) break;
      if (file.siblings.has(oldest)) continue;
      debug("removing an old spill file to make room", { path: oldest.path });
      await bestEffort("remove an old spill file", removeSpillFile(oldest)); // A file that stays is still counted.
    }
    const granted = Math.max(Math.min(wanted, settings.maxOwnerSpillBytes - usedBytes), 0);
    file.bytes += granted;
    usedBytes += granted;
    return granted;
  });
  lastReservation = reservation;
  return reservation;
}

/** Allows the file to be removed to make room for newer files. */
export function markFinished(file: SpillFile): void {
  finished.add(file);
}

export async function removeSpillFile(file: SpillFile): Promise<void> {
  await fs.unlink(file.path).catch(ignoreErrno("ENOENT"));
  stopCounting(file);
}

/** Moves the file to where it outlives its owner. */
export async function keepSpillFile(file: SpillFile): Promise<void> {
  const folder = await privateFolder(file.home, "kept");
  const keptPath = ({ name }: SpillFile) => join(folder, `${ownerId()}.${name}`);
  const path = keptPath(file);
  await expireKept(folder, file.bytes, [...file.siblings].map(keptPath));
  await fs.rename(file.path, path);
  file.path = path;
  stopCounting(file);
}

/** Returns the path of a detached job's log, which is kept under the same limits as kept spill files. */
export function keptLogPath(home: string, jobId: string, stream: Stream): string {
  return join(home, "kept", `v1-job-${jobId}.${stream === "stdout" ? 1 : 2}.log`);
}

export async function keepLog(jobId: string, stream: Stream, size: number, log: AsyncIterable<Buffer>): Promise<void> {
  const home = stateFolder();
  await expireKept(await privateFolder(home, "kept"), size);
  await fs.writeFile(keptLogPath(home, jobId, stream), log, { mode: 0o600 });
}

function stopCounting(file: SpillFile): void {
  finished.delete(file);
  usedBytes -= file.bytes;
  file.bytes = 0;
}

/** Removes kept files that are too old or over the quota, oldest first. Only files with hawser's names are touched. */
async function expireKept(folder: string, incomingBytes = 0, exempt: string[] = []): Promise<void> {
  const census = new Census(folder);
  if (census.admits(incomingBytes, settings.maxKeptSpillBytes)) return;
  const names = (await fs.readdir(folder)).filter((name) => /^v1-[\w-]+\.\d+\.log$/.test(name));
  const files: { path: string; stat: Stats }[] = [];
  const inspect = async (path: string) => files.push({ path, stat: await fs.lstat(path) });
  // Another owner may be removing the same files.
  await bestEffort("inspect a kept spill file", names.map((name) => join(folder, name)).map(inspect));
  const foundBytes = files.reduce((sum, { stat }) => sum + stat.size, incomingBytes);
  const maxBytes = trimmedSize(files.length, foundBytes, settings.maxKeptSpillBytes);
  let total = incomingBytes;
  let leftBytes = incomingBytes;
  const removals: Promise<void>[] = [];
  for (const { path, stat } of files.sort((a, b) => b.stat.mtimeMs - a.stat.mtimeMs || (a.path < b.path ? -1 : 1))) {
    total += stat.size;
    const expired = total > maxBytes || Date.now() - stat.mtimeMs > settings.keptSpillLifeMs;
    if (expired && !exempt.includes(path)) removals.push(fs.unlink(path));
    else leftBytes += stat.size;
  }
  census.record(files.length - removals.length, leftBytes);
  await bestEffort("remove an expired spill file", removals);
}
