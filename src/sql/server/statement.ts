import { deferred, setDeadline, TIMED_OUT, unlessAborted, within } from "../../core/async.js";
import { type CancelledLease, describeLease } from "../../core/cancelled.js";
import { debug } from "../../core/debug.js";
import { HawserError } from "../../core/errors.js";
import { FirstCause } from "../../core/first-cause.js";
import { StateMachine } from "../../core/state-machine.js";
import { Lease } from "../../leases/lease.js";
import type { LeasedWork } from "../../leases/work.js";
import type { QueryCall } from "../call.js";
import { Notices } from "../notices.js";
import type { RowCollector, WireRows } from "../rows.js";
import type { Column, Value } from "../types.js";
import type { RunningStatement, ServerJob, ServerSession } from "./driver.js";
import { type Endpoint, workAt } from "./endpoint.js";
import { ServerStopError } from "./errors.js";
import { cancellerFor } from "./kinds.js";
import type { SessionLease, SharedLease } from "./shared-lease.js";

/** The time that an interrupt gets before the session is ended instead. The lease's deadline allows for it. */
const INTERRUPT_LIMIT_MS = 750;
/** A read that reached a cap gets longer, because no deadline has passed and the rows in transit must arrive first. */
const CAP_INTERRUPT_LIMIT_MS = 3000;
const INTERRUPT_AGAIN_MS = 50;
/** How long to wait for a statement to end by itself after a cap or a revocation. That is cheaper than a cancel. */
const BRIEF_WAIT_MS = 50;

const TRANSITIONS = {
  /** The driver is running the statement, and may take several leases, one after another. */
  running: ["detaching", "stopping", "done"],
  /** The server has accepted the job, and the supervisor is asked to let it go on without a lease. */
  detaching: ["stopping", "done"],
  /** The call was stopped, a cap was reached, or the driver has left a lease open. */
  stopping: ["interrupting", "cancelling", "done"],
  /** The server is asked to stop the statement and keep the session. */
  interrupting: ["interrupted", "cancelling"],
  /** The server has shown the job as over, which confirms the interrupt. */
  interrupted: ["cancelling", "done"],
  /** The lease's canceller is ending the job. */
  cancelling: ["done"],
  done: [],
} as const;

export interface ServerOptions {
  write: boolean;
  timeoutMs: number;
  /** Whether a statement is refused when there is no supervisor. */
  required: boolean;
  frozenMs: number;
}

type Outcome<T> = { value: T } | { reason: unknown };

/** One statement on a server, from its lease to its confirmed end. */
export class StatementRun implements RunningStatement {
  readonly notices = new Notices();
  transactionOutcome: RunningStatement["transactionOutcome"];
  /** Set if the statement is in a run of plain changes, which pass their lease on. */
  sharedLease: SharedLease | undefined;
  readonly #session: ServerSession;
  readonly #endpoint: Endpoint;
  readonly #options: ServerOptions;
  readonly #call: QueryCall;
  readonly #collector: RowCollector;
  readonly #state = new StateMachine<keyof typeof TRANSITIONS>("server statement", TRANSITIONS, "running");
  /** The reason for which the supervisor took the lease away. */
  readonly #revocation = new FirstCause<HawserError>();
  /** The reason for which the driver must give up its waits. */
  readonly #driverStop = new FirstCause();
  /** Resolves when a cap or a revocation ends the wait for the driver. Neither of them stops the call by itself. */
  readonly #stopWaiting = deferred<undefined>();
  readonly #cancelled: CancelledLease[] = [];
  #held: SessionLease | undefined;
  /** The most recent lease, whose revocation can still arrive after its release. */
  #lastLease: Lease | undefined;
  /** Resolves when the caller's `onRows` has finished with the last batch. */
  #consuming: Promise<void> | undefined;
  #cancelCapTimer: (() => void) | undefined;

  constructor(session: ServerSession, endpoint: Endpoint, options: ServerOptions, call: QueryCall, rows: RowCollector) {
    this.#session = session;
    this.#endpoint = endpoint;
    this.#options = options;
    this.#call = call;
    this.#collector = rows;
  }

  get signal(): AbortSignal {
    return this.#driverStop.signal;
  }

  get limitMs(): number {
    return this.#call.timeoutMs;
  }

  get full(): boolean {
    return this.#collector.full || this.#isCallStopped;
  }

  get takesWireRows(): boolean {
    return this.#collector.takesWireRows;
  }

