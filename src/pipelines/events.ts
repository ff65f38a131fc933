import { type Cancel, onAbort } from "../core/async.js";
import { FirstCause } from "../core/first-cause.js";
import { abortSignal, callback } from "../core/validate.js";
import { DEFAULT_OBSERVER_TIMEOUT_MS } from "../exec/plan.js";
import { notify } from "../output/observer.js";
import type { PlannedStep, TaskRecord } from "./model.js";
import { type RunData, resultOfStep, runOf, stepResult, stepsOf, warningsOf } from "./report.js";
import { stepNameOf } from "./rounds.js";
import type { RunEvent } from "./types.js";

type Observer<Event> = ((event: Event) => unknown) | undefined;

/** Connects a long call to its caller's `onEvent` and `signal`. Events are queued, so no work waits for `onEvent`. */
export class Notifier<Event> {
  readonly #onEvent: Observer<Event>;
  readonly #controller = new AbortController();
  readonly #failure = new FirstCause();
  readonly #stopListening: Cancel | undefined;
  #queue: Promise<void> = Promise.resolve();
  protected queueLength = 0;
  readonly signal: AbortSignal = this.#controller.signal;

  constructor({ onEvent, signal }: { onEvent?: Observer<Event>; signal?: AbortSignal | undefined }) {
    this.#onEvent = callback("onEvent", onEvent);
    if (abortSignal(signal)?.aborted) this.cancel();
    this.#stopListening = signal && onAbort(signal, () => this.cancel());
  }

  cancel(): void {
    this.#controller.abort();
  }

  /** Cancels the work, and makes `run` reject. */
  fail(reason: unknown): void {
    this.#failure.set(reason);
    this.cancel();
  }

  emit(event: Event): void {
    if (!this.#onEvent) return;
    this.queueLength++;
    this.#queue = this.#queue
      .then(() => (this.#failure.isSet ? undefined : notify(this.#onEvent, event, DEFAULT_OBSERVER_TIMEOUT_MS)))
      .catch((reason: unknown) => this.fail(reason))
      .finally(() => this.queueLength--);
  }

  /** Runs `work`, and waits for the last call of `onEvent`. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    const result = await work().catch((reason: unknown) => this.fail(reason));
    this.#stopListening?.();
    await this.#queue;
    this.#failure.throwIfSet();
    return result as T;
  }
}

export class RunNotifier extends Notifier<RunEvent> {
  /** How many warnings have been emitted, by task. */
  readonly #warningCounts = new Map<string, number>();
  #steps = new Map<string, PlannedStep>();
  /** The latest record of each task. A step's event is made from the records of all of its rounds. */
  #records = new Map<string, TaskRecord>();

  emitStart(data: RunData): void {
    this.#steps = new Map(stepsOf(data.plan).map((step) => [step.name, step]));
    this.#records = new Map(data.records);
    this.emit({ type: "start", run: runOf(data) });
  }

  /** Emits the task's new warnings and its progress. An event that is not important is dropped if `onEvent` lags. */
  emitTask(record: TaskRecord, isImportant = true): void {
    if (!isImportant && this.queueLength > 1) return;
    const count = this.#warningCounts.get(record.name) ?? 0;
    const warnings = warningsOf(record).slice(count);
    for (const warning of warnings) this.emit({ type: "warning", warning });
    this.#warningCounts.set(record.name, count + warnings.length);
    this.#records.set(record.name, record);
    const planned = this.#steps.get(stepNameOf(record.name));
    const step = planned ? resultOfStep(planned, this.#records, "running") : stepResult(record.name, record, "running");
    this.emit({ type: "step", step: structuredClone(step) });
  }
}
