import type * as Xterm from "@xterm/headless";
import { setDeadline } from "../core/async.js";
import { HawserError } from "../core/errors.js";
import { settled } from "../core/settle.js";
import { lazyPackage } from "../programs/lazy-package.js";
import { limitTerminal, sliceLength } from "./screen-limits.js";

const loadXterm = lazyPackage(
  "xterm-headless",
  () => import("@xterm/headless"),
  "the terminal emulator",
  "NO_TERMINAL",
);

const CONGESTED_BYTES = 256 * 1024;
const LAST_DRAW_MS = 30_000;

interface ScreenEvents {
  /** Receives the terminal's answer to a query such as "where is the cursor?", for which a program may be waiting. */
  onReply(text: string): void;
  onDrain(): void;
}

export class VirtualScreen {
  readonly #terminal: Promise<Xterm.Terminal>;
  readonly #events: ScreenEvents;
  /** Output and questions about the screen, in their order. */
  #queue: (Uint8Array | (() => void))[] = [];
  #pendingBytes = 0;
  #isWriting = false;
  #isIncomplete = false;

  constructor(size: { columns: number; rows: number }, events: ScreenEvents) {
    this.#terminal = createTerminal(size, events.onReply);
    // Each question about the screen reports the failure.
    this.#terminal.catch(() => undefined);
    this.#events = events;
  }

  get congested(): boolean {
    return this.#pendingBytes >= CONGESTED_BYTES;
  }

  push(bytes: Buffer): void {
    this.#pendingBytes += bytes.length;
    this.#enqueue(new Uint8Array(bytes));
  }

  async resize(columns: number, rows: number): Promise<void> {
    (await this.#caughtUp()).resize(columns, rows);
  }

  /** Whether the program has asked for the other encoding of the arrow keys. */
  async wantsApplicationKeys(): Promise<boolean> {
    return (await this.#caughtUp()).modes.applicationCursorKeysMode;
  }

  /** `redact` gets unwrapped lines, so that it also finds a secret that the terminal has wrapped. */
  async view(redact: (text: string) => string) {
    const { cols: columns, rows, buffer, modes } = await this.#caughtUp();
    if (this.#isIncomplete) {
      const problem = `The screen is not available, because the job's last output took over ${LAST_DRAW_MS / 1000} s to draw.`;
      throw new HawserError("OUTPUT_LOST", `${problem} Read the job's output instead.`);
    }
    const lines = Array.from({ length: rows }, (_, row) => buffer.active.getLine(row));
    const texts = lines.map((line) => line?.translateToString(true) ?? "");
    const unwrapped = texts.map((text, row) => (lines[row + 1]?.isWrapped ? text : `${text}\n`)).join("");
    const shown = redact(unwrapped);
    const text = (shown === unwrapped ? texts : shown.split("\n")).map((row) => row.trimEnd()).join("\n");
    const cursor = { row: buffer.active.cursorY, column: buffer.active.cursorX };
    const flags: { fullScreen?: true; bracketedPaste?: true } = {};
    if (buffer.active.type === "alternate") flags.fullScreen = true;
    if (modes.bracketedPasteMode) flags.bracketedPaste = true;
    return { text: text.trimEnd(), columns, rows, cursor, ...flags };
  }

  /** Call after the last `push`. Costly escapes could otherwise keep the owner busy for an hour after the job's end. */
  end(): void {
    if (!this.#isWriting) return;
    const cancel = setDeadline(LAST_DRAW_MS, () => {
      this.#isIncomplete = true;
      this.#dropBacklog();
    });
    void settled(this.#caughtUp()).then(cancel);
  }

  #dropBacklog(): void {
    this.#queue = this.#queue.filter((item) => typeof item === "function");
    this.#pendingBytes = 0;
  }

  async #caughtUp(): Promise<Xterm.Terminal> {
    const terminal = await this.#terminal;
    if (this.#isWriting) await new Promise<void>((resolve) => this.#enqueue(resolve));
    return terminal;
  }

  #enqueue(item: Uint8Array | (() => void)): void {
    this.#queue.push(item);
    if (this.#isWriting) return;
    this.#isWriting = true;
    const onFailure = () => {
      this.#isWriting = false;
      this.#dropBacklog();
      this.#events.onDrain();
    };
    this.#terminal.then((terminal) => this.#writeNext(terminal), onFailure);
  }

  #writeNext(terminal: Xterm.Terminal): void {
    let item = this.#queue.shift();
    for (; typeof item === "function"; item = this.#queue.shift()) item();
    this.#isWriting = item !== undefined;
    if (!item) return;
    const length = sliceLength(item, terminal);
    if (length < item.length) this.#queue.unshift(item.subarray(length));
    this.#pendingBytes -= length;
    terminal.write(item.subarray(0, length), () => {
      this.#events.onDrain();
      this.#writeNext(terminal);
    });
  }
}

async function createTerminal({ columns, rows }: { columns: number; rows: number }, onReply: (text: string) => void) {
  const { Terminal } = await loadXterm();
  const terminal = new Terminal({ cols: columns, rows, scrollback: 0, allowProposedApi: true, logLevel: "off" });
  terminal.onData(onReply);
  limitTerminal(terminal);
  return terminal;
}
