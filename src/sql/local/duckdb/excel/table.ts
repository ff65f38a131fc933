// Turns the cells of a sheet into named and typed columns.
import { counted } from "../../../../core/words.js";
import { literal } from "../../../quote.js";
import { oddKind } from "../csv/columns.js";
import type { Damage, Misread } from "../csv/damage.js";
import { TOTAL } from "../csv/forms.js";
import { shown } from "../csv/sample.js";
import { times } from "../shapes.js";
import { columnLetters, columnNumber, NO_VALUE } from "./archive.js";
import type { SheetRequest } from "./uses.js";

export type SheetCell = string | number | boolean | Date | null;

const DAY_MS = 86_400_000;
/** A time of day is stored as a moment of the day before this one. */
const FIRST_DAY_MS = Date.UTC(1899, 11, 31);
const MAX_TITLE_ROWS = 20;

export interface SheetTable {
  columns: { name: string; type: string }[];
  /** Each value as DuckDB would write it. */
  rows: (string | null)[][];
  misreads: Misread[];
}

export function tableOf(sheet: SheetCell[][], request: SheetRequest): SheetTable {
  const misreads: Misread[] = [];
  const report = (message: string, ...damages: Damage[]) => misreads.push({ message, damages, files: [request.file] });
  const advice = (change: Partial<SheetRequest>) => `Read it with: ${callOf({ ...request, ...change })}`;
  const { top, bottom, left, right } = boundsOf(sheet, request.range);
  const rows = sheet
    .map((cells, at) => ({ number: at + 1, cells: cells.slice(left - 1, right) }))
    .filter(({ number, cells }) => number >= top && number <= bottom && cells.some((cell) => cell !== null));
  const [first] = rows;
  if (!first) throw new Error(request.range ? `the range ${request.range} is empty` : "the sheet is empty");
  const rangeOf = (from: number, to: number | "") => `${columnLetters(left)}${from}:${columnLetters(right)}${to}`;
  const place = (row: number, at: number) => `${columnLetters(left + at)}${row}`;

  const width = right - left + 1;
  const count = ({ cells }: typeof first) => cells.filter((cell) => cell !== null).length;
  const areNames = ({ cells }: typeof first) => cells.every((cell) => cell === null || typeof cell === "string");
  const below = rows.slice(0, MAX_TITLE_ROWS).find((row) => count(row) > width / 2);
  const hasTitle = request.range === undefined && below !== undefined && below !== first && areNames(below);
  if (hasTitle)
    report(
      `The header seems to be in row ${below.number}, below a title. ${advice({ range: rangeOf(below.number, "") })}`,
      { to: "table" },
    );
  const header =
    (request.header ?? typeof first.cells.find((cell) => cell !== null) === "string") ? rows.shift() : undefined;
  const last = rows.at(-1);
  const label = last?.cells.map(String).find((cell) => TOTAL.test(cell.trim()));
  // The names of the columns are filled in once they are known.
  const totals = { label: label ?? "", column: "", blank: [] as string[] };
  if (last && bottom === Infinity && !areNames(last) && label !== undefined)
    report(
      `Row ${last.number} is a row of totals, and counts as data. ${advice({ range: rangeOf((hasTitle ? below : first).number, last.number - 1) })}`,
      { to: "rows", totals },
    );

  const lacking = rows.flatMap(({ number, cells }) =>
    cells.flatMap((cell, at) => {
      if (typeof cell !== "string" || !cell.startsWith(NO_VALUE)) return [];
      cells[at] = null;
      return { at, text: `${place(number, at)} has ${cell.slice(NO_VALUE.length)}` };
    }),
  );
  const names = new Set<string>();
  const columns = times(width, (at) => {
    let name = textOf(header?.cells[at] ?? null, "VARCHAR")?.trim() || columnLetters(left + at);
    while (names.has(name.toLowerCase())) name += `_${columnLetters(left + at)}`;
    names.add(name.toLowerCase());
    const filled = rows.filter(({ cells }) => (cells[at] ?? null) !== null);
    const types = filled.map(({ cells }) => typeOf(cells[at] ?? null));
    const typed = types.filter((type) => type !== "VARCHAR");
    const type = widest(typed);
    const odd = filled[types.indexOf("VARCHAR")];
    if (request.all_varchar || (odd && typed.length < types.length / 2)) return { name, type: "VARCHAR" };
    if (!odd || type === "VARCHAR") return { name, type };
    if (request.ignore_errors) {
      for (const { cells } of filled) if (typeof cells[at] === "string") cells[at] = null;
      return { name, type };
    }
    const lost = counted(types.length - typed.length, "text cell");
    if (!hasTitle)
      report(
        `Column ${shown(name)} has the text ${shown(String(odd.cells[at]))} in cell ${place(odd.number, at)}, so all of it is read as text. ${advice({ ignore_errors: true })}\nThe call reads the column's ${lost} as NULL.`,
        { to: "type", column: name, value: String(odd.cells[at]), odd: oddKind(String(odd.cells[at]).trim()) },
      );
    return { name, type: "VARCHAR" };
  });
  totals.column = columns.find((_, at) => last?.cells[at] === label)?.name ?? "";
  totals.blank = columns.filter((_, at) => (last?.cells[at] ?? null) === null).map(({ name }) => name);
  if (lacking[0] && !request.ignore_errors)
    report(
      `Cell ${lacking[0].text}. hawser reads ${counted(lacking.length, "such cell")} as NULL. Correct the workbook in a spreadsheet program, or confirm this with ignore_errors = true.`,
      ...[...new Set(lacking.map(({ at }) => columns[at]?.name ?? ""))].map(
        (column): Damage => ({ to: "values", column }),
      ),
    );
  return {
    columns,
    rows: rows.map(({ cells }) => columns.map(({ type }, at) => textOf(cells[at] ?? null, type))),
    misreads,
  };
}

