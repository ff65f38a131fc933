// Reads the workspace's information_schema, which has no views of foreign keys or indexes.
import type { Value } from "../../types.js";
import {
  type CatalogSession,
  type EngineCatalog,
  optionalText,
  present,
  type Relation,
  rowEstimate,
} from "../catalog.js";
import { Names } from "../names.js";
import type { TableColumn, TableKind } from "../types.js";

const KINDS: Record<string, TableKind> = {
  VIRTUAL_VIEW: "view",
  VIEW: "view",
  MATERIALIZED_VIEW: "materialized view",
  EXTERNAL_TABLE: "foreign table",
};
const OWN = "lower(table_schema) <> 'information_schema'";
const INCOMPLETE =
  "ClickZetta's information_schema has no foreign keys, unique keys, indexes or defaults. SHOW CREATE TABLE gives them.";

export async function openCatalog(session: CatalogSession): Promise<EngineCatalog> {
  const rows = async (sql: string, ...params: Value[]) => (await session.read(sql, params)).rows;
  const names = new Names({ quote: "`", keywords: undefined, ignoresCase: "always" });
  const isTrue = (value: Value | undefined) => /^(true|yes|1)$/i.test(String(value));
  // Each read is a job, so the columns are read once for both of their uses.
  const known = new Map<Relation, Value[][]>();
  async function columnRows(relation: Relation): Promise<Value[][]> {
    const sql = `select column_name, data_type, is_nullable, \`comment\`, is_primary_key from information_schema.columns
      where table_schema = ? and table_name = ?`;
    const found = known.get(relation) ?? (await rows(sql, ...relation.path.slice(1)));
    known.set(relation, found);
    return found;
  }
  return {
    names,
    async relations(named) {
      const found = await rows(
        `select table_catalog, table_schema, table_name, table_type, row_count, \`comment\`, current_schema()
        from information_schema.tables where ${named ? `lower(table_name) in (${named.map(() => "lower(?)")})` : OWN}`,
        ...(named ?? []),
      );
      return found.map(([workspace, schema, name, type, count, comment, current]) => {
        const kind = KINDS[String(type)] ?? "table";
        return {
          path: [String(workspace), String(schema), String(name)],
          partsNeeded: schema === current ? 1 : 2,
          kind,
          rows: kind === "view" ? null : rowEstimate(count),
          comment: optionalText(comment),
        };
      });
    },
    searchColumns: (text) =>
      rows(
        `select table_catalog, table_schema, table_name, column_name from information_schema.columns
        where ${OWN} and (instr(lower(column_name), lower(?)) > 0 or instr(lower(\`comment\`), lower(?)) > 0)`,
        text,
        text,
      ),
    async columns(relation) {
      return (await columnRows(relation)).map(([name, type, nullable, comment]) =>
        present<TableColumn>({
          name: names.quote(name),
          type: String(type),
          nullable: isTrue(nullable),
          comment: optionalText(comment),
        }),
      );
    },
    async details(relation) {
      const primaryKey = (await columnRows(relation))
        .filter((row) => isTrue(row[4]))
        .map(([name]) => names.quote(name));
      return { primaryKey, warnings: [{ code: "SCHEMA_INCOMPLETE", message: INCOMPLETE }] };
    },
  };
}
