import type { Connection } from "@duckdb/node-bindings";
import { literal } from "../../../quote.js";
import { TAKES_TABLE_NAME } from "../builtins.js";
import type { Catalog } from "../catalog.js";
import { type Word, wordsOf } from "../references.js";
import { CSV_READER, type CsvScan, expressionOf, invocationAt, type TextsOf, tablesIn, textOf } from "./scans.js";
import { withArguments, withParameters, withVariables } from "./substitute.js";

/** The names that DuckDB reads as CSV when no table has them. */
const CSV_NAME = /\.[ct]sv((\.gz|\.zst)?$|\?)/i;
const DROPS_ROWS = /^where .*(is distinct from|concat)/i;
/** Macros may call each other with ever longer arguments. */
const MAX_DEPTH = 32;

export interface SearchContext {
  /** The session's connection. Only queries that cannot fail go to it, because a failure would abort its transaction. */
  connection: Connection;
  /** It is `undefined` for a database that can have no view or macro. */
  catalog: Catalog | undefined;
  prepared: ReadonlyMap<string, string>;
}

/** Follows a statement through views, macros, prepared statements and `query()`. Returns the CSV scans, and those texts. */
export async function findScans(sql: string, { connection, catalog, prepared }: SearchContext, textsOf: TextsOf) {
  const scans: CsvScan[] = [];
  const seen = new Set<string>();
  await followText(sql, 0);
  return { scans, texts: [...seen] };

  async function followText(text: string, depth: number): Promise<void> {
    if (seen.has(text) || depth > MAX_DEPTH) return;
    seen.add(text);
    const words = await withVariables(wordsOf(text), connection);
    for (const parts of tablesIn(words)) await followTable(parts, depth);
    for (const [at, { name }] of words.entries()) {
      if (words[at - 1]?.word === "execute") {
        const { positional = [], named = new Map<string, Word[]>() } = invocationAt(words, at) ?? {};
        const values = new Map([...positional.map((value, index) => [`${index + 1}`, value] as const), ...named]);
        const body = withParameters(prepared.get(name) ?? "", (key) => textOf(values.get(key) ?? []));
        await followText(body, depth + 1);
      } else if (words[at + 1]?.word === "(") await followCall(words, at, depth);
    }
  }

  async function followTable(parts: string[], depth: number): Promise<void> {
    const name = parts.join(".");
    if (CSV_NAME.test(name)) scans.push({ source: literal(name), options: new Map(), mayBeTable: true });
    const views = (await catalog?.views())?.get(parts.at(-1)?.toLowerCase() ?? "");
    for (const definition of views ?? []) await followText(definition, depth + 1);
  }

  async function followCall(words: Word[], at: number, depth: number): Promise<void> {
    const name = words[at]?.name ?? "";
    const macros = catalog?.macrosNamed(name) ?? [];
    const takesText = name === "query" || TAKES_TABLE_NAME.test(name);
    const call = macros.length > 0 || CSV_READER.test(name) || takesText ? invocationAt(words, at) : undefined;
    if (!call) return;
    for (const macro of macros) await followText(withArguments(macro, call), depth + 1);
    const source = expressionOf(call.positional[0] ?? []);
    if (CSV_READER.test(name)) {
      const options = new Map([...call.named].map(([option, value]) => [option, expressionOf(value)]));
      const following = textOf(words.slice(call.end, call.end + 8));
      scans.push({ source, options, dropsRows: DROPS_ROWS.test(following) ? following : undefined });
    }
    if (!takesText) return;
    // `histogram` is also an aggregate, and `query` may be a table's name.
    for (const text of await textsOf(source).catch(() => [])) {
      if (name === "query") await followText(text, depth + 1);
      else await followTable(text.replaceAll('"', "").split("."), depth);
    }
  }
}
