// Gives the same text as `clean`, in steps that each take a short time, however long the output and its lines are.
import {
  characterStart,
  clean,
  dataPart,
  ESCAPE,
  lastFrameAt,
  redrawnPart,
  strike,
  withoutEscapes,
  withVisibleControls,
} from "./clean.js";
import { type Steps, sliceEnd, TURN_BYTES } from "./in-turns.js";
import type { CleaningLosses } from "./losses.js";

const [LF, ESC] = [0x0a, 0x1b];
const ESCAPE_HERE = new RegExp(ESCAPE.source, "y");
/** In a frame that takes several steps, backspaces reach at least this many characters back. */
const BACKSPACE_REACH = 64 * 1024;
/** To see what the first backspaces of a step overwrite, this much of the text before them is inspected again. */
const BACKSPACE_OVERLAP = 256;

/** Adds to `losses` what the text leaves out. `midLine` says that `bytes` may begin inside a line. */
export function* cleanInSteps(
  bytes: Buffer,
  losses: CleaningLosses,
  midLine = false,
  size = TURN_BYTES,
): Steps<string> {
  let text = "";
  for (let from = 0, to = 0; from < bytes.length; from = to) {
    if (from > 0) yield;
    const isMidLine = midLine && from === 0;
    to = from + size >= bytes.length ? bytes.length : from + bytes.subarray(from, from + size).lastIndexOf(LF) + 1;
    if (to > from) {
      losses.inspect(bytes.subarray(from, to), isMidLine);
      text += clean(bytes.toString("utf8", from, to));
    } else {
      const lineEnd = bytes.indexOf(LF, from);
      to = lineEnd + 1 || bytes.length;
      text += yield* cleanLongLine(bytes.subarray(from, lineEnd < 0 ? to : lineEnd), losses, isMidLine, size);
      if (lineEnd >= 0) text += "\n";
    }
  }
  return text;
}

function* cleanLongLine(bytes: Buffer, losses: CleaningLosses, midLine: boolean, size: number): Steps<string> {
  const pieces: string[] = [];
  let isRedrawn = false;
  for (let from = 0, to = 0; from < bytes.length; from = to) {
    to = pieceEnd(bytes, from, from + size);
    losses.inspectPiece(bytes.subarray(from, to));
    const piece = withoutEscapes(bytes.toString("utf8", from, to));
    isRedrawn ||= piece.includes("\r") || piece.includes("\b");
    pieces.push(piece);
    yield;
  }
  let text = "";
  for (const part of isRedrawn ? yield* shownParts(pieces.splice(0).join(""), losses, midLine, size) : pieces) {
    for (let from = 0; from < part.length; from += size) {
      text += withVisibleControls(part.slice(from, from + size));
      yield;
    }
  }
  return text;
}

/** Applies the carriage returns and backspaces in a line that has no escapes. */
function* shownParts(line: string, losses: CleaningLosses, midLine: boolean, size: number): Steps<string[]> {
  yield;
  const redrawn = redrawnPart(line);
  yield;
  const [start, end] = lastFrameAt(redrawn);
  const frame = redrawn.slice(start, end);
  yield* inspectEarlierFrames(redrawn.slice(0, start), frame.slice(0, size), losses, midLine, size);
  const shown = frame.includes("\b") ? yield* overstrikeInSteps(frame, losses, size) : frame;
  return [shown, dataPart(line, redrawn, shown)];
}

/** Returns the first place from `wanted` on that splits neither a character nor an escape. */
function pieceEnd(bytes: Buffer, from: number, wanted: number): number {
  if (wanted >= bytes.length) return bytes.length;
  const lastEscape = from + bytes.subarray(from, wanted).lastIndexOf(ESC);
  if (lastEscape < from) return characterStart(bytes, wanted, 1);
  // The next ESC may begin the two bytes that end a string.
  const next = bytes.indexOf(ESC, lastEscape + 1);
  ESCAPE_HERE.lastIndex = 0;
  ESCAPE_HERE.test(bytes.toString("latin1", lastEscape, next < 0 ? undefined : next + 2));
  return characterStart(bytes, Math.max(wanted, lastEscape + ESCAPE_HERE.lastIndex), 1);
}

/** Judges each group of frames as if the last frame came straight after it. */
function* inspectEarlierFrames(frames: string, last: string, losses: CleaningLosses, midLine: boolean, size: number) {
  // Whether a counter is progress depends on the carriage return that begins its line.
  const opening = !midLine && frames.startsWith("\r") ? "\r" : "";
  for (let from = 0, length = 0; from < frames.length; from += length) {
    // A frame is judged by its neighbours, so the last group must not be a small one.
    const isLast = from + 2 * size >= frames.length;
    length = isLast ? frames.length - from : frames.slice(from, from + size).lastIndexOf("\r") + 1 || size;
    losses.inspectFrames(`${opening}${frames.slice(from, from + length)}\r${last}`, midLine && from === 0);
    yield;
  }
}

function* overstrikeInSteps(frame: string, losses: CleaningLosses, size: number): Steps<string> {
  const cells: string[] = [];
  let settled = "";
  for (let from = 0, to = 0, column = 0; from < frame.length; from = to) {
    to = sliceEnd(frame, from + size);
    losses.inspectFrames(frame.slice(Math.max(from - BACKSPACE_OVERLAP, 0), to), false);
    column = strike(cells, column, frame.slice(from, to));
    const count = Math.max(column - BACKSPACE_REACH, 0);
    settled += cells.splice(0, count).join("");
    column -= count;
    yield;
  }
  return settled + cells.join("");
}
