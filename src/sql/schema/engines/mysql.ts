// Reads information_schema on MySQL and MariaDB. MariaDB opens a file for each table that a query's conditions on the
// schema and the name let through, so each query asks for as little as it can.
import type { Value } from "../../types.js";
import {
  type CatalogSession,
  type EngineCatalog,
  groupBy,
  groupRows,
  MAX_CATALOG_ROWS,
  optionalText,
  present,
  type Relation,
  rowEstimate,
  unlessFailed,
} from "../catalog.js";
import { Names } from "../names.js";
import { enumValues } from "../sql-lists.js";
import type { TableColumn } from "../types.js";
import { searchIncomingKeys } from "./mariadb-keys.js";

const OWN = "table_schema not in ('mysql', 'information_schema', 'performance_schema', 'sys')";
const TEMPORARY = "temporary";
/** MariaDB does not say which of its keywords are reserved. These are not, and many columns are named so. */
const UNRESERVED = ["id", "name", "status", "type", "code", "data", "comment"];
const ONE_TABLE = "table_schema = ? and table_name = ?";
/** Compares without regard to letter case, but keeps accents apart, whatever the server's collations are. */
const folded = (text: string) => `lower(convert(${text} using utf8mb4)) collate utf8mb4_bin`;
const KEY_COLUMNS = `select table_schema, table_name, constraint_name, referenced_table_schema, referenced_table_name,
  column_name, referenced_column_name from information_schema.key_column_usage`;

