import type { Warning } from "../core/errors.js";
import { characterStart, completeLength } from "./clean.js";
import { cleanInSteps } from "./clean-in-steps.js";
import { endWithin, sizeInSteps } from "./fit.js";
import { inTurns } from "./in-turns.js";
import { CleaningLosses } from "./losses.js";
import { takeShare } from "./patterns/share.js";
import type { Recorder } from "./recorder.js";

/** The size of the longest UTF-8 character. */
const MIN_PAGE_BYTES = 4;
/** Thousands of waits may end at once, so a page of more than this waits for its share of the event loop. */
const MAX_UNSHARED_BYTES = 4096;

/** Reads at most `maxBytes` of clean text from `cursor` on. The page never ends inside a character or an escape. */
export async function readPage(recorder: Recorder, cursor: number, maxBytes: number) {
  const most = Math.max(maxBytes, MIN_PAGE_BYTES);
  const { from, bytes } = await recorder.read(cursor, most);
  const start = from > cursor ? characterStart(bytes, 0, 1) : 0;
  const atEnd = from + bytes.length === recorder.total;
  let end = atEnd && recorder.ended ? bytes.length : completeLength(bytes);
  if (end <= start && !atEnd) end = bytes.length; // One escape is longer than the page.
  for (;;) {
    const { text, ...hidden } = await shownText(recorder, from + start, bytes.subarray(start, end));
    const shorter = characterStart(bytes, (start + end) >> 1, -1);
    // Cleaning makes binary data grow.
    if ((await inTurns(sizeInSteps(text))) > most && shorter > start) end = shorter;
    else return { text, cursor: from + Math.max(start, end), missedBytes: from + start - cursor, ...hidden };
  }
}

/** Reads the last `maxBytes` of clean text between the cursors `cursor` and `until`. */
export async function readLast(recorder: Recorder, cursor: number, until: number, maxBytes: number) {
  const wanted = Math.max(cursor, until - maxBytes);
  const { from, bytes } = await recorder.read(wanted, until - wanted);
  const start = from > cursor ? characterStart(bytes, 0, 1) : 0;
  const end = Math.max(Math.min(bytes.length, until - from), 0);
  const complete = recorder.ended ? end : completeLength(bytes.subarray(0, end));
  const { text: whole, ...hidden } = await shownText(recorder, from + start, bytes.subarray(start, complete));
  return {
    text: await inTurns(endWithin(whole, maxBytes)),
    cursor: until - (end - complete),
    skippedBytes: Math.min(from + start, until) - cursor,
    ...hidden,
  };
}

/** Cleans the bytes at cursor `at`, and warns of the text that this hides. A character that `at` splits causes no warning. */
async function shownText(
  recorder: Recorder,
  at: number,
  bytes: Buffer,
): Promise<{ text: string; warnings?: Warning[] }> {
  let splitBytes = 0;
  if (at > 0 && characterStart(bytes, 0, 1) > 0) {
    const lead = Math.min(at, MIN_PAGE_BYTES - 1);
    const before = (await recorder.read(at - lead, lead)).bytes.subarray(0, lead);
    if (completeLength(before) < before.length) splitBytes = characterStart(bytes, 0, 1);
  }
  const losses = new CleaningLosses(splitBytes);
  if (bytes.length > MAX_UNSHARED_BYTES) await takeShare();
  const text = await inTurns(cleanInSteps(bytes, losses, at > 0));
  return { text: await recorder.redactInTurns(text), ...losses.asField() };
}
