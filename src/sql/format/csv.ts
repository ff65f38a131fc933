import { stringify } from "csv-stringify/sync";
import { counted } from "../../core/words.js";
import type { Column, QueryResult, Value } from "../types.js";
import { type Format, isNumeric } from "./format.js";

/** Spreadsheets pass over leading space, and some take the full-width signs too. */
const FORMULA = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;
/** Where the separator is `;` or a tab, our quotes open in the middle of a field and protect nothing. */
const INNER_FORMULA = /(?<=[;\t\r\n])(?= {0,9}(?:[=@]|[+-]\S))/g;
const NUMBER = /^-?\d*\.?\d+(?:e[+-]?\d+)?$/i;
/** The empty string is quoted to tell it from NULL. The rest are separators to some spreadsheets. */
const OPTIONS = { quoted_match: /^$|[\r\n\t;]/ };

/** Each result that has columns is a header and its rows, after a blank line if it is not the first. */
export class CsvFormat implements Format {
  readonly remarks: string[] = [];
  #headers = 0;
  #hasHeader = false;

  rows(rows: Value[][], columns: Column[]): string {
    if (columns.length === 0) return "";
    const numeric = columns.map(isNumeric);
    // Readers pass over a blank line.
    const alone = columns.length === 1 ? "" : null;
    const records = rows.map((row) => row.map((value, at) => field(value, numeric[at]) ?? alone));
    return this.#header(columns) + stringify(records, OPTIONS);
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

  #header(columns: Column[]): string {
    if (this.#hasHeader || columns.length === 0) return "";
    this.#hasHeader = true;
    return `${this.#headers++ > 0 ? "\n" : ""}${stringify([columns.map(({ name }) => field(name))], OPTIONS)}`;
  }
}

/** Not the library's `escape_formulas`, which would turn negative numbers into text. */
function field(value: Value, numeric = false): string | null {
  if (value === null) return null;
  const text = String(value).replace(INNER_FORMULA, "'");
  return FORMULA.test(text) && !(numeric && NUMBER.test(text)) ? `'${text}` : text;
}
