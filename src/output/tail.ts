import { clean } from "./clean.js";

/** The last bytes of a stream. */
export class Tail {
  bytes = Buffer.alloc(0);
  readonly #maxBytes: number;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  push(bytes: Uint8Array): void {
    this.bytes = Buffer.concat([this.bytes, bytes.subarray(-this.#maxBytes)]).subarray(-this.#maxBytes);
  }

  /** Clean, and without a character that the cut has broken. */
  get text(): string {
    return clean(this.bytes.toString().replace(/^\ufffd+/, ""));
  }
}
