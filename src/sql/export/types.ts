import type { Warning } from "../../core/errors.js";
import type { Queryable } from "../materialize/types.js";
import type { Progress } from "../types.js";

/** The format of an exported file. `jsonl` has an object on each line, and `json` has an array of those objects. */
export type ExportFormat = "csv" | "tsv" | "jsonl" | "json" | "parquet";

/** The options of `exportQuery`. */
export interface ExportOptions {
  /** The database to read: a URL, the name of a configured connection, or an open database. */
  from: string | Queryable;
  /** The query whose rows are saved. It must be one statement. */
  sql: string;
  /** The values for the placeholders in `sql`. Default: none. */
  params?: unknown[] | undefined;
  /** The file to write. Its extension chooses the format: `.csv`, `.tsv`, `.jsonl`, `.ndjson`, `.json` or `.parquet`. */
  path: string;
  /** Replaces the file if it exists. Default: `false`, with which the call rejects with `FILE_EXISTS`. */
  overwrite?: boolean | undefined;
  /** In CSV and TSV, puts no apostrophe before text that a spreadsheet would run as a formula. Default: `false`. */
  exact?: boolean | undefined;
  /** If the query gives more rows than this, nothing is saved and the call rejects with `TOO_LARGE`. Default: no limit. */
  maxRows?: number | undefined;
  /** The same for the size of the file, and for Parquet also of the values before compression. Default: no limit. */
  maxBytes?: number | undefined;
  /** The time limit of the whole call. Default: the named connection's, or else 5 minutes (2 for DuckDB and SQLite). */
  timeoutMs?: number | undefined;
  /** Aborting this signal stops the export, and the call rejects with `ABORTED`. */
  signal?: AbortSignal | undefined;
  /** Called at each stage, and after each batch of rows. If it throws, the export stops and fails with that error. */
  onProgress?: ((progress: ExportProgress) => void) | undefined;
  /** The folder at which `path` starts, as do relative paths in `sql` on DuckDB and SQLite. Default: the current directory. */
  cwd?: string | undefined;
  /** The config file in which a name in `from` is looked up. Default: the same file as for `open`. */
  config?: string | undefined;
}

/** How far an export has come, as `onProgress` receives it. */
export interface ExportProgress extends Progress {
  /** The current stage: reading the query's rows, or finishing the file after the last row. */
  state: "reading" | "saving";
  /** The number of rows that have been read so far. */
  rows: number;
}

/** The result of `exportQuery`. */
export interface Exported {
  /** The absolute path of the file, with no symbolic link in it. */
  path: string;
  /** The format that the file's extension chose. */
  format: ExportFormat;
  /** The number of rows in the file, without the header. */
  rows: number;
  /** The size of the file. */
  bytes: number;
  /** How many milliseconds the export took. */
  durationMs: number;
  /** The problems that did not fail the export, such as a value that was changed for the sake of spreadsheets. */
  warnings: Warning[];
}
