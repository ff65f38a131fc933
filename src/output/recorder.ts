import type { HawserError } from "../core/errors.js";
import { excerpt } from "./excerpt.js";
import { redactText } from "./redact.js";
import { Spill, type SpillContext, type SpillEnd } from "./spill.js";
import type { Capture } from "./types.js";
import { OutputWindow } from "./window.js";

export interface RecorderOptions {
  maxOutputBytes: number;
  maxSpillBytes: number;
  keepSpill: boolean;
  redact: readonly string[];
}

/** Turns one stream into a `Capture`: a window in memory, and a spill file once it outgrows that. */
export class Recorder {
  /** Known once `finish` has resolved. */
  spillError: HawserError | undefined;
  spill: Spill | undefined;
  readonly #options: RecorderOptions;
  readonly #context: SpillContext;
  readonly #window: OutputWindow;

  constructor(options: RecorderOptions, context: SpillContext) {
    this.#options = options;
    this.#context = context;
    this.#window = new OutputWindow(options.maxOutputBytes);
  }

  push(bytes: Buffer): void {
    if (this.#window.total + bytes.length > this.#options.maxOutputBytes) this.#startSpill()?.write(bytes);
    this.#window.push(bytes);
  }

  /** Set once nothing but the end of the stream can still be recorded. */
  get tailWanted(): number | undefined {
    return this.spill?.writing ? undefined : this.#window.tailWanted;
  }

  skip(count: number): void {
    this.#window.skip(count);
  }

  async finish(): Promise<Capture> {
    const { maxOutputBytes, redact, keepSpill } = this.#options;
    const bytes = this.#window.total;
    // Cleaning can join a secret that escapes had split, as `grep --color` does.
    const ends = this.#window.ends();
    ends.head = redactText(ends.head, redact);
    if (ends.tail !== undefined) ends.tail = redactText(ends.tail, redact);
    else if (Buffer.byteLength(ends.head) <= maxOutputBytes) {
      if (this.spill) await Promise.allSettled([this.spill.remove()]); // tried again on dispose
      return { text: ends.head, bytes, truncated: false };
    }
    const end = await this.#startSpill()?.close(keepSpill);
    if (end && "error" in end) this.spillError = end.error;
    const { where, ...spill } = describe(end);
    return { text: excerpt(ends, maxOutputBytes, bytes, where), bytes, truncated: true, ...spill };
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
  if (!end) return { where: "not saved", spillCapped: true };
  if ("error" in end) {
    const { errno, message } = end.error;
    return {
      where: `saving them failed${errno ? ` (${errno})` : ""}`,
      spillError: { code: "SPILL_FAILED", ...(errno && { errno }), message },
    };
  }
  if (!end.capped) return { where: `full output: ${end.path}`, path: end.path };
  return { where: `only the first ${end.bytes} are saved: ${end.path}`, path: end.path, spillCapped: true };
}