export async function openCatalog(session: CatalogSession): Promise<EngineCatalog> {
  // An explicit limit overrides the session's sql_select_limit.
  const rows = async (sql: string, ...params: Value[]) =>
    (await session.read(`${sql} limit ${MAX_CATALOG_ROWS + 1}`, params)).rows;
  const [[current, caseSetting, version] = []] = await rows("select database(), @@lower_case_table_names, version()");
  const isMariadb = /mariadb/i.test(String(version));
  // An old server has no list of keywords.
  const words = await rows(`select word from information_schema.keywords${isMariadb ? "" : " where reserved"}`).catch(
    unlessFailed,
  );
  const keywords = words && new Set(words.map(([word]) => String(word).toLowerCase()));
  for (const word of UNRESERVED) keywords?.delete(word);
  const names = new Names({ quote: "`", keywords, ignoresCase: Number(caseSetting) === 0 ? "never" : "always" });
  const located = (schema: Value | undefined, name: Value | undefined) => ({
    path: [String(schema), String(name)],
    partsNeeded: schema === current ? 1 : 2,
  });
  const nameOf = (schema: Value | undefined, name: Value | undefined) =>
    names.of({ ...located(schema, name), ...(session.isSecond && { partsNeeded: 2 }) });
  const keysOf = (found: Value[][]) =>
    groupRows(found, 3).map((key) => ({
      table: nameOf(key[0][0], key[0][1]),
      columns: key.map((row) => names.quote(row[5])),
      referencedTable: nameOf(key[0][3], key[0][4]),
      referencedColumns: key.map((row) => names.quote(row[6])),
    }));
  /** Unlike information_schema, SHOW also knows temporary tables. */
  const show = async (what: string, { path }: Pick<Relation, "path">) =>
    (await session.read(`show ${what} from ${names.of({ path, partsNeeded: 2 })}`)).rows;

  return {
    names,
    async relations(named) {
      const found = await rows(
        `select table_schema, table_name, table_type, table_comment from information_schema.tables
        where ${named ? `${folded("table_name")} in (${named.map(() => folded("?"))})` : OWN}`,
        ...(named ?? []),
      );
      return found.map(([schema, name, type, comment]) => ({
        ...located(schema, name),
        ...factsOf(type, comment),
        rows: null,
      }));
    },
    async bareRelations() {
      const found = await rows(`select table_schema, table_name from information_schema.tables where ${OWN}`);
      return found.map(([schema, name]) => ({ ...located(schema, name), kind: "table", rows: null }));
    },
    async unlisted(parts) {
      const [schema, name] = parts.length === 1 ? [current, ...parts] : parts;
      if (!schema || parts.length > 2) return undefined;
      const relation: Relation = { ...located(schema, name), kind: "table", rows: null, id: TEMPORARY };
      return (await show("columns", relation).catch(unlessFailed)) && relation;
    },
    searchColumns: (text) =>
      rows(
        `select table_schema, table_name, column_name from information_schema.columns where ${OWN}
        and locate(${folded("?")}, ${folded("concat_ws(char(10 using ascii), column_name, column_comment)")}) > 0
        order by ordinal_position`,
        text,
      ),
    async estimate(relations) {
      for (const [schema, group] of groupBy(relations, ({ path }) => path[0] ?? "")) {
        // InnoDB's statistics say 0 until they are first gathered, and MySQL may keep that answer for a day.
        const found = await rows(
          `select table_name, if(engine = 'InnoDB', nullif(table_rows, 0), table_rows), table_type, table_comment
          from information_schema.tables where table_schema = ? and table_name in (${group.map(() => "?")})`,
          schema,
          ...group.map(({ path }) => path[1] ?? ""),
        );
        const byName = new Map(found.map((row) => [row[0], row]));
        for (const relation of group) {
          const [, count, type, comment] = byName.get(relation.path[1]) ?? [];
          Object.assign(relation, factsOf(type, comment), { rows: rowEstimate(count) });
        }
      }
    },
    async columns(relation) {
      const found = await rows(
        `select column_name, column_type, is_nullable, column_default, extra, column_comment, generation_expression
        from information_schema.columns where ${ONE_TABLE} order by ordinal_position`,
        ...relation.path,
      );
      if (found.length > 0) return found.map((row) => columnOf(row, names, isMariadb));
      const shown = await show("full columns", relation);
      return shown.map((row) =>
        columnOf(
          [0, 1, 3, 5, 6, 8].map((at) => row[at] ?? null),
          names,
          false,
        ),
      );
    },
    async details(relation) {
      const { path, kind } = relation;
      if (kind === "view") {
        const [[text] = []] = await rows(
          `select view_definition from information_schema.views where ${ONE_TABLE}`,
          ...path,
        );
        return text ? { definition: String(text) } : {};
      }
      const hasExpressions = !isMariadb && Number.parseInt(String(version), 10) >= 8;
      const parts =
        relation.id === TEMPORARY
          ? (await show("index", relation)).map((row) => [2, 1, 4, 14].map((at) => row[at] ?? null))
          : await rows(
              `select index_name, non_unique, column_name, ${hasExpressions ? "expression" : "null"}
              from information_schema.statistics where ${ONE_TABLE} order by index_name, seq_in_index`,
              ...path,
            );
      const indexes = groupRows(parts, 1).map((index) => ({
        isPrimary: index[0][0] === "PRIMARY",
        isPlain: index.every(([, , column]) => column !== null),
        index: {
          name: names.quote(index[0][0]),
          columns: index.map(([, , column, expression]) =>
            column === null ? String(expression) : names.quote(column),
          ),
          unique: Number(index[0][1]) === 0,
        },
      }));
      const others = indexes.filter(({ isPrimary }) => !isPrimary);
      const order = "order by table_schema, table_name, constraint_name, ordinal_position";
      const outgoing = await rows(
        `${KEY_COLUMNS} where ${ONE_TABLE} and referenced_table_name is not null ${order}`,
        ...path,
      );
      const keysWhere = (condition: string, ...params: Value[]) =>
        rows(
          `${KEY_COLUMNS} where ${condition} and referenced_table_schema = ? and referenced_table_name = ? ${order}`,
          ...params,
          ...path,
        );
      const { found: incoming, warnings } = isMariadb
        ? await searchIncomingKeys({ rows, own: OWN, keysWhere }, path)
        : { found: await keysWhere(OWN), warnings: [] };
      const isSame = (row: Value[]) => Number(caseSetting) !== 0 || (row[3] === path[0] && row[4] === path[1]);
      return {
        primaryKey: indexes.find(({ isPrimary }) => isPrimary)?.index.columns ?? [],
        uniqueKeys: others.filter(({ index, isPlain }) => index.unique && isPlain).map(({ index }) => index.columns),
        indexes: others.map(({ index }) => index),
        foreignKeys: keysOf(outgoing),
        referencedBy: keysOf(incoming.filter(isSame)),
        warnings,
      };
    },
  };
}

/** The comment of a view is the word VIEW, or an error. */
function factsOf(type: Value | undefined, comment: Value | undefined): Pick<Relation, "kind" | "comment"> {
  return String(type).endsWith("VIEW") ? { kind: "view" } : { kind: "table", comment: optionalText(comment) };
}

/** MariaDB gives a default as SQL. MySQL gives the bare value, and marks an expression in `extra`. */
function columnOf([name, type, nullable, value, extra, comment, expression]: Value[], names: Names, isSql: boolean) {
  const isBare =
    !isSql &&
    !/DEFAULT_GENERATED/.test(String(extra)) &&
    !/^(\w*int|dec|float|double|bit|\w*binary)/.test(String(type));
  const text = value === null || (isSql && value === "NULL") ? undefined : String(value);
  return present<TableColumn>({
    name: names.quote(name),
    type: String(type),
    nullable: nullable === "YES",
    default: text !== undefined && isBare ? `'${text.replace(/['\\]/g, "$&$&")}'` : text,
    generated: optionalText(expression) ?? /auto_increment|on update .*/i.exec(String(extra))?.[0],
    comment: optionalText(comment),
    values: enumValues(String(type), true),
  });
}
