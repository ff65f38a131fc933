// This file runs in Temporal's sandbox, so it can import only pure code, which rules out `bestEffort`. Stored histories
// are replayed against it, so the order of its commands must not change.
import * as temporal from "@temporalio/workflow";
import { backoffMs, FAILURE_CODES, maxBackoffMs, mayRetry } from "../codes.js";
import type { RunPlan, Task, TaskRecord } from "../model.js";
import { CANCELLED, endAttempts, inheriting, newRecord, runTasks } from "../planner.js";
import { byName, runOf } from "../report.js";
import { hasVerdict } from "../rounds.js";
import type { StepAttempt } from "../types.js";
import { fitPayload } from "./payload.js";
import {
  type Activities,
  ATTEMPT_ACTIVITIES,
  type LogRequest,
  QUEUE_TIMEOUT_MS,
  RECORDS_QUERY,
  workerQueue,
} from "./protocol.js";

const LOST_WORKER_TIMEOUTS = ["TemporalTimeout:Heartbeat", "TemporalTimeout:StartToClose"];
/** The time for work that has no limit of its own, such as removing a workspace or reading a log. */
const HOUSEKEEPING_MS = 120_000;
/** The type of the failure with which the SDK refuses an activity that its worker does not have. */
const UNKNOWN_ACTIVITY = "NotFoundError";
const LOG_WAIT_MS = 3000;

/** `earlier` has the records of the workflow that this one continues, after `--retry-failed`. */
export async function hawserRun3(plan: RunPlan, earlier: TaskRecord[] = []): Promise<TaskRecord[]> {
  const scheduler = new Scheduler(plan, earlier);
  const { ended } = scheduler;
  const query = temporal.defineQuery<TaskRecord[], [number]>(RECORDS_QUERY);
  temporal.setHandler(query, (from) => fitPayload(ended.slice(from)));
  await runTasks(plan, (task) => scheduler.perform(task));
  await temporal.CancellationScope.nonCancellable(() => scheduler.releaseWorkspaces());
  const { status } = runOf({ engine: "temporal", plan, records: byName(ended), lifecycle: "ended", warnings: [] });
  temporal.upsertMemo({ status });
  return fitPayload([...byName(ended).values()]);
}

export function hawserRun1(plan: RunPlan): Promise<TaskRecord[]> {
  return hawserRun3(plan);
}

export function hawserRun2(plan: RunPlan): Promise<TaskRecord[]> {
  return hawserRun3(plan);
}

export function hawserLog1(request: LogRequest): Promise<string> {
  return onWorker(request.worker, LOG_WAIT_MS).hawserReadLog1(request);
}

class Scheduler {
  /** The earlier records, and then each task that has ended. A later record replaces one of the same name. */
  readonly ended: TaskRecord[];
  readonly #earlier: ReadonlyMap<string, TaskRecord>;
  readonly #plan: RunPlan;
  /** The workers that may have a workspace of this run. The last worker has the latest workspace. */
  #holders: string[] = [];
  /** The workers that kept the workspace of a group's step for its repair. */
  readonly #groupHolders = new Set<string>();

  constructor(plan: RunPlan, earlier: TaskRecord[]) {
    this.ended = [...earlier];
    this.#earlier = byName(earlier);
    this.#plan = plan;
  }

  async perform(task: Task): Promise<TaskRecord> {
    const { job } = task;
    const earlier = this.#earlier.get(task.name);
    if (earlier?.ended) return earlier;
    const step = job.kind === "step" ? job : undefined;
    const shared = job.kind === "prepare" || (job.kind === "step" && job.workspace !== "own");
    const holder = shared ? this.#holders.at(-1) : step?.holder;
    // The workers of an earlier workflow have removed its workspaces, and may be gone.
    const isHeld = holder !== undefined && (shared || this.#groupHolders.has(holder));
    const made = await this.#makeAttempts(
      inheriting(task, earlier),
      isHeld ? holder : undefined,
      earlier?.attempts ?? [],
    );
    const record = { ...made, ended: true };
    const worker = record.attempts.at(-1)?.worker;
    const isKept = !record.error || (step?.onFailure !== undefined && hasVerdict(record));
    if (shared && worker && isKept) this.#holders = [...this.#holders.filter((name) => name !== worker), worker];
    if (!shared && worker && isKept && step?.onFailure) this.#groupHolders.add(worker);
    this.ended.push(record);
    return record;
  }

