import { type Cancel, onAbort, setDeadline } from "../core/async.js";
import { debug } from "../core/debug.js";
import { traced } from "../core/diagnostics.js";
import { HawserError } from "../core/errors.js";
import { FirstCause } from "../core/first-cause.js";
import { abortSignal, callback, timeout } from "../core/validate.js";
import type { Database, Statement, WaitOptions } from "./types.js";

export const WAIT_OPTIONS = ["timeoutMs", "signal", "onProgress"];
export const ROW_OPTIONS = [...WAIT_OPTIONS, "maxRows", "maxBytes", "onRows"];
export const QUERY_OPTIONS = [...ROW_OPTIONS, "params", "readOnly", "cwd", "queueTimeoutMs"];
export const ABORTED_MESSAGE = "The query was aborted.";
const KEEP_ALIVE_MS = 2 ** 30;

/** One call of a database's method, with its deadline and its progress. It keeps Node alive until it is disposed. */
export class QueryCall implements Disposable {
  readonly timeoutMs: number;
  /** The first reason to stop the call: an abort, the timeout, a close, a failure, or an error from a callback. */
  readonly stopCause = new FirstCause();
  jobId: string | undefined;
  readonly #startedAt = performance.now();
  readonly #onProgress: WaitOptions["onProgress"];
  readonly #releases: Cancel[] = [];
  #clockAtMs: number | undefined;
  #cancelDeadline: Cancel | undefined;
  #state = "starting";

  constructor(options: WaitOptions, defaultTimeoutMs: number) {
    this.timeoutMs = timeout("timeoutMs", options.timeoutMs, defaultTimeoutMs);
    this.#onProgress = callback("onProgress", options.onProgress);
    const signal = abortSignal(options.signal);
    const abort = () => this.stop(new HawserError("ABORTED", ABORTED_MESSAGE, { cause: signal?.reason }));
    if (signal?.aborted) abort();
    else if (signal) this.#releases.push(onAbort(signal, abort));
    const keepAlive = setInterval(() => undefined, KEEP_ALIVE_MS);
    this.#releases.push(() => clearInterval(keepAlive));
  }

  /** Starts the time that `timeoutMs` bounds, or starts it afresh. */
  startClock(): void {
    this.#clockAtMs = this.elapsedMs;
    this.#cancelDeadline?.();
    this.#cancelDeadline = setDeadline(this.timeoutMs, () => this.stop(this.timeoutError()));
  }

  /** The part of the call's time that passed before `startClock`. */
  get queuedMs(): number {
    return this.#clockAtMs ?? this.elapsedMs;
  }

  get signal(): AbortSignal {
    return this.stopCause.signal;
  }

  get elapsedMs(): number {
    return performance.now() - this.#startedAt;
  }

  get leftMs(): number {
    return this.#clockAtMs === undefined ? this.timeoutMs : this.timeoutMs + this.#clockAtMs - this.elapsedMs;
  }

  stop(reason: unknown): void {
    if (this.stopCause.set(reason)) debug("stopping a SQL call", { stage: this.#state, error: reason });
  }

  /** Replaces an abort or a timeout with a cause that came before it, but was held back. Any other cause stays. */
  putFirst(reason: HawserError): void {
    const later = this.stopCause.reason;
    if (later instanceof HawserError && (later.code === "ABORTED" || later.code === "QUERY_TIMEOUT")) {
      this.stopCause.replaceWithEarlier(reason);
    }
  }

  /** Reads the clock too, because a busy event loop can pass the deadline before its timer fires. */
  throwIfStopped(): void {
    if (!this.stopCause.isSet && this.leftMs <= 0) this.stop(this.timeoutError());
    this.stopCause.throwIfSet();
  }

  timeoutError(): HawserError {
    const stage = ["connecting", "queued"].includes(this.#state) ? `, while ${this.#state}. Nothing was submitted` : "";
    const advice = "To allow longer: --timeout, or timeoutMs.";
    return new HawserError("QUERY_TIMEOUT", `Timed out after ${this.timeoutMs / 1000} s${stage}. ${advice}`);
  }

  progress(state: string): void {
    if (state === this.#state) return;
    this.#state = state;
    try {
      this.#onProgress?.({ state, jobId: this.jobId });
    } catch (thrown) {
      this.stop(thrown);
    }
  }

  [Symbol.dispose](): void {
    this.#cancelDeadline?.();
    for (const release of this.#releases) release();
  }
}

export function tracedQuery<T>({ engine, label }: Database, sql: string | Statement, work: () => Promise<T>) {
  return traced("query", () => ({ engine, database: label, sql: typeof sql === "string" ? sql : sql?.text }), work);
}
