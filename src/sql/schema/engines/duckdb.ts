import { DIALECTS } from "../../lex.js";
import type { Value } from "../../types.js";
import { type CatalogSession, type EngineCatalog, jsonList, optionalText, present, rowEstimate } from "../catalog.js";
import { Names } from "../names.js";
import { enumValues, firstList } from "../sql-lists.js";
import type { TableColumn } from "../types.js";

const KEYWORDS = "select keyword_name from system.main.duckdb_keywords() where keyword_category <> 'unreserved'";
const IN_SCHEMA = "database_name = ? and schema_name = ?";
const RELATIONS = `select database_name, schema_name, table_name as name, 'table' as kind, estimated_size, comment, internal
  from system.main.duckdb_tables()
  union all select database_name, schema_name, view_name, 'view', null, comment, internal from system.main.duckdb_views()`;

export async function openCatalog(session: CatalogSession): Promise<EngineCatalog> {
  const rows = async (sql: string, ...params: Value[]) => (await session.read(sql, params)).rows;
  const keywords = new Set((await rows(KEYWORDS)).flat().map(String));
  const names = new Names({ quote: '"', keywords, ignoresCase: "always" });
  return {
    names,
    async relations(named) {
      const found = await rows(
        `select database_name, schema_name, name, kind, estimated_size, comment,
          in_search_path(database_name, schema_name), database_name in (current_database(), 'system')
        from (${RELATIONS}) where ${named ? `lower(name) in (${named.map(() => "lower(?)")})` : "not internal"}
        order by database_name <> 'temp', database_name <> current_database(), schema_name <> current_schema()`,
        ...(named ?? []),
      );
      const taken = new Set<string>();
      return found.map(([database, schema, name, kind, size, comment, isInPath, isCurrent]) => {
        const key = String(name).toLowerCase();
        const isVisible = isInPath && !taken.has(key);
        // A temporary table also hides `main.name`.
        const isHidden = isInPath && !isVisible;
        if (isVisible) taken.add(key);
        return {
          path: [String(database), String(schema), String(name)],
          partsNeeded: isVisible ? 1 : isCurrent && !isHidden ? 2 : 3,
          kind: kind === "view" ? "view" : "table",
          rows: rowEstimate(size),
          comment: optionalText(comment),
        };
      });
    },
    searchColumns: (text) =>
      rows(
        `select database_name, schema_name, table_name, column_name from system.main.duckdb_columns()
        where not internal and contains(lower(concat(column_name, chr(10), comment)), lower(?)) order by column_index`,
        text,
      ),
    async columns({ path }) {
      const found = await rows(
        `select column_name, data_type, is_nullable, column_default, generation_expression, comment
        from system.main.duckdb_columns() where ${IN_SCHEMA} and table_name = ? order by column_index`,
        ...path,
      );
      return found.map(([name, type, nullable, value, expression, comment]) =>
        present<TableColumn>({
          name: names.quote(name),
          type: String(type),
          nullable: nullable === true,
          default: expression ? undefined : optionalText(value),
          generated: optionalText(expression),
          comment: optionalText(comment),
          values: enumValues(String(type), false),
        }),
      );
    },
    async details({ path, partsNeeded, kind }) {
      if (kind === "view") {
        const [[sql] = []] = await rows(
          `select sql from system.main.duckdb_views() where ${IN_SCHEMA} and view_name = ?`,
          ...path,
        );
        return sql ? { definition: String(sql) } : {};
      }
      const [database = "", schema = "", table = ""] = path;
      // A foreign key cannot leave its schema.
      const found = await rows(
        `select constraint_type, table_name, constraint_column_names, referenced_table, referenced_column_names
        from system.main.duckdb_constraints()
        where ${IN_SCHEMA} and (table_name = ? or lower(referenced_table) = lower(?)) order by table_name, constraint_index`,
        ...path,
        table,
      );
      const isThis = (name: Value | undefined) => String(name).toLowerCase() === table.toLowerCase();
      const nameOf = (name: Value | undefined) =>
        names.of({ path: [database, schema, isThis(name) ? table : String(name)], partsNeeded });
      const ofType = (wanted: string) => found.filter(([type]) => type === wanted);
      const columnsOf = (row: Value[]) => jsonList(row[2]).map(names.quote);
      const keyOf = (row: Value[]) => ({
        table: nameOf(row[1]),
        columns: columnsOf(row),
        referencedTable: nameOf(row[3]),
        referencedColumns: jsonList(row[4]).map(names.quote),
      });
      const created = await rows(
        `select index_name, is_unique, sql from system.main.duckdb_indexes() where ${IN_SCHEMA} and table_name = ? order by 1`,
        ...path,
      );
      const indexes = created.map(([name, unique, sql]) => ({
        name: names.quote(name),
        columns: firstList(String(sql), DIALECTS.duckdb).items,
        unique: unique === true,
      }));
      const keys = indexes.filter(
        ({ unique, columns }) => unique && columns.every((column) => /^("|[^(]*$)/.test(column)),
      );
      return {
        primaryKey: ofType("PRIMARY KEY").flatMap(columnsOf),
        uniqueKeys: [...ofType("UNIQUE").map(columnsOf), ...keys.map(({ columns }) => columns)],
        foreignKeys: ofType("FOREIGN KEY")
          .filter((row) => isThis(row[1]))
          .map(keyOf),
        referencedBy: ofType("FOREIGN KEY")
          .filter((row) => isThis(row[3]))
          .map(keyOf),
        indexes,
      };
    },
  };
}
