// Runs in Temporal's sandbox, so all that it imports must be pure.
import * as temporal from "@temporalio/workflow";
import { backoffMs, MAX_BACKOFF_MS, mayRetry, RETRYABLE } from "../codes.js";
import type { RunPlan, Task, TaskRecord } from "../model.js";
import { CANCELLED, drive, newRecord, withLostAttempts } from "../planner.js";
import { runOf } from "../report.js";
import type { StepAttempt } from "../types.js";
import { type Activities, type LogRequest, ownQueue, QUEUE_TIMEOUT_MS, RECORDS_QUERY } from "./protocol.js";

/** Temporal refuses a payload of 2 MiB. */
const MAX_RESULT_BYTES = 1_500_000;
const LOST_WORKER_TIMEOUTS = ["TemporalTimeout:Heartbeat", "TemporalTimeout:StartToClose"];
const CHORE_TIMEOUT_MS = 120_000;
const LOG_WAIT_MS = 3000;

export async function hawserRun1(plan: RunPlan): Promise<TaskRecord[]> {
  const run = new Run(plan);
  temporal.setHandler(temporal.defineQuery<TaskRecord[], [number]>(RECORDS_QUERY), (from) =>
    small(run.ended.slice(from)),
  );
  await drive(plan, (task) => run.perform(task));
  await temporal.CancellationScope.nonCancellable(() => run.release());
  const records = new Map(run.ended.map((record) => [record.name, record]));
  temporal.upsertMemo({ status: runOf({ engine: "temporal", plan, records, life: "ended", warnings: [] }).status });
  return small(run.ended);
}

export function hawserLog1(request: LogRequest): Promise<string> {
  return onWorker(request.worker, LOG_WAIT_MS).hawserReadLog1(request);
}

class Run {
  readonly ended: TaskRecord[] = [];
  readonly #plan: RunPlan;
  /** The workers that may have a workspace of this run. The last has the latest. */
  #holders: string[] = [];

  constructor(plan: RunPlan) {
    this.#plan = plan;
  }

  async perform(task: Task): Promise<TaskRecord> {
    const { job } = task;
    const shared = job.kind === "prepare" || (job.kind === "step" && job.workspace !== "own");
    const record = { ...(await this.#attempts(task, shared ? this.#holders.at(-1) : undefined)), ended: true };
    const worker = record.attempts.at(-1)?.worker;
    if (shared && worker && !record.error) this.#holders = [...this.#holders.filter((one) => one !== worker), worker];
    this.ended.push(record);
    return record;
  }

  async release(): Promise<void> {
    const { workerTimeoutMs, source } = this.#plan;
    await Promise.allSettled(this.#holders.map((one) => onWorker(one, workerTimeoutMs).hawserRelease1(source.runKey)));
  }

  /** The first attempt goes to the worker that has the workspace. The others are Temporal's retries, on any worker. */
  async #attempts(task: Task, holder: string | undefined): Promise<TaskRecord> {
    let attempts: StepAttempt[] = [];
    if (holder !== undefined) {
      const taskQueue = ownQueue(temporal.workflowInfo().taskQueue, holder);
      const first = await this.#call(task, [], 1, { taskQueue, scheduleToStartTimeout: this.#plan.workerTimeoutMs });
      const code = first.error?.code;
      if (code === "NO_WORKER" || code === "WORKER_LOST") this.#holders.pop();
      if (!code || (code !== "NO_WORKER" && !mayRetry(task.retry, code, 1))) return first;
      attempts = first.attempts;
      if (attempts.length > 0) await Promise.allSettled([temporal.sleep(backoffMs(task.retry, 1))]);
    }
    const left = task.retry.retries + 1 - attempts.length;
    return this.#call(task, attempts, left, { scheduleToStartTimeout: QUEUE_TIMEOUT_MS });
  }

  async #call(task: Task, earlier: StepAttempt[], maximumAttempts: number, queue: temporal.ActivityOptions) {
    const { job, source, retry } = task;
    const final = RETRYABLE.filter((code) => !retry.retryOn.includes(code));
    const activities = temporal.proxyActivities<Activities>({
      ...queue,
      summary: task.name,
      heartbeatTimeout: this.#plan.workerTimeoutMs,
      // The executor holds each part to its own budget. This is only behind them all.
      startToCloseTimeout:
        10 * source.checkoutTimeoutMs +
        source.installTimeoutMs +
        (job.kind === "step" ? job.step.timeoutMs : 0) +
        CHORE_TIMEOUT_MS,
      cancellationType: "WAIT_CANCELLATION_COMPLETED",
      retry: {
        maximumAttempts,
        initialInterval: backoffMs(retry, earlier.length + 1),
        maximumInterval: Math.max(MAX_BACKOFF_MS, retry.backoffMs),
        nonRetryableErrorTypes: [...final, ...(final.includes("WORKER_LOST") ? LOST_WORKER_TIMEOUTS : [])],
      },
    });
    try {
      return await activities.hawserAttempt1(task, earlier);
    } catch (error) {
      return recordOf(error, { ...newRecord(task.name), attempts: earlier });
    }
  }
}

function recordOf(error: unknown, before: TaskRecord): TaskRecord {
  const cause = error instanceof temporal.ActivityFailure ? error.cause : error;
  // The server puts details of its own into the cancel of an activity that was waiting.
  const told = (details: unknown) => ((details as TaskRecord | undefined)?.attempts ? (details as TaskRecord) : before);
  if (cause instanceof temporal.CancelledFailure) return { ...told(cause.details[0]), error: CANCELLED };
  if (cause instanceof temporal.ApplicationFailure && cause.details?.[0]) return told(cause.details[0]);
  if (!(cause instanceof temporal.TimeoutFailure)) {
    return { ...before, error: { code: "INTERNAL", message: cause instanceof Error ? cause.message : String(cause) } };
  }
  const record = { ...before, attempts: withLostAttempts(told(cause.lastHeartbeatDetails).attempts) };
  if (temporal.CancellationScope.current().consideredCancelled) return { ...record, error: CANCELLED };
  const waited = cause.timeoutType === "SCHEDULE_TO_START";
  const [code, message] = waited ? ["NO_WORKER", "No worker took it up."] : ["WORKER_LOST", "Its worker was lost."];
  return { ...record, error: { code, message } };
}

function onWorker(worker: string, waitMs: number) {
  return temporal.proxyActivities<Activities>({
    taskQueue: ownQueue(temporal.workflowInfo().taskQueue, worker),
    scheduleToStartTimeout: waitMs,
    startToCloseTimeout: CHORE_TIMEOUT_MS,
    retry: { maximumAttempts: 1 },
  });
}

/** The logs have what is left out. */
function small(records: TaskRecord[]): TaskRecord[] {
  if (new TextEncoder().encode(JSON.stringify(records)).length < MAX_RESULT_BYTES) return records;
  return records.map((record) => ({ ...record, attempts: record.attempts.map((one) => ({ ...one, output: "" })) }));
}
