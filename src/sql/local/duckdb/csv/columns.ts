// Finds the columns that DuckDB reads as text because of a few values, and text that looks equal but is not.
import { identifier, literal } from "../../../quote.js";
import type { Damage } from "./damage.js";
import { isDate, isNumber, MISSING, otherSpellings, SPREADSHEET_ERROR } from "./forms.js";
import type { Reading } from "./reading.js";
import { shown } from "./sample.js";

/** A column with more kinds of odd value than this, or a greater share of them, is taken to hold codes. */
const MAX_ODD_KINDS = 3;
const MAX_ODD_SHARE = 0.2;
/** A house number such as `12a`, or an id such as `C536`, suggests that its column is meant as text. `12k` does not. */
const CODE = /^(\d+[a-h]|[a-z]{1,2}-?\d+)$/i;

export interface SampleCell {
  line: number;
  /** The field as it was written. */
  raw: string;
  value: string;
}

export interface SampleColumn {
  name: string;
  /** The type that DuckDB gives the column. */
  type: string;
  holds: "numbers" | "dates" | "text";
  /** The cells that are of the column's kind. */
  cells: SampleCell[];
  odd: SampleCell[];
}

export function columnOf(name: string, type: string, cells: SampleCell[]): SampleColumn {
  const present = cells.filter(({ value }) => value !== "" && !MISSING.test(value) && !SPREADSHEET_ERROR.test(value));
  const text: SampleColumn = { name, type, holds: "text", cells, odd: [] };
  if (/INT$|^DOUBLE$/.test(type))
    return { ...text, holds: "numbers", cells: present.filter(({ value }) => /\d/.test(value)) };
  if (/^(DATE|TIMESTAMP)/.test(type)) return { ...text, holds: "dates", cells: present };
  if (type !== "VARCHAR") return text;
  for (const [holds, fits] of [
    ["dates", isDate],
    ["numbers", isNumber],
  ] as const) {
    const fitting = new Set(present.filter(({ value }) => fits(value)));
    const others = present.filter((cell) => !fitting.has(cell));
    const areFew = others.length <= Math.max(fitting.size > 1 ? 1 : 0, MAX_ODD_SHARE * present.length);
    if (fitting.size === 0 || !areFew || new Set(others.map(({ raw }) => raw)).size > MAX_ODD_KINDS) continue;
    // Postcodes and telephone numbers are meant to be text.
    if (holds === "numbers" && present.some(({ value }) => /^(0\d|\+\d|\d{19})/.test(value))) break;
    return { name, type, holds, cells: [...fitting], odd: cells.filter((cell) => !fitting.has(cell)) };
  }
  return text;
}

export function damageTo(to: "type" | "spelling", { name }: SampleColumn, { raw }: SampleCell): Damage {
  return { to, column: name, value: raw };
}

export function oddKind(value: string): "missing" | "word" {
  return value === "" || MISSING.test(value) || SPREADSHEET_ERROR.test(value) ? "missing" : "word";
}

export function placeOf({ name }: SampleColumn, { line, raw }: SampleCell): string {
  return `Column ${shown(name)} has ${shown(raw)} on line ${line}`;
}

/** The expression for a column's text, to which a further conversion can be applied. */
export function textOfColumn(reading: Reading, { name }: SampleColumn): string {
  return reading.conversions.get(name) ?? identifier(name);
}

/** Reads each odd value as NULL by name, so that any other one is still an error. */
export function checkOddValues(reading: Reading, column: SampleColumn, texts: Set<string>): void {
  const kinds = [...new Map(column.odd.toReversed().map((cell) => [cell.raw, cell])).values()].reverse();
  for (const cell of kinds.slice(0, 2 * MAX_ODD_KINDS)) {
    const cause = `${placeOf(column, cell)}, so its ${column.holds} are read as text.`;
    if (CODE.test(cell.value)) reading.causes.push(cause);
    else reading.addCause(cause, { to: "type", column: column.name, value: cell.raw, odd: oddKind(cell.value) });
    if (cell.value !== "" && !MISSING.test(cell.value))
      reading.remarks.push(
        `The call reads ${shown(cell.raw)} as NULL. If it stands for a value, correct line ${cell.line}.`,
      );
    // nullstr applies to every column, and "NA" may be a country in another.
    if (texts.has(cell.raw))
      reading.conversions.set(column.name, `nullif(${textOfColumn(reading, column)}, ${literal(cell.raw)})`);
    else reading.nulls.add(cell.raw);
  }
  if (kinds.length > 0) reading.typed.set(column.name, column.cells.length);
}

export function checkText(reading: Reading, column: SampleColumn): void {
  const padded = column.cells.find(({ raw, value }) => value !== "" && /^ | $/.test(raw));
  const values = new Set(column.cells.map(({ value }) => value));
  const written = new Set(column.cells.map(({ raw }) => raw));
  // Prose may end with a space. It matters when it splits a group, or when the file puts a space after each separator.
  const splits = column.cells.find(
    ({ raw, value }) => raw !== value && value !== "" && /^ | $/.test(raw) && written.has(value),
  );
  const cell = splits ?? (column.cells.every(({ raw }) => raw.startsWith(" ")) ? padded : undefined);
  if (cell) {
    reading.addCause(
      `${placeOf(column, cell)}, and the spaces count in comparisons.`,
      damageTo("spelling", column, cell),
    );
    reading.conversions.set(column.name, `trim(${textOfColumn(reading, column)})`);
  }
  const decomposed = column.cells.find(({ value }) => value !== value.normalize() && values.has(value.normalize()));
  if (decomposed) {
    reading.addCause(
      `${placeOf(column, decomposed)} with a separate accent, so it differs from the same word on other lines.`,
      damageTo("spelling", column, decomposed),
    );
    reading.conversions.set(column.name, `nfc_normalize(${textOfColumn(reading, column)})`);
  }
  const pairs = otherSpellings(column.cells.map(({ value }) => value.normalize()));
  const [other, usual = ""] = pairs[0] ?? [];
  const respelled = column.cells.find(({ value }) => value.normalize() === other);
  if (respelled) {
    reading.addCause(`${placeOf(column, respelled)}, which does not equal ${shown(usual)} on other lines.`, {
      to: "spelling",
      column: column.name,
      value: respelled.raw,
      labels: pairs.flat(),
    });
    const text = textOfColumn(reading, column);
    const cases = pairs.map(([from, to]) => `when ${literal(from)} then ${literal(to)}`);
    reading.conversions.set(column.name, `case ${text} ${cases.join(" ")} else ${text} end`);
  }
}
