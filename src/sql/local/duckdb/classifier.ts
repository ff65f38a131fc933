import type { Connection } from "@duckdb/node-bindings";
import { HawserError } from "../../../core/errors.js";
import { headOfLiteralInsert } from "../../changes.js";
import { SqlSyntaxError } from "../../check.js";
import { positionOfByte } from "../../position.js";
import {
  classifyFunction,
  HARMLESS_VOLATILES,
  isReadingTableFunction,
  TAKES_TABLE_NAME,
  unknownFunction,
} from "./builtins.js";
import { Catalog } from "./catalog.js";
import { type Classification, combine, DEFINITIONS, OBJECTS, READ, stateful, writesFiles } from "./classification.js";
import { classifyCommand, outsideBrackets, QUERY_START, TRANSACTION_VERB } from "./commands.js";
import { CSV_READER } from "./csv/scans.js";
import type { DuckdbInstance, ParsedSql, QueryNode } from "./instance.js";
import {
  type FunctionCall,
  type References,
  referencesInTree,
  referencesInWords,
  type Word,
  wordsOf,
} from "./references.js";

const MAX_CACHED = 500;
const MAX_CACHED_LENGTH = 10_000;
/** The parser splits a bare `a.csv.gz` at its dots, so the name may be just an ending. */
const MAY_BE_CSV = /(^|\.)([ct]sv|gz|zst)($|\?)/;
const AGGREGATES = /^(count|count_star|sum|avg|min|max)$/;

/** Works out what a session's statements would do, without binding them. It follows views, macros and PREPARE. */
export class Classifier {
  /** The text of each prepared statement, by name. */
  readonly prepared = new Map<string, string>();
  readonly #instance: DuckdbInstance;
  readonly #connection: Connection;
  readonly #cache = new Map<string, Classification>();
  #catalog: Catalog;
  #generation: number;

  constructor(instance: DuckdbInstance, connection: Connection) {
    this.#instance = instance;
    this.#connection = connection;
    this.#catalog = new Catalog(connection);
    this.#generation = instance.generation;
  }

  /** The catalog as of the last classification. It is `undefined` if the database can have no view or macro. */
  get catalog(): Catalog | undefined {
    return this.#instance.hasOnlyBuiltins ? undefined : this.#catalog;
  }

