import type * as Xterm from "@xterm/headless";
import { lazyPackage } from "../programs/lazy-package.js";

const loadXterm = lazyPackage(
  "xterm-headless",
  () => import("@xterm/headless"),
  "the terminal emulator",
  "NO_TERMINAL",
);

/** The emulator yields to the event loop only between writes. */
const SLICE_BYTES = 4096;
const CONGESTED_BYTES = 256 * 1024;

interface ScreenEvents {
  /** Receives the terminal's answer to a query such as "where is the cursor?", for which a program may be waiting. */
  onReply(text: string): void;
  onDrain(): void;
}

export class VirtualScreen {
  /** Callbacks run in the order in which they were added, so output and questions keep their order during the load. */
  readonly #terminal: Promise<Xterm.Terminal>;
  readonly #events: ScreenEvents;
  #pendingBytes = 0;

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
    for (let at = 0; at < bytes.length; at += SLICE_BYTES) {
      const slice = new Uint8Array(bytes.subarray(at, at + SLICE_BYTES));
      const done = () => {
        this.#pendingBytes -= slice.length;
        this.#events.onDrain();
      };
      this.#terminal.then((terminal) => terminal.write(slice, done)).catch(done);
    }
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

  async #caughtUp(): Promise<Xterm.Terminal> {
    const terminal = await this.#terminal;
    if (this.#pendingBytes > 0) await new Promise<void>((resolve) => terminal.write("", resolve));
    return terminal;
  }
}

async function createTerminal({ columns, rows }: { columns: number; rows: number }, onReply: (text: string) => void) {
  const { Terminal } = await loadXterm();
  const terminal = new Terminal({ cols: columns, rows, scrollback: 0, allowProposedApi: true, logLevel: "off" });
  terminal.onData(onReply);
  // The emulator would remember every hyperlink that was ever drawn, and the screen's text shows none.
  terminal.parser.registerOscHandler(8, () => true);
  // The emulator repeats these escapes `count` times, so a count of millions would block the event loop for minutes.
  for (const final of "STLMIZb") {
    const most = () => ("STLM".includes(final) ? terminal.rows : terminal.cols);
    terminal.parser.registerCsiHandler({ final }, ([count]) => Number(count) > most());
  }
  return terminal;
}
