// Tells a progress display from other overwritten text. Doubtful text does not count as progress, because a needless
// warning costs one line, while a missing warning hides data. A frame is one version of a redrawn line.
import { overstrike, redrawnPart } from "./clean.js";

/** Only progress displays have these signs. All patterns match a frame's shape, in which every number is 0. */
const SURE_SIGNS = {
  blocksOrSpinner: /[\u2588-\u2593\u2501\u2800-\u28ff◐-◓]/,
  bar: /\[[=#]*>? *\]\s*0%|\[(?:[=#]{2,}>?|=?>)[ .-]*\]|\[[=# .-][ .-]{2,}\]|^#+ +0%/,
  stepInBrackets: /^\s*\[ *0(?:\/0|%)\] |\(0\/0\)\s*$/,
  rate: /(?:B|it)\/s\b/,
  timeLeft: /\bETA\b|--:--:--|0:0:0 +0:0:0/,
  pleaseWait: /\p{L} ?(?:\.\.\.|…)\s*$/u,
};
const SURE_SIGN_SOURCES = Object.values(SURE_SIGNS).map(({ source }) => source);
const SURE_SIGN = new RegExp(SURE_SIGN_SOURCES.join("|"), "u");
/** Data has these signs too, so they count only if a neighbouring frame has the same words. */
const LIKELY_SIGN = /0 ?%|(?<![0/])0 ?(?:\/|of) ?0(?![0/])|0 ?[kKMGT]i?B\b|^\s*[|/\\-](?:\s|$)|\s[|/\\-]\s*$|\.\.\.|…/;
/** The separators of a table's fields, as in a CSV file with carriage returns for line ends. */
const FIELDS = /[,;]\S|\t/;
/** A number with its decimals and its groups of thousands. Frames that differ only in numbers have the same shape. */
const NUMBER = /\d+(?:,\d{3}(?!\d))*(?:\.\d+)?/g;
/** The characters that a counter or a spinner overwrites after a backspace. Manual pages underline with `_`. */
const OVERWRITABLE = /[\s_|/\\\u2800-\u28ff-]/;
const PERCENT_PART = /[\d.%]/;
/** No display has a longer frame, and a frame of megabytes would exhaust the stack of a regular expression. */
const MAX_FRAME_LENGTH = 100_000;

/** Whether carriage returns or backspaces in `text`, which has no escapes, hide anything but progress. */
export function overwritesText(text: string, midLine: boolean): boolean {
  if (!/\r[^\r\n]|[\b]/.test(text)) return false;
  return text.split("\n").some((whole, index) => {
    const line = redrawnPart(whole);
    const frames = line.split("\r");
    if (line.includes("\b") && frames.some(backspacesHideText)) return true;
    return frames.length > 1 && framesHideText(frames, midLine && index === 0);
  });
}

/** Whether carriage returns or backspaces in `text`, which has no escapes, write over anything, even progress. */
export function overwritesAnything(text: string): boolean {
  if (!/\r[^\r\n]|[\b]/.test(text)) return false;
  return text.split("\n").some((line) => /[^\r\b][\r\b]+[^\r\b]/.test(redrawnPart(line)));
}

function framesHideText(all: string[], startsMidFrame: boolean): boolean {
  const frames = all.filter((frame) => frame !== "");
  const shown = frames.at(-1) ?? "";
  const shapes = frames.join("\r").replace(NUMBER, "0").split("\r");
  // A file ends its lines with a carriage return. Only a display begins its first frame with one.
  const redraws = all[0] === "" && !startsMidFrame;
  let knownProgress: string | undefined;
  for (let at = 0; at < frames.length - 1; at++) {
    const shape = shapes[at] as string;
    if (shape === knownProgress) continue;
    if (isProgress(shapes, at) || (redraws && isCounter(shapes, at))) knownProgress = shape;
    else if (at === 0 && startsMidFrame && hasSign(shapes[1] as string)) continue;
    else if (!shown.startsWith((frames[at] as string).trimEnd())) return true;
  }
  return false;
}

function hasSign(shape: string): boolean {
  if (shape.length > MAX_FRAME_LENGTH) return false;
  return !FIELDS.test(shape) && (SURE_SIGN.test(shape) || LIKELY_SIGN.test(shape));
}

function isProgress(shapes: string[], at: number): boolean {
  const shape = shapes[at] as string;
  if (!hasSign(shape)) return false;
  const words = wordsOf(shape);
  if (words === "" || SURE_SIGN.test(shape)) return true;
  return [shapes[at - 1], shapes[at + 1]].some((neighbour) => {
    const others = wordsOf(neighbour ?? "");
    return others !== "" && (others.startsWith(words) || words.startsWith(others));
  });
}

/** A counter is a label with a percentage at one end, or a frame that the next frame repeats with other numbers. */
function isCounter(shapes: string[], at: number): boolean {
  const shape = shapes[at] as string;
  if (FIELDS.test(shape) || !shape.includes("0")) return false;
  return /^\s*0%|0%\s*$/.test(shape) || (shape === shapes[at + 1] && wordsOf(shape) !== "");
}

/** The letters of a frame, without the units of its numbers. */
function wordsOf(shape: string): string {
  return shape.replace(/0 ?(?:[kKMGT]i?B?|B|bytes|ms|[smh])\b|\P{L}/gu, "");
}

function backspacesHideText(frame: string): boolean {
  const countsPercent = /\d ?%/.test(frame);
  let hidesText = false;
  overstrike(frame, (old) => {
    hidesText ||= !OVERWRITABLE.test(old) && !(countsPercent && PERCENT_PART.test(old));
  });
  return hidesText;
}
