import { existsSync } from "node:fs";
import ms from "ms";
import { readText } from "../../core/text.js";
import { duration, size } from "../../core/units.js";
import { DEFAULT_FROZEN_MS } from "../../leases/lease.js";
import type { MaterializeMode } from "../../sql/materialize/types.js";
import { DEFAULT_LOCAL_TIMEOUT_MS, DEFAULT_SERVER_TIMEOUT_MS } from "../../sql/open.js";
import type { OpenOptions, RowOptions } from "../../sql/types.js";
import {
  choice,
  type Flag,
  HELP_FLAG,
  LEASE_FLAGS,
  leaseOptionsOf,
  type ParsedFlags,
  parseFlags,
  refuseEmpty,
  usageError,
} from "../flags.js";

const TABLE_MAX_ROWS = 1000;
const MAX_SQL_BYTES = 16 * 1024 * 1024;
const DEFAULT_DB = "duckdb::memory:";
const DEFAULT_SCRATCH = "scratch.duckdb";
const MIN_MEMORY_BYTES = 1024 * 1024;
const TIMEOUTS = `${ms(DEFAULT_SERVER_TIMEOUT_MS)}, or ${ms(DEFAULT_LOCAL_TIMEOUT_MS)} for a local database`;
const MODES = ["create", "replace", "append"] as const;
const FORMATS = ["table", "json", "csv"] as const;
const JOB_FLAGS = ["status", "result", "cancel"] as const;

const FLAGS = {
  db: { value: "URL|NAME", help: "the database's URL, or its name in the config file (default: DuckDB in memory)" },
  file: { value: "FILE", help: "read the SQL from this file, or from stdin if FILE is -" },
  param: { value: "VALUE", multiple: true, help: "bind the next parameter, such as $1 or ?" },
  tables: { help: "list the tables, or those that have TEXT in a name, a column or a comment" },
  describe: { value: "NAME", help: "show the columns, keys and indexes of a table, a view or a data file" },
  write: { help: "allow writes" },
  timeout: { value: "TIME", help: `the limit for each statement, or "none" (default: ${TIMEOUTS})` },
  format: { value: "FORMAT", help: "table, json or csv (default: table on a terminal, and otherwise json)" },
  json: { help: "the same as --format json" },
  "max-rows": {
    value: "N",
    help: `cut each result after this many rows (default: ${TABLE_MAX_ROWS} for a table, and otherwise no limit)`,
  },
  "max-bytes": {
    value: "SIZE",
    help: "cut each result at this size (default: 16MiB for a table, and otherwise no limit)",
  },
  output: { value: "FILE", help: "save the rows to this .csv, .tsv, .jsonl, .json or .parquet file" },
  overwrite: { help: "let --output replace the file" },
  exact: { help: "in CSV, put no apostrophe before text that a spreadsheet would run" },
  into: { value: "TABLE", help: "copy the rows to this table of the scratch file" },
  scratch: { value: "FILE", help: `the DuckDB file for --into (default: ${DEFAULT_SCRATCH})` },
  mode: { value: "MODE", help: "whether --into is to create, replace or append to the table (default: create)" },
  "memory-limit": { value: "SIZE", help: "limit DuckDB's memory (default: a quarter of the machine's)" },
  "dry-run": { help: "have the engine check each statement, and run none" },
  "frozen-after": {
    value: "TIME",
    help: `cancel the query if hawser is suspended for this long, or "none" (default: ${ms(DEFAULT_FROZEN_MS)})`,
  },
  ...LEASE_FLAGS,
  detach: { help: "ClickZetta only: submit the query, print its job id and exit" },
  status: { value: "ID", help: "show a job's state" },
  result: { value: "ID", help: "wait for a job, and print its rows" },
  cancel: { value: "ID", help: "cancel a job, and confirm that it is over" },
  help: HELP_FLAG,
} as const;

const INTRO = `Usage:
  hawser sql [--db URL|NAME] [FLAGS] 'SQL'
  hawser sql [--db URL|NAME] [FLAGS] --file FILE
  hawser sql [--db URL|NAME] --output FILE [FLAGS] 'SQL'
  hawser sql [--db URL|NAME] --into TABLE [FLAGS] 'SQL'
  hawser sql [--db URL|NAME] --tables [TEXT] | --describe NAME
  hawser sql --db URL|NAME --status ID | --result ID | --cancel ID

Runs SQL, which is read-only without --write. However hawser ends, the query
stops with it.

A URL is duckdb:PATH or sqlite:PATH, or begins with postgres://, mysql:// or
clickzetta://. With no --db, DuckDB reads CSV, Parquet and JSON files:

  hawser sql "select count(*) from 'sales.csv'"`;

