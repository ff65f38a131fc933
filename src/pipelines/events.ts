import { onAbort } from "../core/abort.js";
import type { Cancel } from "../core/deadline.js";
import { abortSignal, callback } from "../core/validate.js";
import { DEFAULT_OBSERVER_TIMEOUT_MS } from "../exec/plan.js";
import { notify } from "../output/notify.js";
import type { TaskRecord } from "./model.js";
import { stepResult } from "./report.js";
import type { RunEvent } from "./types.js";

type Observer<Event> = ((event: Event) => unknown) | undefined;

/** The caller's side of a long call: its observer, which no work waits for, and its wish to cancel. */
export class Observed<Event> {
  readonly #onEvent: Observer<Event>;
  readonly #cancel = new AbortController();
  readonly #stopListening: Cancel | undefined;
  #last: Promise<void> = Promise.resolve();
  #waiting = 0;
  #failure: { reason: unknown } | undefined;

  constructor({ onEvent, signal }: { onEvent?: Observer<Event>; signal?: AbortSignal | undefined }) {
    this.#onEvent = callback("onEvent", onEvent);
    if (abortSignal(signal)?.aborted) this.cancel();
    this.#stopListening = signal && onAbort(signal, () => this.cancel());
  }

  get signal(): AbortSignal {
    return this.#cancel.signal;
  }

  get isBehind(): boolean {
    return this.#waiting > 1;
  }

  cancel(): void {
    this.#cancel.abort();
  }

  /** Cancels the work, and has the call reject. The first reason stands. */
  fail(reason: unknown): void {
    this.#failure ??= { reason };
    this.cancel();
  }

  tell(event: Event): void {
    if (!this.#onEvent) return;
    this.#waiting++;
    this.#last = this.#last
      .then(() => (this.#failure ? undefined : notify(this.#onEvent, event, DEFAULT_OBSERVER_TIMEOUT_MS)))
      .catch((reason: unknown) => this.fail(reason))
      .finally(() => this.#waiting--);
  }

  /** Runs `work`, and waits for the observer's last call. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    const result = await work().catch((reason: unknown) => this.fail(reason));
    this.#stopListening?.();
    await this.#last;
    if (this.#failure) throw this.#failure.reason;
    return result as T;
  }
}

export class Events extends Observed<RunEvent> {
  readonly #warningsTold = new Map<string, number>();

  /** Mere progress is dropped for an observer that is behind. */
  task(record: TaskRecord, news = true): void {
    if (!news && this.isBehind) return;
    const warnings = record.attempts.flatMap((attempt) => attempt.warnings);
    for (const warning of warnings.slice(this.#warningsTold.get(record.name) ?? 0)) {
      this.tell({ type: "warning", warning: { ...warning, step: record.name } });
    }
    this.#warningsTold.set(record.name, Math.max(warnings.length, this.#warningsTold.get(record.name) ?? 0));
    this.tell({ type: "step", step: structuredClone(stepResult(record.name, record, "running")) });
  }
}
