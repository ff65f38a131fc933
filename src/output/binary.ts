// Finds binary data in clean text, where NUL has become ␀, and other bytes that are not text have become U+FFFD.
import { reportsFailure } from "./failures.js";

/** A single NUL does not count, because it separates the names from `find -print0` and the letters of UTF-16. */
const NOT_TEXT = /\ufffd+|␀{2,}/g;
const HAS_NOT_TEXT = /[\ufffd␀]/;
/** Fewer such characters cost less than the line that would replace them. */
const MIN_CHARACTERS = 24;
const MIN_SHARE = 0.2;
/** Text in an old encoding is not UTF-8 either, but has a space between its words. Random bytes have 0.4% of spaces. */
const MAX_SPACE_SHARE = 0.04;
/** Chinese prose and a CSV file have few spaces, but their lines are shorter than those of random bytes. */
const MIN_MEAN_LINE_CHARACTERS = 100;
/** Random bytes almost never have this many characters of text in a row. */
const MIN_MESSAGE_CHARACTERS = 12;
/** Data that changes to text more often than this is one file of a mixed format, such as a PDF. */
const MAX_MESSAGES = 16;
/** The data on each side of a message must have this share of characters that are not text. */
const MIN_EDGE_SHARE = 1 / 3;
const EDGE_CHARACTERS = 64;
const EDGE_LINES = 4;
const WORD = /\w{3}/;

/** The lines from `start` up to `end`. */
export interface LineRange {
  start: number;
  end: number;
}

/** Returns the ranges of binary lines. A program's strings lie between its binary parts, and count as binary too. */
export function binaryRanges(lines: readonly string[]): LineRange[] {
  const runs: LineRange[] = [];
  for (const [at, line] of lines.entries()) {
    if (!HAS_NOT_TEXT.test(line)) continue;
    const last = runs.at(-1);
    if (last?.end === at) last.end++;
    else runs.push({ start: at, end: at + 1 });
  }
  const textOf = ({ start, end }: LineRange) => lines.slice(start, end).join("");
  const binary = runs.filter((run) => isBinary(textOf(run)));
  const [first, last] = [binary[0], binary.at(-1)];
  if (!first || !last) return [];
  const whole = { start: first.start, end: last.end };
  return (isBinary(textOf(whole)) ? [whole] : binary).flatMap((range) => withoutMessages(lines, range));
}

/** Splits a range at the text between two binary files, such as that of `cat a.png notes.txt b.png`. */
function withoutMessages(lines: readonly string[], { start, end }: LineRange): LineRange[] {
  let messages: (LineRange & { text: string[] })[] = [];
  for (let at = start + 1, from = at; at < end; at++) {
    if (!HAS_NOT_TEXT.test(lines[at] ?? "")) continue;
    const text = [textAfterBinary(lines[from - 1] ?? ""), ...lines.slice(from, at)];
    if (isMessage(text, lines.slice(Math.max(from - EDGE_LINES, 0), from), lines.slice(at, at + EDGE_LINES)))
      messages.push({ start: from, end: at, text });
    from = at + 1;
  }
  if (messages.length > MAX_MESSAGES) messages = messages.filter(({ text }) => text.some(reportsFailure));
  return [{ end: start }, ...messages].map((before, at) => ({ start: before.end, end: messages[at]?.start ?? end }));
}

/** A program's own string lies among other strings, or else has a NUL at each end. */
function isMessage(text: string[], linesBefore: string[], linesAfter: string[]): boolean {
  if (text.join("").length < MIN_MESSAGE_CHARACTERS) return false;
  const [opening = ""] = text;
  const before = linesBefore.join("").slice(-EDGE_CHARACTERS - opening.length, -opening.length || undefined);
  const after = linesAfter.join("").slice(0, EDGE_CHARACTERS);
  if (before.endsWith("␀") && after.startsWith("␀")) return false;
  return [before, after].every((edge) => edge.replace(NOT_TEXT, "").length < edge.length * (1 - MIN_EDGE_SHARE));
}

function isBinary(text: string): boolean {
  const count = text.length - text.replace(NOT_TEXT, "").length;
  if (count < MIN_CHARACTERS || count < text.length * MIN_SHARE) return false;
  if (text.includes("␀")) return true;
  const hasLongLines = text.length >= text.trimEnd().split("\n").length * MIN_MEAN_LINE_CHARACTERS;
  return hasLongLines && text.split(" ").length - 1 <= text.length * MAX_SPACE_SHARE;
}

/** Binary data rarely ends in a newline, so the next command's first line of text is the end of its last line. */
export function textAfterBinary(line: string): string {
  const rest = line.slice(Math.max(line.lastIndexOf("\ufffd"), line.lastIndexOf("␀")) + 1);
  return WORD.test(rest) && rest.endsWith("\n") ? rest : "";
}

/** The output before binary data may lack its newline too, as the body that `curl` prints often does. */
export function textBeforeBinary(line: string): string {
  const text = line.slice(0, Math.max(line.search(HAS_NOT_TEXT), 0));
  return text.length >= MIN_CHARACTERS || WORD.test(text) ? text : "";
}
