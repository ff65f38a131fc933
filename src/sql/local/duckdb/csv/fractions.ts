// DuckDB takes the types from a sample, and silently rounds a later fraction in a column that it took for integers.
// No option turns that off, and `sample_size = -1` takes four times as long as the one scan here, which is cached.
import { statSync } from "node:fs";
import { availableParallelism } from "node:os";
import type { Connection } from "@duckdb/node-bindings";
import { identifier, literal } from "../../../quote.js";
import { interruptible } from "../execute.js";
import { wordsOf } from "../references.js";
import { queryRows } from "../results.js";
import type { Damage, Misread } from "./damage.js";
import { cached } from "./inspection.js";
import { endsOf, SAMPLE_ROWS } from "./regular.js";
import type { CsvScan } from "./scans.js";

const MIN_CHECK_MS = 5000;
/** The check may take this many times as long as the statement did. */
const MAX_SLOWDOWN = 3;
/** No core reads CSV faster, so a quicker statement, such as one with a LIMIT, read only the start of its files. */
const MAX_BYTES_PER_CORE_MS = 1_000_000;
const FILE_COLUMN = "hawser_file";

export interface LongScan {
  scan: CsvScan;
  files: string[];
  /** How long the statement took. It is `undefined` before the statement has run. */
  statementMs: number | undefined;
}

/** Whether the statement may read rows that DuckDB did not sample. */
export function mayPassSample({ scan, files, statementMs = Infinity }: LongScan): boolean {
  const stats = files.map((file) => statSync(file, { throwIfNoEntry: false }));
  if (!stats.every((one) => one?.isFile())) return false;
  const bytes = stats.reduce((sum, one) => sum + (one?.size ?? 0), 0);
  if (bytes > statementMs * availableParallelism() * MAX_BYTES_PER_CORE_MS) return false;
  if (scan.options.has("sample_size")) return scan.options.get("sample_size") !== "-1";
  return scan.options.has("compression") || files.some(mayBeLong);
}

function mayBeLong(file: string): boolean {
  if (/\.(gz|zst)$/i.test(file)) return true;
  if (statSync(file).size < 2 * SAMPLE_ROWS) return false;
  const { head, isWhole } = endsOf(file);
  return !isWhole || head.split(/\r\n?|\n/, SAMPLE_ROWS).length === SAMPLE_ROWS;
}

/** Resolves to the values that DuckDB rounds, or to a message that there was no time to find out. */
export async function findRounded(connection: Connection, long: LongScan, signal: AbortSignal): Promise<Misread[]> {
  const { scan, files, statementMs } = long;
  // A check that comes first is a part of the statement, and has the statement's own timeout.
  const timeout =
    statementMs === undefined
      ? signal
      : AbortSignal.timeout(Math.ceil(Math.max(MIN_CHECK_MS, MAX_SLOWDOWN * statementMs)));
  const work = () => interruptible(connection, AbortSignal.any([signal, timeout]), () => search(connection, long));
  try {
    return await cached(files, ["fractions", ...scan.options], work);
  } catch (error) {
    if (!timeout.aborted) throw error;
    const message = `${scan.source} took too long to check for fractions, which DuckDB rounds in a column that begins with whole numbers. To be sure, give read_csv sample_size = -1.`;
    return [{ message, damages: [], files }];
  }
}

async function search(connection: Connection, { scan: { source, options }, files }: LongScan): Promise<Misread[]> {
  const call = (from: string, changed: Record<string, string> = {}) =>
    `read_csv(${[from, ...[...new Map([...options, ...Object.entries(changed)])].map((pair) => pair.join(" = "))].join(", ")})`;
  const typesWith = (names: string[]) =>
    `{${[options.get("types")?.slice(1, -1) ?? [], names.map((name) => `${literal(name)}: 'DOUBLE'`)].flat().join(", ")}}`;
  const list = `[${files.map((file) => literal(file))}]`;
  const pinned = wordsOf(options.get("types") ?? "").map(({ name }) => name);
  const described = await queryRows(
    connection,
    `describe from system.main.${call(list, { hive_partitioning: "false" })}`,
  );
  const names = described.flatMap(([name = "", type]) =>
    type === "BIGINT" && !pinned.includes(name.toLowerCase()) ? name : [],
  );
  if (names.length === 0) return [];
  // A value that is no number is the statement's own error, if it reads that column.
  const exact = call(list, { types: typesWith(names), ignore_errors: "true", filename: literal(FILE_COLUMN) });
  const hasFraction = (name: string) => `${identifier(name)} <> system.main.trunc(${identifier(name)})`;
  const firsts = names.flatMap((name) =>
    [identifier(name), FILE_COLUMN].map((value) => `first(${value}) filter (${hasFraction(name)})`),
  );
  const [row = []] = await queryRows(
    connection,
    `select ${firsts} from system.main.${exact} where ${names.map(hasFraction).join(" or ")}`,
  );
  const rounded = names
    .map((name, at) => ({ name, value: row[2 * at], file: row[2 * at + 1] }))
    .filter(({ value }) => value !== "null");
  if (rounded.length === 0) return [];
  const causes = rounded.map(
    ({ name, value, file }) =>
      `${file}: Column ${JSON.stringify(name)} has ${value}, which DuckDB rounds, because the rows that it sampled have only whole numbers.`,
  );
  const remedy = call(source, { types: typesWith(rounded.map(({ name }) => name)) });
  const damages = rounded.map(({ name }): Damage => ({ to: "values", column: name, late: true }));
  return [{ message: [...causes, `Read it with: ${remedy}`].join("\n"), damages, files }];
}
