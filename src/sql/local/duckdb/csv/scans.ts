// Finds the tables and calls in a SQL text by its tokens, because DuckDB gives a syntax tree only for queries.
import { literal } from "../../../quote.js";
import { unquoted, type Word } from "../references.js";

/** One use of DuckDB's CSV reader. Its parts are expressions in SQL. */
export interface CsvScan {
  /** A path, a pattern or a list of them. */
  source: string;
  options: Map<string, string>;
  /** The source is in the position of a table's name, and so may really be a table. */
  mayBeTable?: boolean;
  /** The scan belongs to a COPY, which guesses about each file separately. */
  isCopy?: boolean;
  /** The start of a WHERE that follows the scan, if it is of the kind that leaves out empty rows or a row of totals. */
  dropsRows?: string | undefined;
}

export interface ScannedFile {
  file: string;
  scan: CsvScan;
}

/** Evaluates an expression that is a text or a list of texts. The evaluation may fail. */
export type TextsOf = (expression: string) => Promise<string[]>;

export interface Invocation {
  positional: Word[][];
  named: Map<string, Word[]>;
  /** The index of the word after the closing bracket. */
  end: number;
}

export const CSV_READER = /^(read_csv|read_csv_auto|read_single_csv_file)$/;
const BEFORE_TABLE = /^(from|join|using|table|pivot\w*|unpivot|summarize|describe|desc|show)$/;
const ENDS_TABLE_LIST =
  /^(select|where|group|having|window|qualify|order|limit|union|except|intersect|set|values|returning|when|to)$/;

/** The tables that a text names, each as the parts of its name. */
export function tablesIn(words: Word[]): string[][] {
  return tablePositions(words).map((at) => dottedName(words, at));
}

/** The index of each word that begins a table's name, or the call of a table function. */
export function tablePositions(words: Word[]): number[] {
  const tables: number[] = [];
  // For each open bracket, whether a comma there is followed by a table.
  const inTableList = [false];
  let expectsTable = false;
  for (const [at, { word, kind }] of words.entries()) {
    const opensList: boolean = BEFORE_TABLE.test(word) && !(word === "from" && isDistinctFrom(words, at));
    if (/^[([{]$/.test(word)) inTableList.push(expectsTable);
    else if (/^[)\]}]$/.test(word)) inTableList.pop();
    else if (opensList || ENDS_TABLE_LIST.test(word)) inTableList.splice(-1, 1, opensList);
    else if (expectsTable && kind !== "sign") tables.push(at);
    expectsTable = opensList || (/^[,(]$/.test(word) && inTableList.at(-1) === true);
  }
  return tables;
}

/** The name at `at` with its arguments, if brackets follow it. */
export function invocationAt(words: Word[], at: number): Invocation | undefined {
  if (words[at]?.kind === "sign" || words[at + 1]?.word !== "(") return undefined;
  const { items, end } = listAt(words, at + 1);
  const call: Invocation = { positional: [], named: new Map(), end };
  for (const item of items) {
    // The catalog writes a view's `header = true` in brackets.
    const [first, ...rest] = item[0]?.word === "(" && item[2]?.word === "=" ? item.slice(1, -1) : item;
    const sign = /^(: =|= >|=)/.exec(`${rest[0]?.word} ${rest[1]?.word}`)?.[0];
    if (first && sign) call.named.set(first.name, rest.slice(sign.split(" ").length));
    else call.positional.push(item);
  }
  return call;
}

/** The items between the bracket at `open` and its closing bracket. */
export function listAt(words: Word[], open: number): { items: Word[][]; end: number } {
  const items: Word[][] = [[]];
  let [at, depth] = [open + 1, 0];
  for (let next = words[at]; next; next = words[++at]) {
    if (/^[([{]$/.test(next.word)) depth++;
    if (/^[)\]}]$/.test(next.word) && depth-- === 0) break;
    if (next.word === "," && depth === 0) items.push([]);
    else items.at(-1)?.push(next);
  }
  return { items: items.filter((item) => item.length > 0), end: at + 1 };
}

/** As an argument of a table function, a bare name stands for its own text. */
export function expressionOf(words: Word[]): string {
  const name = dottedName(words, 0);
  const isName = words.length === 2 * name.length - 1 && /^(?!(true|false|null)$|e')["a-z_]/.test(words[0]?.word ?? "");
  return isName ? literal(name.join(".")) : textOf(words);
}

/** Joins words into text. Words that had no space between them stay so, as the two signs of `::` must. */
export function textOf(words: Word[]): string {
  return words.map(({ text, start }, at) => (at === 0 || words[at - 1]?.end === start ? text : ` ${text}`)).join("");
}

export function dottedName(words: Word[], at: number): string[] {
  const { kind, text = "" } = words[at] ?? {};
  const rest = words[at + 1]?.word === "." ? dottedName(words, at + 2) : [];
  return [kind === "quoted" ? unquoted(text) : text, ...rest];
}

function isDistinctFrom(words: Word[], at: number): boolean {
  return words[at - 1]?.word === "distinct" && /^(is|not)$/.test(words[at - 2]?.word ?? "");
}
