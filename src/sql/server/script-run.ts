// Runs the statements of one query in order on a session, and gathers their result.
import { roundedMs } from "../../core/async.js";
import { HawserError, type Warning } from "../../core/errors.js";
import type { QueryCall } from "../call.js";
import { Notices, withWarnings } from "../notices.js";
import { discardRows, type RowCollector } from "../rows.js";
import type { Script } from "../script.js";
import type { QueryResult, Statement } from "../types.js";
import type { ServerSession, StatementEnd, StatementRequest } from "./driver.js";
import type { SessionManager } from "./sessions.js";
import { SharedLease } from "./shared-lease.js";
import type { StatementRun } from "./statement.js";
import { runTracked } from "./transaction.js";

type Outcome = Pick<QueryResult, "affectedRows" | "statementCount" | "transaction">;
export type PlaceInRun = NonNullable<StatementRequest["change"]> & { lease: SharedLease };

interface ScriptConnection {
  sessions: SessionManager;
  session: ServerSession;
  call: QueryCall;
  runOf(rows: RowCollector): StatementRun;
}

interface ScriptRequest {
  script: Script;
  params: StatementRequest["params"];
  /** Takes the rows of the last statement. */
  collector: RowCollector;
  /** The query's place among changes that the caller sends one by one. */
  place: PlaceInRun | undefined;
  /** Whether plain changes that follow each other may share one lease. */
  runsChanges: boolean;
}

export async function runScript(
  { sessions, session, call, runOf }: ScriptConnection,
  { script, params, collector, place, runsChanges }: ScriptRequest,
): Promise<QueryResult> {
  const notices = new Notices();
  session.notices?.moveTo(notices);
  let done: StatementEnd | undefined;
  const runOne = async ({ text }: Statement, rows: RowCollector, change?: PlaceInRun) => {
    const run = runOf(rows);
    run.sharedLease = change?.lease;
    const request = { sql: text, params, limitMs: call.timeoutMs, change };
    try {
      done = await runTracked(sessions, session, request, run);
    } finally {
      run.notices.moveTo(notices, (warning) => script.locate(warning));
      session.notices?.moveTo(notices);
    }
  };
  try {
    while (!script.ended) {
      const changes = runsChanges && params.length === 0 ? script.nextChanges() : [];
      using lease = new SharedLease();
      for (const [at, change] of changes.entries()) {
        script.stoppedAt(change);
        // A rule of PostgreSQL's can make even a plain change return rows.
        const isLast = script.ended && at === changes.length - 1;
        await runOne(change, isLast ? collector : discardRows(), placeInRun(changes, at, lease));
      }
      script.stoppedAt(undefined);
      const statement = changes.length === 0 ? script.next() : undefined;
      if (statement) await runOne(statement, script.ended ? collector : discardRows(), place);
    }
  } catch (error) {
    throw withWarnings(error instanceof HawserError ? script.locate(error) : error, notices.take());
  }
  const outcome: Outcome = { ...done, ...script.count };
  if (session.transaction) outcome.transaction = session.transaction;
  return resultOf(call, collector, outcome, notices.take());
}

export function placeInRun(changes: Statement[], at: number, lease: SharedLease): PlaceInRun {
  return { follows: at > 0, precedes: at + 1 < changes.length, lease };
}

export function resultOf(
  call: QueryCall,
  rows: RowCollector,
  done: Outcome | undefined,
  warnings: Warning[],
): QueryResult {
  const job = call.jobId ? { jobId: call.jobId } : {};
  return { ...rows.result(), ...done, ...job, durationMs: roundedMs(call.elapsedMs), warnings };
}
