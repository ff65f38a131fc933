// Turns PostgreSQL's rows into CSV without making a string of each value, which would take most of an export's time.
// Only values whose bytes need no thought are copied. Every other value goes through the driver's decoder and `CsvFormat`.
import type { WireRows } from "../rows.js";
import type { Column, ColumnKind } from "../types.js";
import type { CsvFormat } from "./csv.js";
import { isNumeric } from "./format.js";

/** Writes the value at `start` to `end` of `from` into `to`. Returns the new end of `to`, or `DECLINED`. */
type Copier = (from: Buffer, start: number, end: number, to: Buffer, at: number) => number;

const DECLINED = -1;
/** A row's message begins with its type, its length and its number of values. */
const ROW_HEADER_BYTES = 7;
const code = (character: string) => character.charCodeAt(0);
const [QUOTE, COMMA, LINE_FEED, SPACE, PLUS, MINUS, COLON] = [34, 44, 10, 32, 43, 45, 58];
const [ZERO, T, Z, LOWER_T] = [48, 84, 90, 116];
const [TRUE, FALSE] = [Buffer.from("true"), Buffer.from("false")];
const DIGITS = byteSet("0123456789");
const IN_PLAIN_NUMBER = byteSet("0123456789.-");
const SPECIAL = byteSet('",;\t\r\n');
/** The signs and spaces that may begin a formula, and the first bytes of those that are outside ASCII. */
const MAY_BEGIN_FORMULA = byteSet("=+-@ \t\n\v\f\r\xc2\xe1\xe2\xe3\xef");

const COPIERS: Partial<Record<ColumnKind, Copier>> = {
  integer: copyNumber,
  decimal: copyNumber,
  float: copyNumber,
  boolean: (from, start, _end, to, at) => {
    const word = from[start] === LOWER_T ? TRUE : FALSE;
    return copy(word, 0, word.length, to, at);
  },
  date: (from, start, end, to, at) =>
    end - start === 10 && from[start + 4] === MINUS ? copy(from, start, end, to, at) : DECLINED,
  timestamp: copyTimestamp,
  instant: copyInstant,
};

export class WireCsv {
  readonly #format: CsvFormat;
  #buffer = Buffer.alloc(0);

  constructor(format: CsvFormat) {
    this.#format = format;
  }

