import type { Cancel } from "../core/async.js";
import type { HawserError, Warning } from "../core/errors.js";
import { bestEffort, settled } from "../core/settle.js";
import { ByteQueue } from "./byte-queue.js";
import { ExactBytes, type ExactOptions } from "./exact.js";
import { excerpt } from "./excerpt.js";
import { sizeInSteps } from "./fit.js";
import { inTurns } from "./in-turns.js";
import { redactInSteps, redactText } from "./redact.js";
import { Spill, type SpillContext, type SpillEnd } from "./spill.js";
import type { StreamSlice } from "./spill-writer.js";
import type { Capture } from "./types.js";
import { OutputWindow } from "./window.js";

const MIN_RECENT_BYTES = 64 * 1024;

export interface RecorderOptions {
  maxOutputBytes: number;
  maxSpillBytes: number;
  keepSpill: boolean;
  /** Whether the stream belongs to a job, and so can be read by cursor. */
  job: boolean;
  redact: readonly string[];
  /** If this is set, the capture is the stream itself instead of clean text. */
  exact?: ExactOptions | undefined;
}

/** Turns one stream into a `Capture`. Both ends stay in memory, and a longer stream also goes to a spill file. */
export class Recorder {
  /** `finish` sets this if the spill file could not be written. */
  spillError: HawserError | undefined;
  spill: Spill | undefined;
  ended = false;
  /** `Output` calls each listener once a chunk is recorded and its echo is known. The bytes are reused afterwards. */
  readonly listeners = new Set<(bytes: Buffer) => void>();
  /** A job's newest bytes, which can be read even without a spill file. */
  readonly #recent: ByteQueue;
  readonly #holds = new Set<object>();
  readonly #options: RecorderOptions;
  readonly #context: SpillContext;
  readonly #window: OutputWindow;
  readonly #exact: ExactBytes | undefined;

  constructor(options: RecorderOptions, context: SpillContext) {
    this.#options = options;
    this.#context = context;
    this.#window = new OutputWindow(options.maxOutputBytes);
    this.#recent = new ByteQueue(2 * options.maxOutputBytes);
    this.#exact = options.exact && new ExactBytes(options.exact);
  }

  push(bytes: Buffer): void {
    if (this.#window.total + bytes.length > this.#options.maxOutputBytes) this.#startSpill()?.write(bytes);
    const compaction = this.#window.push(bytes);
    if (compaction) void settled(compaction).then(this.hold());
    this.#exact?.push(bytes);
    if (this.#options.job) this.#recent.appendKeeping(bytes, Math.max(this.#options.maxOutputBytes, MIN_RECENT_BYTES));
  }

  get total(): number {
    return this.#window.total;
  }

  /** Whether a reader has asked that no more output be taken from the job for now. */
  get isHeld(): boolean {
    return this.#holds.size > 0;
  }

  /** Holds back the job's output until the returned function is called. A listener calls this when it falls behind. */
  hold(): Cancel {
    const hold = {};
    this.#holds.add(hold);
    return () => {
      if (this.#holds.delete(hold)) this.#context.onDrain();
    };
  }

  /** Reads a job's output. The result begins after `cursor` if the bytes at `cursor` are no longer kept. */
  async read(cursor: number, most: number): Promise<StreamSlice> {
    if (cursor < this.total - this.#recent.size) {
      const stored = await this.spill?.read(cursor, most);
      if (stored?.bytes.length && stored.from <= this.total - this.#recent.size) return stored;
    }
    const start = this.total - this.#recent.size;
    const from = Math.max(cursor, start);
    return { from, bytes: Buffer.from(this.#recent.view().subarray(from - start, from - start + most)) };
  }

  /** Returns a copy of a job's last `count` bytes. At least the last 64 KiB are available. */
  newest(count: number): Buffer {
    return Buffer.from(this.#recent.view().subarray(Math.max(this.#recent.size - count, 0)));
  }

  /** Redacts a second time, because cleaning can join a secret that escapes had split, as `grep --color` does. */
  redact(cleanText: string): string {
    return redactText(cleanText, this.#options.redact);
  }

  /** The same as `redact`, without holding up the event loop for a long text. */
  redactInTurns(cleanText: string): Promise<string> {
    return inTurns(redactInSteps(cleanText, this.#options.redact));
  }

  /** How many bytes at the end of the stream are needed, once nothing else of the stream can be recorded. */
  get tailWanted(): number | undefined {
    const needsAll = this.spill?.writing || this.#options.job || this.#exact?.truncated === false;
    return needsAll ? undefined : this.#window.tailWanted;
  }

  skip(count: number): void {
    this.#window.skip(count);
  }

  /** With `discard`, the spill file is removed. A removal that fails is tried again on dispose. */
  async finish(discard: boolean): Promise<Capture> {
    const { maxOutputBytes, keepSpill, job } = this.#options;
    const bytes = this.total;
    const exact = this.#exact?.take();
    const ends = exact ? { head: "" } : await this.#window.endsInTurns();
    if (this.#options.redact.length > 0) {
      // An encoding can hide a secret too.
      if (exact) exact.text = await this.redactInTurns(exact.text);
      ends.head = await this.redactInTurns(ends.head);
      if (ends.tail !== undefined) ends.tail = await this.redactInTurns(ends.tail);
    }
    const isTooLong = async () => ends.tail !== undefined || (await inTurns(sizeInSteps(ends.head))) > maxOutputBytes;
    const truncated = this.#exact?.truncated ?? (await isTooLong());
    const stillReadByCursor = job && !discard && !keepSpill;
    let end: SpillEnd | undefined;
    if (truncated && !discard) end = await this.#startSpill()?.close(keepSpill);
    else if (stillReadByCursor && this.spill) await this.spill.close(false);
    else if (this.spill) await bestEffort("remove a spill file that is not needed", this.spill.remove());
    if (!truncated) return { text: ends.head, ...exact, bytes, truncated };
    if (end && "error" in end) this.spillError = end.error;
    const { where, ...spill } = discard ? { where: "not saved" } : describe(end);
    if (exact) return { ...exact, bytes, truncated, ...spill };
    return { text: await inTurns(excerpt(ends, maxOutputBytes, bytes, where)), bytes, truncated, ...spill };
  }

  /** Warns of the text that cleaning hid in the capture from `finish`, unless the caller asked for no text. */
  warnings(subject: string, { path, spillCapped }: Capture): Warning[] {
    if (this.#options.maxOutputBytes === 0) return [];
    if (this.#exact) return this.#exact.warnings(subject);
    return this.#window.losses.warnings(subject, path && !spillCapped ? `run cat -v on ${path}` : undefined);
  }

  #startSpill(): Spill | undefined {
    if (!this.spill && this.#options.maxSpillBytes > 0) {
      this.spill = new Spill(this.#context);
      this.spill.write(this.#window.raw());
    }
    return this.spill;
  }
}

function describe(end: SpillEnd | undefined): Pick<Capture, "path" | "spillCapped" | "spillError"> & { where: string } {
  if (!end || ("bytes" in end && end.bytes === 0)) return { where: "not saved", spillCapped: true };
  if ("error" in end) {
    const { errno, message } = end.error;
    if (!errno) return { where: "saving them failed", spillError: { code: "SPILL_FAILED", message } };
    return { where: `saving them failed (${errno})`, spillError: { code: "SPILL_FAILED", errno, message } };
  }
  if (end.holds === "all") return { where: `full output: ${end.path}`, path: end.path };
  return { where: `only the ${end.holds} ${end.bytes} are saved: ${end.path}`, path: end.path, spillCapped: true };
}
