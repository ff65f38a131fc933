import { promises as fs } from "node:fs";
import { TIMED_OUT, within } from "../core/deadline.js";
import { HawserError, messageOf } from "../core/errors.js";
import { ByteQueue } from "./byte-queue.js";
import { keepSpillFile, markFinished, newSpillFile, removeSpillFile, reserve, type SpillFile } from "./spill-store.js";

const CONGESTED_BYTES = 1024 * 1024;
const DISK_WAIT_MS = 30_000;

export interface SpillContext {
  /** What is left of the command's cap, shared by its streams. */
  budget: { bytes: number };
  guardFolder(path: string): void;
  /** Called when `congested` may have become false. */
  onDrain(): void;
}

export type SpillEnd = { path: string; bytes: number; capped: boolean } | { error: HawserError };

/** Writes the start of one stream to a file, up to the caps. A failure ends the writing and nothing else. */
export class Spill {
  readonly #context: SpillContext;
  #filling = new ByteQueue();
  #spare = new ByteQueue();
  #flushing: Promise<void> | undefined;
  #file: SpillFile | undefined;
  #handle: fs.FileHandle | undefined;
  #written = 0;
  #capped = false;
  #error: HawserError | undefined;

  constructor(context: SpillContext) {
    this.#context = context;
  }

  get congested(): boolean {
    return this.#filling.size >= CONGESTED_BYTES;
  }

  get writing(): boolean {
    return !this.#capped && !this.#error;
  }

  write(bytes: Buffer): void {
    if (!this.writing) return;
    const { budget } = this.#context;
    const allowed = bytes.subarray(0, budget.bytes);
    budget.bytes -= allowed.length;
    this.#capped = allowed.length < bytes.length;
    this.#filling.append(allowed);
    this.#flushing ??= this.#flush();
  }

  /** There is a path only if the file is whole and closed. With `keep`, it outlives the owner. */
  async close(keep: boolean): Promise<SpillEnd> {
    await this.#flushing;
    const [file, handle] = [this.#file, this.#handle];
    if (file && handle && !this.#error) {
      await this.#attempt(async () => {
        const { size, nlink } = await handle.stat();
        this.#handle = undefined;
        await handle.close();
        if (nlink === 0) throw Object.assign(new Error("it was deleted while open"), { code: "ENOENT" });
        if (size !== this.#written) throw new Error(`it holds ${size} of the ${this.#written} bytes written`);
        if (keep) await keepSpillFile(file);
        else markFinished(file);
      });
    }
    this.#filling = this.#spare = new ByteQueue();
    if (!this.#error) return { path: file?.path ?? "", bytes: this.#written, capped: this.#capped };
    await Promise.allSettled([this.remove()]); // tried again on dispose, and when the owner ends
    return { error: this.#error };
  }

  /** May be called at any time, and again after it has failed. */
  async remove(): Promise<void> {
    this.#capped = true;
    this.#filling.keepLast(0);
    await this.#flushing;
    const [file, handle] = [this.#file, this.#handle];
    this.#handle = undefined;
    if (handle) await Promise.allSettled([onDisk(handle.close())]); // its content no longer matters
    try {
      if (file) await onDisk(removeSpillFile(file));
    } catch (cause) {
      throw new HawserError("CLEANUP_FAILED", `Cannot remove the spill file: ${messageOf(cause)}`, {
        cause,
        path: file?.path,
      });
    }
  }

  async #flush(): Promise<void> {
    do await this.#attempt(() => this.#writeBatch());
    while (this.#filling.size > 0);
    this.#flushing = undefined;
    this.#context.onDrain();
  }

  async #writeBatch(): Promise<void> {
    this.#file ??= await newSpillFile(this.#context.guardFolder);
    this.#handle ??= await fs.open(this.#file.path, "wx", 0o600);
    const batch = this.#filling;
    this.#filling = this.#spare;
    this.#spare = batch;
    this.#context.onDrain();
    const granted = await reserve(this.#file, batch.size);
    if (granted < batch.size) {
      this.#capped = true;
      this.#filling.keepLast(0);
    }
    const bytes = batch.view().subarray(0, granted);
    for (let done = 0; done < granted; ) {
      const { bytesWritten } = await this.#handle.write(bytes, done);
      if (bytesWritten === 0) throw new Error("the disk took none of a write");
      done += bytesWritten;
    }
    this.#written += granted;
    batch.keepLast(0);
  }

  async #attempt(work: () => Promise<void>): Promise<void> {
    try {
      await onDisk(work());
    } catch (cause) {
      this.#error ??= new HawserError("SPILL_FAILED", `Cannot write the spill file: ${messageOf(cause)}`, { cause });
      this.#filling.keepLast(0);
    }
  }
}

async function onDisk(work: Promise<void>): Promise<void> {
  if ((await within(DISK_WAIT_MS, work)) !== TIMED_OUT) return;
  throw Object.assign(new Error(`the disk did not answer within ${DISK_WAIT_MS} ms`), { code: "ETIMEDOUT" });
}
