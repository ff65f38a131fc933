import { causesOf, HawserError, plainError } from "../../core/errors.js";
import type { FirstCause } from "../../core/first-cause.js";
import { DEFAULT_OBSERVER_TIMEOUT_MS } from "../../exec/plan.js";
import { notify } from "../../output/observer.js";
import { AttemptRun, skippedCheck } from "../attempts/attempt-run.js";
import { onStopRequest } from "../attempts/control/stop-request.js";
import { publicPart } from "../attempts/record.js";
import type { StoredAttempt } from "../attempts/store.js";
import type { Attempt, AttemptEvent, AttemptOptions } from "../attempts/types.js";
import type { FleetPlan } from "./plan.js";

/** One attempt of a fleet. It leaves the queue once, by `run` or by `cancel`, and neither of those can fail. */
export class Member {
  /** The attempt as it was queued, and later as it ended. */
  attempt: Attempt;
  /** Resolves when the attempt has ended. It is `undefined` while the attempt is queued. */
  ended: Promise<void> | undefined;
  readonly #stored: StoredAttempt;
  readonly #options: AttemptOptions;
  readonly #signal: AbortSignal;
  readonly #onEvent: (event: AttemptEvent) => unknown;
  readonly #observerFailure: FirstCause;
  readonly #stopWatching: () => void;

  constructor(stored: StoredAttempt, options: AttemptOptions, fleet: FleetPlan, observerFailure: FirstCause) {
    this.attempt = publicPart(stored.record);
    this.#stored = stored;
    this.#options = options;
    this.#observerFailure = observerFailure;
    this.#onEvent = (event) => fleet.onEvent?.({ ...event, attemptId: stored.record.id });
    this.#signal = AbortSignal.any(fleet.signal ? [fleet.signal] : []);
    this.#signal.addEventListener("abort", this.#onAbort);
    this.#stopWatching = onStopRequest(stored, (reason) => this.cancel(reason));
  }

  get isQueued(): boolean {
    return this.ended === undefined;
  }

  get maxBudgetUsd(): number | undefined {
    return this.#options.maxBudgetUsd;
  }

  /** Tells the observer that the attempt is queued. */
  async announce(): Promise<void> {
    if (this.isQueued) await this.#emitState();
    if (this.#signal.aborted) this.#onAbort();
  }

  /** `shareUsd` limits this run alone, so a resume does not inherit it. */
  run(shareUsd: number | undefined): Promise<void> {
    return this.#leaveQueue(async () => {
      const maxBudgetUsd = shareUsd ?? this.maxBudgetUsd;
      const options = { ...this.#options, maxBudgetUsd, signal: this.#signal, onEvent: this.#onEvent };
      const run = new AttemptRun(options, options.with);
      run.settings.maxBudgetUsd = this.maxBudgetUsd;
      await this.#stored.update({ state: "creating" });
      this.attempt = await run.execute(this.#stored);
    });
  }

  cancel(reason: HawserError): void {
    if (this.isQueued) void this.#leaveQueue(() => Promise.reject(reason));
  }

  readonly #onAbort = () => this.cancel(new HawserError("ABORTED", "The attempt was stopped while it was queued."));

  #leaveQueue(work: () => Promise<void>): Promise<void> {
    this.#signal.removeEventListener("abort", this.#onAbort);
    this.#stopWatching();
    this.ended = work().catch((error: unknown) => this.#recordFailure(error));
    return this.ended;
  }

  async #recordFailure(error: unknown): Promise<void> {
    const stored = this.#stored;
    if (stored.record.state === "queued") {
      const { code, message } = plainError(error);
      await stored.updateOrWarn({ state: "failed", error: { code, message }, ...skippedCheck(stored.record) });
      await this.#emitState();
    }
    const [first] = causesOf(error);
    this.attempt = (first instanceof HawserError && first.attempt) || publicPart(stored.record);
  }

  async #emitState(): Promise<void> {
    const event: AttemptEvent = { type: "state", attempt: publicPart(this.#stored.record) };
    const timeoutMs = this.#options.observerTimeoutMs ?? DEFAULT_OBSERVER_TIMEOUT_MS;
    await notify(this.#onEvent, event, timeoutMs).catch((error: unknown) => this.#observerFailure.set(error));
  }
}
