// Data files, as DuckDB sees them. DuckDB does the listing too, so that whatever confines it also confines the list.
import { HawserError, hasCode, type Warning } from "../../core/errors.js";
import { literal } from "../quote.js";
import { type CatalogSession, rowEstimate } from "./catalog.js";
import type { Names } from "./names.js";
import type { TableDescription } from "./types.js";

const EXTENSIONS = String.raw`\.(csv|tsv|parquet|json|jsonl|ndjson|xlsx)(\.gz|\.zst)?$`;
const DATA_FILE = new RegExp(EXTENSIONS, "i");
const NOT_DATA = String.raw`(^|/)(\.[^/]|node_modules/|(package|package-lock|composer|biome|deno|[jt]sconfig[^/]*)\.json$)`;
const MAX_ENTRIES = 20_000;

/** Returns the path if the text names a data file, with or without quotes. */
export function dataFileOf(text: string): string | undefined {
  const [, quote, inner] = /^(['"])(.*)\1$/s.exec(text) ?? [];
  const path = quote && inner ? inner.replaceAll(quote + quote, quote) : text;
  return DATA_FILE.test(path) ? path : undefined;
}

/** Lists the data files in the directory, and then in the folders directly below it. */
export async function listFiles({ readFiles }: CatalogSession): Promise<{ files: string[]; warnings: Warning[] }> {
  const files: string[] = [];
  const problems = new Set<string>();
  for (const pattern of readFiles ? ["*", "*/*"] : []) {
    const sql = `select count(*), list(file order by file) filter (regexp_matches(file, ?, 'i') and not regexp_matches(file, ?))
      from (select file from glob(${literal(pattern)}) limit ${MAX_ENTRIES})`;
    try {
      const [[seen, found] = []] = (await readFiles?.(sql, [EXTENSIONS, NOT_DATA]))?.rows ?? [];
      for (const file of JSON.parse(String(found ?? "[]")) as string[]) files.push(file.replace(/^\.\//, ""));
      if (seen === MAX_ENTRIES) problems.add(`only ${MAX_ENTRIES} files were looked at`);
    } catch (error) {
      if (!hasCode(error, "QUERY_FAILED", "READ_ONLY")) throw error;
      problems.add("a folder could not be read");
    }
  }
  const message = `The list may lack data files, because ${[...problems].join(" and ")}. To find more: from glob('FOLDER/*.csv').`;
  return { files, warnings: problems.size > 0 ? [{ code: "SCHEMA_INCOMPLETE", message }] : [] };
}

/** Runs a query of the file, so that the columns are those that any other query gets. */
export async function describeFile({ readFiles }: CatalogSession, names: Names, path: string) {
  if (!readFiles) {
    const message = `${literal(path)} looks like a data file, which only DuckDB reads. Leave out --db, or use the scratch database.`;
    throw new HawserError("TABLE_NOT_FOUND", message);
  }
  const name = literal(path);
  const { columns, warnings } = await readFiles(`select * from ${name} limit 0`);
  const isParquet = /\.parquet$/i.test(path);
  const counted = isParquet ? await readFiles(`select sum(num_rows) from parquet_file_metadata(${name})`) : undefined;
  return {
    name,
    kind: "file",
    rows: rowEstimate(counted?.rows[0]?.[0]),
    columns: columns.map((column) => ({ name: names.quote(column.name), type: column.type, nullable: true })),
    warnings,
  } satisfies Partial<TableDescription>;
}
