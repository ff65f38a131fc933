// Works out what a condition gives for a row of totals, from the few cells of that row that are known.
import { unquoted, type Word } from "../../references.js";
import type { Span } from "./query.js";
import { type KnownText, resultOfCall, resultOfTest } from "./text-tests.js";

/** A set of SQL's three truth values is a sum of these. */
const [TRUE, FALSE, NULL] = [1, 2, 4];
const UNKNOWN = TRUE | FALSE | NULL;
const MAX_DEPTH = 16;
const ENDS_CONDITION =
  /^([,;)\]}]|select|where|group|having|window|qualify|order|limit|offset|fetch|union|intersect|except|returning|using|when|then|end|join|full|inner|cross|natural|asof|semi|anti|positional)$/;
const OPERATOR = /^(= =|=|< >|! =|! ~|~|is (not )?(distinct from|null)|(not )?(in|i?like|similar to)) /;
const SELECTS = /^(=|= =|is not distinct from|in|i?like|similar to|~)$/;
const TEXT_TYPE = /^(text|varchar|string)$/;

/** Returns the row's cell in the column whose name is the word at this index. */
export type CellAt = (at: number) => KnownText;

/** The conditions of one text, as they apply to one row. */
export class RowConditions {
  /** The index of each column's name in a test that the row passes. */
  readonly passed = new Set<number>();
  readonly #words: Word[];
  readonly #ends: ReadonlyMap<number, number>;
  readonly #cellAt: CellAt;

  constructor({ words, ends }: Span["text"], cellAt: CellAt) {
    this.#words = words;
    this.#ends = ends;
    this.#cellAt = cellAt;
  }

  /** Whether the row is certain to fail the condition that begins at `start`. */
  rejects(start: number): boolean {
    return (this.#truth(start, this.#endOf(start)) & TRUE) === 0;
  }

  /** Whether the condition asks for the row by its label, as `id = 'Total'` does, and so for no other row. */
  singlesOut(start: number, label: string): boolean {
    const end = this.#endOf(start);
    if (this.#split(start, end, "or").length > 1) return false;
    const bare = (text: string) =>
      text
        .replace(/[%^$:]/g, "")
        .trim()
        .toLowerCase();
    return this.#split(start, end, "and").some(([from, to]) => {
      const texts = this.#words.slice(from, to).filter(({ text }) => text.startsWith("'"));
      const isNamed = texts.length === 1 && bare(unquoted(texts[0]?.text ?? "")) === bare(label);
      const operator = this.#operatorIn(from, to)?.operator ?? "";
      return isNamed && SELECTS.test(operator) && this.#word(from) !== "not" && this.#truth(from, to) === TRUE;
    });
  }

