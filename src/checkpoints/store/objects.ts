// The contents of files, in pieces that are named by their hashes. A piece is stored once, however many files have it.
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { yieldSometimes } from "../../files/walk.js";
import { namesIn, unlessMissing, writeWhole } from "./files.js";

/** A line that is added to a long file costs one piece, and not the whole file. */
export const PIECE_BYTES = 128 * 1024;
const HASH_LENGTH = 40;
const BLOCK_BYTES = 4096;

const hashOf = (piece: Uint8Array): string => createHash("sha256").update(piece).digest("hex").slice(0, HASH_LENGTH);
export const bytesOnDisk = (size: number): number => Math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES;

export function* hashesIn(content: string): Generator<string> {
  for (let at = 0; at < content.length; at += HASH_LENGTH) yield content.slice(at, at + HASH_LENGTH);
}

export class Objects {
  /** The bytes that this object has added to the disk. */
  addedBytes = 0;
  readonly #folder: string;
  readonly #made = new Set<string>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Returns the piece's hash. */
  add(piece: Uint8Array): string {
    const hash = hashOf(piece);
    const path = this.#pathOf(hash);
    // A power cut may have left the file empty.
    if (statSync(path, { throwIfNoEntry: false })?.size === piece.length) return hash;
    if (!this.#made.has(hash.charAt(0))) mkdirSync(join(path, ".."), { recursive: true, mode: 0o700 });
    this.#made.add(hash.charAt(0));
    writeWhole(path, piece);
    this.addedBytes += bytesOnDisk(piece.length);
    return hash;
  }

  /** Yields the pieces of a version's `content`. Throws if one is missing or damaged. */
  *read(content: string): Generator<Buffer> {
    for (const hash of hashesIn(content)) {
      const piece = unlessMissing(() => readFileSync(this.#pathOf(hash)));
      if (!piece || hashOf(piece) !== hash)
        throw new Error(`The stored file ${this.#pathOf(hash)} is missing or damaged.`);
      yield piece;
    }
  }

  /** Removes every piece that is not needed, and resolves to the bytes that the others take. */
  async sweep(needed: ReadonlySet<string>): Promise<number> {
    let bytes = 0;
    for (const prefix of namesIn(this.#folder)) {
      for (const name of namesIn(join(this.#folder, prefix))) {
        await yieldSometimes();
        const path = join(this.#folder, prefix, name);
        if (needed.has(name)) bytes += bytesOnDisk(statSync(path).size);
        else rmSync(path);
      }
    }
    return bytes;
  }

  #pathOf(hash: string): string {
    return `${this.#folder}/${hash.charAt(0)}/${hash}`;
  }
}
