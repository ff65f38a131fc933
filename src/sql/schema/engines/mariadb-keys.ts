// Finds the foreign keys that point to a table. MariaDB opens every table to answer that, which takes seconds on a large
// server. So this file asks InnoDB's dictionary if the user may, and otherwise tries the likeliest tables for a while.
import type { Warning } from "../../../core/errors.js";
import type { Value } from "../../types.js";
import { groupRows, unlessFailed } from "../catalog.js";

const MAX_OPENED_AT_ONCE = 200;
const SEARCH_MS = 500;
const PLAIN = /^\w+\/\w+$/;

export interface KeySearch {
  rows(sql: string, ...params: Value[]): Promise<Value[][]>;
  /** The condition that leaves out the server's own schemas. */
  own: string;
  /** Reads the wanted keys of the tables that meet a condition. */
  keysWhere(condition: string, ...params: Value[]): Promise<Value[][]>;
}

export async function searchIncomingKeys(search: KeySearch, path: string[]) {
  const { rows, own, keysWhere } = search;
  const until = performance.now() + SEARCH_MS;
  const [[count] = []] = await rows(`select count(table_name) from information_schema.tables where ${own}`);
  if (Number(count) <= MAX_OPENED_AT_ONCE) return { found: await keysWhere(own), warnings: [] };
  const certain = await fromDictionary(search, path);
  const candidates = certain ?? (await likeliestFirst(search, path));
  const found: Value[][] = [];
  let tried = 0;
  while (tried < candidates.length && (certain || tried === 0 || performance.now() < until)) {
    const batch = candidates.slice(tried, tried + MAX_OPENED_AT_ONCE);
    for (const group of groupRows(batch, 1)) {
      const tables = group.map(([, table = null]) => table);
      const condition = `table_schema = ? and table_name in (${tables.map(() => "?")})`;
      found.push(...(await keysWhere(condition, group[0][0] ?? null, ...tables)));
    }
    tried += batch.length;
  }
  const message = `Only the likeliest ${tried} of ${candidates.length} tables were searched for keys that point to this one. For all of them, grant the user PROCESS, or query information_schema.key_column_usage, which is slow.`;
  const warnings: Warning[] = tried < candidates.length ? [{ code: "SCHEMA_INCOMPLETE", message }] : [];
  return { found, warnings };
}

/** The dictionary needs the PROCESS privilege, and encodes any name that is not plain. */
async function fromDictionary({ rows }: KeySearch, path: string[]): Promise<Value[][] | undefined> {
  const name = path.join("/");
  if (!PLAIN.test(name)) return undefined;
  const sql = "select distinct for_name from information_schema.innodb_sys_foreign where ref_name = ?";
  const names = (await rows(sql, name).catch(unlessFailed))?.flat().map(String);
  return names?.every((other) => PLAIN.test(other)) ? names.map((other) => other.split("/")) : undefined;
}

/** A foreign key always has an index, and its column is often named after the table that it points to. */
function likeliestFirst({ rows, own }: KeySearch, [schema = "", table = ""]: string[]): Promise<Value[][]> {
  return rows(
    `select table_schema, table_name from information_schema.columns where ${own} and column_key <> ''
    group by binary table_schema, binary table_name, table_schema, table_name
    order by max(locate(?, column_name) > 0) desc, max(column_key = 'MUL') desc, table_schema = ? desc, count(*) desc`,
    table.replace(/(ie|e)?s$/, ""),
    schema,
  );
}
