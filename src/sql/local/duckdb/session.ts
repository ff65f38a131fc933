import type { Connection } from "@duckdb/node-bindings";
import { debug } from "../../../core/debug.js";
import type { HawserError } from "../../../core/errors.js";
import { SqlSyntaxError, UncheckableError } from "../../check.js";
import { rolledBackError } from "../../transactions.js";
import { type EngineStatement, FatalEngineError, InterruptedError, type StatementOutcome } from "../helper/engine.js";
import type { Access, Effect } from "../protocol.js";
import { checkAccess } from "./access.js";
import { type Classification, type FollowUp, OBJECTS } from "./classification.js";
import { Classifier } from "./classifier.js";
import { withWritableMemory } from "./commands.js";
import { type CsvSession, warnOfSkippedLines } from "./csv/skipped-lines.js";
import { ABORTED_TRANSACTION, errorPosition, statementError } from "./errors.js";
import { withWorkbooks } from "./excel/workbooks.js";
import { type ClassifiedStatement, execute, interruptible, prepare } from "./execute.js";
import type { DuckdbInstance } from "./instance.js";
import { duckdb } from "./library.js";
import { wordsOf } from "./references.js";
import { queryRows } from "./results.js";
import { DuckdbSessionState, has } from "./state.js";

const INTERRUPT = "an interrupt (a timeout or an abort)";

/** One connection to an open database, limited to its access. */
export class DuckdbSession {
  readonly instance: DuckdbInstance;
  readonly state: DuckdbSessionState;
  readonly #connection: Connection;
  readonly #access: Access;
  readonly #classifier: Classifier;
  /** The session may only read, but the file is open for writing, so only a read-only transaction stops its writes. */
  readonly #needsReadOnlyTransaction: boolean;
  /** The follow-ups to repeat when the open transaction ends, because its end may commit or undo their changes. */
  readonly #uncommitted = new Map<FollowUp["is"], FollowUp>();
  #wrote = false;
  #generationAtBegin = 0;
  #abortedBy = "an earlier error";

  constructor(instance: DuckdbInstance, connection: Connection, access: Access) {
    this.instance = instance;
    this.state = new DuckdbSessionState(connection);
    this.#connection = connection;
    this.#access = access;
    this.#classifier = new Classifier(instance, connection);
    this.#needsReadOnlyTransaction = access === "read" && !instance.openedReadOnly;
  }

