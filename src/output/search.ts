import { characterStart, clean, completeLength } from "./clean.js";
import { SCAN_BYTES } from "./find.js";
import { CleaningLosses } from "./losses.js";
import { Matcher } from "./patterns/matcher.js";
import { takeShare } from "./patterns/share.js";
import type { Recorder } from "./recorder.js";

const LF = 0x0a;
const MAX_LINE_SHOWN = 400;
const LINES_AT_ONCE = 1000;

/** Finds the matching lines from `cursor` up to the present end of the stream. */
export async function findLines(
  recorder: Recorder,
  pattern: string | RegExp,
  cursor: number,
  maxMatches: number,
  signal: AbortSignal,
) {
  const found = { matches: [] as { cursor: number; text: string }[], cursor, missedBytes: 0, more: false };
  const inLine = new Matcher(pattern, signal);
  const inAnyLine =
    typeof pattern === "string"
      ? inLine
      : new Matcher(new RegExp(pattern, `${pattern.flags.replace(/[my]/g, "")}m`), signal);
  const shown = (bytes: Buffer) => recorder.redact(clean(bytes.toString()));

  /** Adds the matching lines of `part`. Resolves to the first line that was not searched, if the list became full. */
  async function addLines(from: number, part: Buffer): Promise<number | undefined> {
    for (let at = 0; at < part.length; ) {
      await takeShare();
      signal.throwIfAborted();
      const lines: { start: number; text: string }[] = [];
      for (let start = at; at < part.length && lines.length < LINES_AT_ONCE; start = at) {
        at = part.indexOf(LF, start) + 1 || part.length;
        lines.push({ start, text: shown(part.subarray(start, at)).replace(/\n$/, "") });
      }
      const room = maxMatches - found.matches.length;
      const texts = lines.map(({ text }) => text);
      const indexes = room > 0 ? await inLine.indexesIn(texts, room) : [];
      for (const [number, { start, text }] of lines.entries()) {
        if (found.matches.length === maxMatches) return start;
        const index = indexes[number] ?? -1;
        if (index >= 0) found.matches.push({ cursor: from + start, text: around(text, index) });
      }
    }
    return undefined;
  }

  // Text that cleaning hides cannot match, so the caller is warned that a match may have been missed.
  const losses = new CleaningLosses();
  for (let last = false, until = recorder.total; !last; ) {
    const { from, bytes } = await recorder.read(found.cursor, SCAN_BYTES);
    // The job may print more and end while this part is being searched.
    const { ended } = recorder;
    await takeShare();
    signal.throwIfAborted();
    found.missedBytes += from - found.cursor;
    last = from + bytes.length >= until;
    const lines = bytes.lastIndexOf(LF) + 1;
    const part = last || lines === 0 ? bytes : bytes.subarray(0, lines);
    const completeEnd = last && ended ? part.length : completeLength(part);
    losses.inspect(part.subarray(characterStart(part, 0, 1), completeEnd), from > 0);
    // Searching line by line is far slower, so it is done only in a part that has a match.
    const fullAt = (await inAnyLine.matches(shown(part))) ? await addLines(from, part) : undefined;
    if (fullAt !== undefined) return { ...found, cursor: from + fullAt, more: true, ...losses.asField() };
    // An unfinished line is searched again next time. A line longer than a part is searched in overlapping pieces.
    if (last) found.cursor = from + (ended ? bytes.length : lines);
    else found.cursor = from + (lines || Math.max(bytes.length - MAX_LINE_SHOWN, 1));
  }
  return { ...found, ...losses.asField() };
}

function around(line: string, index: number): string {
  if (line.length <= MAX_LINE_SHOWN) return line;
  const start = Math.max(index - MAX_LINE_SHOWN / 4, 0);
  const end = start + MAX_LINE_SHOWN;
  return `${start > 0 ? "…" : ""}${line.slice(start, end).toWellFormed()}${end < line.length ? "…" : ""}`;
}
