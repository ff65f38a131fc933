import type { DatabaseError } from "pg";
import { HawserError, messageOf } from "../../../core/errors.js";
import { SyntaxRefused } from "../../check.js";
import { Interrupted } from "../driver.js";
import type { PostgresLogin } from "./login.js";

const QUERY_CANCELED = "57014";
const ADMIN_SHUTDOWN = "57P01";
const READ_ONLY_TRANSACTION = "25006";
const SYNTAX_ERROR = "42601";
/** The classes of a wrong password, a user who is not let in, a missing database and a lacking right. */
const LOGIN_REFUSED = /^(28|3D|42)/;

export function isServerError(error: unknown): error is DatabaseError & { code: string } {
  return error instanceof Error && "severity" in error && typeof (error as DatabaseError).code === "string";
}

export function loginError({ host, port, user }: PostgresLogin, cause: unknown): HawserError {
  if (cause instanceof HawserError) return cause;
  const server = `PostgreSQL at ${host}:${port}`;
  if (!isServerError(cause)) {
    const first = cause instanceof AggregateError ? (cause.errors[0] as unknown) : cause;
    return new HawserError("CONNECTION_FAILED", `Cannot reach ${server}: ${messageOf(first)}.`, { cause: first });
  }
  const code = LOGIN_REFUSED.test(cause.code) ? "LOGIN_FAILED" : "CONNECTION_FAILED";
  return new HawserError(code, `${server} did not let ${user} in: ${cause.message}.`, {
    cause,
    serverCode: cause.code,
  });
}

export function statementError(cause: unknown, write: boolean): HawserError {
  if (cause instanceof HawserError) return cause;
  if (!isServerError(cause)) {
    const doubt = write ? " A write may or may not have taken effect." : "";
    return new HawserError("CONNECTION_LOST", `The connection to PostgreSQL was lost: ${messageOf(cause)}.${doubt}`, {
      cause,
    });
  }
  const details = { cause, serverCode: cause.code };
  const message = [cause.message, cause.detail && `Detail: ${cause.detail}`, cause.hint && `Hint: ${cause.hint}`]
    .filter(Boolean)
    .join("\n");
  if (cause.code === READ_ONLY_TRANSACTION && !write) {
    return new HawserError("READ_ONLY", `${message}. To allow writes: --write, or write: true.`, details);
  }
  if (cause.code === QUERY_CANCELED || cause.code === ADMIN_SHUTDOWN)
    return new Interrupted("QUERY_FAILED", message, details);
  return new (cause.code === SYNTAX_ERROR ? SyntaxRefused : HawserError)("QUERY_FAILED", message, details);
}
