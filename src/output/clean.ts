// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are this file's subject

/** The escape for "go to column 1", which spinners use in place of a carriage return. */
const TO_LINE_START = /\x1b\[[01]?G/g;

/**
 * Matches an ECMA-48 control sequence, terminated string or short escape. No match spans a line.
 * `util.stripVTControlCharacters` leaves parts of window titles and of colours written with colons.
 */
export const ESCAPE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\r\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])|\x07/g;
const MAX_ESCAPE_BYTES = 512;
const UNFINISHED =
  /(?:\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\r\n]*\x1b?|[ -/]*)|[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})$/;
const CONTROL = /[\x01-\x08\x0b-\x1f\x7f-\x9f]/g;
/** The control characters that binary data is full of, and that programs do not send to a terminal. */
const DATA_BYTE = /[\0\x03-\x06\x10-\x1a\x1c-\x1f]/;
/** Telnet puts one NUL after a carriage return, so that one is no sign of binary data. */
const START_OF_DATA = /[\x03-\x06\x10-\x1a\x1c-\x1f]|(?<!^|\r)\0/;

/** Turns terminal output into plain text: removes escapes, and applies carriage returns and backspaces. Idempotent. */
export function clean(raw: string): string {
  let text = withoutEscapes(raw);
  if (/[\r\b]/.test(text)) text = text.split("\n").map(shownLine).join("\n");
  return withVisibleControls(text);
}

export function withVisibleControls(text: string): string {
  return text.replace(CONTROL, "\ufffd").replace(/\0+/g, ({ length }) => "␀".repeat(length));
}

/** Removes escapes, and leaves carriage returns and backspaces in. A move to column 1 becomes a carriage return. */
export function withoutEscapes(raw: string): string {
  if (!raw.includes("\x1b") && !raw.includes("\x07")) return raw;
  return raw.replace(TO_LINE_START, "\r").replace(ESCAPE, "");
}

/** Cleans like `clean`, but puts each frame (each redrawn version of a line) on a line of its own. */
export function everyFrame(raw: string): string {
  const returns = raw.includes("\x1b") ? raw.replace(TO_LINE_START, "\r") : raw;
  const frames = returns.includes("\r") ? returns.replace(/\r+\n?/g, "\n") : returns;
  const text = frames.includes("\x1b") ? frames.replace(ESCAPE, "") : frames;
  // Most text needs no more than that, and one pass shows it.
  return /[\0-\x08\x0b-\x1f\x7f-\x9f]/.test(text) ? clean(frames) : text;
}

/** Returns the length of `bytes` without an incomplete character or escape at the end. */
export function completeLength(bytes: Buffer): number {
  const end = bytes.toString("latin1", Math.max(bytes.length - MAX_ESCAPE_BYTES, 0));
  return bytes.length - (UNFINISHED.exec(end)?.[0].length ?? 0);
}

/** Returns the nearest start of a UTF-8 character from `at`, looking forwards (1) or backwards (-1). */
export function characterStart(bytes: Buffer, at: number, step: 1 | -1): number {
  let start = at;
  while (Math.abs(start - at) < 3 && ((bytes[start] ?? 0) & 0xc0) === 0x80) start += step;
  return start;
}

/** Returns how much of `bytes` can be cleaned now, and again with the rest, with the same result as cleaning once. */
export function settledLength(bytes: Buffer): number {
  const lineStart = bytes.lastIndexOf("\n") + 1;
  const lastReturn = bytes.lastIndexOf("\r");
  return lastReturn < lineStart || mayHaveData(bytes.subarray(lineStart, lastReturn)) ? lineStart : lastReturn;
}

/** If this is false, `bytes` have no binary data that keeps the frames after it from being redrawn. */
export function mayHaveData(bytes: Buffer): boolean {
  return DATA_BYTE.test(bytes.toString("latin1"));
}

/** Returns the part of a line that comes before its first frame with binary data. Only that part is redrawn. */
export function redrawnPart(line: string): string {
  const data = DATA_BYTE.test(line) ? line.search(START_OF_DATA) : -1;
  return data < 0 ? line : line.slice(0, line.lastIndexOf("\r", data) + 1);
}

function shownLine(line: string): string {
  const redrawn = redrawnPart(line);
  const frame = redrawn.slice(...lastFrameAt(redrawn));
  const shown = frame.includes("\b") ? overstrike(frame) : frame;
  return shown + dataPart(line, redrawn, shown);
}

/** In binary data, a carriage return or a backspace is a byte like any other, and must not erase the text before it. */
export function dataPart(line: string, redrawn: string, shown: string): string {
  if (redrawn.length === line.length) return "";
  return (shown === "" ? "" : "\n") + line.slice(redrawn.length, line.endsWith("\r") ? -1 : undefined);
}

/** Returns the start and the end of the last frame that shows anything. */
export function lastFrameAt(line: string): [number, number] {
  let end = line.length;
  while (end > 0 && (line[end - 1] === "\r" || line[end - 1] === "\b")) end--;
  return [end > 0 ? line.lastIndexOf("\r", end - 1) + 1 : 0, end];
}

/** Applies the backspaces in a frame. `onReplace` receives each character that a different character overwrites. */
export function overstrike(frame: string, onReplace?: (old: string) => void): string {
  const cells: string[] = [];
  strike(cells, 0, frame, onReplace);
  return cells.join("");
}

/** Writes `text` into `cells` from the column `start` on, and returns the column at which it ends. */
export function strike(cells: string[], start: number, text: string, onReplace?: (old: string) => void): number {
  let column = start;
  for (const character of text) {
    if (character === "\b") column = Math.max(column - 1, 0);
    else {
      const old = cells[column];
      if (old !== undefined && old !== character) onReplace?.(old);
      cells[column++] = character;
    }
  }
  return column;
}

/** Control characters, line separators, and the marks that reorder the text around them. */
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
const NAMED: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** Replaces each character that a terminal would act on with a visible escape, such as `\x1b`. */
export function escapeControls(text: string): string {
  return text.replace(UNSAFE, (character) => {
    const hex = character.charCodeAt(0).toString(16);
    return NAMED[character] ?? (hex.length > 2 ? `\\u${hex.padStart(4, "0")}` : `\\x${hex.padStart(2, "0")}`);
  });
}
