import { HawserError, type Warning } from "../../core/errors.js";
import type { QueryCall } from "../call.js";
import { locate, type Position } from "../position.js";
import type { Column, QueryOptions } from "../types.js";
import { batchOf } from "./batch.js";
import { withCollations } from "./collations.js";
import { chooserFor } from "./columns.js";
import { IncomingColumn } from "./incoming.js";
import type { CopyLimits } from "./limits.js";
import { uniqueNames } from "./names.js";
import { type PostgresType, postgresTypes } from "./postgres/catalog.js";
import type { StagingFile } from "./staging.js";
import type { RunQuery } from "./subquery.js";
import type { MaterializeOptions, Queryable } from "./types.js";

export interface StagePlan extends Pick<MaterializeOptions, "sql" | "params" | "cwd"> {
  /** Where the statement `sql` begins in the caller's text. */
  origin: Position | undefined;
  limits: CopyLimits;
  /** Gets the unique names before any row is staged, and throws if they will not do. */
  checkNames?(names: string[]): void;
  report(jobId: string | undefined): void;
}

/** Reads a query's rows into the staging file, and chooses a DuckDB type for each column. */
export async function stageRows(source: Queryable, plan: StagePlan, staging: StagingFile, call: QueryCall) {
  const { sql, origin, params, cwd, limits } = plan;
  const options = { ...waitOf(call), cwd, readOnly: true };
  const askSource: RunQuery = (text, values = params) =>
    source.query({ text, line: 1 }, { ...options, params: values }).catch(withoutPosition);
  const types = source.engine === "postgres" ? await postgresTypes(askSource, sql) : [];
  const renamed: Warning[] = [];
  function incomingColumns(columns: Column[]): IncomingColumn[] {
    if (columns.length === 0) throw new HawserError("QUERY_FAILED", "The statement gives no columns. Use a query.");
    const names = uniqueNames(columns, renamed);
    plan.checkNames?.(names);
    const choosers = columns.map((column, at) => chooserFor(column, source.engine, types[at]));
    return choosers.map((chooser, at) => new IncomingColumn(names[at] as string, chooser));
  }

  let jobId: string | undefined;
  let incoming: IncomingColumn[] | undefined;
  const onProgress: QueryOptions["onProgress"] = (progress) => {
    jobId = progress.jobId;
    if (jobId !== undefined) plan.report(jobId);
  };
  const onRows: QueryOptions["onRows"] = (rows, columns) => {
    incoming ??= incomingColumns(columns);
    const batch = batchOf(rows, incoming);
    limits.add(rows, batch.bytes);
    plan.report(jobId);
    return staging.add(batch);
  };
  plan.report(undefined);
  const result = await source
    .query({ text: sql, line: 1 }, { ...options, params, onRows, onProgress })
    .catch((error: unknown) => Promise.reject(error instanceof HawserError ? locate(error, origin) : error));
  locate(result, origin);
  if (result.truncated) {
    throw new HawserError("TOO_LARGE", "The source cut its result short, so nothing was copied. Select fewer rows.");
  }
  incoming ??= incomingColumns(result.columns);

  const typed = incoming.map((column, at) => column.finish(withTypeName(result.columns[at] as Column, types[at])));
  const columns = await withCollations(typed, { engine: source.engine, read: askSource, sql });
  return { columns, renamed, warnings: result.warnings };
}

/** The call's own deadline passes first, and arrives through the signal. A server still needs a time limit of its own. */
export function waitOf(call: QueryCall): QueryOptions {
  return { signal: call.signal, timeoutMs: call.timeoutMs, queueTimeoutMs: Infinity };
}

/** A position in one of hawser's own statements would mean nothing to the caller, who has never seen that statement. */
export function withoutPosition(error: unknown): never {
  if (error instanceof HawserError) delete error.position;
  throw error;
}

/** A connection does not know the name of a composite type, or of a type that was created after its login. */
function withTypeName(column: Column, described: PostgresType | undefined): Column {
  return column.type === "unknown" && described ? { ...column, type: described.name } : column;
}
