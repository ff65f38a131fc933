// Has DuckDB read the start of a file with every guess turned off, so that the fields are as they were written.
import type { Connection } from "@duckdb/node-bindings";
import { shorten } from "../../../../core/words.js";
import { literal } from "../../../quote.js";
import { queryRows } from "../results.js";
import { times } from "../shapes.js";
import { linesOf } from "./guesses.js";
import type { Reading } from "./reading.js";
import { DELIMITERS, SAMPLE_ROWS } from "./regular.js";

const FIRST_LINES = 50;
const MAX_FIELDS = 400_000;
const MAX_CHARACTERS = 8_000_000;
const MAX_SHOWN = 60;

export interface SampleRow {
  line: number;
  fields: string[];
}

export interface Sample {
  delimiter: string;
  /** The rows of the file, with its title and header, and without empty lines. */
  rows: SampleRow[];
  isWhole: boolean;
}

export async function sampleOf(connection: Connection, { file, options }: Reading): Promise<Sample> {
  const lines = async (select: string, limit: number) =>
    (await queryRows(connection, `select ${select} from ${linesOf(file, options)} limit ${limit}`)).flat();
  const first = await lines("coalesce(line, '')", FIRST_LINES);
  const given = options.get("delim") ?? options.get("sep");
  const delimiter = given
    ? String(await queryRows(connection, `select ${given}`)).replace("\\t", "\t")
    : likelyDelimiter(first);
  // The column to spare shows a line that has too many fields.
  const width = Math.max(1, ...first.map((line) => line.split(delimiter).length)) + 1;
  const lineLength = first.join().length / first.length || 1;
  const limit = Math.ceil(Math.min(SAMPLE_ROWS, MAX_FIELDS / width, MAX_CHARACTERS / lineLength));
  const kept = ["encoding", "compression"].flatMap((name) =>
    options.has(name) ? `, ${name} = ${options.get(name)}` : [],
  );
  const fields = await queryRows(
    connection,
    `select system.main.to_json([*columns(*)]) from system.main.read_csv(${literal(file)}, auto_detect = false, header = false,
      columns = {${times(width, (at) => `c${at}: 'VARCHAR'`)}}, delim = ${literal(delimiter)}, quote = '"', escape = '"', nullstr = chr(1),
      null_padding = true, strict_mode = false, parallel = false, hive_partitioning = false${kept.join("")}) limit ${limit}`,
  );
  const isEmpty = await lines("line is null", 2 * limit);
  let line = 0;
  const rows = fields.map(([json = "[]"]) => {
    while (isEmpty[line] === "true") line++;
    const row = { line: line + 1, fields: (JSON.parse(json) as (string | null)[]).filter((field) => field !== null) };
    line += json.includes("\\n") ? row.fields.join().split("\n").length : 1;
    return row;
  });
  return { delimiter, rows, isWhole: rows.length < limit };
}

/** The sign that the most lines have equally often. DuckDB's own guess needs all lines to agree. */
function likelyDelimiter(lines: string[]): string {
  const score = (sign: string) => {
    const counts = lines.map((line) => line.replace(/"[^"]*"/g, "").split(sign).length).filter((count) => count > 1);
    const usual = mostCommon(counts);
    return counts.filter((count) => count === usual).length;
  };
  return DELIMITERS.reduce((best, sign) => (score(sign) > score(best) ? sign : best));
}

export function mostCommon(numbers: number[]): number {
  const counts = new Map<number, number>();
  for (const number of numbers) counts.set(number, (counts.get(number) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1])[0]?.[0] ?? 0;
}

export function shown(text: string): string {
  return JSON.stringify(shorten(text, MAX_SHOWN));
}
