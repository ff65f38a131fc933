import { endWithin, sizeInSteps, startWithin } from "./fit.js";
import type { Steps } from "./in-turns.js";
import type { HeadAndTail } from "./window.js";

/** A cut moves to a line break if that loses at most this share of the head or tail. */
const LINE_SEARCH_SHARE = 0.25;

/** Fits head, notice and tail into `maxBytes`. A notice over half of that is not counted, so that some output shows. */
export function* excerpt(ends: HeadAndTail, maxBytes: number, totalBytes: number, where: string): Steps<string> {
  const notice = (omitted: number) => `[hawser: ${omitted} of ${totalBytes} bytes omitted; ${where}]\n`;
  const noticeBytes = Buffer.byteLength(notice(totalBytes)) + 1;
  const budget = noticeBytes <= maxBytes / 2 ? maxBytes - noticeBytes : maxBytes;
  const head = yield* firstPart(ends.head, Math.floor(budget / 2));
  const tail = yield* lastPart(ends.tail ?? ends.head, Math.ceil(budget / 2));
  const shownBytes = (yield* sizeInSteps(head, rawSize)) + (yield* sizeInSteps(tail, rawSize));
  return `${head}${head === "" || head.endsWith("\n") ? "" : "\n"}${notice(Math.max(totalBytes - shownBytes, 1))}${tail}`;
}

function* firstPart(text: string, most: number): Steps<string> {
  const start = yield* startWithin(text, most);
  if (start.length === text.length) return text;
  const lines = start.slice(0, start.includes("\n") ? start.lastIndexOf("\n") + 1 : 0);
  return most - (yield* sizeInSteps(lines)) <= most * LINE_SEARCH_SHARE ? lines : start;
}

function* lastPart(text: string, most: number): Steps<string> {
  const end = yield* endWithin(text, most);
  if (end.length === text.length) return text;
  const lineStart = text.indexOf("\n", text.length - end.length - 1) + 1;
  if (lineStart === 0) return end;
  const lines = text.slice(lineStart);
  return most - (yield* sizeInSteps(lines)) <= most * LINE_SEARCH_SHARE ? lines : end;
}

/** Returns the size before cleaning, which replaces each byte that is not text with a character of three bytes. */
export function rawSize(text: string): number {
  let size = Buffer.byteLength(text);
  for (let at = text.search(/[\ufffd␀]/); at >= 0 && at < text.length; at++) {
    if (text[at] === "\ufffd" || text[at] === "␀") size -= 2;
  }
  return size;
}
