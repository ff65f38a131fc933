import { traced } from "../../core/diagnostics.js";
import { HawserError } from "../../core/errors.js";
import { abortSignal, byteCount, callback, checkNames, oneOf, systemText } from "../../core/validate.js";
import { QueryCall } from "../call.js";
import { dependsOnSession } from "../lex.js";
import { locationOf } from "../local/location.js";
import { onlyStatement } from "../script.js";
import { originOf } from "../split.js";
import type { DatabaseTarget } from "../target.js";
import { type CopyPlan, copy } from "./copy.js";
import { CopyLimits, DEFAULT_COPY_MAX_BYTES, DEFAULT_COPY_MAX_ROWS } from "./limits.js";
import { borrow, defaultTimeoutOf, lookUp, withTrueCause } from "./source.js";
import type { Materialized, MaterializeOptions, Queryable } from "./types.js";

const OPTIONS = "from sql params into table mode maxRows maxBytes timeoutMs signal onProgress cwd config".split(" ");

/** Copies the rows of a read-only query on any database into a DuckDB table. Either all rows are copied, or none. */
export function materialize(options: MaterializeOptions): Promise<Materialized> {
  return materializeVia(undefined, options);
}

/** The same as `materialize`. `stagingFolder` makes a folder for the rows that a sandboxed target can read. */
export function materializeVia(
  stagingFolder: CopyPlan["stagingFolder"],
  options: MaterializeOptions,
): Promise<Materialized> {
  const describe = () => ({ table: options?.table });
  return traced("materialize", describe, () => openAndCopy(options, stagingFolder));
}

async function openAndCopy(
  options: MaterializeOptions,
  stagingFolder: CopyPlan["stagingFolder"],
): Promise<Materialized> {
  checkNames("option", options, OPTIONS);
  const { params, cwd, timeoutMs } = options;
  const table = systemText("table", options.table);
  if (table === "") throw new HawserError("INVALID_OPTION", "table is empty. Give the name of the table to copy into.");
  const mode = oneOf("mode", options.mode, ["create", "replace", "append"]);
  const limits = new CopyLimits(
    byteCount("maxRows", options.maxRows, DEFAULT_COPY_MAX_ROWS),
    byteCount("maxBytes", options.maxBytes, DEFAULT_COPY_MAX_BYTES),
  );
  const onProgress = callback("onProgress", options.onProgress);
  const signal = abortSignal(options.signal);
  const from = await lookUp("from", options.from, options.config);
  const into = await lookUp("into", options.into, options.config);
  checkTarget(into);

  await using source = await borrow(from, false);
  const given = systemText("sql", options.sql);
  // The empty query logs in, because the session's settings may decide where a statement ends.
  if (dependsOnSession(given, source.database.engine)) await source.database.query("", { timeoutMs, signal });
  const statement = onlyStatement(source.database, given, "materialize");
  await using target = await borrow(into, true);
  using call = new QueryCall({ timeoutMs, signal }, defaultTimeoutOf(from, source.database.engine));
  call.startClock();
  const plan = {
    sql: statement.text,
    origin: originOf(statement),
    params,
    cwd,
    table,
    mode,
    limits,
    onProgress,
    stagingFolder,
  };
  const copied = await copy(source.database, target.database, plan, call).catch((error: unknown) => {
    throw withTrueCause(error, call);
  });
  return { table, mode, ...copied, rows: limits.rows, bytes: limits.bytes, durationMs: Math.round(call.elapsedMs) };
}

function checkTarget(into: DatabaseTarget | Queryable): void {
  const place = "url" in into ? locationOf(into) : undefined;
  if (("url" in into ? place?.engine : into.engine) !== "duckdb") {
    throw new HawserError("INVALID_OPTION", "into must be a DuckDB database, such as duckdb:scratch.duckdb.");
  }
  if (place && (place.path ?? place.memoryName) === undefined) {
    const message = "An in-memory table would be gone when the call ends. Set into to a file or an open database.";
    throw new HawserError("INVALID_OPTION", message);
  }
}