  /** Whether the aggregate whose brackets open at `open` leaves the row out, by a FILTER or by its argument. */
  isSkippedBy(open: number, label: string): boolean {
    const close = this.#ends.get(open) ?? open;
    const leavesOut = (start: number) => this.rejects(start) || this.singlesOut(start, label);
    if (this.#word(close + 1) === "filter" && leavesOut(close + (this.#word(close + 3) === "where" ? 4 : 3)))
      return true;
    const aggregate = this.#word(open - 1);
    if (/^count_?if$/.test(aggregate)) return leavesOut(open + 1);
    const first = this.#word(open + 1) === "distinct" ? open + 2 : open + 1;
    const isCase = this.#word(first) === "case" && this.#word(first + 1) === "when";
    const isIf = this.#word(first) === "if" && this.#word(first + 1) === "(";
    if (!(isCase || isIf) || this.#ends.get(isCase ? first : first + 1) !== close - 1) return false;
    const start = first + 2;
    const end = this.#endOf(start);
    if (this.#split(end, close - 1, "when").length > 1) return false;
    const [then, otherwise] = this.#split(end + 1, close - 1, isCase ? "else" : ",");
    const isNothing = ([from, to]: [number, number]) =>
      to === from + 1 && (this.#word(from) === "null" || (this.#word(from) === "0" && aggregate === "sum"));
    if ((!otherwise || isNothing(otherwise)) && leavesOut(start)) return true;
    return then !== undefined && isNothing(then) && this.#truth(start, end) === TRUE;
  }

  #word(at: number): string {
    return this.#words[at]?.word ?? "";
  }

  /** The index after the word at `at`, or after the brackets that open there. */
  #after(at: number): number {
    return (this.#ends.get(at) ?? at) + 1;
  }

  #endOf(start: number): number {
    const beginsJoin = (at: number) => /^(left|right)$/.test(this.#word(at)) && this.#word(at + 1) !== "(";
    let at = start;
    while (at < this.#words.length && !ENDS_CONDITION.test(this.#word(at)) && !beginsJoin(at)) at = this.#after(at);
    return at;
  }

  #split(from: number, to: number, separator: string): [number, number][] {
    const parts: [number, number][] = [];
    let [start, isInBetween] = [from, false];
    for (let at = from; at < to; at = this.#after(at)) {
      if (this.#word(at) === "between") isInBetween = true;
      else if (this.#word(at) === "and" && isInBetween) isInBetween = false;
      else if (this.#word(at) === separator) {
        parts.push([start, at]);
        start = at + 1;
      }
    }
    return [...parts, [start, to]];
  }

  /** The values that an expression may have. `isNegated` says that it stands under an odd number of NOTs. */
  #truth(from: number, to: number, depth = 0, isNegated = false): number {
    if (depth > MAX_DEPTH) return UNKNOWN;
    for (const [joint, decisive] of [["or", TRUE] as const, ["and", FALSE] as const]) {
      const parts = this.#split(from, to, joint);
      if (parts.length === 1) continue;
      const values = parts.map(([start, end]) => this.#truth(start, end, depth + 1, isNegated));
      if (values.includes(decisive)) return decisive;
      const other = TRUE + FALSE - decisive;
      const some = values.reduce((all, one) => all | one);
      return (some & (decisive | NULL)) | (values.every((one) => one & other) ? other : 0);
    }
    if (this.#word(from) === "not") {
      const inner = this.#truth(from + 1, to, depth + 1, !isNegated);
      return (inner & NULL) | (inner & TRUE ? FALSE : 0) | (inner & FALSE ? TRUE : 0);
    }
    if (this.#word(from) === "(" && this.#after(from) === to)
      return this.#truth(from + 1, to - 1, depth + 1, isNegated);
    const result = this.#test(from, to);
    if (result === !isNegated) for (let at = from; at < to; at++) this.passed.add(at);
    if (typeof result === "boolean") return result ? TRUE : FALSE;
    return result === null ? NULL : UNKNOWN;
  }

  #operatorIn(from: number, to: number): { operator: string; at: number } | undefined {
    for (let at = from; at < to; at = this.#after(at)) {
      const ahead = this.#words.slice(at, Math.min(at + 4, to)).map(({ word }) => `${word} `);
      const operator = OPERATOR.exec(ahead.join(""))?.[1];
      if (operator) return { operator, at };
    }
    return undefined;
  }

  #test(from: number, to: number): KnownText | boolean {
    const found = this.#operatorIn(from, to);
    if (!found) return this.#value(from, to, 0);
    const { operator, at } = found;
    const next = at + operator.split(" ").length;
    const left = this.#text(from, at, 0);
    if (operator.endsWith("null")) return next === to ? resultOfTest(operator, left, []) : undefined;
    if (operator.endsWith("in"))
      return this.#after(next) === to ? resultOfTest(operator, left, this.#list(next, 0)) : undefined;
    if (this.#word(to - 2) !== "collate" || this.#word(to - 1) !== "nocase")
      return resultOfTest(operator, left, [this.#text(next, to, 0)]);
    const lower = (cell: KnownText) => (typeof cell === "string" ? cell.toLowerCase() : cell);
    return resultOfTest(operator, lower(left), [lower(this.#text(next, to - 2, 0))]);
  }

  #list(open: number, depth: number): KnownText[] {
    return this.#split(open + 1, this.#after(open) - 1, ",").map(([from, to]) => this.#text(from, to, depth + 1));
  }

  #text(from: number, to: number, depth: number): KnownText {
    const value = this.#value(from, to, depth);
    return typeof value === "boolean" ? undefined : value;
  }

  #value(from: number, to: number, depth: number): KnownText | boolean {
    const first = this.#words[from];
    if (!first || from >= to || depth > MAX_DEPTH) return undefined;
    const endsInType = TEXT_TYPE.test(this.#word(to - 1));
    if (endsInType && this.#word(to - 2) === ":" && this.#word(to - 3) === ":")
      return this.#text(from, to - 3, depth + 1);
    if (to === from + 1 && first.text.startsWith("'")) return unquoted(first.text);
    if (to === from + 1 && /^\d+$/.test(first.word)) return first.word;
    if (to === from + 1 || (to === from + 3 && this.#word(from + 1) === ".")) return this.#cellAt(to - 1);
    if (first.word === "(" && this.#after(from) === to) return this.#text(from + 1, to - 1, depth + 1);
    if (this.#word(from + 1) !== "(" || this.#after(from + 1) !== to) return undefined;
    if (!/^(try_)?cast$/.test(first.word)) return resultOfCall(first.word, this.#list(from + 1, depth));
    return TEXT_TYPE.test(this.#word(to - 2)) ? this.#text(from + 2, to - 3, depth + 1) : undefined;
  }
}
