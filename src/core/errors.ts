import type { CancelledLease } from "./cancelled.js";
import type { ErrorCode, SqlPosition, Warning } from "./codes.js";

export type { ErrorCode, SqlPosition, Warning };

/** What an error can say beside its code and message. Which details are present depends on the code. */
interface Details {
  /** The operating system's name for the cause, such as `EMFILE`. */
  readonly errno?: string;
  /** The directory or file that caused the error. */
  readonly path?: string;
  /** The files that are in conflict, relative to the project. */
  readonly paths?: string[];
  /** The program that is missing or cannot be run. */
  readonly program?: string;
  /** The id of the query or other leased work that failed. */
  jobId?: string;
  /** The database's name for the cause, such as an SQLSTATE. */
  readonly serverCode?: string;
  /** The leased work, such as queries, that hawser cancelled because of the failure. */
  leases?: CancelledLease[];
  /** The state that a SQL connection has lost, such as `temporary tables`. It is empty if a helper ended and nothing was lost. */
  stateLost?: string[];
  /** Whether a write took effect, although its statement was stopped or its engine crashed. */
  written?: "yes" | "no" | "partly" | "unknown";
  /** The state in which a failed statement left its transaction. It is absent if no transaction was open. */
  transaction?: "open" | "failed" | "rolled-back" | "unknown";
  /** The notices and warnings that the database gave before the statement failed. */
  warnings?: Warning[];
  /** The function or procedure that the server was running when the statement failed. */
  context?: string;
  /** The place in your SQL that the database points to. */
  position?: SqlPosition;
  /** The real names that are nearest to an unknown table or column, as they must be written in SQL. */
  suggestions?: string[];
  /** How the process of a local SQL engine ended. */
  exit?: {
    /** The engine, `duckdb` or `sqlite`. */
    engine: string;
    /** The exit code, if the process exited. */
    code?: number;
    /** The name of the signal, if one ended the process. */
    signal?: string;
    /** The last 8 KiB of the process's stderr. */
    stderr: string;
  };
  /** The processes that have a locked database open, as far as the operating system tells. */
  holders?: {
    /** The id of the process. */
    pid: number;
    /** The name of its program. */
    name: string;
  }[];
}

export const DETAIL_NAMES = [
  "errno",
  "path",
  "paths",
  "program",
  "jobId",
  "serverCode",
  "leases",
  "exit",
  "stateLost",
  "written",
  "holders",
  "transaction",
  "warnings",
  "context",
  "position",
  "suggestions",
] as const satisfies (keyof Details)[];

/** The details for a new `HawserError`. If `errno` is left out, it is taken from `cause`. */
export type ErrorDetails = { cause?: unknown } & { [Name in keyof Details]?: Details[Name] | undefined };

/** The details that hawser always gives with each of these codes. */
export interface DetailsByCode {
  COMMAND_NOT_FOUND: "program" | "errno";
  CWD_NOT_FOUND: "path" | "errno";
  DATABASE_LOCKED: "holders";
  DATABASE_NOT_FOUND: "path";
  ENGINE_EXITED: "exit";
  STATE_LOST: "stateLost";
  TRANSACTION_ROLLED_BACK: "transaction";
  UNDO_CONFLICT: "paths";
}

type WithCode<Code extends ErrorCode> = HawserError & { code: Code };

/** A `HawserError` as a union by `code`. Once you have checked the code, the details that go with it are not optional. */
export type HawserErrorOf<Code extends ErrorCode = ErrorCode> = Code extends keyof DetailsByCode
  ? WithCode<Code> & Required<Pick<HawserError, DetailsByCode[Code]>>
  : WithCode<Code>;

export interface HawserError extends Details {}

/** hawser could not do its job. Branch on `code` and `errno`, because messages may change between releases. */
// biome-ignore lint/suspicious/noUnsafeDeclarationMerging: every merged field is optional.
export class HawserError extends Error {
  /** Makes `error instanceof HawserError` narrow to the union by `code`. It exists only for the type checker. @hidden */
  declare static [Symbol.hasInstance]: <Class extends abstract new (...args: never[]) => unknown>(
    this: Class,
    value: unknown,
  ) => value is typeof HawserError extends Class ? HawserErrorOf : InstanceType<Class>;

  /** The name of the class, as every `Error` has it. */
  override readonly name = "HawserError";
  /** The stable name of what went wrong. */
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, "cause" in details ? { cause: details.cause } : undefined);
    this.code = code;
    Object.assign(this, definedDetails({ ...details, errno: details.errno ?? errnoOf(details.cause) }));
  }
}

/** Copies the details that have a value, and nothing else. */
function definedDetails(source: ErrorDetails): Details {
  return Object.fromEntries(DETAIL_NAMES.flatMap((name) => (source[name] === undefined ? [] : [[name, source[name]]])));
}

/** Returns the errno name of a system error, or of a `HawserError` that wraps one. */
export function errnoOf(error: unknown): string | undefined {
  if (error instanceof HawserError) return error.errno;
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === "string" && /^E[A-Z0-9]+$/.test(code) ? code : undefined;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Returns a `catch` handler that turns these system errors into `undefined`, and throws every other error again. */
export function ignoreErrno(...names: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!names.includes(errnoOf(error) ?? "")) throw error;
  };
}

export type PlainError = { code: string; message: string } & Omit<ErrorDetails, "cause">;

/** Lists the first cause of a failure, and then the failures of the cleanup that followed it. */
export function causesOf(thrown: unknown): unknown[] {
  return thrown instanceof AggregateError ? thrown.errors : [thrown];
}

/** The first cause of a failure as JSON. The CLI, the MCP server and the host all report errors in this form. */
export function plainError(thrown: unknown): PlainError {
  const [error] = causesOf(thrown);
  if (!(error instanceof HawserError)) return { code: "INTERNAL", message: messageOf(error) };
  return { code: error.code, message: error.message, ...definedDetails(error) };
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): boolean {
  return error instanceof HawserError && codes.includes(error.code);
}

/** Wraps `cause` in an error with another code, which must promise no details. An abort stays an abort. */
export function failureAs(cause: unknown, code: Exclude<ErrorCode, keyof DetailsByCode>, summary: string): HawserError {
  if (hasCode(cause, "ABORTED")) return cause as HawserError;
  return new HawserError(code, `${summary}. ${messageOf(cause)}`, { cause });
}
