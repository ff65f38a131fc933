// Unpacks a workbook within bounds, before the library that parses it sees any of it.
import { unzipSync, zipSync } from "fflate";
import { HawserError } from "../../../../core/errors.js";
import { otherFormatError } from "./uses.js";

export const MAX_FILE_BYTES = 50 * 1024 * 1024;
const MAX_UNPACKED_BYTES = 200 * 1024 * 1024;
/** The library fills in every empty cell above and to the left of the last value. */
const MAX_CELLS = 20_000_000;
const MAX_ROWS = 1_048_576;
const PLACE = /<(?:\w+:)?(row|c)\s(?:[^<>]*?\s)?(?:\w+:)?r\s*=\s*["']([^"'<]*)["']([^<>]*)>/g;
const ERROR_CELL = /<c r="(\w+)"[^<>]* t="e"[^<>]*>(?:<f[^<]*(?:<\/f>)?)?<v>([^<]*)/g;
const UNCALCULATED = /<c r="(\w+)"(?![^<>]* t="str")[^<>]*><f[^<]*(?:<\/f>)?(?:<v ?\/>|<v><\/v>)?<\/c>/g;

export interface Unpacked {
  /** A zip of only the workbook's XML parts, in which nothing is compressed. */
  zip: Uint8Array;
  /** The workbook counts days from 1904, as old Macs did. */
  countsFrom1904: boolean;
}

export function unpacked(file: string, bytes: Uint8Array): Unpacked {
  if (bytes[0] !== 0x50 || bytes[1] !== 0x4b) throw otherFormatError(file);
  let total = 0;
  // fflate keeps no more of a part than the size that the archive declares for it.
  const parts = unzipSync(bytes, {
    filter: ({ name, size, originalSize }) => {
      if (!/\.xml(\.rels)?$/.test(name)) return false;
      total += Math.max(size, originalSize);
      if (total > MAX_UNPACKED_BYTES) throw tooLargeError(file, `unpacks to more than ${MAX_UNPACKED_BYTES >> 20} MiB`);
      return true;
    },
  });
  if (!parts["xl/workbook.xml"]) throw otherFormatError(file);
  for (const [name, part] of Object.entries(parts)) {
    const xml = Buffer.from(part.buffer, part.byteOffset, part.length).toString("latin1");
    if (name.endsWith("styles.xml")) parts[name] = Buffer.from(withoutDurations(xml), "latin1");
    if (!xml.includes("sheetData")) continue;
    checkExtent(file, xml);
    parts[name] = Buffer.from(withMarks(xml), "latin1");
  }
  const countsFrom1904 = /date1904="(1|true)"/.test(Buffer.from(parts["xl/workbook.xml"]).toString());
  return { zip: zipSync(parts, { level: 0 }), countsFrom1904 };
}

/** The library would read a duration such as 30:00 as a moment in 1899. Without its format, it is a number of days. */
function withoutDurations(styles: string): string {
  return styles
    .replace(/formatCode="\[(h+|m+|s+)\][^"]*"/gi, 'formatCode="0"')
    .replace(/(<xf [^<>]*numFmtId=)"46"/g, '$1"0"');
}

/** What a cell that has no value reads as. The library would take such cells for empty ones. */
export const NO_VALUE = "hawser:no-value:";

function withMarks(xml: string): string {
  const mark = (place: string, text: string) => `<c r="${place}" t="str"><v>${NO_VALUE}${text}`;
  return xml
    .replace(ERROR_CELL, (_, place: string, error: string) => mark(place, `the error ${error}`))
    .replace(UNCALCULATED, (_, place: string) => `${mark(place, "a formula that was never calculated")}</v></c>`);
}

function checkExtent(file: string, xml: string): void {
  let [rows, columns] = [0, 0];
  for (const [, tag, place = "", rest = ""] of xml.matchAll(PLACE)) {
    const [, letters = "", digits] = /^([A-Z]{0,3})(\d+)$/.exec(place) ?? [];
    if (!(Number(digits) <= MAX_ROWS)) throw new Error(`it has a cell at ${JSON.stringify(place.slice(0, 20))}`);
    if (tag === "row" || rest.endsWith("/")) continue;
    rows = Math.max(rows, Number(digits));
    columns = Math.max(columns, columnNumber(letters));
  }
  if (rows * columns > MAX_CELLS)
    throw tooLargeError(file, `has a sheet that spans more than ${MAX_CELLS / 1e6} million cells`);
}

/** Column A has the number 1. */
export function columnNumber(letters: string): number {
  return [...letters].reduce((number, letter) => number * 26 + letter.charCodeAt(0) - 64, 0);
}

export function columnLetters(number: number): string {
  return number > 0 ? columnLetters(Math.floor((number - 1) / 26)) + String.fromCharCode(65 + ((number - 1) % 26)) : "";
}

export function tooLargeError(file: string, reason: string): HawserError {
  return new HawserError(
    "QUERY_FAILED",
    `${file} ${reason}, which is too much for hawser to read. Save the sheet as CSV, which has no such limit.`,
  );
}
