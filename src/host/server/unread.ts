import { debug } from "../../core/debug.js";

/** The most that the host keeps for all of its clients together, in answers and output that they have not read. */
const MAX_TOTAL_BYTES = 512 * 1024 * 1024;

export interface SlowReader {
  readonly unreadBytes: number;
  drop(): void;
}

/** The clients that are behind with their reading. The one that has read nothing for longest comes first. */
export class SlowReaders {
  readonly #readers = new Set<SlowReader>();

  /** Call whenever a client that is behind gets more to read. Drops clients until the rest are within the limit. */
  add(grown: SlowReader): void {
    this.#readers.add(grown);
    let total = 0;
    for (const { unreadBytes } of this.#readers) total += unreadBytes;
    for (const reader of this.#readers) {
      if (total <= MAX_TOTAL_BYTES) return;
      debug("dropped the client that has not read for longest", { total });
      total -= reader.unreadBytes;
      this.#readers.delete(reader);
      reader.drop();
    }
  }

  /** Call when a client has read all that was sent to it, or has gone. */
  delete(reader: SlowReader): void {
    this.#readers.delete(reader);
  }
}
