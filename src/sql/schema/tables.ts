import { literal } from "../quote.js";
import { type CatalogSession, groupBy, present, type Relation } from "./catalog.js";
import { listFiles } from "./files.js";
import { catalogOf, inOrder, sessionWarnings, sqlName } from "./open-catalog.js";
import type { TableList, TableSummary } from "./types.js";

export interface TablesRequest {
  search: string | undefined;
  maxTables: number;
  files: boolean;
}

export async function listTables(
  session: CatalogSession,
  { search, maxTables, files }: TablesRequest,
): Promise<TableList> {
  const catalog = await catalogOf(session);
  const { names } = catalog;
  const all = inOrder(await ((!search && catalog.bareRelations?.()) || catalog.relations()));
  const found = search ? await catalog.searchColumns(search) : [];
  const columns = groupBy(found, (row) => row.slice(0, -1).join("\0"));
  const columnsOf = ({ path }: Relation) => columns.get(path.join("\0"))?.map((row) => names.quote(row.at(-1)));
  const wanted = search?.toLowerCase() ?? "";
  const has = (text = "") => text.toLowerCase().includes(wanted);
  const rankOf = (relation: Relation) => {
    const { path, partsNeeded, comment, isPart } = relation;
    if (!search) return isPart ? -1 : 0;
    // A search for `main` or `public` would otherwise match every table, so a schema that is not shown needs its dot.
    const shown = path.slice(-Math.max(partsNeeded, wanted.includes(".") ? 2 : 1)).join(".");
    const name = path.at(-1)?.toLowerCase();
    return [
      name === wanted,
      has(name),
      has(shown) || has(names.of(relation)),
      has(comment),
      !!columnsOf(relation),
    ].indexOf(true);
  };
  const matches = all
    .map((relation) => ({ relation, rank: rankOf(relation) }))
    .filter(({ rank }) => rank >= 0)
    .sort((a, b) => a.rank - b.rank)
    .map(({ relation }) => relation);
  const shown = matches.slice(0, maxTables);
  await catalog.estimate?.(shown);
  const tables = shown.map((relation) =>
    present<TableSummary>({
      name: sqlName(session, catalog, relation),
      kind: relation.kind,
      rows: relation.rows,
      comment: relation.comment,
      matchingColumns: columnsOf(relation),
    }),
  );
  const listed = files ? await listFiles(session) : { files: [], warnings: [] };
  const paths = listed.files.filter(has);
  for (const path of paths.slice(0, maxTables - tables.length))
    tables.push({ name: literal(path), kind: "file", rows: null });
  const schemaOf = ({ path, partsNeeded }: Relation) =>
    names.of({ path: path.slice(0, -1), partsNeeded: Math.max(partsNeeded - 1, 1) });
  const total = matches.length + paths.length;
  return {
    tables,
    total,
    truncated: tables.length < total,
    schemas: Array.from(groupBy(matches, schemaOf), ([name, { length }]) => ({ name, tables: length })),
    warnings: [...sessionWarnings(session), ...listed.warnings],
  };
}
