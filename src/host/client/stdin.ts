import { invalid } from "../../core/validate.js";
import type { RunOptions } from "../../exec/types.js";

/** Well under a frame, also as base64. */
const CHUNK_BYTES = 1024 * 1024;

export function chunksOf(data: unknown): Uint8Array[] {
  if (typeof data !== "string" && !ArrayBuffer.isView(data)) throw invalid("Input", "a Uint8Array or a string", data);
  const bytes =
    typeof data === "string" ? Buffer.from(data) : Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  const count = Math.max(Math.ceil(bytes.length / CHUNK_BYTES), 1);
  return Array.from({ length: count }, (_, at) => bytes.subarray(at * CHUNK_BYTES, (at + 1) * CHUNK_BYTES));
}

/** A command's `stdin`, which the host asks for piece by piece as the command reads. */
export class StdinSource {
  /** Boxed, because a source may throw `undefined`. */
  failure: { cause: unknown } | undefined;
  readonly #source: NonNullable<RunOptions["stdin"]>;
  readonly #chunks = this.#read();
  #finished = false;
  /** A source may never yield, and the host is owed an answer. */
  #answerNow: (() => void) | undefined;

  constructor(source: NonNullable<RunOptions["stdin"]>) {
    this.#source = source;
  }

  async next(): Promise<Uint8Array | undefined> {
    try {
      const { value, done } = await new Promise<IteratorResult<Uint8Array, void>>((resolve, reject) => {
        this.#answerNow = () => resolve({ value: undefined, done: true });
        this.#chunks.next().then(resolve, reject);
      });
      this.#finished = done === true;
      return value ?? undefined;
    } catch (cause) {
      this.failure = { cause };
      throw cause;
    }
  }

  release(): void {
    if (this.#finished) return;
    this.#answerNow?.();
    (this.#source as { destroy?: () => void }).destroy?.();
    this.#chunks.return().catch(() => undefined);
  }

  async *#read(): AsyncGenerator<Uint8Array, void> {
    const source = this.#source;
    if (typeof source === "string" || ArrayBuffer.isView(source)) yield* chunksOf(source);
    else for await (const chunk of source) yield* chunksOf(chunk);
  }
}
