import type { Socket } from "node:net";

const DATA_ROW = "D".charCodeAt(0);
/** A message begins with its type and its length. The length counts itself, but not the type. */
const HEADER_BYTES = 5;

type RowTap = (messages: Buffer, count: number) => void;
const taps = new WeakMap<Socket, RowTap>();

/** Sends the socket's DataRow messages to `tap` instead of pg, until this is called again without one. */
export function tapRows(socket: Socket, tap?: RowTap): void {
  if (tap) taps.set(socket, tap);
  else taps.delete(socket);
}

/** Cuts the server's bytes at the ends of messages, so that rows can bypass pg, which makes a string of every value. */
export class MessageSplitter {
  readonly #socket: Socket;
  readonly #parse: (messages: Buffer) => void;
  /** The pieces of a message that has not fully arrived. */
  #held: Buffer[] = [];
  #missingBytes = 0;

  constructor(socket: Socket, parse: (messages: Buffer) => void) {
    this.#socket = socket;
    this.#parse = parse;
  }

  add(chunk: Buffer): void {
    this.#held.push(chunk);
    this.#missingBytes -= chunk.length;
    if (this.#missingBytes > 0) return;
    const bytes = this.#held.length === 1 ? chunk : Buffer.concat(this.#held);
    this.#held = [];
    this.#missingBytes = 0;
    let start = 0;
    let at = 0;
    let rows = 0;
    while (at + HEADER_BYTES <= bytes.length) {
      const end = at + 1 + bytes.readUInt32BE(at + 1);
      if (end > bytes.length) {
        this.#missingBytes = end - bytes.length;
        break;
      }
      const isRow = bytes[at] === DATA_ROW;
      if (isRow !== rows > 0) {
        this.#pass(bytes.subarray(start, at), rows);
        start = at;
        rows = 0;
      }
      if (isRow) rows++;
      at = end;
    }
    if (at < bytes.length) this.#held.push(bytes.subarray(at));
    this.#pass(bytes.subarray(start, at), rows);
  }

  /** The messages are either all rows, or none is. */
  #pass(messages: Buffer, rows: number): void {
    const tap = rows > 0 ? taps.get(this.#socket) : undefined;
    if (tap) tap(messages, rows);
    else if (messages.length > 0) this.#parse(messages);
  }
}
