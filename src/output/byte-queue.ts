const EMPTY = Buffer.alloc(0);
/** Copying more than this into new memory would hold up the event loop. A block's unused pages cost nothing. */
const MAX_COPIED_BYTES = 16 * 1024 * 1024;

/** Holds bytes in one reused block, so that heavy output creates no garbage. */
export class ByteQueue {
  size = 0;
  #block = EMPTY;
  readonly #mostBytes: number;

  /** `mostBytes` is about the size that the queue can reach. A large block grows to that at once. */
  constructor(mostBytes = 0) {
    this.#mostBytes = mostBytes;
  }

  /** The view is valid until the queue next changes. */
  view(): Buffer {
    return this.#block.subarray(0, this.size);
  }

  append(bytes: Uint8Array): void {
    const needed = this.size + bytes.length;
    if (needed > this.#block.length) {
      const lastSize = needed > MAX_COPIED_BYTES ? Math.max(needed, this.#mostBytes) + MAX_COPIED_BYTES : needed;
      const larger = Buffer.allocUnsafe(Math.max(lastSize, 2 * this.#block.length));
      this.#block.copy(larger, 0, 0, this.size);
      this.#block = larger;
    }
    this.#block.set(bytes, this.size);
    this.size += bytes.length;
  }

  /** Keeps at least the last `count` bytes, and at most twice that, so that most appends move no bytes. */
  appendKeeping(bytes: Uint8Array, count: number): void {
    const last = bytes.subarray(-count);
    if (last.length < bytes.length || this.size + last.length > 2 * count) this.keepLast(count - last.length);
    this.append(last);
  }

  /** Removes the first `count` bytes without copying them. The queue no longer uses their part of its block. */
  takeFirst(count: number): Buffer {
    const first = this.view().subarray(0, count);
    this.#block = this.#block.subarray(first.length);
    this.size -= first.length;
    return first;
  }

  keepLast(count: number): void {
    if (count >= this.size) return;
    this.#block.copyWithin(0, this.size - count, this.size);
    this.size = count;
  }
}
