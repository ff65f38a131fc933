// Fits a query's rows into an answer. Wide values share the room equally, and are clipped before any row is left out.
import { jsonBytes } from "../../output/json-size.js";
import { ENOUGH_ROWS } from "../../sql/rows.js";
import type { Column, Value } from "../../sql/types.js";
import { MAX_OUTPUT_BYTES } from "../size.js";

/** Rows are left out before a value is clipped to less than this, or to less than a quarter of a small answer. */
const MIN_CLIPPED_BYTES = 512;
/** The room that the mark at the end of a clipped value takes. */
const MARK_BYTES = 56;
/** A value of at most this many UTF-16 units is no longer than its mark would be. */
const SHORT_LENGTH = 8;
/** Wide values are kept up to the size of the largest answer, because `job_read` can ask for a larger one. */
const KEPT_LENGTH = MAX_OUTPUT_BYTES;
/** Beyond this many UTF-16 units, a run of combining marks is not treated as one character. */
const MAX_CHARACTER_LENGTH = 64;

/** The start of a string. `bytes` is the start's size in an answer, and `length` is that of the whole value. */
interface Text {
  start: string;
  bytes: number;
  isWhole: boolean;
  isBase64: boolean;
  length: number;
}
type Cell = Value | Text;

/** `shown` and `length` count characters, as SQL's `substr` does, or bytes for a value in base64. */
export interface ClippedCell {
  row: number;
  column: number;
  shown: number;
  length: number;
}

/** Collects as many rows as an answer of `maxBytes` could show, in bounded memory however wide their values are. */
export class AnswerRows {
  readonly #maxBytes: number;
  readonly #rows: Cell[][] = [];
  readonly #texts: Text[] = [];
  #leastBytes = 0;
  #keptLength = 0;
  #maxLength = KEPT_LENGTH;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  get count(): number {
    return this.#rows.length;
  }

  readonly onRows = (rows: Value[][], columns: Column[]): unknown => {
    for (const row of rows) {
      if (this.#leastBytes > this.#maxBytes) return ENOUGH_ROWS;
      const cells = row.map((value, at) => this.#keep(value, columns[at]));
      this.#rows.push(cells);
      this.#leastBytes += rowBytes(cells, leastShare(this.#maxBytes / 4));
    }
    return undefined;
  };

  /** Returns the first rows, with their first `width` values, that fit in `room` bytes. */
  fit(width: number, room: number): { rows: Value[][]; clipped: ClippedCell[] } {
    const all = this.#rows.map((row) => row.slice(0, width));
    const sizeOf = (rows: Cell[][], share: number) => rows.reduce((sum, row) => sum + rowBytes(row, share), 0);
    // One row with many wide values is better shown with less of each than not at all.
    const least = largest(MARK_BYTES, leastShare(room), (share) => sizeOf(all.slice(0, 1), share) <= room);
    let left = room;
    const kept = all.filter((row) => {
      left -= rowBytes(row, least);
      return left >= 0;
    });
    const wide = kept.map((row) => row.filter(isText)).filter((row) => row.length > 0);
    const wideBytes = room - sizeOf(kept, least) + sizeOf(wide, least);
    const share = largest(least, room, (share) => sizeOf(wide, share) <= wideBytes);
    const clipped: ClippedCell[] = [];
    const rows = kept.map((cells, row) =>
      cells.map((cell, column) => {
        if (!isText(cell)) return cell;
        if (cell.isWhole && cell.bytes <= share) return cell.start;
        const start = startOf(cell, share - MARK_BYTES);
        const shown = lengthOf(start, cell.isBase64);
        clipped.push({ row, column, shown, length: cell.length });
        return `${start}…[clipped: ${shown} of ${cell.length} ${cell.isBase64 ? "bytes" : "characters"}]`;
      }),
    );
    return { rows, clipped };
  }

  #keep(value: Value, column: Column | undefined): Cell {
    if (typeof value !== "string" || value.length <= SHORT_LENGTH) return value;
    const isBase64 = column?.kind === "bytes" && !column.mixedBytes;
    const text = { start: value, bytes: 0, isWhole: true, isBase64, length: lengthOf(value, isBase64) };
    shortenTo(text, this.#maxLength);
    text.bytes ||= answerBytes(text.start);
    if (text.start.length <= MIN_CLIPPED_BYTES) return text;
    this.#texts.push(text);
    this.#keptLength += text.start.length;
    if (this.#keptLength > 2 * KEPT_LENGTH && this.#maxLength > MIN_CLIPPED_BYTES) this.#shrink();
    return text;
  }

  #shrink(): void {
    const total = (most: number) => this.#texts.reduce((sum, { start }) => sum + Math.min(start.length, most), 0);
    this.#maxLength = largest(MIN_CLIPPED_BYTES, this.#maxLength, (most) => total(most) <= KEPT_LENGTH);
    for (const text of this.#texts) shortenTo(text, this.#maxLength);
    this.#keptLength = total(Infinity);
  }
}

function isText(cell: Cell): cell is Text {
  return typeof cell === "object" && cell !== null;
}

function leastShare(room: number): number {
  return Math.max(Math.min(MIN_CLIPPED_BYTES, Math.floor(room / 4)), MARK_BYTES);
}

/** A row is a line of JSON, which the answer's text escapes once more. */
function answerBytes(value: Value): number {
  return jsonBytes(JSON.stringify(value));
}

/** Counts the brackets, the commas and the newline too. */
function rowBytes(row: readonly Cell[], share: number): number {
  const textBytes = ({ bytes, isWhole }: Text) => Math.min(isWhole ? bytes : bytes + MARK_BYTES, share);
  return row.reduce((sum: number, cell) => sum + 1 + (isText(cell) ? textBytes(cell) : answerBytes(cell)), 3);
}

function shortenTo(text: Text, maxLength: number): void {
  if (text.start.length <= maxLength) return;
  // A slice would keep the whole value in memory, so this makes a copy.
  text.start = Buffer.from(cutAt(text, maxLength)).toString();
  text.bytes = answerBytes(text.start);
  text.isWhole = false;
}

function startOf(text: Text, maxBytes: number): string {
  const { start } = text;
  const fits = (length: number) => answerBytes(start.slice(0, length).toWellFormed()) <= maxBytes;
  return cutAt(text, largest(0, Math.min(start.length, maxBytes), fits));
}

/** Cuts between two characters as a reader sees them, or between two groups of base64. */
function cutAt({ start, isBase64 }: Text, length: number): string {
  if (isBase64) return start.slice(0, length - (length % 4));
  if (length >= start.length || /^[ -~]*$/.test(start.slice(Math.max(length - 1, 0), length + 1)))
    return start.slice(0, length);
  const boundary = new Intl.Segmenter().segment(start.slice(0, length + 2)).containing(length)?.index ?? length;
  return start.slice(0, length - boundary > MAX_CHARACTER_LENGTH ? length : boundary).replace(/[\ud800-\udbff]$/, "");
}

function lengthOf(text: string, isBase64: boolean): number {
  if (isBase64) return Buffer.byteLength(text, "base64");
  let { length } = text;
  const first = text.search(/[\udc00-\udfff]/);
  for (let at = first; at >= 0 && at < text.length; at++) if (text.charCodeAt(at) >> 10 === 0xdc00 >> 10) length--;
  return length;
}

/** Returns the largest whole number up to `most` that fits, or `least` if none does. */
function largest(least: number, most: number, fits: (count: number) => boolean): number {
  let [low, high] = [least, Math.floor(most)];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (fits(middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}
