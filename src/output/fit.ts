// Measures and cuts text by its size in UTF-8, in steps that each take a short time.
import { characterStart } from "./clean.js";
import { type Steps, sliceEnd, TURN_BYTES } from "./in-turns.js";

/** Adds up the sizes of the slices of `text`. */
export function* sizeInSteps(
  text: string,
  sizeOf: (slice: string) => number = Buffer.byteLength,
  step = TURN_BYTES,
): Steps<number> {
  let size = 0;
  for (let from = 0, to = 0; from < text.length; from = to) {
    if (text.length > step) yield;
    to = sliceEnd(text, from + step);
    size += sizeOf(text.slice(from, to));
  }
  return size;
}

/** Returns the longest start of `text` that has at most `maxBytes`. */
export function* startWithin(text: string, maxBytes: number, step = TURN_BYTES): Steps<string> {
  for (let from = 0, to = 0, room = maxBytes; from < text.length; from = to) {
    if (text.length > step) yield;
    to = sliceEnd(text, from + step);
    const bytes = Buffer.from(text.slice(from, to));
    if (bytes.length > room)
      return text.slice(0, from + bytes.toString("utf8", 0, characterStart(bytes, room, -1)).length);
    room -= bytes.length;
  }
  return text;
}

/** Returns the longest end of `text` that has at most `maxBytes`. A step must have at least two units. */
export function* endWithin(text: string, maxBytes: number, step = TURN_BYTES): Steps<string> {
  for (let from = 0, to = text.length, room = maxBytes; to > 0; to = from) {
    if (text.length > step) yield;
    from = sliceEnd(text, Math.max(to - step, 0));
    const bytes = Buffer.from(text.slice(from, to));
    if (bytes.length > room)
      return text.slice(to - bytes.toString("utf8", characterStart(bytes, bytes.length - room, 1)).length);
    room -= bytes.length;
  }
  return text;
}
