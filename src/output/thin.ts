// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are this file's subject
// Leaves out the frames of a display that decide neither its clean text nor its warnings, without decoding them.
import { ESCAPE, mayHaveData } from "./clean.js";

const [LF, CR] = [0x0a, 0x0d];
/** A run is measured only if this many frames of one length begin it. */
const MIN_RUN_FRAMES = 6;
/** A line feed or a move to column 1 ends a frame too, and a backspace makes each digit count. */
const NOT_ONE_FRAME = /[\n\b]|\x1b\[[01]?G|\r./s;
/** A cycle is found by the next copy of this many of its first bytes. */
const CYCLE_START_BYTES = 256;
const MAX_CYCLE_BYTES = 8192;
/** A frame is judged by its neighbours and by the last frame that was progress. From this cycle on, those repeat too. */
const FIRST_CYCLES_KEPT = 3;

/** The bytes from `start` up to `end`. */
type Gap = [start: number, end: number];

export function withoutInnerFrames(raw: Buffer): Buffer {
  const rest = without(raw, innerCycles(raw));
  const thinned = without(rest, innerFrames(rest));
  // Cleaning keeps every frame that follows binary data in a line.
  return thinned === raw || mayHaveData(thinned) ? raw : thinned;
}

function without(raw: Buffer, gaps: Gap[]): Buffer {
  if (gaps.length === 0) return raw;
  const starts = [0, ...gaps.map(([, end]) => end)];
  return Buffer.concat(starts.map((start, at) => raw.subarray(start, gaps[at]?.[0])));
}

/** Shortens each cycle of frames that is repeated exactly, as a spinner's is. The last whole cycle stays. */
function innerCycles(raw: Buffer): Gap[] {
  const words = new DataView(raw.buffer, raw.byteOffset, raw.length);
  const gaps: Gap[] = [];
  for (let start = raw.indexOf(CR), end = 0; start >= 0; start = raw.indexOf(CR, end)) {
    end = start + MAX_CYCLE_BYTES;
    const size = raw.subarray(start + 1, end).indexOf(raw.subarray(start, start + CYCLE_START_BYTES)) + 1;
    if (size === 0 || raw.subarray(start, start + size).includes(LF)) continue;
    const count = Math.floor((nextChange(raw, words, start + size, size) - 1 - start) / size);
    if (count <= FIRST_CYCLES_KEPT + 1) continue;
    gaps.push([start + FIRST_CYCLES_KEPT * size, start + (count - 1) * size]);
    end = start + count * size;
  }
  return gaps;
}

/**
 * Shortens each run of frames that differ only in their digits. `overwritesText` judges all the inner frames of such a
 * run alike, unless it has to compare them with the last frame, which two different ones cannot both begin. So the run
 * keeps its first two frames, the next one that differs, and its last.
 */
function innerFrames(raw: Buffer): Gap[] {
  const words = new DataView(raw.buffer, raw.byteOffset, raw.length);
  const gaps: Gap[] = [];
  for (let start = raw.indexOf(CR) + 1; start > 0; ) {
    let next = raw.indexOf(CR, start) + 1;
    const size = next - start;
    if (size > 0 && beginsRun(raw, start, size)) {
      const inner = start + 2 * size;
      const { end, changesAt } = measureRun(raw, words, start, size);
      if (end - start >= MIN_RUN_FRAMES * size) {
        const last = end - size;
        if (changesAt < last) gaps.push([inner, changesAt], [changesAt + size, last]);
        else gaps.push([inner, last]);
      }
      next = end;
    }
    start = next;
  }
  return gaps;
}

function beginsRun(raw: Buffer, start: number, size: number): boolean {
  for (let count = 2; count <= MIN_RUN_FRAMES; count++) if (raw[start + count * size - 1] !== CR) return false;
  return true;
}

/** Finds where the run ends, and where the first frame begins that differs from the second and comes after it. */
function measureRun(raw: Buffer, words: DataView, start: number, size: number): { end: number; changesAt: number } {
  const frame = raw.toString("latin1", start, start + size);
  let changesAt = Infinity;
  if (NOT_ONE_FRAME.test(frame)) return { end: start + size, changesAt };
  // The digits in an escape are its meaning, so they must not change.
  const text = frame.includes("\x1b") ? frame.replace(ESCAPE, ({ length }) => " ".repeat(length)) : frame;
  let at = nextChange(raw, words, start + size, size);
  for (; at < raw.length; at = nextChange(raw, words, at + 1, size)) {
    const column = (at - start) % size;
    if (!isDigit(raw[at] as number) || !isDigit(text.charCodeAt(column))) break;
    if (at >= start + 2 * size && at < changesAt) changesAt = at - column;
  }
  return { end: at - ((at - start) % size), changesAt };
}

/** Returns the first place from `from` on whose byte differs from the byte `size` before it, or else the end. */
function nextChange(raw: Buffer, words: DataView, from: number, size: number): number {
  const { length } = raw;
  let at = from;
  while (at + 4 <= length && words.getInt32(at, true) === words.getInt32(at - size, true)) at += 4;
  while (at < length && raw[at] === raw[at - size]) at++;
  return at;
}

function isDigit(code: number): boolean {
  return code >= 0x30 && code <= 0x39;
}
