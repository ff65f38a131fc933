import { ApplicationFailure, CancelledFailure, Context } from "@temporalio/activity";
import { debug } from "../../core/debug.js";
import { Executor, newAttempt, workerName } from "../executor.js";
import { logPath, readLogPart } from "../log.js";
import type { Task, TaskRecord } from "../model.js";
import { CANCELLED, endAttempts, newRecord } from "../planner.js";
import { markInUse, markUnused } from "../run-folder.js";
import type { Failure, StepAttempt } from "../types.js";
import { boundRecord } from "./bound.js";
import type { Activities } from "./protocol.js";

/** A worker may never learn that a run has ended, so it removes an idle workspace. A slow run then rebuilds it. */
const IDLE_WORKSPACE_MS = 60 * 60 * 1000;

export type RecordListener = (runKey: string, record: TaskRecord) => void;

/** Implements the activities, and keeps an executor for each run that this worker has served. */
export class WorkerRuns implements AsyncDisposable {
  readonly #home: string;
  readonly #secrets: readonly string[];
  readonly #onRecord: RecordListener;
  readonly #runs = new Map<string, { executor: Executor; activeAttempts: number; idleTimer?: NodeJS.Timeout }>();
  readonly activities: Activities = {
    hawserAttempt1: (task, earlier) => this.#attempt(task, earlier),
    hawserAttempt2: (task, earlier) => this.#attempt(task, earlier),
    hawserAttempt3: (task, earlier) => this.#attempt(task, earlier),
    hawserRelease1: (runKey) => this.#release(runKey, "the run has ended"),
    hawserReadLog1: async ({ runKey, task, attempt, from }) =>
      (await readLogPart(logPath(this.#home, runKey, task, attempt), from))?.toString("base64") ?? "",
  };

  /** `secrets` has the worker's own keys for Temporal, which no step may see. */
  constructor(home: string, secrets: readonly string[], onRecord: RecordListener) {
    this.#secrets = secrets;
    this.#home = home;
    this.#onRecord = onRecord;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([...this.#runs.keys()].map((runKey) => this.#release(runKey, "the worker is stopping")));
  }

  async #attempt(task: Task, given: StepAttempt[]): Promise<TaskRecord> {
    const context = Context.current();
    const { info } = context;
    const { runKey } = task.source;
    const known = [...((info.heartbeatDetails as TaskRecord | undefined)?.attempts ?? given)];
    // An attempt left no trace if its worker was lost before the first heartbeat.
    while (known.length < given.length + info.attempt - 1) known.push(newAttempt(known.length + 1, "unknown"));
    const earlier = endAttempts(known);
    const fields = { runKey, step: task.name, attempt: earlier.length + 1, retries: task.retry.retries };
    debug("temporal worker took a step", { ...fields, queue: info.taskQueue, retryAfter: earlier.at(-1)?.error?.code });
    const onProgress = (record: TaskRecord, isImportant: boolean) => {
      context.heartbeat(boundRecord(record));
      if (isImportant) this.#onRecord(runKey, record);
    };
    onProgress(newRecord(task.name, [...earlier, newAttempt(earlier.length + 1)]), true);

    const hooks = { signal: context.cancellationSignal, whyAborted: () => abortReason(context), onProgress };
    const whole = await this.#withExecutor(runKey, (executor) => executor.attempt(task, earlier, hooks));
    // A workflow that was terminated never asks for the release.
    if (context.cancellationDetails?.notFound) await this.#release(runKey, "the workflow is gone");
    this.#onRecord(runKey, whole);
    const record = boundRecord(whole);
    if (!record.error) return record;
    // The next attempt reads this heartbeat, on whichever worker it runs.
    context.heartbeat(record);
    const { code, message } = record.error;
    if (code === "ABORTED") throw new CancelledFailure(message, [record]);
    const nonRetryable = !task.retry.retryOn.includes(code);
    throw ApplicationFailure.create({ type: code, message, details: [record], nonRetryable });
  }

  async #withExecutor<T>(runKey: string, work: (executor: Executor) => Promise<T>): Promise<T> {
    const run = this.#runs.get(runKey) ?? { executor: new Executor(this.#home, this.#secrets), activeAttempts: 0 };
    this.#runs.set(runKey, run);
    clearTimeout(run.idleTimer);
    run.activeAttempts++;
    try {
      await markInUse(this.#home, runKey);
      return await work(run.executor);
    } finally {
      const release = () => void this.#release(runKey, "the run is idle");
      if (--run.activeAttempts === 0) run.idleTimer = setTimeout(release, IDLE_WORKSPACE_MS).unref();
    }
  }

  async #release(runKey: string, reason: string): Promise<void> {
    debug("temporal worker releases a run", { runKey, reason });
    const run = this.#runs.get(runKey);
    clearTimeout(run?.idleTimer);
    if (!run?.activeAttempts) {
      this.#runs.delete(runKey);
      await markUnused(this.#home, runKey);
    }
    await run?.executor[Symbol.asyncDispose]();
  }
}

function abortReason({ cancellationDetails }: Context): Failure {
  if (cancellationDetails?.cancelRequested) return CANCELLED;
  const how = cancellationDetails?.workerShutdown
    ? "was shut down"
    : "was told to stop, because Temporal has ended the run or given the step to another worker";
  return { code: "WORKER_LOST", message: `The step's worker, ${workerName()}, ${how}.` };
}
