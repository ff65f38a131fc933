const LF = 0x0a;

/** Receives raw bytes in the pieces in which they arrive. `isLast` marks the piece that completes them. */
export type RawListener = (piece: Uint8Array, isLast: boolean) => void;

/** Splits bytes into lines, and never holds more than `maxBytes`. A longer line is reported by its size in bytes. */
export class Lines {
  readonly #maxBytes: number;
  #parts: Uint8Array[] = [];
  #bytes = 0;
  #raw: { left: number; onBytes: RawListener } | undefined;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  /** The size of the line that has not ended yet. */
  get pendingBytes(): number {
    return this.#bytes;
  }

  /** Passes the `count` bytes that follow the line just yielded to `onBytes`. They are part of no line. */
  takeRaw(count: number, onBytes: RawListener): void {
    if (count > 0) this.#raw = { left: count, onBytes };
    else onBytes(new Uint8Array(), true);
  }

  *push(bytes: Uint8Array): Generator<string | number> {
    for (let from = 0; from < bytes.length; ) {
      const raw = this.#raw;
      if (raw) {
        const piece = bytes.subarray(from, from + raw.left);
        from += piece.length;
        raw.left -= piece.length;
        if (raw.left === 0) this.#raw = undefined;
        raw.onBytes(piece, raw.left === 0);
        continue;
      }
      const end = bytes.indexOf(LF, from);
      const part = bytes.subarray(from, end < 0 ? undefined : end);
      this.#bytes += part.length;
      if (this.#bytes > this.#maxBytes) this.#parts = [];
      else this.#parts.push(part);
      if (end < 0) return;
      yield this.end();
      from = end + 1;
    }
  }

  end(): string | number {
    const line = this.#bytes > this.#maxBytes ? this.#bytes : Buffer.concat(this.#parts).toString();
    this.#parts = [];
    this.#bytes = 0;
    return line;
  }
}
