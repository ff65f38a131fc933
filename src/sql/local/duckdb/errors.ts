import { HawserError, messageOf } from "../../../core/errors.js";
import { Fatal, Stopped } from "../helper/engine.js";

export const ABORTED_TRANSACTION = /Current transaction is aborted \(please ROLLBACK\)/;
const WRAPPER = /^Failed to [^:]*: /;
const LOCKED = /^IO Error: Could not set lock on file "(.*?)"/;
const FATAL = /^FATAL Error|^[\w ]+ Error: (Failed: )?database has been invalidated/;
const READ_ONLY =
  /^(Invalid Input|TransactionContext|Binder|Permission|Transaction) Error: Cannot [^\n]*(in read-only mode|read-only database)/;

export function refusal(reason: string): HawserError {
  return new HawserError("READ_ONLY", `${reason} To allow writes: --write, or write: true.`);
}

export function stopped(): Stopped {
  return new Stopped("QUERY_FAILED", "The statement was interrupted.");
}

export function openError(error: unknown, path: string | undefined): HawserError {
  const message = messageOf(error).replace(WRAPPER, "");
  if (LOCKED.test(message)) return new HawserError("DATABASE_LOCKED", message, { path });
  return new HawserError("CONNECTION_FAILED", `DuckDB cannot open ${path ?? "a database in memory"}: ${message}`, {
    path,
  });
}

/** DuckDB gives its errors as text alone, which begins with their class. */
export function statementError(error: unknown, interrupted: boolean): HawserError {
  if (error instanceof HawserError) return error;
  const message = messageOf(error).replace(WRAPPER, "");
  const serverCode = /^([\w ]+) Error: /.exec(message)?.[1];
  if (FATAL.test(message)) return new Fatal("QUERY_FAILED", message, { serverCode });
  if (interrupted) return stopped();
  const path = LOCKED.exec(message)?.[1];
  if (path !== undefined) return new HawserError("DATABASE_LOCKED", message, { path });
  if (READ_ONLY.test(message)) return refusal(`${message.split("\n")[0]?.replace(/[.!]$/, "")}.`);
  return new HawserError("QUERY_FAILED", message, { serverCode });
}
