import { TIMED_OUT, within } from "../core/async.js";
import { debug } from "../core/debug.js";
import { HawserError, messageOf } from "../core/errors.js";
import { bestEffort, settled } from "../core/settle.js";
import { ByteQueue } from "./byte-queue.js";
import { keepSpillFile, markFinished, newSpillFile, removeSpillFile, type SpillFile } from "./spill-store.js";
import { SpillWriter, type StreamSlice } from "./spill-writer.js";

const CONGESTED_BYTES = 1024 * 1024;
const MAX_REUSED_BYTES = 16 * CONGESTED_BYTES;
const DISK_WAIT_MS = 30_000;

export interface SpillContext {
  /** The unused part of the command's `maxSpillBytes`, which its streams share. */
  budget: { bytes: number };
  /** If this is set, the file keeps this many of the newest bytes instead of the start of the stream. */
  ringBytes: number | undefined;
  files: Set<SpillFile>;
  guardFolder(path: string): void;
  /** Called when `congested` may have become false. */
  onDrain(): void;
}

export type SpillEnd = { path: string; bytes: number; holds: "all" | "first" | "last" } | { error: HawserError };

/** Writes one stream to a file, up to the size limits. A failure ends the writing, but not the command. */
export class Spill {
  #context: SpillContext;
  #filling = new ByteQueue();
  #spare = new ByteQueue();
  #writer: SpillWriter | undefined;
  /** Writing, reading, closing and removal run one at a time, each after this promise. */
  #lastTask: Promise<unknown> = Promise.resolve();
  #writeQueued = false;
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
    const { budget, ringBytes } = this.#context;
    const allowed = ringBytes === undefined ? bytes.subarray(0, budget.bytes) : bytes;
    budget.bytes -= allowed.length;
    this.#capped = allowed.length < bytes.length;
    this.#filling.append(allowed);
    if (!this.#writeQueued) void this.#attempt(() => this.#writeBatch());
    this.#writeQueued = true;
  }

  /** Sees all earlier writes. Resolves to `undefined` if the file is gone or cannot be read. */
  read(cursor: number, most: number): Promise<StreamSlice | undefined> {
    const reading = this.#enqueue(async () => (this.#error ? undefined : this.#writer?.read(cursor, most)));
    return reading.catch((error: unknown) => void debug("could not read a spill file", { error }));
  }

  /** Resolves to a path only if the file is complete and closed. With `keep`, the file outlives the owner. */
  async close(keep: boolean): Promise<SpillEnd> {
    await this.#attempt(async () => {
      if (!this.#writer) return;
      await this.#writer.close();
      if (keep) await keepSpillFile(this.#writer.file);
      else markFinished(this.#writer.file);
    });
    this.#freeMemory();
    if (this.#error) {
      await bestEffort("remove a failed spill file", this.remove()); // Dispose and the owner's exit try again.
      return { error: this.#error };
    }
    const { file, size, written } = this.#writer as SpillWriter;
    return { path: file.path, bytes: size, holds: this.#capped ? "first" : written > size ? "last" : "all" };
  }

  /** Removes the file. It may be called at any time, and again after a failure. */
  async remove(): Promise<void> {
    this.#capped = true;
    this.#filling.keepLast(0);
    try {
      await this.#enqueue(async () => {
        await bestEffort("close a spill file before its removal", this.#writer?.release());
        if (this.#writer) await removeSpillFile(this.#writer.file);
        this.#writer = undefined;
        this.#context.onDrain();
        this.#freeMemory();
      });
    } catch (cause) {
      const message = `Cannot remove the spill file: ${messageOf(cause)}`;
      throw new HawserError("CLEANUP_FAILED", message, { cause, path: this.#writer?.file.path });
    }
  }

  /** A file may wait long for its removal, and must not hold the command's output in memory meanwhile. */
  #freeMemory(): void {
    this.#filling = this.#spare = new ByteQueue();
    this.#context = { ...this.#context, guardFolder: ignore, onDrain: ignore };
  }

  async #writeBatch(): Promise<void> {
    const batch = this.#filling;
    this.#filling = this.#spare;
    this.#spare = batch;
    this.#writeQueued = false;
    this.#context.onDrain();
    const { guardFolder, files, ringBytes } = this.#context;
    this.#writer ??= new SpillWriter(await newSpillFile(guardFolder, files), ringBytes);
    if (!(await this.#writer.append(batch.view()))) this.#capped = true;
    // The first batch has all that the result's text can hold, and no later one needs a block of that size.
    if (batch.size > MAX_REUSED_BYTES) this.#spare = new ByteQueue();
    else batch.keepLast(0);
  }

  #attempt(work: () => Promise<void>): Promise<void> {
    return this.#enqueue(work, (cause) => {
      debug("could not write a spill file", { path: this.#writer?.file.path, error: cause });
      this.#error ??= new HawserError("SPILL_FAILED", `Cannot write the spill file: ${messageOf(cause)}`, { cause });
      this.#filling.keepLast(0);
      this.#context.onDrain();
    });
  }

  /** With `onFailure`, `work` is skipped after an earlier failure, and a new failure is handled before the next task. */
  #enqueue<T>(work: () => Promise<T>, onFailure?: (cause: unknown) => T): Promise<T> {
    const task = this.#lastTask
      .then(() => (onFailure && this.#error ? Promise.reject(this.#error) : withDiskTimeout(work())))
      .catch(onFailure);
    this.#lastTask = settled(task);
    return task;
  }
}

async function withDiskTimeout<T>(work: Promise<T>): Promise<T> {
  const done = await within(DISK_WAIT_MS, work);
  if (done !== TIMED_OUT) return done;
  throw Object.assign(new Error(`the disk did not answer within ${DISK_WAIT_MS} ms`), { code: "ETIMEDOUT" });
}

function ignore(): void {}
