import { write } from "../io/print.js";

const MAX_WAIT_MS = 20;
const MAX_LENGTH = 64 * 1024;

/** Joins many small writes into a few, and keeps their order. */
export class GatheredOutput {
  #stream: "stdout" | "stderr" = "stdout";
  #text = "";
  #timer: NodeJS.Timeout | undefined;
  #written: Promise<void> | undefined;
  #failure: unknown;

  add(stream: "stdout" | "stderr", text: string): void {
    if (stream !== this.#stream) this.flush();
    this.#stream = stream;
    this.#text += text;
    if (this.#text.length >= MAX_LENGTH) this.flush();
    else this.#timer ??= setTimeout(() => this.flush(), MAX_WAIT_MS);
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#text === "") return;
    const writing = write(this.#stream, this.#text);
    this.#text = "";
    // As elsewhere, a failure to write a message on stderr is ignored.
    if (this.#stream === "stderr") return;
    this.#written = writing.catch((error: unknown) => {
      this.#failure ??= error;
    });
  }

  throwIfFailed(): void {
    if (this.#failure) throw this.#failure;
  }

  /** Resolves when the system has all of stdout. */
  async end(): Promise<void> {
    this.flush();
    await this.#written;
    this.throwIfFailed();
  }
}
