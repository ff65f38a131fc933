import { DIALECTS, wordSet } from "../../lex.js";
import { identifier, literal } from "../../quote.js";
import type { Value } from "../../types.js";
import {
  type CatalogSession,
  type EngineCatalog,
  groupRows,
  optionalText,
  present,
  type Relation,
  unlessFailed,
} from "../catalog.js";
import { caseForms, Names } from "../names.js";
import { firstList } from "../sql-lists.js";
import type { TableColumn, TableIndex } from "../types.js";
import { estimateRows } from "./sqlite-rows.js";

/** SQLite does not give its keywords to SQL. It would read the last two as values. */
const KEYWORDS = wordSet(`abort action add after all alter always analyze and as asc attach autoincrement before begin
  between by cascade case cast check collate column commit conflict constraint create cross current current_date
  current_time current_timestamp database default deferrable deferred delete desc detach distinct do drop each else end
  escape except exclude exclusive exists explain fail filter first following for foreign from full generated glob group
  groups having if ignore immediate in index indexed initially inner insert instead intersect into is isnull join key
  last left like limit match materialized natural no not nothing notnull null nulls of offset on or order others outer
  over partition plan pragma preceding primary query raise range recursive references regexp reindex release rename
  replace restrict returning right rollback row rows savepoint select set table temp temporary then ties to transaction
  trigger unbounded union unique update using vacuum values view virtual when where window with without true false`);
const IS_VIRTUAL = "(t.type = 'table' and t.rootpage = 0)";
const MAX_TRIED_ALONE = 500;

