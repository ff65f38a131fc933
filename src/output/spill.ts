import { TIMED_OUT, within } from "../core/deadline.js";
import { HawserError, messageOf } from "../core/errors.js";
import { ByteQueue } from "./byte-queue.js";
import { keepSpillFile, markFinished, newSpillFile, removeSpillFile, type SpillFile } from "./spill-store.js";
import { SpillWriter, type Stretch } from "./spill-writer.js";

const CONGESTED_BYTES = 1024 * 1024;
const DISK_WAIT_MS = 30_000;

export interface SpillContext {
  /** What is left of the command's cap, shared by its streams. */
  budget: { bytes: number };
  /** Keep so many of the newest bytes, instead of the start. */
  ringBytes: number | undefined;
  files: Set<SpillFile>;
  guardFolder(path: string): void;
  /** Called when `congested` may have become false. */
  onDrain(): void;
}

export type SpillEnd = { path: string; bytes: number; holds: "all" | "first" | "last" } | { error: HawserError };

/** Writes one stream to a file, up to the caps. A failure ends the writing and nothing else. */
export class Spill {
  #context: SpillContext;
  #filling = new ByteQueue();
  #spare = new ByteQueue();
  #writer: SpillWriter | undefined;
  /** Writes, reads, closing and removal take turns. */
  #lastTurn: Promise<unknown> = Promise.resolve();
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

  /** Sees all that was given to `write` before. Resolves to nothing if the file is gone or cannot be read. */
  read(cursor: number, most: number): Promise<Stretch | undefined> {
    return this.#inTurn(async () => (this.#error ? undefined : this.#writer?.read(cursor, most))).catch(
      () => undefined,
    );
  }

  /** There is a path only if the file is whole and closed. With `keep`, it outlives the owner. */
  async close(keep: boolean): Promise<SpillEnd> {
    await this.#attempt(async () => {
      if (!this.#writer) return;
      await this.#writer.close();
      if (keep) await keepSpillFile(this.#writer.file);
      else markFinished(this.#writer.file);
    });
    this.#letGo();
    if (this.#error) {
      await Promise.allSettled([this.remove()]); // tried again on dispose, and when the owner ends
      return { error: this.#error };
    }
    const { file, size, written } = this.#writer as SpillWriter;
    return { path: file.path, bytes: size, holds: this.#capped ? "first" : written > size ? "last" : "all" };
  }

  /** May be called at any time, and again after it has failed. */
  async remove(): Promise<void> {
    this.#capped = true;
    this.#filling.keepLast(0);
    try {
      await this.#inTurn(async () => {
        await Promise.allSettled([this.#writer?.release()]); // its content no longer matters
        if (this.#writer) await removeSpillFile(this.#writer.file);
        this.#writer = undefined;
        this.#context.onDrain();
        this.#letGo();
      });
    } catch (cause) {
      const message = `Cannot remove the spill file: ${messageOf(cause)}`;
      throw new HawserError("CLEANUP_FAILED", message, { cause, path: this.#writer?.file.path });
    }
  }

  /** A file may wait long for its removal, and must not hold the command's output in memory meanwhile. */
  #letGo(): void {
    this.#filling = this.#spare = new ByteQueue();
    this.#context = { ...this.#context, guardFolder: ignore, onDrain: ignore };
  }

  async #writeBatch(): Promise<void> {
    const batch = this.#filling;
    this.#filling = this.#spare;
    this.#spare = batch;
    this.#writeQueued = false;
    this.#context.onDrain();
    this.#writer ??= new SpillWriter(
      await newSpillFile(this.#context.guardFolder, this.#context.files),
      this.#context.ringBytes,
    );
    if (!(await this.#writer.append(batch.view()))) this.#capped = true;
    batch.keepLast(0);
  }

  #attempt(work: () => Promise<void>): Promise<void> {
    return this.#inTurn(work, (cause) => {
      this.#error ??= new HawserError("SPILL_FAILED", `Cannot write the spill file: ${messageOf(cause)}`, { cause });
      this.#filling.keepLast(0);
      this.#context.onDrain();
    });
  }

  /** With `onFailure`, the work is skipped after an earlier failure, and its own is known before the next turn. */
  #inTurn<T>(work: () => Promise<T>, onFailure?: (cause: unknown) => T): Promise<T> {
    const turn = this.#lastTurn
      .then(() => (onFailure && this.#error ? Promise.reject(this.#error) : onDisk(work())))
      .catch(onFailure);
    this.#lastTurn = Promise.allSettled([turn]).then(() => undefined);
    return turn;
  }
}

async function onDisk<T>(work: Promise<T>): Promise<T> {
  const done = await within(DISK_WAIT_MS, work);
  if (done !== TIMED_OUT) return done;
  throw Object.assign(new Error(`the disk did not answer within ${DISK_WAIT_MS} ms`), { code: "ETIMEDOUT" });
}

function ignore(): void {}