  async classify(sql: string): Promise<Classification> {
    if (this.#generation !== this.#instance.generation) {
      this.#generation = this.#instance.generation;
      this.#catalog = new Catalog(this.#connection);
      this.#cache.clear();
    }
    // Inserts that differ only in their literals do the same things. DuckDB has no literal of the form x'…'.
    const head = /[(,\s]x'|`/i.test(sql) ? undefined : headOfLiteralInsert(sql);
    const key = head === undefined ? sql : `${head} (null)`;
    const known = this.#cache.get(key);
    if (known) return known;
    const found = await this.#statement(sql, new Set());
    const classification = head === undefined ? found : { ...found, insertsLiterals: true };
    if (this.#cache.size === MAX_CACHED) this.#cache.delete(this.#cache.keys().next().value as string);
    if (key.length <= MAX_CACHED_LENGTH) this.#cache.set(key, classification);
    return classification;
  }

  /** `seen` holds the definitions that have been followed, which may refer to each other. */
  async #statement(sql: string, seen: Set<string>): Promise<Classification> {
    const parsed = await this.#instance.parse(sql);
    if (parsed.error_type === "parser") throw syntaxError(sql, parsed);
    if (parsed.statements?.length === 1) {
      const references = referencesInTree(parsed.statements);
      const oneRow = givesOneRow(parsed.statements[0]?.node ?? {}, references) && !/\bgroup\b/i.test(sql);
      return { ...(await this.#referenced(references, seen)), oneRow };
    }
    const words = wordsOf(sql);
    while (words.at(-1)?.word === ";") words.pop();
    if (words.length === 0 || words.some(({ word }) => word === ";"))
      throw new SqlSyntaxError("QUERY_FAILED", "The text must hold exactly one statement.");
    const from = (word: Word | undefined) => sql.slice(word?.start ?? sql.length);
    const [first, second] = words;
    const verb = first?.word ?? "";
    if (verb === "explain") return this.#explain(words, from, seen);
    if (verb === "call") return this.#statement(`from ${from(second)}`, seen);
    if (verb === "prepare") {
      const outer = outsideBrackets(words);
      const body = from(words[words.indexOf(outer.find(({ word }) => word === "as") as Word) + 1]);
      const followUps = [OBJECTS, DEFINITIONS, { is: "prepared", name: second?.name ?? "", sql: body } as const];
      return { ...(await this.#statement(body, seen)), effect: "state", followUps };
    }
    const command =
      verb === "execute" ? await this.#follow(this.prepared.get(second?.name ?? ""), seen) : classifyCommand(words);
    // These statements name views and macros without running them.
    if (/^(drop|comment|deallocate)$/.test(verb) || TRANSACTION_VERB.test(verb)) return command;
    const within = await this.#referenced(referencesInWords(words), seen);
    const defines = verb === "create" && command.followUps.includes(DEFINITIONS) && within.needs !== "write";
    return defines ? command : combine([command, within]);
  }

  async #explain(words: Word[], from: (word: Word | undefined) => string, seen: Set<string>): Promise<Classification> {
    let at = 1;
    while (/^(analy[sz]e|verbose)$/.test(words[at]?.word ?? "")) at++;
    if (words[at]?.word === "(" && !QUERY_START.test(words[at + 1]?.word ?? ""))
      at = words.findIndex(({ word }) => word === ")") + 1;
    const inner = await this.#statement(from(words[at]), seen);
    if (words.slice(0, at).some(({ name }) => /^analy[sz]e$/.test(name))) return inner;
    // Even a plain EXPLAIN binds the statement, and a table function may do anything as it is bound.
    const isCopy = words[at]?.word === "copy";
    const bound = isCopy ? await this.#referenced(referencesInWords(words.slice(at)), new Set()) : inner;
    return bound.needs === "write" ? bound : READ;
  }

  async #referenced({ calls, relations, classifications }: References, seen: Set<string>): Promise<Classification> {
    for (const call of calls) classifications.push(await this.#call(call, seen));
    const anyView = calls.some(({ name, table }) => TAKES_TABLE_NAME.test(name) && (table || name !== "histogram"));
    const readsCsv =
      calls.some(({ name }) => CSV_READER.test(name)) || [...relations].some((name) => MAY_BE_CSV.test(name));
    if (readsCsv || anyView) classifications.push({ ...READ, followUps: [{ is: "csv" }] });
    if (!this.#instance.hasOnlyBuiltins && (anyView || relations.size > 0)) {
      for (const [name, statements] of await this.#catalog.views()) {
        if (!anyView && !relations.has(name)) continue;
        for (const sql of statements) classifications.push(await this.#follow(queryOfView(sql), seen));
      }
    }
    return combine(classifications.filter((classification) => classification !== READ));
  }

  async #call({ name, table, literal }: FunctionCall, seen: Set<string>): Promise<Classification> {
    const builtin = classifyFunction(name) ?? (await this.#sqlInCall(name, literal, seen));
    const reads = isReadingTableFunction(name) || HARMLESS_VOLATILES.has(name);
    if (this.#instance.hasOnlyBuiltins && (builtin || reads || !table)) return builtin ?? READ;
    // A macro may have the name of a function that is built in.
    const { macros, tableFunctions, withSideEffects } = await this.#catalog.functions();
    const classifications = builtin ? [builtin] : [];
    for (const { body } of macros.get(name) ?? [])
      classifications.push(await this.#follow(/^\(*(select|with|from) /i.test(body) ? body : `select ${body}`, seen));
    if (!builtin && !reads && (tableFunctions.has(name) || withSideEffects.has(name)))
      classifications.push(unknownFunction(name));
    if (classifications.length > 0) return combine(classifications);
    // An unknown table function may belong to an extension that DuckDB loads automatically.
    return table && !reads ? { ...unknownFunction(name), missing: name } : READ;
  }

  async #sqlInCall(name: string, literal: string | undefined, seen: Set<string>): Promise<Classification | undefined> {
    if (name === "query_table") return stateful();
    if (name !== "query") return undefined;
    if (literal === undefined) return writesFiles("query() of anything but a plain string", OBJECTS, { is: "csv" });
    return combine([stateful(), await this.#follow(literal, seen)]);
  }

  async #follow(sql: string | undefined, seen: Set<string>): Promise<Classification> {
    if (sql === undefined || seen.has(sql)) return READ;
    seen.add(sql);
    try {
      return await this.#statement(sql, seen);
    } catch (error) {
      if (!(error instanceof HawserError)) throw error;
      return this.#referenced(referencesInWords(wordsOf(sql)), seen);
    }
  }
}

/** Assumes that there is no GROUP BY. A call outside an aggregate might be an `unnest`, which gives many rows. */
function givesOneRow({ from_table, select_list }: QueryNode, { calls }: References): boolean {
  if (from_table?.type === "EMPTY" && calls.length === 0) return true;
  return select_list?.every((item) => item.class === "FUNCTION" && AGGREGATES.test(item.function_name ?? "")) === true;
}

function queryOfView(sql: string): string {
  return sql.slice(outsideBrackets(wordsOf(sql)).find(({ word }) => word === "as")?.end ?? 0);
}

function syntaxError(sql: string, { error_message, position: bytes }: ParsedSql): HawserError {
  if (bytes === undefined) return new SqlSyntaxError("QUERY_FAILED", `Parser Error: ${error_message}`);
  const position = positionOfByte(sql, Number(bytes));
  const message = `Parser Error: ${error_message} (line ${position.line}, column ${position.column})`;
  return new SqlSyntaxError("QUERY_FAILED", message, { position });
}
