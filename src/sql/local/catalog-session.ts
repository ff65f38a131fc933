// Reads a local engine's catalog, without leaving a trace in the user's session.
import { HawserError } from "../../core/errors.js";
import type { QueryCall } from "../call.js";
import { DIALECTS } from "../lex.js";
import type { RowCollector } from "../rows.js";
import type { CatalogRows, CatalogSession } from "../schema/catalog.js";
import { collectCatalog } from "../schema/read.js";
import type { Value } from "../types.js";
import type { HelperPool, PoolConnection } from "./helper-pool.js";
import type { EngineName } from "./protocol.js";

export interface LocalCatalog {
  engine: EngineName;
  pool: HelperPool;
  connection: PoolConnection;
  /** Makes another connection with the same rights. */
  another(): PoolConnection;
  run(connection: PoolConnection, sql: string, params: Value[], rows: RowCollector): Promise<CatalogRows["warnings"]>;
}

export async function readLocalCatalog<T>(
  { engine, pool, connection, another, run }: LocalCatalog,
  call: QueryCall,
  isHint: boolean,
  work: (session: CatalogSession) => Promise<T>,
): Promise<T> {
  // In DuckDB, any failure or interrupt aborts the open transaction.
  const transaction = engine === "duckdb" ? pool.transactionOf(connection) : undefined;
  const second = transaction && pool.add({ ...another(), host: connection.session });
  const isSecond = transaction === "failed" || (transaction === "open" && isHint);
  const readOn =
    (chosen: PoolConnection) =>
    (sql: string, params: Value[] = []) =>
      collectCatalog((rows) => run(chosen, sql, params, rows));
  try {
    return await work({
      engine,
      dialect: DIALECTS[engine],
      isSecond,
      read: readOn((isSecond && second) || connection),
      ...(engine === "duckdb" && { readFiles: readOn(second ?? connection) }),
    });
  } catch (error) {
    if (!(error instanceof HawserError)) throw error;
    // Nobody sees the failure of a hint, so the next call must report the loss.
    if (isHint && error.stateLost?.[0] && !second) pool.reportLoss(connection, error.stateLost, connection.whyLost);
    const { reason } = call.stopCause;
    if (error.code !== "ABORTED" || !(reason instanceof HawserError)) throw error;
    const { stateLost, transaction: left } = error;
    throw Object.assign(reason, stateLost && { stateLost }, left && { transaction: left });
  } finally {
    if (second) await pool.leave(second);
  }
}
