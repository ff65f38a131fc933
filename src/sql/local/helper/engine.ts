// The interface that DuckDB and SQLite implement inside a helper. The owner handles deadlines, queues and restarts.
import { HawserError, type Warning } from "../../../core/errors.js";
import { counted } from "../../../core/words.js";
import type { Param } from "../../params.js";
import type { Column, Value } from "../../types.js";
import { type Access, type Effect, type HelperSetup, type HelperTask, paramFromWire } from "../protocol.js";

/** Loads the engine, or rejects with `ENGINE_MISSING`. It does not open the database yet. */
export type CreateEngine = (setup: HelperSetup) => Promise<Engine>;

/** An engine runs one task at a time, across all its sessions. */
export interface Engine {
  /**
   * Opens the database unless it is open, and creates the file only if the setup is `writable`. Rejects at once with
   * `DATABASE_LOCKED`, or with `CONNECTION_FAILED` for a file that is not a database or cannot be read.
   */
  open(): Promise<void>;
  session(access: Access): EngineSession;
  /** Like `EngineSession.state`, for the state that all sessions share, such as `an in-memory database`. */
  sharedState(): string[];
  /**
   * Closes the database and its file. Sessions continue after the next `open`. It is safe to repeat. With
   * `exitSuffices`, the helper is about to exit and there is no log to remove, so the file may be left for the exit.
   */
  release(exitSuffices?: boolean): Promise<void>;
  /** The suffixes that the engine adds to a database's name for its log files. */
  readonly logSuffixes: readonly string[];
  /** Writes the database's log into its file, as far as other transactions allow. It may fail. */
  checkpointLog(): Promise<void>;
  /** The absolute paths of the attached database files, as of the last statement. It must be cheap. */
  attachedFiles(): string[];
  /** `otherWriters` and `dropCache` are for an engine that lets other processes write to a file that it has open. */
  otherWriters?(path: string): OtherWriters;
  dropCache?(): void;
}

/** The other processes that may write to one open database file through the same engine. */
export interface OtherWriters {
  /** Whether these processes can change the file without changing its header. */
  readonly hidesChanges: boolean;
  /** Records how far their writes have got. */
  record(): void;
  /** Whether their writes can account for a change since `record`. `header` is how the file began at that time. */
  explainChange(header: Buffer): boolean;
  close(): void;
}

export interface EngineSession {
  /**
   * Runs one statement, and refuses a text that holds two. Rejects with `READ_ONLY` or `QUERY_FAILED`, or with
   * `DATABASE_LOCKED` if no part of the statement has taken effect.
   */
  run(statement: EngineStatement): Promise<StatementOutcome>;
  /**
   * Returns a way to run inserts of literals that differ only in their values from the statement that has just
   * succeeded, in the same transaction. There is none if such an insert could take long, as with a trigger.
   */
  quickInsert(running: RunningTask): QuickInsert | undefined;
  /** Parses and binds a statement without running it. Rejects like `run`, or with an error class of `check.ts`. */
  check(sql: string, signal: AbortSignal): Promise<Effect>;
  /** The state that would be lost with the helper, as labels that can follow "has lost". It must be cheap. */
  state(): string[];
  /** Whether the open transaction can only be rolled back. */
  transactionFailed?(): boolean;
  close(): void;
}

export interface EngineStatement {
  sql: string;
  params: Param[];
  /** Refuse the statement with `READ_ONLY` unless its effect is `read`. */
  readOnly: boolean;
  /** After an abort, reject with `InterruptedError` unless the statement took effect. */
  signal: AbortSignal;
  output: ResultSink;
}

export type RunningTask = { task: HelperTask; output: ResultSink; signal: AbortSignal };
export type StatementOutcome = { affectedRows?: number };
export type QuickInsert = (sql: string) => StatementOutcome | Promise<StatementOutcome>;

export interface ResultSink {
  /** Call it as soon as the effect is known, and before anything that can take long, crash or take effect. */
  begin(effect: Effect, runsOnOtherThreads?: boolean): void;
  /** The effect that was passed to `begin`. */
  readonly effect?: Effect | undefined;
  /** Whether `rows` has been called, after which the statement cannot be retried. */
  readonly sentRows?: boolean;
  /** Passes a warning on to the caller, whether or not the statement succeeds. */
  warn(warning: Warning): void;
  columns(columns: Column[]): void;
  /**
   * Sends a batch of about a megabyte at most. Resolves when there is room for more and other events have been handled.
   * With `last`, the statement has ended, and it resolves at once.
   */
  rows(rows: Value[][], last?: boolean): Promise<void>;
  /** How many more rows are wanted. At 0 a read stops, and any other statement runs to its end without sending rows. */
  readonly wanted: number;
}

/** The statement was interrupted, and did not take effect. */
export class InterruptedError extends HawserError {}

/** The engine can do nothing more, so the helper must be replaced. */
export class FatalEngineError extends HawserError {}

export async function perform(session: EngineSession, { task, output, signal }: RunningTask) {
  const { op, sql, params, readOnly } = task;
  if (op === "run") return session.run({ sql, params: params.map(paramFromWire), readOnly, signal, output });
  output.begin("read");
  if (op === "check") await session.check(sql, signal);
  return {};
}

export function interruptedError(): InterruptedError {
  return new InterruptedError("QUERY_FAILED", "The statement was interrupted.");
}

/** `reason` is a sentence without its full stop. */
export function readOnlyError(reason: string): HawserError {
  return new HawserError("READ_ONLY", `${reason}. To allow writes: --write, or write: true.`);
}

export function checkParamCount(count: number, params: Param[]): void {
  if (count === params.length) return;
  const message = `The statement takes ${counted(count, "parameter")}, and got ${params.length}.`;
  throw new HawserError("QUERY_FAILED", message);
}