const NOTES = `With --into, a copy over --max-rows (2000000) or --max-bytes (256MiB) fails.

Exit code: 0 done; 1 a statement failed; 124 timed out; 125 any other failure;
128+n ended by signal n.`;

export const HELP = { intro: INTRO, flags: FLAGS, notes: NOTES };

export type FormatName = (typeof FORMATS)[number];
type SqlArguments = ParsedFlags<typeof FLAGS>;
type SqlSource = { text: string } | { file: string };

export interface Into {
  table: string;
  mode: MaterializeMode | undefined;
  scratch: string;
}

export interface OutputFile {
  path: string;
  overwrite: boolean | undefined;
}

export interface SqlRequest {
  db: string;
  task:
    | { is: "run" | "dry-run" | "detach"; source: SqlSource }
    | { is: (typeof JOB_FLAGS)[number]; jobId: string }
    | { is: "tables" | "describe"; text: string };
  into: Into | undefined;
  output: OutputFile | undefined;
  params: string[];
  open: OpenOptions;
  limits: Pick<RowOptions, "maxRows" | "maxBytes">;
}

/** SQL may begin with a `--` comment. Such an argument has white space in it, and a flag does not. */
export function parseSqlFlags(args: string[]): SqlArguments {
  const flagOf = (arg = "") => Object.entries<Flag>(FLAGS).find(([name]) => arg === `--${name}`)?.[1];
  const isSql = (arg: string, at: number) =>
    /^--.*\s/.test(arg) && !flagOf(arg.split("=", 1)[0])?.value && !flagOf(args[at - 1])?.value;
  const flags = args.filter((arg, at) => !isSql(arg, at));
  const { values, operands } = parseFlags("sql", flags, FLAGS);
  return { values, operands: [...args.filter(isSql), ...operands], rest: undefined };
}

/** Works on arguments that cannot be parsed too, because the error about them needs a format. */
export function asksForJson(args: string[]): boolean {
  return args.some((arg, at) => arg === "--json" || /^--format(=| )json( |$)/i.test(`${arg} ${args[at + 1]}`));
}

export function formatOf({ values }: SqlArguments): FormatName {
  const format = choice("--format", values.format, FORMATS);
  if (values.json && format && format !== "json") throw usageError(`Give --json or --format ${format}, not both.`);
  return format ?? (values.json || !process.stdout.isTTY ? "json" : "table");
}

export function requestOf(parsed: SqlArguments, format: FormatName): SqlRequest {
  const { values } = parsed;
  const task = taskOf(parsed);
  if (values.db === undefined && (task.is === "detach" || "jobId" in task)) {
    throw usageError(`--${task.is} needs a database. Give one with --db URL, or --db NAME.`);
  }
  const into = intoOf(parsed, task, format);
  const output = outputOf(parsed, task, format);
  const memoryLimitBytes = size("--memory-limit", values["memory-limit"], Number.MAX_SAFE_INTEGER);
  if ((memoryLimitBytes ?? Infinity) < MIN_MEMORY_BYTES) throw usageError("--memory-limit must be at least 1MiB.");
  if (task.is !== "run" && task.is !== "result") {
    const rowFlag =
      format === "csv"
        ? "format csv"
        : (["max-rows", "max-bytes"] as const).find(
            (name) => values[name] && !(task.is === "tables" && name === "max-rows"),
          );
    if (rowFlag) throw usageError(`--${task.is} prints no rows, so it does not go with --${rowFlag}.`);
  }
  const isTable = format === "table" && task.is !== "tables" && !into && !output;
  return {
    db: values.db ?? DEFAULT_DB,
    task,
    into,
    output,
    params: values.param ?? [],
    open: {
      write: values.write,
      memoryLimitBytes,
      timeoutMs: duration("--timeout", values.timeout, 1),
      frozenMs: duration("--frozen-after", values["frozen-after"], 1),
      ...leaseOptionsOf(values),
    },
    limits: {
      maxRows: rowLimit(values["max-rows"]) ?? (isTable ? TABLE_MAX_ROWS : undefined),
      maxBytes: size("--max-bytes", values["max-bytes"]),
    },
  };
}

