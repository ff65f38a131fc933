import { counted } from "../../core/words.js";
import type { Column, QueryResult, Value } from "../types.js";
import { type Format, isNumeric } from "./format.js";

/** The start of a formula. Spreadsheets skip leading space, and some accept full-width signs. */
const FORMULA = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;
/** If a spreadsheet splits at `;` or at tabs, a formula can begin inside a field, where quotes do not help. */
const INNER_FORMULA = /(?<=[;\t\r\n])(?= {0,9}(?:[=@]|[+-]\S))/g;
const NUMBER = /^-?\d*\.?\d+(?:e[+-]?\d+)?$/i;
/** The empty string is quoted to tell it from NULL. Tabs and semicolons are separators in some spreadsheets. */
const NEEDS_QUOTES = /^$|[",\r\n\t;]/;

export interface CsvStyle {
  separator?: "," | "\t";
  /** Changes no value for the sake of a spreadsheet. */
  exact?: boolean | undefined;
}

/** Writes each result that has columns as a header and its rows, with a blank line between results. */
export class CsvFormat implements Format {
  readonly remarks: string[] = [];
  readonly separator: string;
  /** The number of fields that got an apostrophe, so that they are no formulas. */
  escapedFormulas = 0;
  /** The number of rows that were a single NULL, and were written as an empty string. */
  quotedNulls = 0;
  readonly #exact: boolean;
  #headers = 0;
  #hasHeader = false;

  constructor({ separator = ",", exact = false }: CsvStyle = {}) {
    this.separator = separator;
    this.#exact = exact;
  }

  rows(rows: Value[][], columns: Column[]): string {
    if (columns.length === 0) return "";
    const numeric = columns.map(isNumeric);
    let text = this.#header(columns);
    for (const row of rows) {
      let line = this.field(row[0] ?? null, numeric[0]);
      for (let at = 1; at < numeric.length; at++) line += this.separator + this.field(row[at] ?? null, numeric[at]);
      text += `${line || this.singleNull()}\n`;
    }
    return text;
  }

  end({ columns, affectedRows }: QueryResult): string {
    const header = this.#header(columns);
    this.#hasHeader = false;
    if (affectedRows !== undefined) this.remarks.push(`${counted(affectedRows, "row")} affected`);
    return header;
  }

  close(): string {
    return "";
  }

  /** Returns one value as it stands in the file. `numeric` says that its column holds numbers. */
  field(value: Value, numeric = false): string {
    if (value === null) return "";
    if (typeof value !== "string" && (numeric || Number(value) >= 0)) return String(value);
    const given = String(value);
    const needsQuotes = NEEDS_QUOTES.test(given);
    let text = given;
    if (!this.#exact) {
      if (needsQuotes) text = text.replace(INNER_FORMULA, "'");
      if (FORMULA.test(text) && !(numeric && NUMBER.test(text))) text = `'${text}`;
      if (text.length > given.length) this.escapedFormulas++;
    }
    return needsQuotes ? `"${text.replaceAll('"', '""')}"` : text;
  }

  /** Returns the line for a row that is a single NULL. Many CSV readers would skip a blank line. */
  singleNull(): string {
    if (this.#exact) return "";
    this.quotedNulls++;
    return '""';
  }

  #header(columns: Column[]): string {
    if (this.#hasHeader || columns.length === 0) return "";
    this.#hasHeader = true;
    return `${this.#headers++ > 0 ? "\n" : ""}${columns.map(({ name }) => this.field(name)).join(this.separator)}\n`;
  }
}
