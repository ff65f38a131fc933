import { ByteQueue } from "./byte-queue.js";
import { clean, completeLength, settledLength } from "./clean.js";
import { cleanInTurns, TURN_BYTES } from "./in-turns.js";
import { CleaningLosses } from "./losses.js";
import { withoutInnerFrames } from "./thin.js";

/** This much more than `maxBytes` is kept, because cleaning shrinks the text. */
const MARGIN_BYTES = 64 * 1024;
/** Cleaning is far slower than reading, so a stream beyond this size is no longer cleaned as it arrives. */
const MAX_COMPACTED_BYTES = 32 * 1024 * 1024;

/** The two ends of a stream as clean text. If there is no `tail`, `head` is the whole stream. */
export interface HeadAndTail {
  head: string;
  tail?: string;
}

/** Keeps both ends of a stream. It cleans before it drops the middle, so a progress bar's redraws push nothing out. */
export class OutputWindow {
  total = 0;
  /** The losses are complete once `ends` has been called. */
  readonly losses = new CleaningLosses();
  readonly #span: number;
  readonly #bytes = new ByteQueue();
  /** This is set once the middle has been dropped. From then on `#bytes` is the tail. */
  #head: Buffer | undefined;

  constructor(maxBytes: number) {
    this.#span = maxBytes + MARGIN_BYTES;
  }

  /** Returns the whole stream unchanged, provided that `total` is within `maxBytes`. */
  raw(): Buffer {
    return this.#bytes.view();
  }

  /** How many bytes at the end of the stream are needed, once the middle has been dropped. */
  get tailWanted(): number | undefined {
    return this.#head && this.#span;
  }

  /** Counts bytes that the back end left out. At least `tailWanted` bytes must follow them. */
  skip(count: number): void {
    this.total += count;
  }

  push(bytes: Buffer): void {
    this.total += bytes.length;
    if (this.#head) {
      this.#bytes.appendKeeping(bytes, this.#span);
      return;
    }
    this.#bytes.append(bytes);
    if (this.#bytes.size <= 3 * this.#span) return;
    if (this.total <= MAX_COMPACTED_BYTES) this.#compact();
    if (this.#bytes.size <= 2 * this.#span) return;
    this.#head = Buffer.from(this.#bytes.view().subarray(0, this.#span));
    this.#bytes.keepLast(this.#span);
  }

  ends(): HeadAndTail {
    if (this.total === 0) return { head: "" };
    if (!this.#head) return { head: this.#clean(this.#bytes.view()) };
    const tail = this.#bytes.view().subarray(-this.#span);
    return {
      head: this.#clean(this.#head.subarray(0, completeLength(this.#head))),
      tail: this.#clean(tail.subarray(characterStart(tail, 0, 1)), true),
    };
  }

  /** The same as `ends`, without holding up the event loop for a large window. */
  async endsInTurns(): Promise<HeadAndTail> {
    if (this.#bytes.size <= TURN_BYTES) return this.ends();
    const inTurns = (bytes: Buffer, midLine = false) =>
      cleanInTurns(bytes, (lines, isFirst) => this.#clean(lines, midLine && isFirst));
    if (!this.#head) return { head: await inTurns(this.#bytes.view()) };
    const tail = this.#bytes.view().subarray(-this.#span);
    return {
      head: await inTurns(this.#head.subarray(0, completeLength(this.#head))),
      tail: await inTurns(tail.subarray(characterStart(tail, 0, 1)), true),
    };
  }

  #clean(bytes: Buffer, midLine = false): string {
    this.losses.inspect(bytes, midLine);
    return clean(bytes.toString());
  }

  /** Cleans up to the last line break, which no character or escape spans. The last frame may still be redrawn. */
  #compact(): void {
    const raw = withoutInnerFrames(this.#bytes.view());
    const end = settledLength(raw);
    const compacted = Buffer.concat([Buffer.from(this.#clean(raw.subarray(0, end))), raw.subarray(end)]);
    this.#bytes.keepLast(0);
    this.#bytes.append(compacted);
  }
}

/** Returns the nearest start of a UTF-8 character from `at`, looking forwards (1) or backwards (-1). */
export function characterStart(bytes: Buffer, at: number, step: 1 | -1): number {
  let start = at;
  while (Math.abs(start - at) < 3 && ((bytes[start] ?? 0) & 0xc0) === 0x80) start += step;
  return start;
}
