// Decides whether a misread file makes a statement's answer wrong. Nothing is parsed or loaded until a file is in doubt.
import { HawserError } from "../../../../core/errors.js";
import { DIALECTS, tokens } from "../../../lex.js";
import type { Misread } from "./damage.js";
import type { StatementUsage } from "./usage/usage.js";

const FIRST_WORDS = 6;
const READS_NO_ROWS =
  /^(desc|describe|show|prepare|explain(?! (\( )?analy)|create (or replace )?(temp\w* )?(recursive )?(view|macro|function))\b/;

/** The refusal of a statement whose answer a misread file would make wrong. */
export class WrongAnswerError extends HawserError {
  /** The misreads that the message describes. */
  readonly misreads: readonly Misread[];

  constructor(misreads: Misread[], wayOut: string[]) {
    const lines = [...misreads.map(({ message }) => message), ...wayOut];
    super("QUERY_FAILED", `The answer would be wrong. ${lines.join("\n")}`);
    this.misreads = misreads;
  }
}

/** How one statement uses the tables that it reads. */
export class Reliance {
  readonly #texts: string[];
  readonly #writes: boolean;
  #usage: Promise<StatementUsage> | undefined;

  /** `texts` are the statement, and then the views, macros and prepared statements that it uses. */
  constructor(texts: string[], writes: boolean) {
    this.#texts = texts;
    this.#writes = writes;
  }

  /** Whether the statement keeps what it reads, in a table, a variable or a file. */
  get stores(): boolean {
    return this.#writes && this.#readsRows();
  }

  /** Whether the statement takes only the first rows of a file, which DuckDB has sampled. */
  async isPreview(): Promise<boolean> {
    return this.#texts.some((text) => /limit/i.test(text)) && (await this.#parsed()).isPreview;
  }

  /** Rejects if the statement's answer would be wrong. `wayOut` says how to run the statement anyway. */
  async refuseIfWrong(misreads: Misread[], wayOut: string[] = []): Promise<void> {
    if (misreads.every(({ damages }) => damages.length === 0) || !this.#readsRows()) return;
    const usage = await this.#parsed();
    const spoiling: Misread[] = [];
    for (const misread of misreads) {
      if (usage.isSpoiledBy(misread, this.#writes) && !(await this.#isSafeInPlainForm(misread))) spoiling.push(misread);
    }
    if (spoiling.length === 0) return;
    throw new WrongAnswerError(spoiling, wayOut);
  }

  async #isSafeInPlainForm(misread: Misread): Promise<boolean> {
    const [sql, ...definitions] = this.#texts;
    if (sql === undefined || definitions.length > 0) return false;
    const plain = (await import("./usage/plain-forms.js")).inPlainForm(sql, misread);
    if (!plain) return false;
    return !(await new Reliance([plain.sql], this.#writes).#parsed()).isSpoiledBy(plain.misread, this.#writes);
  }

  #parsed(): Promise<StatementUsage> {
    this.#usage ??= import("./usage/usage.js").then(({ StatementUsage }) => new StatementUsage(this.#texts));
    return this.#usage;
  }

  #readsRows(): boolean {
    const [sql = ""] = this.#texts;
    const first: string[] = [];
    for (const { start, end } of tokens(sql, DIALECTS.duckdb))
      if (first.push(sql.slice(start, end)) === FIRST_WORDS) break;
    return !READS_NO_ROWS.test(first.join(" ").toLowerCase());
  }
}