export async function openCatalog(session: CatalogSession): Promise<EngineCatalog> {
  const rows = async (sql: string, ...params: Value[]) => (await session.read(sql, params)).rows;
  const names = new Names({ quote: '"', keywords: KEYWORDS, ignoresCase: "always" });
  // This is the order in which SQLite looks for a name.
  const schemas = (await rows("select name from pragma_database_list order by name <> 'temp', seq")).flat().map(String);
  const objects = (schema: string) => `${identifier(schema)}.sqlite_schema t`;
  return {
    names,
    async relations(named) {
      const filter = named ? `lower(name) in (${named.map(() => "lower(?)")})` : "name not glob 'sqlite_*'";
      const taken = new Set<string>();
      const relations: Relation[] = [];
      for (const schema of schemas) {
        const sql = `select name, type, rootpage from ${objects(schema)} where type in ('table', 'view') and ${filter}`;
        for (const [name, type, id] of await rows(sql, ...(named ?? []))) {
          const key = String(name).toLowerCase();
          const kind = type === "view" ? "view" : "table";
          relations.push({ path: [schema, String(name)], partsNeeded: taken.has(key) ? 2 : 1, kind, rows: null, id });
          taken.add(key);
        }
      }
      return relations;
    },
    async searchColumns(text) {
      const found: Value[][][] = [];
      for (const schema of schemas) {
        const search = (condition: string, ...params: Value[]) =>
          rows(
            `select ${literal(schema)}, t.name, c.name from ${objects(schema)}, pragma_table_xinfo(t.name, ${literal(schema)}) c
            where c.name glob ? and c.hidden <> 1 and ${condition}`,
            globOf(text),
            ...params,
          );
        // A quote in a name is doubled in the table's SQL.
        found.push(
          await search("t.type = 'table' and t.rootpage > 0 and t.sql glob ?", globOf(text.split(/["'`]/)[0] ?? "")),
        );
        // One view of a dropped table, or one table of a missing module, fails the query for all of them.
        const mayFail = `(t.type = 'view' or ${IS_VIRTUAL})`;
        const together = await search(mayFail).catch(unlessFailed);
        if (together) found.push(together);
        else {
          for (const [name = null] of await rows(
            `select name from ${objects(schema)} where ${mayFail} limit ${MAX_TRIED_ALONE}`,
          ))
            found.push((await search(`${mayFail} and t.name = ?`, name).catch(unlessFailed)) ?? []);
        }
      }
      return found.flat();
    },
    estimate: (relations) => estimateRows(session, relations),
    async columns({ path: [schema = "", table = ""] }) {
      // A key that has no index of its own is the row's id, which is never NULL.
      const found = await rows(
        `select name, type, "notnull", dflt_value, hidden,
          pk > 0 and not exists (select 1 from pragma_index_list(?, ?) where origin = 'pk')
        from pragma_table_xinfo(?, ?) where hidden <> 1 order by cid`,
        ...[table, schema, table, schema],
      );
      return found.map(([name, type, notNull, value, hidden, isRowId]) =>
        present<TableColumn>({
          name: names.quote(name),
          type: String(type),
          nullable: !notNull && !isRowId,
          default: optionalText(value),
          generated: isRowId ? "rowid" : [undefined, undefined, "virtual", "stored"][Number(hidden)],
        }),
      );
    },
    async details({ path: [schema = "", table = ""], partsNeeded }) {
      const primaryKeyOf = async (name: Value) =>
        (await rows("select name from pragma_table_info(?, ?) where pk > 0 order by pk", name, schema))
          .flat()
          .map(names.quote);
      const nameOf = (name: Value) => names.of({ path: [schema, String(name)], partsNeeded });
      const isThis = (name: Value) => String(name).toLowerCase() === table.toLowerCase();
      const [[definition] = []] = await rows(
        `select sql from ${objects(schema)} where name = ? and type <> 'trigger'`,
        table,
      );
      const parts = await rows(
        `select l.name, l."unique", l.partial, (select sql from ${objects(schema)} where t.name = l.name and type = 'index'), c.name
        from pragma_index_list(?, ?) l, pragma_index_info(l.name, ?) c where l.origin <> 'pk' order by l.name, c.seqno`,
        ...[table, schema, schema],
      );
      const indexes = groupRows(parts, 1).map((index) => {
        const [name, unique, partial, sql] = index[0];
        const { items, rest } = firstList(String(sql ?? ""), DIALECTS.sqlite);
        const columns = index.map((row, at) => (row[4] === null ? (items[at] ?? "") : names.quote(row[4])));
        const where = partial ? rest.replace(/^where\s*/i, "") : undefined;
        const isKey = unique && !partial && index.every((row) => row[4] !== null);
        return { isKey, index: present<TableIndex>({ name: names.quote(name), columns, unique: unique === 1, where }) };
      });
      const links = await rows(
        `select t.name, k.id, k."table", k."from", k."to"
        from ${objects(schema)}, pragma_foreign_key_list(t.name, ?) k
        where t.type = 'table' and t.rootpage > 0 and t.sql like '%references%'
          and (t.name = ? or k."table" = ? collate nocase) order by t.name, k.id desc, k.seq`,
        ...[schema, table, table],
      );
      const keys = [];
      for (const key of groupRows(links, 2)) {
        const [from = null, , to = null, , firstColumn] = key[0];
        // A key that names no columns points to the primary key.
        const referencedColumns = firstColumn === null ? await primaryKeyOf(to) : key.map((row) => names.quote(row[4]));
        const columns = key.map((row) => names.quote(row[3]));
        const referencedTable = nameOf(isThis(to) ? table : to);
        keys.push({ from, to, key: { table: nameOf(from), columns, referencedTable, referencedColumns } });
      }
      return {
        primaryKey: await primaryKeyOf(table),
        uniqueKeys: indexes.filter(({ isKey }) => isKey).map(({ index }) => index.columns),
        indexes: indexes.map(({ index }) => index),
        foreignKeys: keys.filter(({ from }) => isThis(from)).map(({ key }) => key),
        referencedBy: keys.filter(({ to }) => isThis(to)).map(({ key }) => key),
        ...(definition ? { definition: String(definition) } : {}),
      };
    },
  };
}

/** Matches the text anywhere and in any letter case. SQLite's own `lower` and LIKE know only the case of ASCII. */
function globOf(text: string): string {
  const patterns = Array.from(text, (character) => {
    const letters = caseForms(character);
    return letters.length > 1 || "*?[".includes(character) ? `[${letters.join("")}]` : character;
  });
  return `*${patterns.join("")}*`;
}
