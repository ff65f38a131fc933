// A three-way merge of one file's lines. Unlike git's merge, it also merges edits to adjacent lines.
import type { ByteString } from "../../files/names.js";

/** An edit that replaces the lines of the base from `start` up to `end`. Both numbers count from 0. */
interface Hunk {
  start: number;
  end: number;
  lines: ByteString[];
}

export const linesOf = (text: ByteString): ByteString[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

/** Parses a patch that has no context lines. `result` holds the lines that the patch produces. */
export function hunksOf(patch: ByteString, result: readonly ByteString[]): Hunk[] {
  return Array.from(patch.matchAll(/(?<=\n)@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/g), (header) => {
    const [oldAt = 0, oldCount = 0, newAt = 0, newCount = 0] = header.slice(1).map((field) => Number(field ?? 1));
    // A patch gives an empty range the number of the line before it.
    const start = oldCount === 0 ? oldAt : oldAt - 1;
    return { start, end: start + oldCount, lines: result.slice(newAt - 1, newAt - 1 + newCount) };
  });
}

/** Applies both sets of hunks. Where both change the same line, ours wins. */
export function mergeLines(base: readonly ByteString[], ours: readonly Hunk[], theirs: readonly Hunk[]): ByteString {
  const accepted = theirs.flatMap(lineByLine).filter((hunk) => !ours.some((our) => conflicts(our, hunk)));
  const hunks = [...accepted, ...ours].sort((a, b) => a.start - b.start || a.end - b.end);
  let next = 0;
  const parts = hunks.flatMap(({ start, end, lines }) => {
    const unchanged = base.slice(next, start);
    next = end;
    return [unchanged, lines];
  });
  const merged = [...parts, base.slice(next)].flat();
  return merged.map((line, at) => (at === merged.length - 1 || line.endsWith("\n") ? line : `${line}\n`)).join("");
}

/** Splits a hunk that only deletes, or that replaces each line with one other, so that a conflict costs only one line. */
function lineByLine(hunk: Hunk): Hunk[] {
  const { start, end, lines } = hunk;
  if (lines.length > 0 && lines.length !== end - start) return [hunk];
  return Array.from({ length: end - start }, (_, at) => ({
    start: start + at,
    end: start + at + 1,
    lines: lines.slice(at, at + 1),
  }));
}

function conflicts(ours: Hunk, theirs: Hunk): boolean {
  if (ours.start < theirs.end && theirs.start < ours.end) return true;
  const insertsBeside = theirs.start === theirs.end && ours.start <= theirs.start && theirs.start <= ours.end;
  // If both sides insert the same lines, only our insertion is kept.
  return insertsBeside && `\n${ours.lines.join("")}`.includes(`\n${theirs.lines.join("")}`);
}
