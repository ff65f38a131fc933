// Finds the lines of a file that are not rows of its table.
import { counted } from "../../../../core/words.js";
import { identifier, literal } from "../../../quote.js";
import { isDate, isNumber, TOTAL } from "./forms.js";
import type { Reading } from "./reading.js";
import type { FileEnds } from "./regular.js";
import { mostCommon, type Sample, type SampleRow, shown } from "./sample.js";

const MAX_TITLE_ROWS = 20;
const FENCE = /^```\w*$/;

export function checkLineEnds(reading: Reading, { head }: FileEnds): void {
  const ends = head.match(/\r\n?|\n/g) ?? [];
  const odd = ends.findIndex((end) => end !== ends[0]);
  if (odd < 0 || reading.options.has("strict_mode")) return;
  const named = (end = "") => end.replace("\r", "CR").replace("\n", "LF");
  reading.causes.push(`Line ${odd + 1} ends with ${named(ends[odd])}, and line 1 with ${named(ends[0])}.`);
  reading.options.set("strict_mode", "false");
  reading.remarks.push("strict_mode = false would also drop surplus fields. The lines that hawser checked have none.");
}

/** Returns the rows below the header. `guessedNames` are the columns that DuckDB finds by itself, if it can. */
export function findTable(
  reading: Reading,
  { rows, delimiter }: Sample,
  guessedNames: string[] | undefined,
): SampleRow[] {
  const { options, causes } = reading;
  const text = ({ fields }: SampleRow) => shown(fields.join(delimiter));
  const isSpaces = ({ fields }: SampleRow) => fields.length === 1 && fields[0]?.trim() === "";
  const isFence = ({ fields }: SampleRow) => fields.length === 1 && FENCE.test(fields[0] ?? "");
  const below = rows.filter(({ line }) => line > Number(options.get("skip") ?? 0));
  const filled = below.filter((row) => !isSpaces(row) && !isFence(row));
  const width = mostCommon(filled.map(({ fields }) => fields.length));
  const header = options.has("skip") ? filled[0] : headerOf(filled, width);
  if (!header) return [];
  const isFound = guessedNames?.length === header.fields.length;
  const isHeader = header.fields.every((name, at) => name.trim() === "" || guessedNames?.[at]?.startsWith(name.trim()));
  const hasNames = !header.fields.some((name) => isNumber(name) || isDate(name));
  if (below[0] && below[0] !== header && hasNames && !(isFound && isHeader)) {
    reading.addCause(`The header is on line ${header.line}, below ${text(below[0])}.`, { to: "table" });
    options.set("skip", `${header.line - 1}`);
  }
  const body = below.filter(({ line }) => line > header.line || (line === header.line && !hasNames && !isHeader));
  const uneven = body.filter(({ fields }) => fields.length !== header.fields.length);
  // Either DuckDB reads the file in a way that the sample did not, as with comments, or the user has chosen to pad it.
  if (options.has("null_padding") || (isFound && !options.has("strict_mode")))
    return body.filter(({ fields }) => fields.length === header.fields.length);
  const faulty = uneven.find((row) => !isSpaces(row) && !isFence(row));
  if (faulty) {
    // When DuckDB skips to the longer lines, the warning of skipped lines explains it.
    if (guessedNames && guessedNames.length > 1 && causes.length === 0) return [];
    const count = counted(faulty.fields.length, "field");
    causes.push(
      `Line ${faulty.line} has ${count}, and line ${header.line} has ${header.fields.length}: ${text(faulty)}.`,
    );
    const isShort = uneven.every(({ fields }) => fields.length < header.fields.length);
    reading.isFaulty ||= !isShort;
    reading.remarks.push(
      "The call fills the missing fields of short lines with NULL, so check that they were not cut off.",
    );
  }
  if (uneven.length > 0) reading.damages.push({ to: "table" });
  const [spaces, fence] = [uneven.find(isSpaces), uneven.find(isFence)];
  if (spaces) causes.push(`Line ${spaces.line} has only spaces.`);
  if (fence) {
    causes.push(`Line ${fence.line} is a Markdown fence.`);
    reading.nulls.add("```");
  }
  for (const { fields } of uneven.filter(isSpaces)) reading.nulls.add(fields.join());
  if (uneven.length > 0) {
    if (!options.has("sep")) options.set("delim", literal(delimiter.replace("\t", "\\t")));
    options.set("null_padding", "true");
  }
  return body;
}

/** A title has fewer fields than the table, or leaves half of them empty above a row of names. */
function headerOf(rows: SampleRow[], width: number): SampleRow | undefined {
  const top = rows.slice(0, MAX_TITLE_ROWS);
  const count = ({ fields }: SampleRow) => fields.filter((field) => field.trim() !== "").length;
  const most = Math.max(...top.filter(({ fields }) => fields.length === width).map(count));
  const isValue = (field: string) => isNumber(field.trim()) || isDate(field.trim());
  const at = top.findIndex((row) => row.fields.length >= width && count(row) > most / 2);
  const found = top[at];
  if (!found || found.fields.some(isValue)) return top[0];
  const isPadded = top[0]?.fields.length === width;
  return !isPadded || top.slice(at + 1).some(({ fields }) => fields.some(isValue)) ? found : top[0];
}

/** Returns the row of totals at the end of the file, if it has one. */
export function findTotals(last: SampleRow | undefined, rows: SampleRow[]): { row: SampleRow; at: number } | undefined {
  const at = last?.fields.findIndex((field) => TOTAL.test(field.trim())) ?? -1;
  if (!last || at < 0 || !last.fields.some((field) => isNumber(field.trim()))) return undefined;
  return rows.some((row) => row !== last && row.fields[at] === last.fields[at]) ? undefined : { row: last, at };
}

export function leaveOutTotals(
  reading: Reading,
  { line }: SampleRow,
  column: string,
  label: string,
  blank: string[],
): void {
  reading.addCause(
    `${line > 0 ? `Line ${line}` : "The last line"} is a row of totals, marked ${shown(label)}, and counts as data.`,
    { to: "rows", totals: { label, column, blank } },
  );
  reading.conditions.push(`${identifier(column)} is distinct from ${literal(label)}`);
}

/** Returns the rows that have a value. */
export function leaveOutEmptyRows(reading: Reading, rows: SampleRow[]): SampleRow[] {
  const isEmpty = ({ fields }: SampleRow) => fields.every((field) => field === "" || reading.nulls.has(field));
  const empty = rows.find(isEmpty);
  if (!empty || rows.every(({ fields }) => fields.length === 1)) return rows;
  if (empty.fields.length > 1)
    reading.addCause(`Line ${empty.line} has no values, and counts as a row.`, { to: "rows" });
  reading.conditions.push("concat(*columns(*)) <> ''");
  return rows.filter((row) => !isEmpty(row));
}