  async run(statement: EngineStatement): Promise<StatementOutcome> {
    const { sql, readOnly, signal, output } = statement;
    let followUps: FollowUp[] = [];
    try {
      const classification = await this.#classifyAndCheck(sql, readOnly);
      const verb = classification.followUps.find((followUp) => followUp.is === "transaction")?.verb;
      const commits = verb === "commit" || verb === "end";
      const commitsAborted = commits && this.state.transaction === "aborted";
      output.begin(commits && this.#wrote && !commitsAborted ? "write" : this.#effectOf(classification), true);
      await this.instance.allowDownloads(this.#access === "write" && !readOnly);
      await this.instance.warnings.handOverIfNeeded(classification.followUps);
      // Even a statement that fails may have done a part of its work, as IMPORT does.
      followUps = classification.followUps.filter(({ is }) => is !== "hidden state" && is !== "prepared");
      const classified = { ...statement, classification };
      const stores = classification.effect !== "read";
      const run = () =>
        withWorkbooks(this.instance, { ...statement, stores }, (sql) => this.#execute({ ...classified, sql }, verb));
      const outcome = await warnOfSkippedLines(this.#csvSession(), classified, run);
      // DuckDB itself reports success for the COMMIT of an aborted transaction.
      if (commitsAborted) {
        const message = `Nothing was committed: ${this.#abortedBy} had aborted the transaction, which is now rolled back.`;
        throw rolledBackError(message);
      }
      this.#wrote ||= this.#effectOf(classification) === "write";
      if (classification.effect !== "read") await this.#updateState(classification.followUps);
      return outcome;
    } catch (error) {
      throw await this.#afterFailure(error, sql, signal, followUps);
    } finally {
      for (const warning of await this.instance.warnings.take()) output.warn(warning);
    }
  }

  async check(sql: string, signal: AbortSignal): Promise<Effect> {
    try {
      const classification = await this.#classifyAndCheck(sql, false);
      const verb = wordsOf(sql).find(({ word }) => !/^(explain|analy[sz]e)$/.test(word))?.word ?? "";
      const { subject, needs, missing } = classification;
      const actsWhenBound = /^(export|import|pragma)$/.test(verb) || subject?.includes("()");
      if (needs === "write" && actsWhenBound && !missing)
        throw new UncheckableError("QUERY_FAILED", `${subject} cannot be checked without running a part of it.`);
      await this.instance.allowDownloads(false);
      const bind = (text: string) => prepare(this.#connection, text, classification).then(duckdb.destroy_prepare_sync);
      const run = () =>
        withWorkbooks(this.instance, { sql, signal, stores: classification.effect !== "read" }, (text) =>
          interruptible(this.#connection, signal, () => bind(text)),
        );
      // A misread file may be the cause of the check's error.
      const checked = { sql, params: [], signal, classification, output: { warn() {} } };
      await (has(classification.followUps, "copy from") ? run() : warnOfSkippedLines(this.#csvSession(), checked, run));
      return this.#effectOf(classification);
    } catch (error) {
      throw await this.#afterFailure(error, sql, signal, []);
    } finally {
      // The check's warnings are dropped, so that they are not reported for the next statement.
      await this.instance.warnings.take();
    }
  }

  close(): void {
    this.instance.disconnect(this.#connection);
  }

  async #classifyAndCheck(sql: string, readOnly: boolean): Promise<Classification> {
    if (sql.includes("\0"))
      throw new SqlSyntaxError("QUERY_FAILED", "The statement has a NUL character. Pass it in a parameter.");
    const classification = await this.#classifier.classify(sql);
    checkAccess(sql, classification, { access: this.#access, readOnly, instance: this.instance, state: this.state });
    return classification;
  }

  #csvSession(): CsvSession {
    const { catalog, prepared } = this.#classifier;
    const { instance, state } = this;
    return { instance, connection: this.#connection, transaction: state.transaction, catalog, prepared };
  }

  #effectOf({ effect }: Classification): Effect {
    return effect === "write" && this.#access === "read" ? "state" : effect;
  }

  async #execute(statement: ClassifiedStatement, verb: string | undefined): Promise<StatementOutcome> {
    const connection = this.#connection;
    const sql = this.#rewrite(statement, verb);
    const run = () => interruptible(connection, statement.signal, () => execute(connection, { ...statement, sql }));
    const mayWrite = statement.classification.effect !== "read" && !verb;
    if (!this.#needsReadOnlyTransaction || !mayWrite || this.state.transaction !== "none") return run();
    await queryRows(connection, "begin read only");
    try {
      const outcome = await run();
      await queryRows(connection, "commit");
      return outcome;
    } catch (error) {
      await this.state.refreshTransaction();
      if (this.state.transaction !== "none") await queryRows(connection, "rollback");
      throw error;
    }
  }

  #rewrite({ sql, classification }: ClassifiedStatement, verb: string | undefined): string {
    if (this.#needsReadOnlyTransaction && (verb === "begin" || verb === "start")) return "begin read only";
    return classification.effect === "state" && this.instance.openedReadOnly ? withWritableMemory(sql) : sql;
  }

  async #updateState(followUps: FollowUp[]): Promise<void> {
    const all = [...followUps];
    for (const followUp of followUps) {
      if (followUp.is === "prepared") this.#classifier.prepared.set(followUp.name, followUp.sql);
      if (followUp.is === "stored objects") this.#uncommitted.set("objects", OBJECTS);
      if (followUp.is === "objects" || followUp.is === "definitions" || followUp.is === "secrets")
        this.#uncommitted.set(followUp.is, followUp);
    }
    if (has(followUps, "transaction")) {
      await this.state.refreshTransaction();
      all.push(...this.#uncommitted.values());
    }
    if (this.state.transaction === "none") {
      this.#uncommitted.clear();
      this.#wrote = false;
    }
    // A transaction sees the views and macros as they were when it began, so its end may change what a name means.
    if (has(all, "definitions") || (has(all, "transaction") && this.instance.generation !== this.#generationAtBegin))
      this.instance.generation++;
    if (has(all, "transaction")) this.#generationAtBegin = this.instance.generation;
    await this.state.update(all);
    await this.instance.state.update(all);
    if (has(all, "definitions")) await this.instance.refreshAttached(this.#connection, this.state.transaction);
  }

  async #afterFailure(thrown: unknown, sql: string, signal: AbortSignal, followUps: FollowUp[]): Promise<HawserError> {
    const plain = statementError(thrown, signal.aborted);
    const error = this.instance.guard?.explain(plain) ?? plain;
    if (error instanceof FatalEngineError) return error;
    const position = await errorPosition(error.message, sql);
    if (position) error.position = position;
    try {
      const before = this.state.transaction;
      // After an internal error, this also shows whether the database is still valid.
      if (before !== "none" || error.serverCode === "INTERNAL") await this.state.refreshTransaction();
      if (before === "open" && this.state.transaction === "aborted")
        this.#abortedBy = error instanceof InterruptedError ? INTERRUPT : "an earlier error";
      await this.#updateState(followUps);
    } catch (cause) {
      debug("DuckDB cannot continue after a failed statement", { error });
      return new FatalEngineError(error.code, `${error.message}\n${statementError(cause, false).message}`);
    }
    if (this.state.transaction === "aborted" && ABORTED_TRANSACTION.test(error.message))
      error.message = `The transaction was aborted by ${this.#abortedBy}, and its changes are lost. Run ROLLBACK to go on.`;
    return error;
  }
}
