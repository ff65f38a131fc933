/// <reference lib="esnext.disposable" preserve="true" />
import type { CancelledLease } from "../core/cancelled.js";
import type { Warning } from "../core/errors.js";
import type { TableDescription, TableList } from "./schema/types.js";

/** One value in a row. It is a number, a boolean or null where JSON holds that exactly, and otherwise a string. */
export type Value = string | number | boolean | null;

/** Says how to read a column's values, in the same way on every engine. Later releases may add kinds. */
export type ColumnKind =
  /** A number, or a string of digits from 2**53 on. */
  | "integer"
  /** A number, or `"NaN"`, `"Infinity"`, `"-Infinity"` or `"-0"`. */
  | "float"
  | "decimal"
  | "boolean"
  | "text"
  /** A string in base64. */
  | "bytes"
  /** JSON text, which is not parsed. */
  | "json"
  | "date"
  | "time"
  /** A date and time with no zone, such as `2024-01-02T03:04:05.123456`. */
  | "timestamp"
  /** A date and time in UTC, such as `2024-01-02T03:04:05.123456Z`. */
  | "instant"
  /** The engine's own text for the value. */
  | "other";

/** One column of a query's result. */
export interface Column {
  /** The column's name. Several columns can have the same name. */
  name: string;
  /** The column's type as the engine names it, such as `numeric(10,2)`. */
  type: string;
  /** How to read the column's values, whatever the engine. */
  kind: ColumnKind;
  /** Set on SQLite if the column holds blobs among other values, so that only some of its strings are base64. */
  mixedBytes?: true;
}

/** One statement of a longer SQL text. */
export interface Statement {
  /** The statement's SQL, without the delimiter that ends it. */
  text: string;
  /** The line of the whole text on which the statement begins, counted from 1. */
  line: number;
}

/** The options that every call of a database takes. */
export interface WaitOptions {
  /** The time limit of the call, or `Infinity` for none. Default: the `timeoutMs` that the database was opened with. */
  timeoutMs?: number | undefined;
  /** Aborting this signal stops the call, which then rejects with `ABORTED`. */
  signal?: AbortSignal | undefined;
  /** Called each time that the call reaches a new stage. If it throws, the call stops and rejects with that error. */
  onProgress?: ((progress: Progress) => void) | undefined;
}

/** The stage that a call has reached. */
export interface Progress {
  /** The stage's name: `queued`, `connecting`, `running`, `cancelling`, or the server's own word. */
  state: string;
  /** The server's id for the running statement, once there is one. */
  jobId: string | undefined;
}

/** The options of a call that returns rows. */
export interface RowOptions extends WaitOptions {
  /** The most rows to return. A longer result is `truncated`. Default: 1,000,000, or no limit with `onRows`. */
  maxRows?: number | undefined;
  /** The most bytes of values to return, counted as UTF-8. Default: 128 MiB, or no limit with `onRows`. */
  maxBytes?: number | undefined;
  /** Receives the rows in batches, so that `rows` stays empty. If it returns a promise, the next batch waits for that. */
  onRows?: ((rows: Value[][], columns: Column[]) => unknown) | undefined;
}

/** The options of `Database.query`. */
export interface QueryOptions extends RowOptions {
  /** The values of the placeholders: `$1` on PostgreSQL, and `?` elsewhere. The SQL must then be one statement. */
  params?: unknown[] | undefined;
  /** Allows only reads, even on a writable database. On a server, this takes a second connection. Default: `false`. */
  readOnly?: boolean | undefined;
  /** On DuckDB and SQLite, the folder in which relative paths in the SQL start. Default: the current directory. */
  cwd?: string | undefined;
  /** On DuckDB and SQLite, the longest wait for a free helper, which `timeoutMs` does not count. Default: 300,000. */
  queueTimeoutMs?: number | undefined;
}

/** The options of `Database.describe`. */
export interface DescribeOptions extends WaitOptions {
  /** On DuckDB, the folder in which the path of a data file starts. Default: the current directory. */
  cwd?: string | undefined;
}

/** The options of `Database.tables`. */
export interface TablesOptions extends DescribeOptions {
  /** Lists only the tables that have this text, in any letter case, in their name, a column's name or a comment. */
  search?: string | undefined;
  /** The most entries to return, or `Infinity`. A longer list is `truncated`. Default: 300. */
  maxTables?: number | undefined;
  /** On DuckDB, also lists the data files in `cwd` and in the folders directly below it. Default: `false`. */
  files?: boolean | undefined;
}

