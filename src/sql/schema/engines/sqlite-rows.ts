// SQLite keeps no count of rows. A small table is counted, and a larger one has an estimate only after ANALYZE.
import { identifier } from "../../quote.js";
import { type CatalogSession, groupBy, type Relation, rowEstimate } from "../catalog.js";

const MAX_COUNTED_IN_TABLE = 100_000;
const MAX_COUNTED_IN_ALL = 1_000_000;
const TABLES_IN_QUERY = 250;

export async function estimateRows({ read }: CatalogSession, relations: Relation[]): Promise<void> {
  // A view and a virtual table have no page of their own, and may take any time to give a row.
  const stored = relations.filter(({ id }) => Number(id) > 0);
  const limit = Math.min(MAX_COUNTED_IN_TABLE, Math.ceil(MAX_COUNTED_IN_ALL / stored.length));
  for (let from = 0; from < stored.length; from += TABLES_IN_QUERY) {
    const some = stored.slice(from, from + TABLES_IN_QUERY);
    const counts = some.map(
      ({ path }) => `(select count(*) from (select 1 from ${path.map(identifier).join(".")} limit ${limit}))`,
    );
    const [found = []] = (await read(`select ${counts}`)).rows;
    for (const [at, relation] of some.entries()) relation.rows = found[at] === limit ? null : rowEstimate(found[at]);
  }
  const large = stored.filter(({ rows }) => rows === null);
  for (const [schema, group] of groupBy(large, ({ path }) => identifier(path[0] ?? ""))) {
    if ((await read(`select 1 from ${schema}.sqlite_schema where name = 'sqlite_stat1'`)).rows.length === 0) continue;
    // A figure below the rows that were just counted is known to be stale.
    const { rows } = await read(
      `select tbl, max(cast(stat as integer)) as size from ${schema}.sqlite_stat1 group by tbl having size >= ${limit}`,
    );
    const sizes = new Map(rows.map(([table, size]) => [table, size]));
    for (const relation of group) relation.rows = rowEstimate(sizes.get(relation.path[1]));
  }
}
