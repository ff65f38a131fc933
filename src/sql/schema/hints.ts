// Looks up the real names that are nearest to an unknown one.
import type { HawserError } from "../../core/errors.js";
import { either } from "../../core/words.js";
import type { Dialect } from "../lex.js";
import { literal } from "../quote.js";
import { splitStatements } from "../split.js";
import type { CatalogSession, EngineCatalog } from "./catalog.js";
import { dataFileOf, describeFile, listFiles } from "./files.js";
import { lastPart, type NamePart, parseName } from "./names.js";
import { nearest } from "./nearest.js";
import { catalogOf, inOrder, sqlName } from "./open-catalog.js";
import { tablesIn } from "./references.js";
import type { UnknownName } from "./unknown-name.js";

const MAX_TABLES = 6;
const MAX_REFERENCES = 50;
const MAX_COLUMNS_SHOWN = 40;

export interface Hint {
  text: string;
  suggestions: string[];
}

export async function findHint(session: CatalogSession, unknown: UnknownName, error: HawserError, sql: string) {
  const { dialect } = session;
  const [line = ""] = error.message.toLowerCase().split("\n", 1);
  const column = unknown.column?.split(".").at(-1);
  // Without a position, any statement that has the column's name may be the one that failed.
  const suspects = error.position
    ? [statementAt(sql, error.position.character, dialect)]
    : splitStatements(sql, dialect)
        .map(({ text }) => text)
        .filter((text) => text.toLowerCase().includes(column?.toLowerCase() ?? ""));
  const references = suspects.flatMap((text) => tablesIn(text, dialect));
  if (unknown.is === "column") return columnHint(session, distinct(references), column);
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
  return tableHint(session, distinct(named), unknown.is === "file");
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

/** `character` counts from 1, and counts a pair of surrogates once. */
function statementAt(sql: string, character: number, dialect: Dialect): string {
  let offset = 0;
  for (let count = 1; count < character; count++) offset += (sql.codePointAt(offset) ?? 0) > 0xffff ? 2 : 1;
  const index = splitStatements(sql.slice(0, offset + 1), dialect).length - 1;
  return splitStatements(sql, dialect)[index]?.text ?? sql;
}

function fileOf(parts: NamePart[]): string | undefined {
  return dataFileOf(parts.map(({ text }) => text).join("."));
}

function distinct(references: NamePart[][]): NamePart[][] {
  const byName = new Map(references.map((parts) => [JSON.stringify(parts), parts]));
  return [...byName.values()].slice(0, MAX_REFERENCES);
}
