import type { Connection, PreparedStatement, Result } from "@duckdb/node-bindings";
import { type EngineStatement, interruptedError, readOnlyError, type StatementOutcome } from "../helper/engine.js";
import { bind } from "./bind.js";
import type { Classification } from "./classification.js";
import { duckdb } from "./library.js";
import { sendRows, textRows } from "./results.js";

/** DuckDB loses an interrupt that comes just as a step begins, so the interrupt is repeated. */
const INTERRUPT_EVERY_MS = 10;
const READING_TYPES = /^(SELECT|EXPLAIN|CALL|PRAGMA|EXECUTE|MULTI)$/;
const FILE_TYPES = /^(EXPORT|EXTENSION|UPDATE_EXTENSIONS)$/;

export type ClassifiedStatement = EngineStatement & { classification: Classification };

/** Interrupts `work` when `signal` aborts. No interrupt reaches a later statement. */
export async function interruptible<T>(connection: Connection, signal: AbortSignal, work: () => Promise<T>) {
  if (signal.aborted) throw interruptedError();
  let timer: NodeJS.Timeout | undefined;
  const start = () => {
    duckdb.interrupt(connection);
    timer = setInterval(() => duckdb.interrupt(connection), INTERRUPT_EVERY_MS);
  };
  signal.addEventListener("abort", start);
  try {
    return await work();
  } finally {
    signal.removeEventListener("abort", start);
    clearInterval(timer);
  }
}

export async function execute(connection: Connection, statement: ClassifiedStatement): Promise<StatementOutcome> {
  const { sql, params, signal, classification } = statement;
  // A plain query takes one trip to the thread pool, and a stream takes four.
  if (classification.oneRow && params.length === 0 && !/[?$]/.test(sql))
    return deliver(await duckdb.query(connection, sql), "SELECT", statement);
  if (classification.insertsLiterals && params.length === 0)
    return deliver(await duckdb.query(connection, sql), "INSERT", statement);
  const prepared = await prepare(connection, sql, classification);
  try {
    bind(prepared, params);
    if (signal.aborted) throw interruptedError();
    // A write is finished before its first row goes out, so that a slow reader cannot leave its outcome open.
    const run = classification.effect === "write" ? duckdb.execute_prepared : duckdb.execute_prepared_streaming;
    return await deliver(await run(prepared), typeOf(prepared), statement);
  } finally {
    duckdb.destroy_prepare_sync(prepared);
  }
}

/** Prepares the statement, and checks the classification against the statement type that DuckDB reports. */
export async function prepare(connection: Connection, sql: string, { effect, needs }: Classification) {
  const prepared = await duckdb.prepare(connection, sql);
  const type = typeOf(prepared);
  if (effect === "read" ? READING_TYPES.test(type) : needs === "write" || !FILE_TYPES.test(type)) return prepared;
  duckdb.destroy_prepare_sync(prepared);
  throw readOnlyError(`DuckDB reports that this is a ${type} statement, which may write`);
}

function typeOf(prepared: PreparedStatement): string {
  return duckdb.StatementType[duckdb.prepared_statement_type(prepared)];
}

async function deliver(result: Result, type: string, statement: ClassifiedStatement): Promise<StatementOutcome> {
  const { classification, signal, output } = statement;
  const isRead = classification.effect === "read";
  try {
    const returns = duckdb.result_return_type(result);
    const streaming = duckdb.result_is_streaming(result);
    if (returns === duckdb.ResultType.CHANGED_ROWS) {
      const counted = streaming ? undefined : textRows(result)[0]?.[0];
      if (counted !== undefined) return { affectedRows: Number(counted) };
    }
    const rows = returns === duckdb.ResultType.QUERY_RESULT && (isRead || !isBareSuccess(result, type));
    const ended = rows && (await sendRows(result, output, () => output.wanted > 0 && !signal.aborted));
    if (!isRead && streaming && !ended) await drain(result, signal);
    if (isRead && signal.aborted) throw interruptedError();
    const changedRows = rows && !streaming && /^(INSERT|UPDATE|DELETE|MERGE_INTO)$/.test(type);
    return changedRows ? { affectedRows: duckdb.row_count(result) } : {};
  } finally {
    duckdb.destroy_result_sync(result);
  }
}

/** Statements such as CHECKPOINT return one empty column named Success. */
function isBareSuccess(result: Result, type: string): boolean {
  return type !== "SELECT" && duckdb.column_count(result) === 1 && duckdb.column_name(result, 0) === "Success";
}

async function drain(result: Result, signal: AbortSignal): Promise<void> {
  for (let chunk = await duckdb.fetch_chunk(result); chunk; chunk = await duckdb.fetch_chunk(result)) {
    if (duckdb.data_chunk_get_size(chunk) === 0) return;
    duckdb.data_chunk_reset(chunk);
    if (signal.aborted) throw interruptedError();
  }
}