export function callOf({ file, ...options }: SheetRequest): string {
  const listed = Object.entries(options).map(
    ([name, value]) => `, ${name} = ${typeof value === "string" ? literal(value) : value}`,
  );
  return `read_xlsx(${literal(file)}${listed.join("")})`;
}

/** The library is a day early before Excel's 29 February 1900, and gives a time of day the date on which the count begins. */
export function correctEarlyDates(sheet: SheetCell[][], countsFrom1904: boolean): void {
  const [from, to, shift] = countsFrom1904
    ? [Date.UTC(1904, 0, 1), Date.UTC(1904, 0, 2), FIRST_DAY_MS - DAY_MS - Date.UTC(1904, 0, 1)]
    : [FIRST_DAY_MS, Date.UTC(1900, 1, 28), DAY_MS];
  for (const cells of sheet)
    for (const cell of cells) if (cell instanceof Date && +cell >= from && +cell < to) cell.setTime(+cell + shift);
}

function boundsOf(sheet: SheetCell[][], range: string | undefined) {
  const width = sheet[0]?.length ?? 0;
  if (range === undefined) {
    const left = times(width, (at) => at).findIndex((at) => sheet.some((cells) => cells[at] !== null)) + 1;
    return { top: 1, bottom: Infinity, left, right: width };
  }
  const [whole, from = "", top, to = "", bottom] =
    /^([A-Z]{0,3})(\d*):([A-Z]{0,3})(\d*)$/.exec(range.toUpperCase()) ?? [];
  if (!whole) throw new Error(`the range ${literal(range)} is not of the form 'A3:F20' or 'A3:F'`);
  const right = Math.min(columnNumber(to) || width, width);
  return { top: Number(top), bottom: Number(bottom) || Infinity, left: columnNumber(from) || 1, right };
}

/** Excel stores a moment as a fraction of days, which may fall a millisecond short of the second that was typed. */
function millisecondsOf(date: Date): number {
  const second = Math.round(date.getTime() / 1000) * 1000;
  return Math.abs(second - date.getTime()) <= 1 ? second : date.getTime();
}

function typeOf(cell: SheetCell): string {
  if (typeof cell === "number") return Number.isSafeInteger(cell) ? "BIGINT" : "DOUBLE";
  if (!(cell instanceof Date)) return typeof cell === "boolean" ? "BOOLEAN" : "VARCHAR";
  const time = millisecondsOf(cell);
  if (time < FIRST_DAY_MS && time >= FIRST_DAY_MS - DAY_MS) return "TIME";
  return time % DAY_MS === 0 ? "DATE" : "TIMESTAMP";
}

function widest(types: string[]): string {
  const all = [...new Set(types)].sort().join();
  if (all === "BIGINT,DOUBLE") return "DOUBLE";
  if (all === "DATE,TIMESTAMP") return "TIMESTAMP";
  return all === "" || all.includes(",") ? "VARCHAR" : all;
}

function textOf(cell: SheetCell, columnType: string): string | null {
  if (!(cell instanceof Date)) return cell === null ? null : String(cell);
  const [date = "", time = ""] = new Date(millisecondsOf(cell))
    .toISOString()
    .replace(/(\.000)?Z$/, "")
    .split("T");
  const type = columnType === "VARCHAR" ? typeOf(cell) : columnType;
  if (type === "DATE") return date;
  return type === "TIME" ? time : `${date} ${time}`;
}
