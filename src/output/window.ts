import { ByteQueue } from "./byte-queue.js";
import { characterStart, clean, completeLength, settledLength } from "./clean.js";
import { cleanInSteps } from "./clean-in-steps.js";
import { inTurns, TURN_BYTES } from "./in-turns.js";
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
  readonly #bytes: ByteQueue;
  /** This is set once the middle has been dropped. From then on `#bytes` is the tail. */
  #head: Buffer | undefined;
  /** The compaction of a large window, while it is under way. */
  #compaction: Promise<void> | undefined;

  constructor(maxBytes: number) {
    this.#span = maxBytes + MARGIN_BYTES;
    this.#bytes = new ByteQueue(3 * this.#span);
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

  /** Returns a promise if this has begun to compact a large window. Hold back further output until that settles. */
  push(bytes: Buffer): Promise<void> | undefined {
    this.total += bytes.length;
    if (this.#head) {
      this.#bytes.appendKeeping(bytes, this.#span);
      return undefined;
    }
    this.#bytes.append(bytes);
    if (this.#compaction || this.#bytes.size <= 3 * this.#span) return undefined;
    if (this.total <= MAX_COMPACTED_BYTES) {
      if (3 * this.#span > TURN_BYTES) {
        this.#compaction = this.#compactInTurns();
        return this.#compaction;
      }
      this.#compact();
    }
    if (this.#bytes.size > 2 * this.#span) this.#dropMiddle();
    return undefined;
  }

  /** Only for a window that has no compaction under way. */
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
    if (this.#compaction) await this.#compaction;
    if (this.#bytes.size + (this.#head?.length ?? 0) <= TURN_BYTES) return this.ends();
    if (!this.#head) return { head: await this.#cleanInTurns(this.#bytes.view()) };
    const tail = this.#bytes.view().subarray(-this.#span);
    return {
      head: await this.#cleanInTurns(this.#head.subarray(0, completeLength(this.#head))),
      tail: await this.#cleanInTurns(tail.subarray(characterStart(tail, 0, 1)), true),
    };
  }

  #cleanInTurns(bytes: Buffer, midLine = false): Promise<string> {
    return inTurns(cleanInSteps(bytes, this.losses, midLine));
  }

  #clean(bytes: Buffer, midLine = false): string {
    this.losses.inspect(bytes, midLine);
    return clean(bytes.toString());
  }

  /** Cleans up to the last line break, which no character or escape spans. The last frame may still be redrawn. */
  #compact(): void {
    const raw = withoutInnerFrames(this.#bytes.view());
    const end = settledLength(raw);
    this.#replaceWith(this.#clean(raw.subarray(0, end)), raw.subarray(end));
  }

  /** Output may still be appended meanwhile, which changes none of the bytes that are being cleaned. */
  async #compactInTurns(): Promise<void> {
    let hasRoom = true;
    while (hasRoom && this.#bytes.size > 3 * this.#span) {
      const totalBefore = this.total;
      const end = settledLength(this.#bytes.view());
      const text = await this.#cleanInTurns(this.#bytes.view().subarray(0, end));
      this.#replaceWith(text, this.#bytes.view().subarray(end));
      // What came meanwhile has not been cleaned, so it says nothing about the room that is left.
      hasRoom = this.#bytes.size - (this.total - totalBefore) <= 2 * this.#span;
    }
    this.#compaction = undefined;
    if (!hasRoom) this.#dropMiddle();
  }

  #replaceWith(cleanText: string, rest: Buffer): void {
    const compacted = Buffer.concat([Buffer.from(cleanText), rest]);
    this.#bytes.keepLast(0);
    this.#bytes.append(compacted);
  }

  #dropMiddle(): void {
    this.#head = this.#bytes.takeFirst(this.#span);
    this.#bytes.keepLast(this.#span);
  }
}
