// Decides whether a misread file makes a statement's answer wrong. The statement's words are the only evidence.
import { HawserError } from "../../../../core/errors.js";
import { literal } from "../../../quote.js";
import type { Word } from "../references.js";
import { SAMPLE_ROWS } from "./regular.js";

/** What one cause does to the table that DuckDB reads. */
export type Damage =
  /** The header or the columns are wrong. */
  | { to: "table" }
  /** A row of totals with that label, or else a row without values, counts as data. */
  | { to: "rows"; label?: string }
  /** The cells are as written, but numbers or dates have become text, or equal labels differ. */
  | { to: "type" | "spelling"; column: string; value: string }
  /** Some cells have another value than the file means. With `late`, only cells beyond DuckDB's sample do. */
  | { to: "values"; column: string; late?: boolean };

export interface Misread {
  /** The causes, and the call that reads the file. */
  message: string;
  damages: Damage[];
}

/** A statement that passes a column to one of these was written for the text as it is. */
const MENDS_TEXT = /^((try_)?(cast|strptime)|[lr]?trim|replace|translate|regexp_\w+|nullif|lower|upper|nfc_normalize)$/;
/** These give the same answer for a cell's text as for its value. */
const IGNORES_VALUE = /^(count|typeof)$/;
const CLAUSE = /^(select|from|where|by|having|qualify|on|using|set|limit)$/;
const COMPARES_ROWS = /^(group|distinct|union|intersect|except|pivot|unpivot|summarize|natural|columns)$/;
const READS_NO_ROWS =
  /^(desc|describe|show|prepare|explain(?! analy)|create (or replace )?(temp\w* )?(view|macro|function))\b/;

/** How one statement uses the tables that it reads. */
export class Reliance {
  /** Whether the statement keeps what it reads, in a table, a variable or a file. */
  readonly stores: boolean;
  readonly #readsRows: boolean;
  readonly #words: Word[];
  readonly #text: string;

  /** `texts` are the statement, and then the views, macros and prepared statements that it uses. */
  constructor(texts: Word[][], stores: boolean) {
    this.stores = stores;
    this.#words = texts.flat();
    // Quoted words are left out, so that a file's name is never taken for a keyword.
    this.#text = this.#words.map(({ word, kind }) => (kind === "quoted" ? "?" : word)).join(" ");
    this.#readsRows = !READS_NO_ROWS.test(this.#text) && (stores || !/ limit 0( ;)?$/.test(this.#text));
  }

  /** Whether the statement takes only the first rows of a file, which DuckDB has sampled. */
  get isPreview(): boolean {
    const limit = / limit (\d+)( \))?( ;)?$/.exec(this.#text)?.[1];
    return (
      Number(limit) < SAMPLE_ROWS && !this.#computes() && !/\b(where|offset|sample|tablesample)\b/.test(this.#text)
    );
  }

  /** Throws if the statement's answer would be wrong. `wayOut` says how to run the statement anyway. */
  refuseIfWrong(misreads: Misread[], wayOut: string[] = []): void {
    const spoiling = misreads.filter(({ damages }) => this.#readsRows && damages.some((one) => this.#isSpoiled(one)));
    if (spoiling.length === 0) return;
    const lines = [...spoiling.map(({ message }) => message), ...wayOut];
    throw new HawserError("QUERY_FAILED", `The answer would be wrong. ${lines.join("\n")}`);
  }

  #isSpoiled(damage: Damage): boolean {
    if (damage.to === "table") return true;
    if (damage.to === "rows") return this.#countsExtraRow(damage.label);
    const uses = usesOf(this.#words, damage.column);
    const takesAll = this.#takesAllColumns() && !uses.has("excluded");
    if (damage.to === "values")
      return (
        !(damage.late && this.isPreview) &&
        (takesAll || uses.has("shown") || uses.has("computed") || uses.has("mended"))
      );
    if (uses.has("mended") || this.#hasLiteral(damage.value)) return false;
    if (uses.has("computed")) return true;
    if (damage.to === "spelling") return uses.has("shown") && this.#comparesRows();
    return (takesAll || uses.has("shown")) && (this.stores || this.#comparesRows());
  }

  #countsExtraRow(label: string | undefined): boolean {
    if (/\bnot null\b/.test(this.#text) || (label !== undefined && this.#hasLiteral(label))) return false;
    if (this.stores) return true;
    // Aggregates other than count(*) ignore a row of NULLs.
    return label === undefined ? /\b(count \( [*1)]|group|distinct|over|summarize)/.test(this.#text) : this.#computes();
  }

  #computes(): boolean {
    const calls = /\b(?!read_\w+|from |as |in |where |and |or |not )\w+ \(/;
    return this.#comparesRows() || /\b(order|join)\b/.test(this.#text) || calls.test(this.#text);
  }

  /** Whether rows are compared by columns that the statement only lists. */
  #comparesRows(): boolean {
    return this.#text.split(" ").some((word) => COMPARES_ROWS.test(word)) || /\bby (all|\d)|#/.test(this.#text);
  }

  #takesAllColumns(): boolean {
    // The outermost select list decides which columns come out. Without one, all do.
    let outer = this.#text;
    for (let before = ""; before !== outer; ) [before, outer] = [outer, outer.replace(/\([^()]*\)/g, "?")];
    const [first = ""] = outer.split(/\bcreate view\b/).filter(Boolean);
    const text = /\bselect\b/.test(first) ? first : this.#text;
    return !/\bselect\b/.test(text) || /(select|distinct|[,.]) \*|\bcolumns\b/.test(text);
  }

  #hasLiteral(value: string): boolean {
    return this.#words.some(({ text }) => text === literal(value));
  }
}

type Use = "shown" | "computed" | "mended" | "ignored" | "excluded";

function usesOf(words: Word[], column: string): Set<Use> {
  const uses = new Set<Use>();
  // There is one entry for each open bracket.
  const open = [{ call: "", clause: "", isMending: false }];
  for (const [at, { word, name }] of words.entries()) {
    const [before = "", after = ""] = [words[at - 1]?.word, words[at + 1]?.word];
    const inner = open.at(-1) ?? { call: "", clause: "", isMending: false };
    if (word === "(") open.push({ call: before, clause: "", isMending: inner.isMending || MENDS_TEXT.test(before) });
    else if (word === ")" && open.length > 1) open.pop();
    else if (CLAUSE.test(word)) inner.clause = word;
    if (name !== column.toLowerCase() || word.startsWith("'") || after === "(" || before === "as") continue;
    const isAlone = /^(select|distinct|[,.(])$/.test(before) && /^(from|[,);]|)$/.test(after);
    if (inner.isMending || after === ":") uses.add("mended");
    else if (before === "exclude" || inner.call === "exclude") uses.add("excluded");
    else if (isAlone && before !== "distinct" && IGNORES_VALUE.test(inner.call)) uses.add("ignored");
    else uses.add(isAlone && inner.clause === "select" ? "shown" : "computed");
  }
  return uses;
}
