import { setDeadline, TIMED_OUT, within } from "../../core/async.js";
import { debug } from "../../core/debug.js";
import { HawserError, type Warning } from "../../core/errors.js";
import type { QueryCall } from "../call.js";
import { SqlSyntaxError, UncheckableError } from "../check.js";
import { DIALECTS, leadingWords } from "../lex.js";
import { Notices } from "../notices.js";
import { discardRows, type RowCollector } from "../rows.js";
import { controlOf } from "../transactions.js";
import type { Value } from "../types.js";
import { exitError, replacedDuringWriteError, stateLostError, withConsequences } from "./helper-errors.js";
import type { HelperPool, PoolConnection, SlotRequest } from "./helper-pool.js";
import type { HelperEnd } from "./helper-process.js";
import type { HelperSlot } from "./helper-slot.js";
import {
  type Effect,
  type FinishedChanges,
  type HelperFailure,
  type HelperResult,
  type HelperTask,
  TRANSACTION,
} from "./protocol.js";

/** How long a helper may take to obey an interrupt before it is killed. */
const INTERRUPT_GRACE_MS = 1000;
/** Each helper of a pool may report the same replacement. More reports than this mean that the file keeps changing. */
const MAX_REPLACEMENTS = 12;

interface TaskState {
  readonly task: HelperTask;
  readonly slot: HelperSlot;
  readonly rows: RowCollector;
  /** It is set once the statement has begun, and so may have taken effect. */
  effect?: Effect;
  /** The chain of pending `onRows` calls. */
  delivery?: Promise<void> | undefined;
}

/** Waits for a helper on behalf of one call, and runs the call's statements in it. */
export class LocalQuery implements Disposable {
  readonly #notices = new Notices();
  readonly #pool: HelperPool;
  readonly #call: QueryCall;
  readonly #request: SlotRequest;
  readonly #queueTimeoutMs: number;
  #slot: HelperSlot | undefined;
  #isFirstStatement = true;
  #replacements = 0;
  #hasCommittedWrite = false;
  #describeDoubt: (() => string) | undefined;
  #onFinished: ((finished: FinishedChanges) => void) | undefined;

  constructor(pool: HelperPool, connection: PoolConnection, call: QueryCall, queueTimeoutMs: number) {
    call.throwIfStopped();
    this.#pool = pool;
    this.#call = call;
    this.#queueTimeoutMs = queueTimeoutMs;
    this.#request = pool.enqueue(connection);
  }

