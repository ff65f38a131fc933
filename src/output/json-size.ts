// Measures and cuts text by its size inside a JSON string, where a quote or a newline takes two bytes.
import { sliceEnd } from "./in-turns.js";

export function jsonBytes(text: string): number {
  return Buffer.byteLength(JSON.stringify(text)) - 2;
}

/** Returns the longest start of `text` that fits. */
export function startThatFits(text: string, maxBytes: number): string {
  const length = longestFitting(text, maxBytes, (taken, count) => text.slice(taken, sliceEnd(text, taken + count)));
  return text.slice(0, length);
}

/** Returns the longest end of `text` that fits. */
export function endThatFits(text: string, maxBytes: number): string {
  const length = longestFitting(text, maxBytes, (taken, count) => {
    const from = text.length - taken - count;
    return text.slice(sliceEnd(text, from) > from ? from - 1 : from, text.length - taken);
  });
  return text.slice(text.length - length);
}

/** Takes ever smaller parts for as long as they fit. `nextPart` adds a unit to `count` if that completes a character. */
function longestFitting(text: string, maxBytes: number, nextPart: (taken: number, count: number) => string): number {
  let [taken, room] = [0, maxBytes];
  for (let count = Math.min(text.length, Math.floor(maxBytes)); count > 0; ) {
    const part = nextPart(taken, count);
    const size = jsonBytes(part);
    if (size > room) count >>= 1;
    else {
      taken += part.length;
      room -= size;
      count = Math.min(count, text.length - taken, Math.floor(room));
    }
  }
  return taken;
}
