import { promises as fs } from "node:fs";
import { reserve, type SpillFile } from "./spill-store.js";

const COPY_BYTES = 1024 * 1024;

export interface StreamSlice {
  /** The offset in the stream at which `bytes` begin. */
  from: number;
  bytes: Buffer;
}

/**
 * Writes one spill file. At its size limit the file stops growing, or with `ringBytes` it becomes a ring buffer that
 * overwrites its oldest bytes and is put in order on closing. Calls must not overlap.
 */
export class SpillWriter {
  readonly file: SpillFile;
  /** Bytes of the stream that have been written. */
  written = 0;
  size = 0;
  readonly #ringBytes: number | undefined;
  #handle: fs.FileHandle | undefined;
  #full = false;
  #closed = false;

  constructor(file: SpillFile, ringBytes: number | undefined) {
    this.file = file;
    this.#ringBytes = ringBytes;
  }

  /** Resolves to false if the file is full. */
  async append(bytes: Buffer): Promise<boolean> {
    this.#handle ??= await fs.open(this.file.path, "wx+", 0o600);
    const room = (this.#ringBytes ?? Infinity) - this.size;
    const granted = this.#full ? 0 : await reserve(this.file, Math.min(bytes.length, room));
    this.#full ||= granted < bytes.length;
    this.size += granted;
    const wraps = this.#ringBytes !== undefined && this.size > 0;
    const kept = wraps ? bytes.subarray(-this.size) : bytes.subarray(0, granted);
    if (wraps) this.written += bytes.length - kept.length;
    for (let done = 0; done < kept.length; ) {
      const position = this.written % this.size;
      const length = Math.min(kept.length - done, this.size - position);
      const { bytesWritten } = await this.#handle.write(kept, done, length, position);
      if (bytesWritten === 0) throw new Error("the disk accepted no bytes");
      done += bytesWritten;
      this.written += bytesWritten;
    }
    return wraps || !this.#full;
  }

  /** The result begins after `cursor` if the bytes at `cursor` have been overwritten. */
  async read(cursor: number, most: number, into?: Buffer): Promise<StreamSlice> {
    const start = this.written - this.size;
    const from = Math.max(cursor, start);
    const count = Math.max(Math.min(most, this.written - from), 0);
    const bytes = into?.subarray(0, count) ?? Buffer.allocUnsafe(count);
    const handle = this.#handle ?? (await fs.open(this.file.path, "r"));
    try {
      for (let done = 0; done < bytes.length; ) {
        const position = this.#closed ? from + done - start : (from + done) % this.size;
        const length = Math.min(bytes.length - done, this.size - position);
        const { bytesRead } = await handle.read(bytes, done, length, position);
        if (bytesRead === 0) throw new Error("the file is shorter than the output written to it");
        done += bytesRead;
      }
      return { from, bytes };
    } finally {
      if (handle !== this.#handle) await handle.close();
    }
  }

  /** Rejects if the file was deleted or changed in size. */
  async close(): Promise<void> {
    const stat = await this.#handle?.stat();
    if (stat?.nlink === 0) throw Object.assign(new Error("it was deleted while open"), { code: "ENOENT" });
    if (stat?.size !== this.size) throw new Error(`it holds ${stat?.size} of the ${this.size} bytes written`);
    if (this.written > this.size) await this.#putInOrder();
    await this.release();
  }

  async release(): Promise<void> {
    const handle = this.#handle;
    this.#handle = undefined;
    this.#closed = true;
    await handle?.close();
  }

  async #putInOrder(): Promise<void> {
    const ordered = `${this.file.path}.ordered`;
    try {
      await this.#copyOldestFirst(await fs.open(ordered, "wx", 0o600));
      await fs.rename(ordered, this.file.path);
    } finally {
      await fs.rm(ordered, { force: true });
    }
  }

  async #copyOldestFirst(target: fs.FileHandle): Promise<void> {
    const block = Buffer.allocUnsafe(Math.min(COPY_BYTES, this.size));
    try {
      for (let at = this.written - this.size; at < this.written; at += COPY_BYTES)
        await target.writeFile((await this.read(at, COPY_BYTES, block)).bytes);
    } finally {
      await target.close();
    }
  }
}
