// Follows a server's transaction from one statement to the next, so that no result hides what became of it.
import { HawserError } from "../../core/errors.js";
import { counted } from "../../core/words.js";
import { leadingWords } from "../lex.js";
import { controlOf } from "../transactions.js";
import type { ServerSession, StatementEnd, StatementRequest } from "./driver.js";
import type { SessionManager } from "./sessions.js";
import type { StatementRun } from "./statement.js";

/** Statements that begin with these words change the database, although they report no row count. */
const DEFINITIONS = new Set(["create", "alter", "drop", "truncate", "rename", "grant", "revoke"]);

/** Runs one statement. If it fails, the error says what became of its transaction. */
export async function runTracked(
  sessions: SessionManager,
  session: ServerSession,
  request: StatementRequest,
  run: StatementRun,
): Promise<StatementEnd | undefined> {
  const { sql } = request;
  const wasOpen = session.transaction !== undefined;
  sessions.inDoubt = false;
  let finished: StatementEnd | undefined;
  try {
    await run.supervise(session.run(request, run).then((done) => (finished = done)));
  } catch (error) {
    if (wasOpen && !session.usable) {
      // The server rolls back what a connection leaves open, unless this statement committed it first.
      sessions.inDoubt = session.mayCommit?.(sql) === true;
      run.transactionOutcome ??= sessions.inDoubt ? "unknown" : "rolled-back";
    }
    // A caller whose own COMMIT or ROLLBACK failed knows that the transaction is over.
    if (run.transactionOutcome === "rolled-back")
      sessions.unexpectedRollback = controlOf(sql, sessions.dialect) ? undefined : { statementsSince: 0 };
    if (!(error instanceof HawserError)) throw error;
    const transaction = (session.usable && session.transaction) || run.transactionOutcome;
    if (transaction) error.transaction = transaction;
    if (finished && isChange(sql, finished, sessions)) reportFinished(error);
    throw error;
  }
  if (!request.change) sessions.recordSuccess(sql);
  checkAfterRollback(sessions, sql, run);
  return finished;
}

function isChange(sql: string, { affectedRows }: StatementEnd, { dialect }: SessionManager): boolean {
  const [first = ""] = leadingWords(sql, dialect, 1);
  return affectedRows !== undefined || DEFINITIONS.has(first) || controlOf(sql, dialect) === "commit";
}

/** A timeout or an abort can come just after the statement has finished, and a retry would repeat its effect. */
function reportFinished(error: HawserError): void {
  if (error.transaction === "open") {
    error.message += " The statement had finished by then, and its changes are part of the open transaction.";
  } else if (error.transaction === undefined) {
    error.written = "yes";
    error.message += " The statement had finished by then, and is committed.";
  }
}

/** The server reports success for a COMMIT or a ROLLBACK outside a transaction, which would mislead the caller. */
function checkAfterRollback(sessions: SessionManager, sql: string, run: StatementRun): void {
  const rollback = sessions.unexpectedRollback;
  if (!rollback) return;
  const control = controlOf(sql, sessions.dialect);
  if (control !== undefined || sessions.transaction) sessions.unexpectedRollback = undefined;
  const autocommitted = `Since then, ${counted(rollback.statementsSince, "statement")} ran outside a transaction, and any changes were committed.`;
  const reason = `the transaction had been rolled back after an earlier failure.${rollback.statementsSince > 0 ? ` ${autocommitted}` : ""}`;
  if (control === "commit") {
    const transaction = sessions.transaction ?? "rolled-back";
    throw new HawserError("TRANSACTION_ROLLED_BACK", `This COMMIT kept nothing: ${reason}`, { transaction });
  }
  if (control === "rollback" && rollback.statementsSince > 0) {
    run.notices.add({ code: "TRANSACTION_ENDED", message: `This ROLLBACK undid nothing: ${reason}` });
  }
  rollback.statementsSince++;
}