  async run(task: HelperTask, rows: RowCollector, isLastStatement: boolean): Promise<HelperResult> {
    const call = this.#call;
    if (this.#request.slot?.lastSession !== undefined) this.#slot ??= this.#request.slot;
    this.#slot ??= await this.#waitForSlot(task, rows);
    const wasIdle = this.#isFirstStatement && this.#slot.lastSession !== undefined;
    if (this.#isFirstStatement) call.startClock();
    this.#isFirstStatement = false;
    call.progress("running");
    try {
      call.throwIfStopped();
    } catch (reason) {
      throw withConsequences(reason, { written: this.#written(undefined) });
    }
    const result = await this.#perform({ task, slot: this.#slot, rows }, isLastStatement, wasIdle);
    if (result) return result;
    this.#requeue();
    return this.run(task, rows, isLastStatement);
  }

  /**
   * Runs a task that has following statements. The result or the error is about the first statement that `onFinished`
   * has not heard of. If the helper ends inside a transaction, it may have got further, which `describeDoubt` puts in words.
   */
  runChanges(
    task: HelperTask,
    onFinished: (finished: FinishedChanges) => void,
    describeDoubt?: () => string,
  ): Promise<HelperResult> {
    this.#describeDoubt = describeDoubt;
    this.#onFinished = onFinished;
    return this.run(task, discardRows(), false);
  }

  /** Makes the next statement count as a call of its own, with its own time limit and its own writes. */
  startAfresh(): void {
    this.#hasCommittedWrite = false;
    this.#call.startClock();
  }

  /** Returns the warnings that came between calls, and then those of this call. */
  takeWarnings(): Warning[] {
    return [...this.#request.connection.warnings.splice(0), ...this.#notices.take()];
  }

  /** Leaves the warnings that came between calls for the next call. */
  takeOwnWarnings(): Warning[] {
    return this.#notices.take();
  }

  [Symbol.dispose](): void {
    this.#pool.finish(this.#request);
  }

  /**
   * Resolves to `undefined` if the statement never began and may be sent to another helper. That happens if the helper
   * found its file replaced, or if it `wasIdle` and had died before we heard of it.
   */
  async #perform(state: TaskState, isLastStatement: boolean, wasIdle: boolean): Promise<HelperResult | undefined> {
    const { task, slot } = state;
    const { stopCause } = this.#call;
    const hadTransaction = slot.hasTransaction(task.session);
    const finished = slot.run(task, (update) => {
      if (update.is === "rows") return this.#onRows(state, update.rows);
      if (update.is === "finished") this.#afterChanges(state, update);
      else if (update.is === "columns") state.rows.columns = update.columns;
      else this.#onBegun(state, update.effect, isLastStatement);
      return undefined;
    });
    const result = await stopCause.race(finished).catch(() => this.#interrupt(slot, finished));
    await state.delivery;
    if (result?.failure?.kind === "fatal") await slot.terminate("the engine failed");
    if (!result || result.failure?.kind === "fatal") {
      const end = await slot.ended;
      if (!result && !state.effect && (wasIdle || slot.replacement) && !stopCause.isSet) return undefined;
      throw this.#errorAfterExit(state, end, result?.failure);
    }
    for (const warning of result.warnings) this.#notices.add(warning);
    if (stopCause.isSet || result.failure) throw this.#errorAfterResult(state, result, hadTransaction);
    this.#hasCommittedWrite ||= state.effect === "write" && !result.state.own.includes(TRANSACTION);
    return result;
  }

  async #waitForSlot(task: HelperTask, rows: RowCollector): Promise<HelperSlot> {
    const call = this.#call;
    const message = `The call waited ${this.#queueTimeoutMs / 1000} s behind other calls, and did not run. To allow longer: queueTimeoutMs.`;
    const cancelDeadline = setDeadline(this.#queueTimeoutMs, () =>
      call.stop(new HawserError("QUEUE_TIMEOUT", message)),
    );
    try {
      if (!this.#request.slot) call.progress("queued");
      const slot = await call.stopCause.race(this.#request.granted.promise);
      const started = await call.stopCause.race(slot.ready);
      if (!started) throw withConsequences(exitError(slot.engine, await slot.ended), { stateLost: [] });
      // A new helper loads its engine now, so that the statement's time limit does not count that.
      if (slot.lastSession === undefined && task.op !== "open") {
        await this.#perform(
          { task: { ...task, op: "open", sql: "", following: [], params: [] }, slot, rows },
          false,
          false,
        );
      }
      return slot;
    } finally {
      cancelDeadline();
    }
  }

  /** Asks for another helper, unless the statement may depend on state that was lost with the old one. */
  #requeue(): void {
    const { lost, connection } = this.#request;
    if (lost?.[0]) {
      connection.lost = [];
      throw withConsequences(stateLostError(lost, connection.whyLost), { written: this.#written(undefined) });
    }
    const replacement = this.#slot?.replacement;
    if (replacement && ++this.#replacements > MAX_REPLACEMENTS) {
      const message = `${replacement.what} again each time it was opened, so the statement did not run. Try again when the file has stopped changing.`;
      throw new HawserError("CONNECTION_FAILED", message);
    }
    debug("sending a statement to another SQL helper", { session: connection.session });
    this.#pool.requeue(this.#request);
    this.#slot = undefined;
  }

  #afterChanges(state: TaskState, finished: FinishedChanges): void {
    this.#hasCommittedWrite ||= state.effect === "write" && !finished.state.own.includes(TRANSACTION);
    this.#onBegun(state, "write", false);
    for (const warning of finished.warnings) this.#notices.add(warning);
    try {
      this.#onFinished?.(finished);
    } catch (thrown) {
      this.#call.stop(thrown);
    }
  }

  #onBegun(state: TaskState, effect: Effect, isLastStatement: boolean): void {
    state.effect = effect;
    if (effect !== "read") state.slot.modifyingSessions.add(state.task.session);
    this.#request.isRead = isLastStatement && effect === "read" && !state.slot.writable;
    if (this.#request.isRead) this.#pool.dispatch();
  }

  #onRows(state: TaskState, batch: Value[][]): Promise<void> | undefined {
    const call = this.#call;
    const deliver = (): Promise<void> | undefined => {
      if (call.stopCause.isSet || state.rows.full) return undefined;
      try {
        const pending = state.rows.add(batch);
        if (state.rows.full) state.slot.send({ op: "enough" });
        if (typeof (pending as PromiseLike<unknown> | undefined)?.then !== "function") return undefined;
        return call.stopCause.race(Promise.resolve(pending as PromiseLike<void>)).catch((thrown) => call.stop(thrown));
      } catch (thrown) {
        return void call.stop(thrown);
      }
    };
    state.delivery = state.delivery ? state.delivery.then(deliver) : deliver();
    return state.delivery;
  }

  async #interrupt(slot: HelperSlot, finished: Promise<HelperResult | undefined>): Promise<HelperResult | undefined> {
    this.#call.progress("cancelling");
    slot.interrupt();
    if ((await within(INTERRUPT_GRACE_MS, finished)) === TIMED_OUT) await slot.terminate("ignored an interrupt");
    return finished;
  }

  #errorAfterExit({ task, slot, effect }: TaskState, end: HelperEnd, fatal: HelperFailure | undefined): unknown {
    const { lost = [], connection } = this.#request;
    const { stopCause } = this.#call;
    let error = stopCause.reason;
    if (!stopCause.isSet) {
      if (fatal) error = errorOf(fatal);
      else error = slot.replacement ? replacedDuringWriteError(slot.replacement, lost) : exitError(slot.engine, end);
    }
    if (!(error instanceof HawserError)) return error;
    // This error reports the loss. The next call fails too if a transaction was lost, or its writes would run without one.
    if (connection.lost === lost && !lost.includes(TRANSACTION)) connection.lost = [];
    if (stopCause.isSet) {
      error.message += end.killed
        ? " The statement did not stop when interrupted, so its helper was killed."
        : " The statement's helper then ended.";
    } else if (slot.replacement) return error;
    if (!fatal && lost.includes(TRANSACTION)) error.message += this.#describeDoubt?.() ?? "";
    // A COMMIT that was cut short may have succeeded. In SQLite, so may the RELEASE of the outermost savepoint.
    const commits = /^(commit|end|release)$/.test(leadingWords(task.sql, DIALECTS[slot.engine], 1).join());
    if (commits && effect === "write") error.transaction = "unknown";
    const written = this.#written(effect === "write" ? "unknown" : undefined);
    return withConsequences(error, { stateLost: lost, written });
  }

  #errorAfterResult({ task, slot, effect }: TaskState, result: HelperResult, hadTransaction: boolean): unknown {
    const { failure, state } = result;
    const { stopCause } = this.#call;
    const error = stopCause.isSet ? stopCause.reason : errorOf(failure as HelperFailure);
    const transactionEnded = failure !== undefined && hadTransaction && !state.own.includes(TRANSACTION);
    // SQLite rolls the whole transaction back when it interrupts a write, and at some errors.
    const stateLost = transactionEnded && !controlOf(task.sql, DIALECTS[slot.engine]) ? [TRANSACTION] : undefined;
    const reason = "An earlier failure made the engine roll the transaction back";
    if (stateLost) this.#pool.reportLoss(this.#request.connection, [TRANSACTION], reason);
    if (!(error instanceof HawserError)) return error;
    if (transactionEnded) error.transaction = "rolled-back";
    if (failure?.kind === "interrupted" && state.failed) error.message += " That aborted the open transaction.";
    const outcome = failure ? "no" : "yes";
    const written = stopCause.isSet ? this.#written(effect === "write" ? outcome : undefined) : undefined;
    return withConsequences(error, { written, stateLost });
  }

  /** Whether the whole call's writes took effect. `latest` is the outcome of the latest statement, if that was a write. */
  #written(latest: HawserError["written"]): HawserError["written"] {
    return this.#hasCommittedWrite && (latest ?? "no") === "no" ? "partly" : latest;
  }
}

function errorOf(failure: HelperFailure): HawserError {
  const { code, message, kind } = failure;
  const Class = kind === "syntax" ? SqlSyntaxError : kind === "uncheckable" ? UncheckableError : HawserError;
  return new Class(code, message, failure);
}
