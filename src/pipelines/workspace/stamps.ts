// Git compares times in whole seconds, and so reads every file that is younger than that, at every look. This is the
// same check by the file system's own clock.

import { promises as fs, lstatSync, type Stats } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { errnoOf } from "../../core/errors.js";

/** Each takes a few microseconds, where the thread pool would take ten times as long. */
const FILES_A_TURN = 1000;

export interface Stamps {
  paths: Buffer[];
  /** Each file's inode and ctime. NaN equals nothing. */
  values: Float64Array;
}

/** `probe` is a file of ours on the same file system. Call it before the files are read. */
export async function takeStamps(paths: Buffer[], probe: string): Promise<Stamps> {
  await fs.writeFile(probe, "x");
  const now = (await fs.stat(probe)).ctimeMs;
  const stamps: Stamps = { paths: [], values: new Float64Array(2 * paths.length) };
  await everyFile(paths, (path, stat) => {
    // A write within this tick would leave the ctime as it is.
    if (stat) stamps.values.set([stat.ino, stat.ctimeMs < now ? stat.ctimeMs : Number.NaN], 2 * stamps.paths.length);
    if (stat) stamps.paths.push(path);
    return true;
  });
  return stamps;
}

export function isUntouched({ paths, values }: Stamps): Promise<boolean> {
  return everyFile(paths, (_, stat, at) => stat?.ino === values[2 * at] && stat?.ctimeMs === values[2 * at + 1]);
}

async function everyFile(paths: Buffer[], test: (path: Buffer, stat: Stats | undefined, at: number) => boolean) {
  for (const [at, path] of paths.entries()) {
    if (at % FILES_A_TURN === 0) await nextTurn();
    if (!test(path, statOf(path), at)) return false;
  }
  return true;
}

/** Git would take a file that it may not look at for unchanged. */
export function statOf(path: Buffer): Stats | undefined {
  try {
    return lstatSync(path);
  } catch (error) {
    if (errnoOf(error) === "EACCES") throw error;
    return undefined;
  }
}
