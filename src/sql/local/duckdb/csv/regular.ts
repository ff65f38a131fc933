// Spares a clean file the diagnosis, which reads a sample several times. A file that fails here may still be fine.
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import {
  areSerialDates,
  DATE_NAME,
  ISO_DATE,
  isDate,
  isNumber,
  mayBeGrouped,
  otherSpellings,
  PLAIN,
  TOTAL,
} from "./forms.js";

const HEAD_BYTES = 2 * 1024 * 1024;
const TAIL_BYTES = 4096;
/** DuckDB takes the types from this many rows. */
export const SAMPLE_ROWS = 20_480;
const FIRST_LINES = 100;
export const DELIMITERS = [",", ";", "\t", "|"];
const QUOTED = '"(?:[^"]|"")*"';
const NUMBER = "(?:[-+]?\\d+(?:\\.\\d+)?(?:[eE][-+]?\\d+)?)?";
/** The bytes of a combining accent in UTF-8. */
const COMBINING = /\xcc[\x80-\xbf]/;

/** The two ends of a file, with one character for each byte. */
export interface FileEnds {
  head: string;
  lastLine: string;
  isWhole: boolean;
}

export function endsOf(path: string): FileEnds {
  const descriptor = openSync(path, "r");
  try {
    const { size } = fstatSync(descriptor);
    const read = (length: number, from: number) => {
      const bytes = Buffer.allocUnsafe(Math.min(length, size));
      return bytes.toString("latin1", 0, readSync(descriptor, bytes, 0, bytes.length, from));
    };
    const lastLine =
      read(TAIL_BYTES, Math.max(0, size - TAIL_BYTES))
        .trimEnd()
        .split(/[\r\n]/)
        .at(-1) ?? "";
    return { head: read(HEAD_BYTES, 0), lastLine, isWhole: size <= HEAD_BYTES };
  } finally {
    closeSync(descriptor);
  }
}

/** Whether the sampled lines all match one pattern, in which each column has plain numbers, ISO dates or words. */
export function isRegular({ head, lastLine, isWhole }: FileEnds): boolean {
  const end = /\r?\n/.exec(head)?.[0] ?? "\n";
  const [header = "", ...first] = head.split(end, FIRST_LINES);
  const delimiter = DELIMITERS.find((sign) => header.includes(sign)) ?? ",";
  const field = new RegExp(`(?<=^|[${delimiter}])(?:${QUOTED}|[^${delimiter}]*)`, "g");
  const fieldsOf = (line: string) => (line.match(field) ?? []).map((text) => text.replace(/^"(.*)"$/, "$1"));
  const names = fieldsOf(header);
  if (names.includes("") || COMBINING.test(head) || fieldsOf(lastLine).some((text) => TOTAL.test(text))) return false;
  if (!first.some(Boolean)) return false;
  const rows = first.map(fieldsOf);
  const columns = names.map((name, at) =>
    patternOf(
      name,
      rows.flatMap((row) => row[at] || []),
      delimiter,
    ),
  );
  if (columns.includes(undefined)) return false;
  const line = new RegExp(`(?![${delimiter}]+(?:${end}|$))(?:${columns.join(`[${delimiter}]`)})?(?:${end}|$)`, "y");
  const stop = isWhole ? head.length : head.lastIndexOf(end);
  line.lastIndex = header.length + end.length;
  for (let count = 0; count < SAMPLE_ROWS && line.lastIndex < stop; count++) if (!line.test(head)) return false;
  return !header.includes("\r");
}

function patternOf(name: string, values: string[], delimiter: string): string | undefined {
  if (values.length > 0 && values.every((value) => PLAIN.pattern.test(value))) {
    const isDoubtful = mayBeGrouped(values) || (DATE_NAME.test(name) && areSerialDates(values));
    return isDoubtful ? undefined : `(?:"${NUMBER}"|${NUMBER})`;
  }
  if (values.length > 0 && values.every((value) => ISO_DATE.test(value)))
    return '(?:"[\\d :.+TZ-]*"|(?:\\d[\\d :.+TZ-]*)?)';
  const decoded = values.map((value) => Buffer.from(value, "latin1").toString());
  if (decoded.some((value) => isNumber(value) || isDate(value)) || otherSpellings(decoded).length > 0) return undefined;
  return `(?:${QUOTED}|(?![ "])[^${delimiter}\\r\\n]*(?<! ))`;
}
