import type { Cancel } from "../core/async.js";
import { ByteQueue } from "./byte-queue.js";
import { completeLength, everyFrame } from "./clean.js";
import type { Echoes } from "./echo/echoes.js";
import { Matcher } from "./patterns/matcher.js";
import { takeShare } from "./patterns/share.js";
import { MAX_SIGN_BYTES } from "./patterns/sieve.js";
import type { Recorder } from "./recorder.js";

const LF = 0x0a;
const ESC = 0x1b;
export const SCAN_BYTES = 256 * 1024;
/** How far back from new output a match may begin. */
const OVERLAP_BYTES = 16 * 1024;
/** With more new output than this still to scan, the job's output is held back. */
const MAX_QUEUED_BYTES = 8 * 1024 * 1024;
const MAX_QUEUED_CHUNKS = 16_384;
/** This keeps `^` from matching at the start of a part in the middle of the stream. Clean text never has it. */
const LEAD = "\x80";

/** Each stream's newest chunk is copied once for all of its finders. */
const copies = new WeakMap<Recorder, { end: number; bytes: WeakRef<Buffer> }>();

/**
 * Looks for text in a stream that is still growing. Earlier output is read back from the recorder in parts. New output
 * is kept until it has been scanned, because heavy output could overwrite it in the spill file before it was read.
 */
export class TextFinder {
  /** Whether the text appeared in the echo of the input, which does not count as a match. */
  sawEcho = false;
  readonly #echoes: Echoes | undefined;
  readonly #recorder: Recorder;
  readonly #matcher: Matcher;
  readonly #stop = new AbortController();
  readonly #isText: boolean;
  readonly #start: number;
  readonly #overlap: number;
  readonly #backlogEnd: number;
  /** The chunks stay apart, because a pattern such as /> $/ matches only where the output paused. */
  readonly #queue: Buffer[] = [];
  /** The chunk that is being scanned, after the overlap. */
  readonly #window = new ByteQueue();
  #windowEnd: number;
  #scanned: number;
  #queuedBytes = 0;
  #isScanning = false;
  #release: Cancel | undefined;

  constructor(recorder: Recorder, pattern: string | RegExp, cursor: number, echoes?: Echoes) {
    this.#echoes = echoes;
    this.#recorder = recorder;
    this.#matcher = new Matcher(pattern, this.#stop.signal);
    this.#isText = typeof pattern === "string";
    this.#start = this.#scanned = cursor;
    this.#overlap = OVERLAP_BYTES + (typeof pattern === "string" ? Buffer.byteLength(pattern) : 0);
    this.#backlogEnd = this.#windowEnd = recorder.total;
    this.#window.append(recorder.newest(Math.min(this.#overlap, recorder.total - cursor)));
  }

  /** Whether some output has not been scanned yet. */
  get behind(): boolean {
    return this.#scanned < this.#backlogEnd || this.#queue.length > 0;
  }

  get stopped(): boolean {
    return this.#stop.signal.aborted;
  }

