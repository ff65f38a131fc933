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
export const CONTROL = /[\x01-\x08\x0b-\x1f\x7f-\x9f]/g;

/** Turns terminal output into plain text: removes escapes, and applies carriage returns and backspaces. Idempotent. */
export function clean(raw: string): string {
  let text = withoutEscapes(raw);
  if (/[\r\b]/.test(text)) text = text.split("\n").map(lastFrame).join("\n");
  return text.replace(CONTROL, "\ufffd").replace(/\0+/g, ({ length }) => "␀".repeat(length));
}

/** Removes escapes, and leaves carriage returns and backspaces in. A move to column 1 becomes a carriage return. */
export function withoutEscapes(raw: string): string {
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

function lastFrame(line: string): string {
  const frames = line.split("\r").map((frame) => (frame.includes("\b") ? overstrike(frame) : frame));
  return frames.findLast((frame) => frame !== "") ?? "";
}

/** Applies the backspaces in a frame. `onReplace` receives each character that a different character overwrites. */
export function overstrike(frame: string, onReplace?: (old: string) => void): string {
  const cells: string[] = [];
  let column = 0;
  for (const character of frame) {
    if (character === "\b") column = Math.max(column - 1, 0);
    else {
      const old = cells[column];
      if (old !== undefined && old !== character) onReplace?.(old);
      cells[column++] = character;
    }
  }
  return cells.join("");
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