  get #isCallStopped(): boolean {
    return this.#call.stopCause.isSet;
  }

  async takeLease(job: ServerJob): Promise<void> {
    const call = this.#call;
    call.throwIfStopped();
    const held = this.sharedLease?.take(job.ref, (cause) => this.#onRevoked(cause)) ?? (await this.#newLease(job));
    this.#held = held;
    this.#lastLease = held.lease;
    call.jobId = held.work.id;
    call.progress("running");
    try {
      call.throwIfStopped();
      this.#revocation.throwIfSet();
    } catch (reason) {
      this.#release(false);
      throw reason;
    }
  }

  async #newLease(job: ServerJob): Promise<SessionLease> {
    const call = this.#call;
    const work = workAt(this.#endpoint, job);
    const holder = { work, ref: job.ref, takenAt: performance.now(), onRevoked: this.#onRevoked.bind(this) };
    const lease = await Lease.take(work, {
      deadlineMs: call.leftMs,
      frozenMs: this.#options.frozenMs,
      required: this.#options.required,
      signal: call.signal,
      cancellerFor,
      onRevoked: (cause) => holder.onRevoked(cause),
    });
    for (const warning of lease.warnings.splice(0)) this.notices.add(warning);
    return Object.assign(holder, { lease });
  }

  /** During a stop the lease stays held, because `#interrupt` or the lease's canceller ends it and records the result. */
  jobEnded(): void {
    if (this.#state.is("interrupting")) this.#state.moveTo("interrupted");
    else if (this.sharedLease && this.#held && this.#state.is("running") && !this.#revocation.isSet) {
      this.sharedLease.keep(this.#held);
      this.#held = undefined;
    } else if (!this.#state.is("interrupted", "cancelling")) this.#release(false);
  }

  progress(state: string): void {
    if (!this.#isCallStopped) this.#call.progress(state);
  }

  columns(columns: Column[]): void {
    this.#collector.columns = columns;
  }

  rows(rows: Value[][] | WireRows): Promise<void> | undefined {
    if (this.full) return undefined;
    try {
      const returned = this.#collector.add(rows);
      // A write must run to its end, however few of its rows are kept.
      if (this.#collector.full && !this.#options.write && this.#held) {
        this.#cancelCapTimer = setDeadline(BRIEF_WAIT_MS, () => this.#stopWaiting.resolve(undefined));
      }
      if (typeof (returned as PromiseLike<unknown> | undefined)?.then !== "function") return undefined;
      const consumed = unlessAborted(this.#call.signal, Promise.resolve(returned));
      this.#consuming = consumed.then(() => undefined).catch((thrown: unknown) => this.#call.stop(thrown));
      return this.#collector.full ? undefined : this.#consuming;
    } catch (thrown) {
      this.#call.stop(thrown);
      return undefined;
    }
  }

  /** Rejects if the server finds an error in the statement, but does not stop the call, which has more to check. */
  async check(sql: string): Promise<void> {
    const checking = this.#session.check(sql, this).catch((error: unknown) => {
      const isInvalid = error instanceof HawserError && (error.code === "QUERY_FAILED" || error.code === "READ_ONLY");
      return isInvalid && !(error instanceof ServerStopError) ? error : Promise.reject(error);
    });
    const problem = await this.supervise(checking);
    if (problem) throw problem;
  }

  /** Resolves to the result of the driver's `work`, or to `undefined` if a cap stopped it. Leaves no lease open. */
  async supervise<T>(work: Promise<T>, { detach = false } = {}): Promise<T | undefined> {
    const call = this.#call;
    const settling = work.then(
      (value): Outcome<T> => ({ value }),
      (reason: unknown): Outcome<T> => ({ reason }),
    );
    const waiting = Promise.race([settling, this.#stopWaiting.promise]);
    let outcome = await call.stopCause.race(waiting).catch(() => undefined);
    this.#cancelCapTimer?.();
    const revocation = this.#revocation.reason;
    if (!outcome && revocation && !this.#isCallStopped) {
      // The statement may have succeeded just before the supervisor acted.
      const late = await within(BRIEF_WAIT_MS, settling);
      outcome = late === TIMED_OUT ? { reason: revocation } : late;
      if ("reason" in outcome) call.putFirst(revocation);
    }
    if (outcome && "reason" in outcome) call.stop(await this.#rootCause(outcome.reason));
    else if (outcome && detach) await this.#detach();
    if (this.#held || !outcome || this.#isCallStopped) await this.#stop(settling);
    this.#state.moveTo("done");
    if (this.#revocation.reason && this.#revocation.reason.code !== "SUPERVISOR_LOST") this.#closeRevokedSession();
    await this.#consuming;
    if (!this.#isCallStopped) return outcome && "value" in outcome ? outcome.value : undefined;
    const { reason } = call.stopCause;
    if (reason instanceof HawserError && this.#cancelled[0]) reason.leases = this.#cancelled;
    throw reason;
  }

  /** Tries an interrupt first, which keeps the session's state. If the interrupt fails, cancels through the lease. */
  async #stop(settling: Promise<Outcome<unknown>>): Promise<void> {
    this.#state.moveTo("stopping");
    if (this.#held && this.#isCallStopped) this.#call.progress("cancelling");
    const session = this.#session;
    const canInterrupt = session.interrupt && session.usable;
    if (canInterrupt && this.#held) await this.#interrupt(this.#held.work, settling);
    const isIdle = canInterrupt && !this.#held && (await within(INTERRUPT_LIMIT_MS, settling)) !== TIMED_OUT;
    this.#driverStop.set(this.#call.stopCause.reason);
    if (session.interrupt && !isIdle) session.close();
    if (!this.#held) return;
    this.#state.moveTo("cancelling");
    const { idle: _, ...result } = await this.#held.lease.cancel();
    this.#held = undefined;
    this.#cancelled.push(result);
    if (!result.confirmed && !this.#isCallStopped) {
      this.notices.add({ code: "CLEANUP_UNCONFIRMED", message: describeLease(result) });
    }
  }

  /** An interrupt that reaches the server before its statement does nothing, so it is repeated. */
  async #interrupt({ id, label }: LeasedWork, settling: Promise<Outcome<unknown>>): Promise<void> {
    this.#state.moveTo("interrupting");
    const limit = new AbortController();
    const limitMs = this.#isCallStopped ? INTERRUPT_LIMIT_MS : CAP_INTERRUPT_LIMIT_MS;
    const cancelTimer = setDeadline(limitMs, () => limit.abort());
    try {
      for (let pauseMs = INTERRUPT_AGAIN_MS; this.#state.is("interrupting") && this.#session.usable; pauseMs *= 2) {
        await unlessAborted(limit.signal, this.#session.interrupt?.(limit.signal) ?? Promise.resolve());
        if ((await unlessAborted(limit.signal, within(pauseMs, settling))) !== TIMED_OUT) break;
      }
    } catch (error) {
      // An interrupt that is still in transit could hit the next statement.
      debug("closing a session whose interrupt failed", { id, error });
      this.#session.close();
    } finally {
      cancelTimer();
    }
    if (!this.#state.is("interrupted")) return;
    // The owner of this process's tree is told of cancelled work, but not of a read that only reached its cap.
    this.#release(this.#isCallStopped);
    this.#cancelled.push({ id, work: label, confirmed: true });
    if (this.#revocation.isSet) await this.#lastLease?.waitForRelease();
  }

  async #detach(): Promise<void> {
    this.#state.moveTo("detaching");
    const lease = this.#held?.lease;
    try {
      await lease?.detach();
      for (const warning of lease?.warnings.splice(0) ?? []) this.notices.add(warning);
      // If the call was stopped meanwhile, the job is cancelled after all, because the user gets an error.
      if (!this.#isCallStopped) this.#held = undefined;
    } catch (error) {
      this.#call.stop(error);
    }
  }

  /** A server reports that a statement was stopped, but not whether the supervisor, the timeout or a user did it. */
  async #rootCause(reason: unknown): Promise<unknown> {
    const interrupted = reason instanceof ServerStopError;
    const isOverdue = this.#call.leftMs <= 0;
    if (!interrupted && !(reason instanceof HawserError && reason.code === "CONNECTION_LOST")) return reason;
    this.sharedLease?.release();
    if (!this.#held) await this.#lastLease?.waitForRelease();
    return this.#revocation.reason ?? (interrupted && isOverdue ? this.#call.timeoutError() : reason);
  }

  #onRevoked(cause: HawserError): void {
    this.#revocation.set(cause.code === "QUERY_TIMEOUT" ? this.#call.timeoutError() : cause);
    this.sharedLease?.release();
    this.#stopWaiting.resolve(undefined);
    if (this.#state.is("done")) this.#closeRevokedSession();
  }

  /** The supervisor is ending the session although the statement is over, so the next statement must not use it. */
  #closeRevokedSession(): void {
    if (this.#session.interrupt) this.#session.close();
  }

  #release(cancelled: boolean): void {
    this.#held?.lease.release(cancelled);
    this.#held = undefined;
  }
}
