import { isUtf8 } from "node:buffer";
import { TextDecoder } from "node:util";
import { HawserError, type Warning } from "../core/errors.js";
import { invalid } from "../core/validate.js";
import { ByteQueue } from "./byte-queue.js";
import type { Capture } from "./types.js";

export interface ExactOptions {
  encoding: string;
  maxBytes: number;
}

/** Keeps a stream unchanged, up to a size, for a command with the `encoding` option. */
export class ExactBytes {
  truncated = false;
  readonly #options: ExactOptions;
  #bytes: ByteQueue;
  #isUndecodable = false;

  constructor(options: ExactOptions) {
    this.#options = options;
    this.#bytes = new ByteQueue(options.maxBytes);
  }

  push(chunk: Buffer): void {
    const room = this.#options.maxBytes - this.#bytes.size;
    this.truncated ||= chunk.length > room;
    this.#bytes.append(chunk.subarray(0, room));
  }

  /** Hands the stream over, and keeps no copy. */
  take(): Pick<Capture, "text" | "data"> {
    const { encoding } = this.#options;
    const bytes = this.#bytes.view();
    this.#bytes = new ByteQueue();
    // The queue's block has unused memory after the bytes, which `data.buffer` must not show.
    if (encoding === "buffer") return { text: "", data: Buffer.from(new Uint8Array(bytes).buffer) };
    this.#isUndecodable = /^utf-?8$/i.test(encoding) && !this.truncated && !isUtf8(bytes);
    return { text: Buffer.isEncoding(encoding) ? bytes.toString(encoding) : decoderFor(encoding).decode(bytes) };
  }

  /** Call after `take`. */
  warnings(subject: string): Warning[] {
    const message = `${subject} has bytes that are not UTF-8, which are shown as \ufffd. To get the bytes, use encoding: "buffer".`;
    return this.#isUndecodable ? [{ code: "TEXT_NOT_UTF8", message }] : [];
  }
}

export function checkedEncoding(encoding: unknown): string {
  if (typeof encoding !== "string") throw invalid("encoding", "a string", encoding);
  if (encoding !== "buffer" && !Buffer.isEncoding(encoding)) decoderFor(encoding);
  return encoding;
}

export function decoderFor(encoding: string): TextDecoder {
  try {
    return new TextDecoder(encoding, { ignoreBOM: true });
  } catch (cause) {
    const message = `Unknown encoding ${JSON.stringify(encoding)}. Give a name such as "utf8", "latin1" or "shift_jis".`;
    throw new HawserError("INVALID_OPTION", message, { cause });
  }
}
