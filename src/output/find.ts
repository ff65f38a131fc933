import { clean, completeLength, everyFrame } from "./clean.js";
import type { Recorder } from "./recorder.js";

const LF = 0x0a;
const SCAN_BYTES = 256 * 1024;
/** How far back from new output a match may begin. */
const OVERLAP_BYTES = 16 * 1024;
const MAX_LINE_SHOWN = 400;

export type Pattern = string | RegExp;

/** Looks for text in a stream that is still growing, reading each part a bounded number of times. */
export class TextFinder {
  readonly #recorder: Recorder;
  readonly #pattern: Pattern;
  readonly #start: number;
  readonly #overlap: number;
  #scanned: number;

  constructor(recorder: Recorder, pattern: Pattern, cursor: number) {
    this.#recorder = recorder;
    this.#pattern = pattern;
    this.#start = this.#scanned = cursor;
    this.#overlap = OVERLAP_BYTES + (typeof pattern === "string" ? Buffer.byteLength(pattern) : 0);
  }

  get behind(): boolean {
    return this.#scanned < this.#recorder.total;
  }

  /** Scans one more part. Resolves to the end of the line with the first match, as far as that has arrived. */
  async next(): Promise<number | undefined> {
    const { from, bytes } = await this.#recorder.read(
      Math.max(this.#start, this.#scanned - this.#overlap),
      this.#overlap + SCAN_BYTES,
    );
    this.#scanned = from + bytes.length;
    // Keeps `^` from matching where only our view begins.
    const lead = from > this.#start ? "…" : "";
    const matchesBy = (end: number) => this.#matches(lead + bytes.toString("utf8", 0, end));
    let high = this.#recorder.ended && !this.behind ? bytes.length : completeLength(bytes);
    if (!matchesBy(high)) return undefined;
    for (let low = 0; ; ) {
      const after = bytes.indexOf(LF, (low + high) >> 1) + 1;
      const middle = after > 0 && after < high ? after : bytes.subarray(0, (low + high) >> 1).lastIndexOf(LF) + 1;
      if (middle <= low) return from + high;
      if (matchesBy(middle)) high = middle;
      else low = middle;
    }
  }

  /** A frame counts even if it was redrawn, or the answer would depend on when we looked. */
  #matches(raw: string): boolean {
    return (
      indexIn(everyFrame(raw), this.#pattern) >= 0 || (typeof this.#pattern === "string" && raw.includes(this.#pattern))
    );
  }
}

/** The matching lines from `cursor` up to the present end of the stream. */
export async function findLines(recorder: Recorder, pattern: Pattern, cursor: number, maxMatches: number) {
  const found = { matches: [] as { cursor: number; text: string }[], cursor, missedBytes: 0, more: false };
  for (const until = recorder.total; found.cursor < until; ) {
    const { from, bytes } = await recorder.read(found.cursor, SCAN_BYTES);
    found.missedBytes += from - found.cursor;
    const last = from + bytes.length >= until || bytes.length < SCAN_BYTES;
    const whole = last ? bytes.length : bytes.lastIndexOf(LF) + 1;
    for (let at = 0, end = 0; at < (whole || bytes.length); at = end) {
      if (found.matches.length === maxMatches) return { ...found, cursor: from + at, more: true };
      end = bytes.indexOf(LF, at) + 1 || bytes.length;
      const line = recorder.show(clean(bytes.toString("utf8", at, end))).replace(/\n$/, "");
      const index = indexIn(line, pattern);
      if (index >= 0) found.matches.push({ cursor: from + at, text: around(line, index) });
    }
    // A line longer than one part is searched in pieces that overlap.
    found.cursor = from + (whole > 0 || last ? whole : bytes.length - MAX_LINE_SHOWN);
  }
  return found;
}

/** `search` ignores the `lastIndex` that a global pattern carries. */
function indexIn(text: string, pattern: Pattern): number {
  return typeof pattern === "string" ? text.indexOf(pattern) : text.search(pattern);
}

function around(line: string, index: number): string {
  if (line.length <= MAX_LINE_SHOWN) return line;
  const start = Math.max(index - MAX_LINE_SHOWN / 4, 0);
  const end = start + MAX_LINE_SHOWN;
  return `${start > 0 ? "…" : ""}${line.slice(start, end).toWellFormed()}${end < line.length ? "…" : ""}`;
}