export async function readSql(source: SqlSource): Promise<string> {
  if ("text" in source) return source.text;
  const label = source.file === "-" ? "the SQL on stdin" : `the SQL file ${source.file}`;
  const sql = await readText(source.file === "-" ? process.stdin : { path: source.file }, label, MAX_SQL_BYTES);
  if (sql.includes("\0")) throw usageError(`Cannot read ${label}: it has a NUL character. Save it as UTF-8 text.`);
  return sql;
}

function intoOf({ values }: SqlArguments, task: SqlRequest["task"], format: FormatName): Into | undefined {
  const { into: table, scratch = DEFAULT_SCRATCH } = values;
  if (table === undefined) {
    const stray = (["scratch", "mode"] as const).find((name) => name in values);
    if (stray) throw usageError(`--${stray} needs --into TABLE.`);
    return undefined;
  }
  if (task.is !== "run") throw usageError(`Give --into or --${task.is}, not both.`);
  if (format === "csv") throw usageError("--into prints no rows, so it does not go with --format csv.");
  if (/^duckdb:|\.duckdb$/i.test(table)) throw usageError("--into takes a table's name. Give the file with --scratch.");
  if (/^sqlite:|^\w+:\/\//i.test(scratch.replace(/^duckdb:/i, "")))
    throw usageError("--into copies only into DuckDB. Give --scratch the path of a DuckDB file.");
  refuseEmpty(values, "into", "scratch");
  return { table, mode: choice("--mode", values.mode, MODES), scratch: scratch.replace(/^duckdb:/i, "") };
}

function outputOf({ values }: SqlArguments, task: SqlRequest["task"], format: FormatName): OutputFile | undefined {
  const { output: path, overwrite } = values;
  if (path === undefined) {
    if (overwrite) throw usageError("--overwrite needs --output FILE.");
    if (values.exact && format !== "csv") throw usageError("--exact needs --output FILE or --format csv.");
    return undefined;
  }
  const other = values.into === undefined ? task.is : "into";
  if (other !== "run") throw usageError(`Give --output or --${other}, not both.`);
  if (format === "csv")
    throw usageError("The extension of --output chooses the file's format. Leave out --format csv.");
  return { path, overwrite };
}

function taskOf({ values, operands }: SqlArguments): SqlRequest["task"] {
  const [is = "run", other] = (["dry-run", "detach", "tables", "describe", ...JOB_FLAGS] as const).filter(
    (name) => name in values,
  );
  if (other) throw usageError(`Give --${is} or --${other}, not both.`);
  const [text, extra] = operands;
  const { file } = values;
  if (is === "tables" || is === "describe") {
    if ((file ?? values.param ?? (is === "tables" ? extra : text)) !== undefined)
      throw usageError(
        `--${is} takes one ${is === "tables" ? "text to search for" : "name"}, and no SQL or --param. Quote it if it has spaces.`,
      );
    return { is, text: values.describe ?? text ?? "" };
  }
  if (is === "status" || is === "result" || is === "cancel") {
    if ((text ?? file ?? values.param) !== undefined)
      throw usageError(`--${is} takes a job's id, and no SQL or --param.`);
    return { is, jobId: values[is] ?? "" };
  }
  // The message does not quote the extra argument, which may be a URL with a password.
  if (extra !== undefined) throw usageError("The SQL must be one quoted argument. Write: hawser sql --db URL 'SQL'");
  if (text !== undefined && file !== undefined) throw usageError("Give the SQL or --file, not both.");
  if (/^\S+\.sql$/i.test(text ?? "") && existsSync(text ?? ""))
    throw usageError(`${text} is a file, not SQL. Write: hawser sql --file ${text}`);
  if (text !== undefined && text !== "-") return { is, source: { text } };
  if ((text ?? file) === undefined && process.stdin.isTTY) {
    throw usageError("There is no SQL. Give it as an argument, with --file FILE, or on stdin.");
  }
  return { is, source: { file: file ?? "-" } };
}

function rowLimit(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (/^\d+$/.test(text)) return Number(text);
  throw usageError(`--max-rows needs a whole number, such as 100, but got "${text}".`);
}
