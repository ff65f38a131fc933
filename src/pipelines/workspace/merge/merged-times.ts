// Gives each file that was merged line by line a time and a mode. No step has seen that file, so no build is fresh.
import type { ByteString } from "../../../files/names.js";
import { type Changes, modeOf } from "../../../git/trees.js";
import type { Metadata } from "../files/metadata.js";

const GAP_MICROSECONDS = 1000;

/** `files` and `outputs` hold the entries of the merged files. `steps` has the metadata that each step left. */
export function stampMerged(metadata: Metadata, from: Metadata, steps: Metadata[], files: Changes, outputs: Changes) {
  // The clock of a step's worker may be ahead of this one.
  let latest = Date.now() * 1000;
  for (const [path, { time = 0 }] of files.size > 0 ? steps.flatMap((step) => [...step]) : []) {
    if (time !== from.get(path)?.time) latest = Math.max(latest, time);
  }
  // A file that was written later may have been generated from an earlier one, so it becomes the older of the two.
  const writtenAt = (path: ByteString) => Math.max(...steps.map((step) => step.get(path)?.time ?? 0));
  const lastWrittenFirst = [...files.keys()].sort((a, b) => writtenAt(b) - writtenAt(a));
  const times = new Map(lastWrittenFirst.map((path, at) => [path, latest + (at + 1) * GAP_MICROSECONDS]));
  for (const [path, entry] of [...files, ...outputs]) {
    const { time: _, mode, ...rest } = metadata.get(path) ?? {};
    // A merged output gets no time, and so is as old as the checkout.
    const time = times.get(path);
    metadata.set(path, { ...rest, ...(time && { time }), ...(mode !== undefined && { mode: matching(entry, mode) }) });
  }
}

/** One step may have made the file executable while another changed its other permissions. */
function matching(entry: string, mode: number): number {
  const isExecutable = modeOf(entry) === "100755";
  if (isExecutable === Boolean(mode & 0o100)) return mode;
  return isExecutable ? mode | 0o100 | ((mode & 0o044) >> 2) : mode & ~0o111;
}