/** The result of a query. If the SQL had several statements, the rows are those of the last. */
export interface QueryResult {
  /** The result's columns. A statement that returns no result set has none. */
  columns: Column[];
  /** The rows, each with one value for each column. It is empty if `onRows` received them. */
  rows: Value[][];
  /** The number of rows in `rows`, or the number that `onRows` received. */
  rowCount: number;
  /** Whether rows were left out because of `maxRows` or `maxBytes`. */
  truncated: boolean;
  /** The option whose limit truncated the result. */
  cutBy?: "maxRows" | "maxBytes";
  /** The number of rows that the statement changed, if the engine reports it. */
  affectedRows?: number;
  /** The number of statements in the SQL. It is absent if there was exactly one. */
  statementCount?: number;
  /** Set if the connection is in a transaction after the query. A `"failed"` transaction can only be rolled back. */
  transaction?: "open" | "failed";
  /** The server's id for the statement. DuckDB and SQLite have none. */
  jobId?: string;
  /** The time that the whole call took. */
  durationMs: number;
  /** On DuckDB and SQLite, the part of `durationMs` that was spent waiting for a helper, or starting one. */
  queuedMs?: number;
  /** On DuckDB and SQLite, the part of `durationMs` that was spent running the SQL. */
  executionMs?: number;
  /** The database's notices and warnings, and hawser's own, in order. */
  warnings: Warning[];
}

/** The state of a job that `Database.detach` submitted. */
export interface JobState {
  /** The server's id for the job. */
  jobId: string;
  /** The server's own word for the job's state, in capitals. */
  state: string;
  /** Whether the job has ended. */
  done: boolean;
  /** How the job ended. It is absent until the job is done. */
  outcome?: "succeeded" | "failed" | "cancelled";
  /** The server's code and message for a job that failed. */
  error?: {
    /** The server's code for the failure. */
    serverCode?: string;
    /** The server's description of the failure. */
    message: string;
  };
}

/** The result of checking one statement without running it. */
export type Check = Statement &
  (
    | {
        /** The engine accepts the statement. */
        status: "ok";
      }
    | {
        /** `unchecked` means that the statement needs an earlier one to have run, or that the engine cannot check it. */
        status: "failed" | "unchecked";
        /** Why the statement failed, or could not be checked. */
        message: string;
        /** The database's code for the failure, such as an SQLSTATE. */
        serverCode?: string;
        /** The place in the whole SQL text that the database points to. */
        position?: Warning["position"];
      }
  );

/** The options of `open`. */
export interface OpenOptions {
  /** Allows statements that write. Default: `false`, which opens the database read-only. */
  write?: boolean | undefined;
  /**
   * The time limit of the login, and the default limit of each call. Default: the named connection's `timeout`, or else
   * 300,000 on a server and 120,000 on DuckDB and SQLite.
   */
  timeoutMs?: number | undefined;
  /** Aborting this signal stops the login. It has no effect on later calls. */
  signal?: AbortSignal | undefined;
  /** The config file that defines named connections. Default: `HAWSER_CONFIG`, or else `~/.config/hawser/config.yaml`. */
  config?: string | undefined;
  /** With `"optional"`, a query is sent even if no supervisor could cancel it after a crash. Default: `"required"`. */
  supervisor?: "required" | "optional" | undefined;
  /** How long this process may be suspended, as by Ctrl-Z, before its query on a server is cancelled. Default: 10,000. */
  frozenMs?: number | undefined;
  /** DuckDB's memory limit in each helper process. Default: a quarter of the memory that this process may use. */
  memoryLimitBytes?: number | undefined;
}

/** An open database, on a server or in a local engine. */
export interface Database extends AsyncDisposable {
  /** The engine's name, such as `postgres` or `duckdb`. */
  readonly engine: string;
  /** The database's URL, without credentials. */
  readonly label: string;
  /** Runs the statements one by one until one fails, and resolves to the result of the last. */
  query(sql: string | Statement, options?: QueryOptions): Promise<QueryResult>;
  /** Splits a SQL text into statements, in the same way as `query`. */
  statements(sql: string): Statement[];
  /** Asks the engine to check each statement, without running any. */
  check(sql: string, options?: WaitOptions): Promise<Check[]>;
  /** Lists the tables and views of every schema, with estimates of their rows. */
  tables(options?: TablesOptions): Promise<TableList>;
  /** Gives the columns, keys and indexes of a table or view, or on DuckDB the columns of a data file. */
  describe(name: string, options?: DescribeOptions): Promise<TableDescription>;
  /** On ClickZetta, submits a statement as a job that outlives this process. `timeoutMs` becomes the job's time limit. */
  detach(
    sql: string | Statement,
    options?: WaitOptions & Pick<QueryOptions, "params">,
  ): Promise<{
    /** The id to pass to `jobStatus`, `jobResult` and `cancelJob`. */
    jobId: string;
    /** The warnings that came as the job was submitted. */
    warnings: Warning[];
  }>;
  /** Gets the current state of a detached job. */
  jobStatus(jobId: string, options?: WaitOptions): Promise<JobState>;
  /** Waits for a detached job, and resolves to its result. A timeout or an abort ends the wait, but not the job. */
  jobResult(jobId: string, options?: RowOptions): Promise<QueryResult>;
  /** Cancels a detached job. The result says whether the server confirmed that the job has ended. */
  cancelJob(jobId: string, options?: WaitOptions): Promise<CancelledLease>;
  /** Cancels the calls in progress, and closes the connection. An open transaction is rolled back. */
  close(): Promise<void>;
}
