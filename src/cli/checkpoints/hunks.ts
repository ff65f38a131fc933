// The body of one file's patch. Contents are byte strings, so any encoding and any line ending pass through unchanged.
import { deflateSync } from "node:zlib";
import { structuredPatch } from "diff";
import { type ByteString, bytesOf } from "../../files/names.js";

const CONTEXT_LINES = 3;
const NO_NEWLINE = "\\ No newline at end of file";
const BASE85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const BINARY_LINE_BYTES = 52;

/** If the comparison takes longer than `timeoutMs`, one hunk replaces the whole text, which is longer but as true. */
export function textHunks(before: ByteString, after: ByteString, timeoutMs: number): ByteString {
  const options = { context: CONTEXT_LINES, timeout: timeoutMs };
  const patch = before && after && timeoutMs > 0 && structuredPatch("", "", before, after, "", "", options);
  if (patch) {
    const hunks = patch.hunks.map(
      ({ oldStart, oldLines, newStart, newLines, lines }) =>
        `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@\n${lines.join("\n")}\n`,
    );
    return hunks.join("");
  }
  const [old, now] = [wholeText("-", before), wholeText("+", after)];
  return `@@ -${old.range} +${now.range} @@\n${old.text}${now.text}`;
}

const range = (start: number, count: number): string => (count === 1 ? `${start}` : `${start},${count}`);

function wholeText(sign: string, text: ByteString): { range: string; text: ByteString } {
  if (!text) return { range: "0,0", text: "" };
  const isEnded = text.endsWith("\n");
  const lines = (isEnded ? text.slice(0, -1) : text).split("\n");
  return {
    range: range(1, lines.length),
    text: `${sign}${lines.join(`\n${sign}`)}\n${isEnded ? "" : `${NO_NEWLINE}\n`}`,
  };
}

/** One side of a binary patch: the deflated bytes in base 85, with a letter before each line that gives its length. */
export function binaryHunk(content: ByteString): string {
  const packed = deflateSync(bytesOf(content));
  const lines = [`literal ${content.length}`];
  for (let start = 0; start < packed.length; start += BINARY_LINE_BYTES) {
    const padded = Buffer.alloc(BINARY_LINE_BYTES);
    const length = packed.copy(padded, 0, start);
    const digits = [BASE85.charAt(BASE85.indexOf("A") + length - 1)];
    for (let at = 0; at < length; at += 4) {
      const word = padded.readUInt32BE(at);
      for (let power = 4; power >= 0; power--) digits.push(BASE85.charAt(Math.floor(word / 85 ** power) % 85));
    }
    lines.push(digits.join(""));
  }
  return `${lines.join("\n")}\n\n`;
}
