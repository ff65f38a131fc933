// The handling of databases that `materialize` and `exportQuery` share.
import { HawserError } from "../../core/errors.js";
import { invalid, systemText } from "../../core/validate.js";
import { ABORTED_MESSAGE, type QueryCall } from "../call.js";
import { DEFAULT_LOCAL_TIMEOUT_MS, DEFAULT_SERVER_TIMEOUT_MS, openTarget } from "../open.js";
import { type DatabaseTarget, findTarget } from "../target.js";
import type { Queryable } from "./types.js";

export async function lookUp(
  name: string,
  given: string | Queryable,
  config?: string,
): Promise<DatabaseTarget | Queryable> {
  if (typeof given === "string") {
    return findTarget(systemText(name, given), config === undefined ? undefined : systemText("config", config));
  }
  if (typeof given?.query === "function") return given;
  throw invalid(name, "a URL, a name or an open database", given);
}

export function defaultTimeoutOf(from: DatabaseTarget | Queryable, engine: string): number {
  const isLocal = engine === "duckdb" || engine === "sqlite";
  return (
    ("url" in from ? from.timeoutMs : undefined) ?? (isLocal ? DEFAULT_LOCAL_TIMEOUT_MS : DEFAULT_SERVER_TIMEOUT_MS)
  );
}

/** Disposing of the result closes the database only if this function opened it. */
export async function borrow(given: DatabaseTarget | Queryable, write: boolean) {
  if (!("url" in given)) return { database: given, [Symbol.asyncDispose]: async () => undefined };
  const database = await openTarget(given, { write });
  return { database, [Symbol.asyncDispose]: () => database.close() };
}

/** A query reports the copy's timeout as an abort. This restores the true cause, and keeps details such as `written`. */
export function withTrueCause(error: unknown, call: QueryCall): unknown {
  const reason = call.stopCause.reason;
  if (!(error instanceof HawserError && reason instanceof HawserError)) return error;
  if (error.code !== "ABORTED" || error.cause !== reason) return error;
  reason.message = error.message.replace(ABORTED_MESSAGE, () => reason.message);
  return Object.assign(reason, { ...error, code: reason.code });
}
