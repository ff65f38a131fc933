import { characterStart } from "./clean.js";
import type { HeadAndTail } from "./window.js";

const LF = 0x0a;
/** A cut moves to a line break if that loses at most this share of the head or tail. */
const LINE_SEARCH_SHARE = 0.25;

/** Fits head, notice and tail into `maxBytes`. A notice over half of that is not counted, so that some output shows. */
export function excerpt(ends: HeadAndTail, maxBytes: number, totalBytes: number, where: string): string {
  const notice = (omitted: number) => `[hawser: ${omitted} of ${totalBytes} bytes omitted; ${where}]\n`;
  const noticeBytes = Buffer.byteLength(notice(totalBytes)) + 1;
  const budget = noticeBytes <= maxBytes / 2 ? maxBytes - noticeBytes : maxBytes;
  // The text may be many times the budget. No character has fewer bytes than units, and a cut looks at two more.
  const units = Math.ceil(budget / 2) + 2;
  const head = firstPart(Buffer.from(ends.head.slice(0, units)), Math.floor(budget / 2));
  const tail = lastPart(Buffer.from((ends.tail ?? ends.head).slice(-units)), Math.ceil(budget / 2));
  const omitted = Math.max(totalBytes - rawSize(head) - rawSize(tail), 1);
  return `${head}${head === "" || head.endsWith("\n") ? "" : "\n"}${notice(omitted)}${tail}`;
}

function firstPart(bytes: Buffer, most: number): string {
  if (bytes.length <= most) return bytes.toString();
  const lineEnd = bytes.subarray(0, most).lastIndexOf(LF) + 1;
  const nearby = most - lineEnd <= most * LINE_SEARCH_SHARE;
  return bytes.toString("utf8", 0, nearby ? lineEnd : characterStart(bytes, most, -1));
}

function lastPart(bytes: Buffer, most: number): string {
  if (bytes.length <= most) return bytes.toString();
  const from = bytes.length - most;
  const lineStart = bytes.indexOf(LF, from - 1) + 1;
  const nearby = lineStart > 0 && lineStart - from <= most * LINE_SEARCH_SHARE;
  return bytes.toString("utf8", nearby ? lineStart : characterStart(bytes, from, 1));
}

/** Returns the size before cleaning, which replaces each byte that is not text with a character of three bytes. */
export function rawSize(text: string): number {
  let size = Buffer.byteLength(text);
  for (let at = text.search(/[\ufffd␀]/); at >= 0 && at < text.length; at++) {
    if (text[at] === "\ufffd" || text[at] === "␀") size -= 2;
  }
  return size;
}
