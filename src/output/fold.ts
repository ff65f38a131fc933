// Shortens clean text for a model: binary data becomes one line, and repeated lines are shown once with a count.
import { binaryRanges, textAfterBinary, textBeforeBinary } from "./binary.js";
import { rawSize } from "./excerpt.js";

/** A stack trace that is logged again and again is a block of several lines. */
const MAX_BLOCK_LINES = 12;
const MIN_REPEATS = 3;
/** A smaller fold would save no more than its count and the note about the log cost, and would garble source code. */
const MIN_SAVED_BYTES = 80;

/** A line with its newline, or what is shown in place of several lines. */
export interface ShownLine {
  text: string;
  /** The size of the output that `text` stands for. */
  bytes: number;
  kind?: "repeats" | "binary";
}

export function foldLines(text: string): ShownLine[] {
  const lines = text.match(/[^\n]*\n|[^\n]+/g) ?? [];
  const parts: ShownLine[][] = [];
  let from = 0;
  for (const { start, end } of /[\ufffd␀]/.test(text) ? binaryRanges(lines) : []) {
    const after = textAfterBinary(lines[end - 1] ?? "");
    const before = textBeforeBinary(lines[start] ?? "");
    const bytes = rawSize(lines.slice(start, end).join("")) - rawSize(before) - rawSize(after);
    parts.push(foldRepeats(lines.slice(from, start)), before ? [{ text: `${before}\n`, bytes: rawSize(before) }] : []);
    parts.push([binaryLine(bytes)], foldRepeats(after ? [after] : []));
    from = end;
  }
  return [...parts, foldRepeats(lines.slice(from))].flat();
}

/** The size is inexact, because cleaning has removed the bytes that looked like escapes or redraws. */
export function binaryLine(bytes: number): ShownLine {
  return {
    text: `[binary data, about ${bytes} bytes; to see it and any text that it hides, use od or strings]\n`,
    bytes,
    kind: "binary",
  };
}

function foldRepeats(lines: readonly string[]): ShownLine[] {
  const shown: ShownLine[] = [];
  for (let at = 0; at < lines.length; ) {
    const repeat = repeatAt(lines, at);
    const text = lines[at] as string;
    shown.push(repeat?.shown ?? { text, bytes: rawSize(text) });
    at += repeat?.lineCount ?? 1;
  }
  return shown;
}

function repeatAt(lines: readonly string[], at: number): { shown: ShownLine; lineCount: number } | undefined {
  for (let size = 1; size <= MAX_BLOCK_LINES; size++) {
    let end = at + size;
    while (end < lines.length && lines[end] === lines[end - size]) end++;
    const count = Math.floor((end - at) / size);
    if (count < MIN_REPEATS) continue;
    const block = lines.slice(at, at + size).join("");
    const bytes = rawSize(block);
    if (bytes * (count - 1) < MIN_SAVED_BYTES) continue;
    return {
      shown: { text: describeRepeat(block, size, count), bytes: bytes * count, kind: "repeats" },
      lineCount: size * count,
    };
  }
  return undefined;
}

function describeRepeat(block: string, size: number, count: number): string {
  if (size > 1) return `${block}[these ${size} lines repeated ${count} times]\n`;
  return block === "\n" ? `[${count} empty lines]\n` : `${block.slice(0, -1)} [repeated ${count} times]\n`;
}