  /** Returns the lines of the rows. The bytes are valid until the next call. */
  lines({ messages: from, decoders }: WireRows, columns: Column[]): Buffer {
    const copiers = columns.map(({ kind }, at) => COPIERS[kind] ?? (decoders[at] ? decline : copyText));
    const numeric = columns.map(isNumeric);
    const separator = code(this.#format.separator);
    const width = columns.length;
    // No copier writes more than twice the bytes that a value and its length take in the message.
    let to = this.#withRoom(0, 2 * from.length);
    let at = 0;
    for (let next = 0; next < from.length; ) {
      const lineStart = at;
      next += ROW_HEADER_BYTES;
      for (let column = 0; column < width; column++) {
        if (column > 0) to[at++] = separator;
        const length = int32(from, next);
        const start = next + 4;
        next = length < 0 ? start : start + length;
        if (length < 0) continue;
        const end = (copiers[column] as Copier)(from, start, next, to, at);
        if (end !== DECLINED) {
          at = end;
          continue;
        }
        const text = from.toString("utf8", start, next);
        const field = this.#format.field(decoders[column]?.(text) ?? text, numeric[column]);
        to = this.#withRoom(at, 3 * field.length + 2 * (from.length - next + 1));
        at += to.write(field, at);
      }
      if (at === lineStart) at += to.write(this.#format.singleNull(), at);
      to[at++] = LINE_FEED;
    }
    return to.subarray(0, at);
  }

  #withRoom(usedBytes: number, moreBytes: number): Buffer {
    if (usedBytes + moreBytes <= this.#buffer.length) return this.#buffer;
    const larger = Buffer.allocUnsafe(Math.ceil(1.25 * (usedBytes + moreBytes)));
    this.#buffer.copy(larger, 0, 0, usedBytes);
    this.#buffer = larger;
    return larger;
  }
}

function decline(): number {
  return DECLINED;
}

/** For short values, this loop is quicker than a call of `Buffer.copy`. */
function copy(from: Buffer, start: number, end: number, to: Buffer, at: number): number {
  let out = at;
  for (let next = start; next < end; next++) to[out++] = from[next] as number;
  return out;
}

/** Declines `NaN`, `Infinity` and exponents, which JavaScript writes in its own way. */
function copyNumber(from: Buffer, start: number, end: number, to: Buffer, at: number): number {
  let out = at;
  for (let next = start; next < end; next++) {
    const byte = from[next] as number;
    if (IN_PLAIN_NUMBER[byte] === 0) return DECLINED;
    to[out++] = byte;
  }
  return out;
}

function copyText(from: Buffer, start: number, end: number, to: Buffer, at: number): number {
  if (start === end || MAY_BEGIN_FORMULA[from[start] as number] === 1) return DECLINED;
  let out = at;
  for (let next = start; next < end; next++) {
    const byte = from[next] as number;
    if (SPECIAL[byte] === 1) return copyQuoted(from, start, end, to, at);
    to[out++] = byte;
  }
  return out;
}

function copyQuoted(from: Buffer, start: number, end: number, to: Buffer, at: number): number {
  let out = at;
  to[out++] = QUOTE;
  for (let next = start; next < end; next++) {
    const byte = from[next] as number;
    if (byte === QUOTE) to[out++] = QUOTE;
    else if (SPECIAL[byte] === 1 && byte !== COMMA) return DECLINED;
    to[out++] = byte;
  }
  to[out++] = QUOTE;
  return out;
}

/** Copies `2024-01-02 03:04:05.678`. It declines `infinity`, and the years before 1 and after 9999. */
function copyTimestamp(from: Buffer, start: number, end: number, to: Buffer, at: number): number {
  const isPlain = end - start >= 19 && from[start + 4] === MINUS && from[start + 10] === SPACE;
  if (!isPlain || DIGITS[from[end - 1] as number] === 0) return DECLINED;
  const out = copy(from, start, end, to, at);
  to[at + 10] = T;
  return out;
}

/** Moves a timestamp that ends in `+02` or `-03:30` to UTC, unless that could change its month. */
function copyInstant(from: Buffer, start: number, end: number, to: Buffer, at: number): number {
  const hasMinutes = from[end - 3] === COLON;
  const zone = end - (hasMinutes ? 6 : 3);
  if (from[zone] !== PLUS && from[zone] !== MINUS) return DECLINED;
  const out = copyTimestamp(from, start, zone, to, at);
  if (out === DECLINED) return DECLINED;
  const offset = 60 * twoDigits(from, zone + 1) + (hasMinutes ? twoDigits(from, zone + 4) : 0);
  if (offset !== 0) {
    const localDay = twoDigits(to, at + 8);
    const local = 1440 * localDay + 60 * twoDigits(to, at + 11) + twoDigits(to, at + 14);
    const minutes = from[zone] === PLUS ? local - offset : local + offset;
    const day = Math.floor(minutes / 1440);
    if (day < 1 || day > Math.max(localDay, 28)) return DECLINED;
    setTwoDigits(to, at + 8, day);
    setTwoDigits(to, at + 11, Math.floor(minutes / 60) % 24);
    setTwoDigits(to, at + 14, minutes % 60);
  }
  to[out] = Z;
  return out + 1;
}

function twoDigits(bytes: Buffer, at: number): number {
  return 10 * ((bytes[at] as number) - ZERO) + (bytes[at + 1] as number) - ZERO;
}

function setTwoDigits(bytes: Buffer, at: number, number: number): void {
  bytes[at] = ZERO + Math.floor(number / 10);
  bytes[at + 1] = ZERO + (number % 10);
}

function int32(bytes: Buffer, at: number): number {
  const high = ((bytes[at] as number) << 24) | ((bytes[at + 1] as number) << 16);
  return high | ((bytes[at + 2] as number) << 8) | (bytes[at + 3] as number);
}

function byteSet(characters: string): Uint8Array {
  const set = new Uint8Array(256);
  for (const character of characters) set[code(character)] = 1;
  return set;
}
