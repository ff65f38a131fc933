// Reads a server's catalog on a session, without leaving a trace in that session.
import { bestEffort } from "../../core/settle.js";
import { QueryCall } from "../call.js";
import { checkedParams } from "../params.js";
import { discardRows, type RowCollector } from "../rows.js";
import type { CatalogSession } from "../schema/catalog.js";
import { collectCatalog } from "../schema/read.js";
import type { Value, WaitOptions } from "../types.js";
import type { ServerSession } from "./driver.js";
import type { StatementRun } from "./statement.js";

const SAVEPOINT = "savepoint hawser_catalog";
const OWN_STATEMENT_TIMEOUT_MS = 5000;

export interface CatalogConnection extends Pick<CatalogSession, "engine" | "dialect" | "isSecond"> {
  session: ServerSession;
  runOf(call: QueryCall, rows: RowCollector): StatementRun;
}

export async function readCatalog<T>(
  { session, runOf, ...facts }: CatalogConnection,
  call: QueryCall,
  work: (session: CatalogSession) => Promise<T>,
): Promise<T> {
  // A failed statement stops its call, so each has a call of its own.
  async function send(sql: string, params: Value[], limits: WaitOptions, rows = discardRows()) {
    using own = new QueryCall(limits, OWN_STATEMENT_TIMEOUT_MS);
    own.startClock();
    const run = runOf(own, rows);
    await run.supervise(session.run({ sql, params: checkedParams(params), limitMs: own.timeoutMs }, run));
    return run.notices.take();
  }
  const limits = { signal: call.signal, timeoutMs: call.timeoutMs };
  const read = (sql: string, params: Value[] = []) => collectCatalog((rows) => send(sql, params, limits, rows));
  const before = session.transaction;
  // On PostgreSQL, a timeout or any other failure would abort the user's transaction.
  const needsSavepoint = facts.engine === "postgres" && before === "open";
  if (needsSavepoint) await send(SAVEPOINT, [], {});
  call.progress("running");
  try {
    return await work({ ...facts, read });
  } finally {
    // With autocommit off, a read on MySQL can open a transaction.
    const opened = !before && session.transaction ? ["rollback and no chain no release"] : [];
    for (const sql of needsSavepoint ? [`rollback to ${SAVEPOINT}`, `release ${SAVEPOINT}`] : opened) {
      if (session.usable) await bestEffort("restore the session after reading the catalog", send(sql, [], {}));
    }
  }
}
