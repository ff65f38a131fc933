// The digest summarizes a project's records, so that an undo does not have to list them. It can be rebuilt from them.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { debug } from "../../core/debug.js";
import { readJson, writeWhole } from "./files.js";

export const MAX_NEWEST = 200;
const FILE = "digest.json";

export interface Digest {
  version: 1;
  /** The stamp of the folder of records. Any other writer, such as an earlier version, makes it differ. */
  stamp: string;
  /** The file names of the newest records, oldest first. If there are fewer than `MAX_NEWEST`, they are all. */
  newest: string[];
  /** The file names of all interrupted undos. It is absent until an undo has had to look for them. */
  interruptedUndos?: string[] | undefined;
}

export function readDigest(storeFolder: string, stamp: string): Digest | undefined {
  const digest = readJson<Digest>(join(storeFolder, FILE));
  return digest?.version === 1 && digest.stamp === stamp && Array.isArray(digest.newest) ? digest : undefined;
}

/** The caller holds the turn. On a full disk, the history can still be read. */
export function writeDigest(storeFolder: string, digest: Digest): void {
  try {
    writeWhole(join(storeFolder, FILE), JSON.stringify(digest));
  } catch (error) {
    debug("could not write a digest of checkpoints", { error });
  }
}

export function removeDigest(storeFolder: string): void {
  rmSync(join(storeFolder, FILE), { force: true });
}
