// Looking through a folder of history costs more the longer the history is. A census lets most calls skip that.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { debug } from "./debug.js";
import * as is from "./rules.js";
import { parseRecord } from "./validate.js";

/** On average, one addition costs a look at this many entries, however many there are. */
const LOOKS_PER_ADDITION = 50;
const MAX_AGE_MS = 60 * 60_000;

interface Count {
  takenAt: number;
  /** How many more additions may skip the look. */
  skips: number;
  bytes: number;
}

const FIELDS = { takenAt: is.number, skips: is.number, bytes: is.number };

/**
 * What the last look through a folder found, and what has been added since, in a file that all owners share. Two owners
 * that add at the same moment may lose one addition, which the next look makes good.
 */
export class Census {
  readonly #path: string;

  constructor(folder: string) {
    this.#path = `${folder}.census-v1`;
  }

  /** Counts an addition. Returns false if the folder must be looked through instead. */
  admits(addedBytes: number, quotaBytes: number): boolean {
    const count = this.#read();
    if (!count || count.skips < 1 || !(Math.abs(Date.now() - count.takenAt) < MAX_AGE_MS)) return false;
    const bytes = count.bytes + addedBytes;
    return bytes <= quotaBytes && this.#write({ ...count, skips: count.skips - 1, bytes });
  }

  /** Records what a look has left in the folder. A small folder needs no census. */
  record(entries: number, bytes: number): void {
    const skips = Math.floor(entries / LOOKS_PER_ADDITION);
    this.#write(skips > 0 ? { takenAt: Date.now(), skips, bytes } : undefined);
  }

  #read(): Count | undefined {
    try {
      const count = parseRecord<Count>(readFileSync(this.#path, "utf8"), FIELDS);
      return typeof count === "string" ? undefined : count;
    } catch {
      return undefined;
    }
  }

  #write(count: Count | undefined): boolean {
    try {
      if (count) writeFileSync(this.#path, JSON.stringify(count), { mode: 0o600 });
      else rmSync(this.#path, { force: true });
      return true;
    } catch (error) {
      debug("could not write a census", { path: this.#path, error });
      return false;
    }
  }
}

/** The size to trim a folder to. A large folder that is over its quota gets some room, or each addition would need a look. */
export function trimmedSize(entries: number, bytes: number, quotaBytes: number): number {
  return entries >= LOOKS_PER_ADDITION && bytes > quotaBytes ? quotaBytes * 0.9 : quotaBytes;
}