  /** A failure is only logged, because a worker that misses the request removes the workspace when it is idle. */
  async releaseWorkspaces(): Promise<void> {
    const { workerTimeoutMs, source } = this.#plan;
    const release = (worker: string) => onWorker(worker, workerTimeoutMs).hawserRelease1(source.runKey);
    const logFailure = () => temporal.log.debug("a worker did not release a run", { runKey: source.runKey });
    const workers = new Set([...this.#holders, ...this.#groupHolders]);
    await Promise.all([...workers].map((worker) => release(worker).catch(logFailure)));
  }

  /** The first attempt goes to the worker that has the workspace. The others are Temporal's retries, on any worker. */
  async #makeAttempts(task: Task, holder: string | undefined, before: StepAttempt[]): Promise<TaskRecord> {
    let attempts = before;
    if (holder !== undefined) {
      const taskQueue = workerQueue(temporal.workflowInfo().taskQueue, holder);
      const first = await this.#call(task, before, 1, {
        taskQueue,
        scheduleToStartTimeout: this.#plan.workerTimeoutMs,
      });
      const code = first.error?.code;
      if (code === "NO_WORKER" || code === "WORKER_LOST") {
        this.#holders = this.#holders.filter((name) => name !== holder);
        this.#groupHolders.delete(holder);
      }
      if (!code || (code !== "NO_WORKER" && !mayRetry(task.retry, code, 1))) return first;
      attempts = first.attempts;
      if (attempts.length > before.length) await temporal.sleep(backoffMs(task.retry, 1)).catch(ignoreCancellation);
    }
    const remaining = task.retry.retries + 1 - (attempts.length - before.length);
    return this.#call(task, attempts, remaining, { scheduleToStartTimeout: QUEUE_TIMEOUT_MS });
  }

  async #call(task: Task, earlier: StepAttempt[], maximumAttempts: number, queue: temporal.ActivityOptions) {
    const { job, source, retry } = task;
    const notRetried = FAILURE_CODES.filter((code) => !retry.retryOn.includes(code));
    const stepMs = job.kind === "step" ? job.step.timeoutMs : 0;
    const activities = temporal.proxyActivities<Activities>({
      ...queue,
      summary: task.name,
      heartbeatTimeout: this.#plan.workerTimeoutMs,
      // The executor enforces the time limit of each part. This limit is only a backstop.
      startToCloseTimeout: 10 * source.checkoutTimeoutMs + source.installTimeoutMs + stepMs + HOUSEKEEPING_MS,
      cancellationType: "WAIT_CANCELLATION_COMPLETED",
      retry: {
        maximumAttempts,
        initialInterval: backoffMs(retry, earlier.length + 1 - (this.#earlier.get(task.name)?.attempts.length ?? 0)),
        maximumInterval: maxBackoffMs(retry),
        nonRetryableErrorTypes: [...notRetried, ...(notRetried.includes("WORKER_LOST") ? LOST_WORKER_TIMEOUTS : [])],
      },
    });
    try {
      return await activities[ATTEMPT_ACTIVITIES[this.#plan.version]](task, earlier);
    } catch (error) {
      return recordOfFailure(error, newRecord(task.name, earlier));
    }
  }
}

/** A cancellation only ends a pause. The next activity reports the cancellation. */
function ignoreCancellation(error: unknown): void {
  if (!temporal.isCancellation(error)) throw error;
}

function recordOfFailure(error: unknown, before: TaskRecord): TaskRecord {
  const cause = error instanceof temporal.ActivityFailure ? error.cause : error;
  // The details are not always a record: the server writes its own when it cancels an activity that was waiting.
  const recordIn = (details: unknown) => ((details as TaskRecord | null)?.attempts ? (details as TaskRecord) : before);
  if (cause instanceof temporal.CancelledFailure) return { ...recordIn(cause.details[0]), error: CANCELLED };
  if (cause instanceof temporal.ApplicationFailure && cause.details?.[0]) return recordIn(cause.details[0]);
  if (cause instanceof temporal.ApplicationFailure && cause.type === UNKNOWN_ACTIVITY) {
    const message =
      "The step did not run, because its worker is too old for a sandbox or limits, or for another of the pipeline's keys. Upgrade hawser there.";
    return { ...before, error: { code: "SANDBOX_UNAVAILABLE", message } };
  }
  if (!(cause instanceof temporal.TimeoutFailure)) {
    return { ...before, error: { code: "INTERNAL", message: cause instanceof Error ? cause.message : String(cause) } };
  }
  const record = { ...before, attempts: endAttempts(recordIn(cause.lastHeartbeatDetails).attempts) };
  if (temporal.CancellationScope.current().consideredCancelled) return { ...record, error: CANCELLED };
  return cause.timeoutType === "SCHEDULE_TO_START"
    ? { ...record, error: { code: "NO_WORKER", message: "No worker took the step in time." } }
    : { ...record, error: { code: "WORKER_LOST", message: "The step's worker was lost." } };
}

function onWorker(worker: string, waitMs: number) {
  return temporal.proxyActivities<Activities>({
    taskQueue: workerQueue(temporal.workflowInfo().taskQueue, worker),
    scheduleToStartTimeout: waitMs,
    startToCloseTimeout: HOUSEKEEPING_MS,
    retry: { maximumAttempts: 1 },
  });
}
