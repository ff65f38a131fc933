import { write } from "./print.js";
import { inBackground } from "./stdio.js";

export const REDRAW_MS = 100;

/** The last lines on a terminal's stderr, which can be replaced. No line may wrap, because it could not be erased. */
export class RedrawnLines {
  #linesDrawn = 0;

  /** This is false in a background job, and while the terminal has yet to take the earlier lines. */
  get isReady(): boolean {
    return !inBackground() && process.stderr.writableLength === 0;
  }

  replace(lines: readonly string[]): void {
    const up = this.#linesDrawn > 0 ? `\r\x1b[${this.#linesDrawn}A\x1b[J` : "";
    if (up || lines.length > 0) void write("stderr", up + lines.map((line) => `${line}\n`).join(""));
    this.#linesDrawn = lines.length;
  }
}
