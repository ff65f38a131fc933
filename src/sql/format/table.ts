import { counted } from "../../core/words.js";
import { type Cell, measureCell, truncateCell } from "../../output/cells.js";
import { rowBytes } from "../rows.js";
import type { Column, QueryResult, Value } from "../types.js";
import { type Format, isNumeric } from "./format.js";

const GAP = " | ";
/** Columns are left out before any is made narrower than this. */
const MIN_WIDTH = 8;
/** If there is no width to fit, a value that is wider than this sticks out, so that the other rows are not padded. */
const MAX_PADDING = 200;
/** A value that is too large to keep is cut to this many characters. */
const CUT_LENGTH = 1000;
const NULL: Cell = { text: "NULL", width: 4 };

export interface TableStyle {
  /** The terminal's width in cells, or `Infinity`. */
  width: number;
  colour: boolean;
  /** The most bytes of values to keep. A value that does not fit is cut, so that later rows do. Default: no limit. */
  maxBytes?: number | undefined;
}

/** Keeps a result's rows until the result ends, because the widest value decides the layout. */
export class TableFormat implements Format {
  readonly remarks: string[] = [];
  readonly #style: TableStyle;
  #columns: Column[] = [];
  #rows: Value[][] = [];
  #bytes = 0;
  #hugeValues = 0;

  constructor(style: TableStyle) {
    this.#style = style;
  }

  get isFull(): boolean {
    return this.#bytes > (this.#style.maxBytes ?? Infinity);
  }

  rows(rows: Value[][], columns: Column[]): string {
    this.#columns = columns;
    for (const row of rows) this.#rows.push(row.map((value) => this.#keep(value)));
    return "";
  }

  end({ columns, rowCount, truncated, affectedRows }: QueryResult): string {
    const affected = affectedRows === undefined ? undefined : `${counted(affectedRows, "row")} affected`;
    const table = this.#draw(columns);
    if (columns.length === 0 && rowCount === 0) return `${affected ?? "OK"}\n`;
    const count = `${truncated ? "first " : ""}${counted(rowCount, "row")}`;
    return `${table}(${count}${affected ? `; ${affected}` : ""})\n`;
  }

  close(): string {
    const count = this.#rows.length;
    return count === 0 ? "" : `${this.#draw(this.#columns)}(${counted(count, "row")} before the failure)\n`;
  }

  #keep(value: Value): Value {
    const { width, maxBytes = Infinity } = this.#style;
    const bytes = rowBytes([value]);
    const isHuge = typeof value === "string" && value.length > CUT_LENGTH && bytes > maxBytes - this.#bytes;
    // A slice would keep the whole value in memory, so this makes a copy.
    const kept = isHuge ? Buffer.from(truncateText(value, CUT_LENGTH)).toString() : value;
    // On a terminal, the value is cut again, and counted then.
    if (isHuge && width === Infinity) this.#hugeValues++;
    this.#bytes += isHuge ? rowBytes([kept]) : bytes;
    return kept;
  }

  #draw(columns: Column[]): string {
    const { width: maxWidth, colour } = this.#style;
    const rows = this.#rows.splice(0);
    if (this.#hugeValues > 0)
      this.remarks.push(`cut ${counted(this.#hugeValues, "very large value")} (…). To see everything, use --json.`);
    this.#bytes = this.#hugeValues = 0;
    if (columns.length === 0) return "";
    const header = columns.map(({ name }) => measureCell(name, maxWidth));
    const body = rows.map((row) => row.map((value) => valueCell(value, maxWidth)));
    const wanted = header.map(({ width }, at) =>
      body.reduce((most, row) => Math.max(most, row[at]?.width ?? 0), width),
    );
    const widths = maxWidth === Infinity ? wanted.map((width) => Math.min(width, MAX_PADDING)) : fit(wanted, maxWidth);
    const numeric = columns.map(isNumeric);
    let cuts = 0;
    const drawCell = (whole: Cell, width: number, at: number) => {
      const cell = whole.width > width && maxWidth < Infinity ? truncateCell(whole, width) : whole;
      if (cell !== whole) cuts++;
      const text = cell === NULL && colour ? `\x1b[2m${cell.text}\x1b[22m` : cell.text;
      const padding = " ".repeat(Math.max(width - cell.width, 0));
      return numeric[at] ? padding + text : at === widths.length - 1 ? text : text + padding;
    };
    const line = (row: Cell[]) => `${widths.map((width, at) => drawCell(row[at] ?? NULL, width, at)).join(GAP)}\n`;
    const rule = `${widths.map((width) => "-".repeat(width)).join("-+-")}\n`;
    const table = line(header) + rule + body.map(line).join("");
    this.#remark(cuts, columns.length - widths.length);
    return table;
  }

  #remark(cuts: number, hidden: number): void {
    const losses = [
      cuts > 0 && `cut ${counted(cuts, "value")} (…)`,
      hidden > 0 && `left out ${counted(hidden, "column")}`,
    ];
    const summary = losses.filter(Boolean).join(" and ");
    if (summary) this.remarks.push(`${summary} to fit the terminal. To see everything, use --json.`);
  }
}

function truncateText(text: string, length: number): string {
  return `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…`;
}

function valueCell(value: Value, maxWidth: number): Cell {
  return value === null ? NULL : measureCell(value === NULL.text ? `"${value}"` : String(value), maxWidth);
}

/** Returns the widths of as many leading columns as fit. The widest columns are narrowed first. */
function fit(wanted: number[], maxWidth: number): number[] {
  const total = (widths: number[], cap: number) =>
    widths.reduce((sum, width) => sum + Math.min(width, cap) + GAP.length, -GAP.length);
  const shown = wanted.slice(0, maxWidth);
  while (shown.length > 1 && total(shown, MIN_WIDTH) > maxWidth) shown.pop();
  let cap = maxWidth;
  while (cap > 1 && total(shown, cap) > maxWidth) cap--;
  return shown.map((width) => Math.min(width, cap));
}
