// Looks up the real names that are nearest to an unknown one.
import type { HawserError } from "../../core/errors.js";
import { either } from "../../core/words.js";
import { inTurns, type Steps } from "../../output/in-turns.js";
import type { Dialect } from "../lex.js";
import { offsetOfCharacter, type Position } from "../position.js";
import { literal } from "../quote.js";
import { Splitter } from "../split.js";
import type { CatalogSession, EngineCatalog } from "./catalog.js";
import { dataFileOf, describeFile, listFiles } from "./files.js";
import { lastPart, type NamePart, parseName } from "./names.js";
import { nearest } from "./nearest.js";
import { catalogOf, inOrder, sqlName } from "./open-catalog.js";
import { tablesIn } from "./references.js";
import type { UnknownName } from "./unknown-name.js";

const MAX_TABLES = 6;
const MAX_REFERENCES = 50;
const MAX_CANDIDATES = 5000;
const STEP_CHARACTERS = 16 * 1024;
const MAX_COLUMNS_SHOWN = 40;

export interface Hint {
  text: string;
  suggestions: string[];
}

export async function findHint(session: CatalogSession, unknown: UnknownName, error: HawserError, sql: string) {
  const { dialect } = session;
  const [line = ""] = error.message.toLowerCase().split("\n", 1);
  const column = unknown.column?.split(".").at(-1);
  const references = await inTurns(suspectTables(sql, dialect, error.position, column));
  if (unknown.is === "column") return columnHint(session, references.slice(0, MAX_REFERENCES), column);
  // The message may be in any language, but it has the name in it. Only MySQL's "No database selected" names nothing.
  const words = ` ${line.replace(/[^\p{L}\p{N}_]+/gu, " ")} `;
  const isNamed = (text: string) =>
    words.includes(
      ` ${text
        .toLowerCase()
        .replace(/[^\p{L}\p{N}_]+/gu, " ")
        .trim()} `,
    );
  const named = references.filter((parts) => error.serverCode === "1046" || parts.some(({ text }) => isNamed(text)));
  return tableHint(session, named.slice(0, MAX_REFERENCES), unknown.is === "file");
}

export function didYouMean(suggestions: string[]): string {
  if (suggestions.length > 0) return `Did you mean ${either(suggestions)}?`;
  return "No name is near it. To list the tables: sql_schema, hawser sql --tables, or db.tables().";
}

/** Tries each spelling until one has a match. On DuckDB, a data file of that name is a match too. */
export async function nearestTables(session: CatalogSession, catalog: EngineCatalog, spellings: string[]) {
  const relations = inOrder(await (catalog.bareRelations?.() ?? catalog.relations()));
  for (const typed of spellings) {
    const near = nearest(typed, relations, ({ path }) => path.at(-1) ?? "");
    if (near.length > 0) return near.map((relation) => sqlName(session, catalog, relation));
  }
  return nearestFiles(session, spellings[0] ?? "");
}

export async function nearestFiles(session: CatalogSession, path: string): Promise<string[]> {
  const stem = (file: string) => file.replace(/^.*\/|\.\w+(\.gz|\.zst)?$/g, "");
  return nearest(stem(path), (await listFiles(session)).files, stem).map(literal);
}

async function tableHint(session: CatalogSession, references: NamePart[][], isFile: boolean) {
  const hintOf = (suggestions: string[]): Hint => ({ text: didYouMean(suggestions), suggestions });
  if (references.length === 0) return undefined;
  if (isFile) {
    const path = references.map(fileOf).find(Boolean);
    return path === undefined ? undefined : hintOf(await nearestFiles(session, path));
  }
  const catalog = await catalogOf(session);
  const existing = await catalog.relations(references.map((parts) => lastPart(parts)));
  // The user's session may lack a schema that a second connection has in its path.
  const missing =
    references.find((parts) => !catalog.names.resolve(parts, existing)) ??
    references.find((parts) => session.isSecond && parts.length === 1);
  if (!missing) return undefined;
  const name = lastPart(missing);
  return hintOf(await nearestTables(session, catalog, [name, name.split(".").at(-1) ?? ""]));
}

async function columnHint(session: CatalogSession, references: NamePart[][], column: string | undefined) {
  if (references.length === 0) return undefined;
  const catalog = await catalogOf(session);
  const existing = await catalog.relations(references.map((parts) => lastPart(parts)));
  const tables = new Map<string, string[]>();
  for (const parts of references) {
    if (tables.size === MAX_TABLES) break;
    const anywhere = session.isSecond ? existing.map((relation) => ({ ...relation, partsNeeded: 1 })) : [];
    const relation =
      catalog.names.resolve(parts, [...existing, ...anywhere]) ??
      (await catalog.unlisted?.(parts.map(({ text }) => text)));
    const path = session.readFiles && fileOf(parts);
    const table = relation
      ? { name: sqlName(session, catalog, relation), columns: await catalog.columns(relation) }
      : path && (await describeFile(session, catalog.names, path));
    if (table)
      tables.set(
        table.name,
        table.columns.map(({ name }) => name),
      );
  }
  if (tables.size === 0) return undefined;
  const all = [...new Set([...tables.values()].flat())];
  const near = column === undefined ? [] : nearest(column, all, (name) => lastPart(parseName(name) ?? []));
  // The very name that failed is no advice. The lists show which table has it.
  const suggestions = near.filter((name) => name !== column);
  const lists = Array.from(tables, ([name, columns]) => {
    const more = columns.length > MAX_COLUMNS_SHOWN ? ` and ${columns.length - MAX_COLUMNS_SHOWN} more` : "";
    return `${name} has the columns ${columns.slice(0, MAX_COLUMNS_SHOWN).join(", ")}${more}.`;
  });
  return { text: [...(suggestions.length > 0 ? [didYouMean(suggestions)] : []), ...lists].join("\n"), suggestions };
}

/** Without a position, any statement that has the column's name may be the one that failed. */
function* suspectTables(sql: string, first: Dialect, position: Position | undefined, column = ""): Steps<NamePart[][]> {
  const failedAt = position && offsetOfCharacter(sql, position.character);
  const splitter = new Splitter(sql, first);
  const references = new Map<string, NamePart[]>();
  let [dialect, pauseAt] = [first, STEP_CHARACTERS];
  for (let statement = splitter.next(dialect); statement; statement = splitter.next(dialect)) {
    const { text } = statement;
    if (splitter.offset > pauseAt) {
      pauseAt = splitter.offset + STEP_CHARACTERS;
      yield;
    }
    const isSuspect =
      failedAt === undefined
        ? text.toLowerCase().includes(column.toLowerCase())
        : splitter.ended || splitter.offset > failedAt;
    for (const parts of isSuspect ? yield* tablesIn(text, first) : []) {
      if (references.size < MAX_CANDIDATES) references.set(JSON.stringify(parts), parts);
    }
    if (isSuspect && failedAt !== undefined) break;
    dialect = dialect.after?.(text, dialect) ?? dialect;
  }
  return [...references.values()];
}

function fileOf(parts: NamePart[]): string | undefined {
  return dataFileOf(parts.map(({ text }) => text).join("."));
}
