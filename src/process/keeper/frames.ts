import { constants } from "node:os";

/** native/wire.h describes each frame. */
export const PROTOCOL_VERSION = 4;
export const Frame = {
  request: 1,
  stdin: 2,
  stdinEnd: 3,
  credit: 4,
  stop: 5,
  handOver: 6,
  keepTail: 7,
  resize: 8,
  list: 9,
  askModes: 10,
  extend: 11,
  check: 12,
  folder: 16,
  setup: 17,
  open: 18,
  select: 19,
  data: 20,
  close: 21,
  hello: 32,
  started: 33,
  failed: 34,
  stdout: 35,
  stderr: 36,
  stdinTaken: 37,
  stdinClosed: 38,
  leftover: 39,
  report: 40,
  skipped: 41,
  stopping: 42,
  members: 43,
  state: 44,
  modes: 45,
  unread: 46,
  listeners: 47,
  ready: 48,
  swept: 49,
  denial: 50,
  extended: 51,
} as const;

export const HEADER_BYTES = 5;
export const NUMBER_BYTES = 8;
const MAX_CONTROL_BYTES = 32 * 1024;

export function encodeFrame(type: number, numbers: readonly number[] = [], tail: string | Uint8Array = ""): Buffer {
  const tailAt = HEADER_BYTES + numbers.length * NUMBER_BYTES;
  const frame = Buffer.allocUnsafe(tailAt + Buffer.byteLength(tail));
  writeHeader(frame, 0, type, frame.length - HEADER_BYTES);
  for (const [index, number] of numbers.entries()) frame.writeDoubleLE(number, HEADER_BYTES + index * NUMBER_BYTES);
  if (typeof tail === "string") frame.write(tail, tailAt);
  else frame.set(tail, tailAt);
  return frame;
}

/** Writes the header of a frame or of a tagged field. Returns where its payload goes. */
export function writeHeader(into: Buffer, at: number, type: number, size: number): number {
  into[at] = type;
  return into.writeUInt32LE(size, at + 1);
}

/** Reads a payload from the front. A number that is missing reads as NaN. */
export class Payload {
  readonly #bytes: Buffer;
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  number(): number {
    this.#at += NUMBER_BYTES;
    return this.#at <= this.#bytes.length ? this.#bytes.readDoubleLE(this.#at - NUMBER_BYTES) : Number.NaN;
  }

  /** A count of the records that follow, and never more than the payload has room for. */
  count(numbersEach: number): number {
    return Math.min(this.number(), this.rest().length / (numbersEach * NUMBER_BYTES));
  }

  /** All the numbers that remain. */
  numbers(): number[] {
    return Array.from({ length: this.rest().length / NUMBER_BYTES }, () => this.number());
  }

  rest(): Buffer {
    return this.#bytes.subarray(this.#at);
  }
}

/** Splits a stream into frames. Output is passed on piece by piece as it arrives, and never copied. */
export class FrameReader {
  readonly #onFrame: (type: number, payload: Payload) => void;
  /** The start of a header, or of a frame other than output. */
  #partial: Buffer | undefined;
  #outputType = 0;
  #outputLeft = 0;

  /** A payload is valid only during the call. */
  constructor(onFrame: (type: number, payload: Payload) => void) {
    this.#onFrame = onFrame;
  }

  /** Returns false if the stream is not ours. */
  push(chunk: Buffer): boolean {
    const bytes = this.#partial ? Buffer.concat([this.#partial, chunk]) : chunk;
    let at = 0;
    while (at < bytes.length) {
      if (this.#outputLeft > 0) {
        const piece = bytes.subarray(at, at + this.#outputLeft);
        at += piece.length;
        this.#outputLeft -= piece.length;
        this.#onFrame(this.#outputType, new Payload(piece));
        continue;
      }
      if (bytes.length - at < HEADER_BYTES) break;
      const type = bytes.readUInt8(at);
      const size = bytes.readUInt32LE(at + 1);
      if (type === Frame.stdout || type === Frame.stderr || type === Frame.state || type === Frame.data) {
        this.#outputType = type;
        this.#outputLeft = size;
        at += HEADER_BYTES;
        continue;
      }
      if (size > MAX_CONTROL_BYTES) return false;
      if (bytes.length - at < HEADER_BYTES + size) break;
      at += HEADER_BYTES + size;
      this.#onFrame(type, new Payload(bytes.subarray(at - size, at)));
    }
    this.#partial = at < bytes.length ? Buffer.from(bytes.subarray(at)) : undefined;
    return true;
  }
}

export function errnoName(errno: number): string {
  return nameOf(constants.errno, errno) ?? `E${errno}`;
}

export function signalName(signal: number): string {
  return nameOf(constants.signals, signal) ?? `SIG${signal}`;
}

function nameOf(numbers: object, wanted: number): string | undefined {
  return Object.entries(numbers).find(([, number]) => number === wanted)?.[0];
}
