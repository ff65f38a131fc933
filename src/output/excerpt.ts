import { characterStart, type Ends } from "./window.js";

const LF = 0x0a;
/** A cut moves to a line break if that gives up no more than this share of its half. */
const LINE_SEARCH_SHARE = 0.25;

/**
 * Head, notice and tail within `maxBytes`. A notice that would take more than half of that comes on top,
 * so that a small window still shows some output.
 */
export function excerpt(ends: Ends, maxBytes: number, totalBytes: number, where: string): string {
  const notice = (omitted: number) => `[hawser: ${omitted} of ${totalBytes} bytes omitted; ${where}]\n`;
  const noticeBytes = Buffer.byteLength(notice(totalBytes)) + 1;
  const budget = noticeBytes <= maxBytes / 2 ? maxBytes - noticeBytes : maxBytes;
  const headBytes = Buffer.from(ends.head);
  const head = firstPart(headBytes, Math.floor(budget / 2));
  const tail = lastPart(ends.tail === undefined ? headBytes : Buffer.from(ends.tail), Math.ceil(budget / 2));
  const omitted = Math.max(totalBytes - rawSize(head) - rawSize(tail), 1);
  return `${head}${head === "" || head.endsWith("\n") ? "" : "\n"}${notice(omitted)}${tail}`;
}

function firstPart(bytes: Buffer, most: number): string {
  if (bytes.length <= most) return bytes.toString();
  const lineEnd = bytes.subarray(0, most).lastIndexOf(LF) + 1;
  return bytes.toString(
    "utf8",
    0,
    most - lineEnd <= most * LINE_SEARCH_SHARE ? lineEnd : characterStart(bytes, most, -1),
  );
}

function lastPart(bytes: Buffer, most: number): string {
  if (bytes.length <= most) return bytes.toString();
  const from = bytes.length - most;
  const lineStart = bytes.indexOf(LF, from - 1) + 1;
  const nearby = lineStart > 0 && lineStart - from <= most * LINE_SEARCH_SHARE;
  return bytes.toString("utf8", nearby ? lineStart : characterStart(bytes, from, 1));
}

/** Each stand-in for a byte that is not text takes three. */
function rawSize(text: string): number {
  return Buffer.byteLength(text.replace(/[\ufffd␀]/g, "?"));
}