  /** Call with each chunk just after the recorder gets it. Returns false if the chunk has been ruled out already. */
  push(chunk: Buffer): boolean {
    if (this.stopped) return true;
    if (this.#passOver(chunk)) return false;
    this.#queue.push(copyOf(chunk, this.#recorder));
    this.#queuedBytes += chunk.length;
    if (this.#isFull(1)) this.#release ??= this.#recorder.hold();
    return true;
  }

  /** Scans more of the output. Resolves to the cursor at the end of the first matching line, if any. */
  async next(): Promise<number | undefined> {
    this.#isScanning = true;
    try {
      if (this.#scanned >= this.#backlogEnd) return await this.#scanQueue();
      const wanted = Math.max(this.#start, this.#scanned - this.#overlap);
      const { from, bytes } = await this.#recorder.read(wanted, this.#overlap + SCAN_BYTES);
      const match = from < this.#backlogEnd ? await this.#scan(from, bytes) : undefined;
      this.#scanned = from + bytes.length;
      return match;
    } catch (error) {
      if (this.stopped) return undefined;
      throw error;
    } finally {
      this.#isScanning = false;
    }
  }

  /** Cancels the scan that is under way, and lets the job's output flow again. */
  stop(): void {
    this.#stop.abort(null);
    this.#release?.();
  }

  /** Rules out a large chunk where it lies, which saves two copies. Several finders must share their time instead. */
  #passOver(chunk: Buffer): boolean {
    const isIdle = !this.#isScanning && !this.behind;
    if (!isIdle || chunk.length < this.#overlap || this.#recorder.listeners.size > 1) return false;
    const before = this.#window.view().subarray(-this.#overlap);
    const seam = Buffer.concat([before, chunk.subarray(0, MAX_SIGN_BYTES)]);
    const needsScan = (bytes: Buffer, from: number) =>
      (this.#echoes?.hide(bytes, from) ?? bytes) !== bytes ||
      this.#matcher.mayMatch(bytes.includes(ESC) ? bytes.subarray(0, completeLength(bytes)) : bytes);
    if (needsScan(seam, this.#windowEnd - before.length) || needsScan(chunk, this.#windowEnd)) return false;
    this.#window.keepLast(0);
    this.#window.append(chunk.subarray(-this.#overlap));
    this.#windowEnd += chunk.length;
    return true;
  }

  #isFull(share: number): boolean {
    return this.#queuedBytes > share * MAX_QUEUED_BYTES || this.#queue.length > share * MAX_QUEUED_CHUNKS;
  }

  async #scanQueue(): Promise<number | undefined> {
    for (let count = this.#queue.length; count > 0; count--) {
      const chunk = this.#queue.shift() as Buffer;
      this.#queuedBytes -= chunk.length;
      this.#window.keepLast(this.#overlap);
      this.#window.append(chunk);
      this.#windowEnd += chunk.length;
      const match = await this.#scan(this.#windowEnd - this.#window.size, this.#window.view());
      if (match !== undefined) return match;
      const release = this.#release;
      if (!release || this.#isFull(0.5)) continue;
      this.#release = undefined;
      release();
    }
    return undefined;
  }

  async #scan(from: number, bytes: Buffer): Promise<number | undefined> {
    await takeShare();
    this.#stop.signal.throwIfAborted();
    const own = this.#echoes?.hide(bytes, from) ?? bytes;
    const whole = this.#recorder.ended && from + bytes.length === this.#recorder.total;
    const complete = (part: Buffer) => (whole ? part : part.subarray(0, completeLength(part)));
    const part = complete(own);
    if (await this.#matches(from, part)) return from + (await this.#endOfMatch(from, part));
    if (own !== bytes) this.sawEcho ||= await this.#matches(from, complete(bytes));
    return undefined;
  }

  /** A binary search finds the first line end by which the pattern matches. */
  async #endOfMatch(from: number, bytes: Buffer): Promise<number> {
    for (let low = 0, high = bytes.length; ; ) {
      const after = bytes.indexOf(LF, (low + high) >> 1) + 1;
      const middle = after > 0 && after < high ? after : bytes.subarray(0, (low + high) >> 1).lastIndexOf(LF) + 1;
      if (middle <= low) return high;
      await takeShare();
      if (await this.#matches(from, bytes.subarray(0, middle))) high = middle;
      else low = middle;
    }
  }

  /** Text counts even if it was overwritten later. Otherwise the answer would depend on the moment of the check. */
  async #matches(from: number, bytes: Buffer): Promise<boolean> {
    const matcher = this.#matcher;
    if (!matcher.mayMatch(bytes)) return false;
    const raw = bytes.toString();
    const frames = everyFrame(raw);
    if (!this.#isText) return matcher.matches(from > this.#start ? LEAD + frames : frames);
    return (await matcher.matches(frames)) || (frames !== raw && matcher.matches(raw));
  }
}

function copyOf(chunk: Buffer, recorder: Recorder): Buffer {
  if (recorder.listeners.size === 1 || chunk.length === 0) return Buffer.from(chunk);
  const last = copies.get(recorder);
  const bytes = (last?.end === recorder.total && last.bytes.deref()) || Buffer.from(chunk);
  copies.set(recorder, { end: recorder.total, bytes: new WeakRef(bytes) });
  return bytes;
}
