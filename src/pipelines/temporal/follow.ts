// Follows a run on Temporal from a client. The run does not depend on any client.
import { polling, sleep } from "../../core/async.js";
import { HawserError, hasCode, type Warning } from "../../core/errors.js";
import type { RunNotifier } from "../events.js";
import type { RunPlan, TaskRecord } from "../model.js";
import { endAttempts } from "../planner.js";
import { byName, type RunData, stepsOf } from "../report.js";
import { lastTurnOf } from "../rounds.js";
import type { Failure } from "../types.js";
import { QUEUE_TIMEOUT_MS } from "./protocol.js";
import type { TemporalServer } from "./server.js";

const POLL_MS = 250;
const WORKER_WAIT_MS = 30_000;
const CANCEL_WAIT_MS = 60_000;
/** How long the server may be unreachable, as it is during a restart. */
const MAX_OUTAGE_MS = 120_000;
const MAX_STEPS = 1000;
/** Each task repeats the inputs in the history, and Temporal ends a workflow whose history has 50 MB. */
const MAX_REPEATED_INPUT_BYTES = 10_000_000;
const MAX_PLAN_BYTES = 1_000_000;

export const WORKFLOW_DELETED: Failure = {
  code: "RUN_TERMINATED",
  message: "The run's result is not known, because its workflow was deleted from Temporal or its retention has ended.",
};

export class Follower {
  readonly #server: TemporalServer;
  readonly #plan: RunPlan;
  /** The records that a retry has started from. */
  readonly #earlier: TaskRecord[] | undefined;
  readonly #ended: TaskRecord[] = [];
  /** The last heartbeat of each task. The server forgets the heartbeats when it ends a workflow. */
  readonly #heartbeats = new Map<string, TaskRecord>();
  /** The running tasks at the last poll, as JSON. It is `undefined` until the workflow has been seen. */
  #runningJson: string | undefined;
  #historyLength = 0;
  /** Since when the workers have refused the workflow. */
  #refusedAt = Infinity;
  #lastProgressAt = performance.now();

  constructor(server: TemporalServer, plan: RunPlan, earlier?: TaskRecord[]) {
    this.#earlier = earlier;
    this.#server = server;
    this.#plan = plan;
  }

  async poll(): Promise<RunData> {
    const { id } = this.#plan;
    const workflow = await this.#server.describe(id).catch((error: unknown) => {
      if (!hasCode(error, "RUN_NOT_FOUND") || this.#runningJson === undefined) throw error;
    });
    if (!workflow) return this.#terminated(WORKFLOW_DELETED, [...this.#heartbeats.values(), ...this.#ended]);
    const { state, historyLength, running, isRefused } = workflow;
    this.#refusedAt = isRefused ? Math.min(this.#refusedAt, performance.now()) : Infinity;
    if (state === "completed") return this.#data("ended", await this.#server.result(id));
    if (state === "terminated") {
      const { failure, records } = await this.#server.termination(id);
      return this.#terminated(failure, records);
    }
    for (const record of running) this.#heartbeats.set(record.name, record);
    const runningJson = JSON.stringify(running);
    const ended = historyLength > this.#historyLength && (await this.#server.endedTasks(id, this.#ended.length));
    if (ended || runningJson !== this.#runningJson) this.#lastProgressAt = performance.now();
    this.#runningJson = runningJson;
    if (ended) {
      this.#historyLength = historyLength;
      this.#ended.push(...ended);
    }
    const reopened = this.#ended.filter((record) => record.reopened);
    const finished = this.#ended.filter((record) => !record.reopened);
    return this.#data(state, [...reopened, ...(state === "cancelled" ? [] : running), ...finished]);
  }

  /** Emits the run's events until the run ends. Cancels the run if the signal of `events` aborts. */
  async follow(events: RunNotifier): Promise<RunData> {
    const { id, workerTimeoutMs } = this.#plan;
    const kept = this.#earlier?.filter(({ ended }) => ended) ?? [];
    const lastEmitted = new Map<string, string>(kept.map(({ name }) => [name, "ended"]));
    let reachedAt = performance.now();
    let cancelledAt = Infinity;
    let hasStarted = false;
    for (; ; await sleep(POLL_MS)) {
      try {
        if (events.signal.aborted && cancelledAt === Infinity) {
          await this.#server.cancel(id).catch((error: unknown) => {
            // Temporal does not find a run that has just ended.
            if (!hasCode(error, "RUN_NOT_FOUND")) throw error;
          });
          cancelledAt = performance.now();
        }
        const data = await this.poll();
        reachedAt = performance.now();
        if (!hasStarted) events.emitStart(this.#data("running", this.#earlier ?? []));
        hasStarted = true;
        for (const [name, record] of data.records) {
          const version = record.ended ? "ended" : JSON.stringify(record);
          if (lastEmitted.get(name) !== version) events.emitTask(record);
          lastEmitted.set(name, version);
        }
        if (data.lifecycle !== "running") return data;
      } catch (error) {
        if (!hasCode(error, "ENGINE_UNAVAILABLE") || performance.now() - reachedAt > MAX_OUTAGE_MS) throw error;
      }
      if ((this.#plan.version > 1 || this.#earlier) && performance.now() > this.#refusedAt + WORKER_WAIT_MS) {
        const message = `No worker accepts run ${id}, which needs a newer hawser, as a sandbox or limits do. Upgrade hawser on the workers. The run stays on the server, and then continues.`;
        throw new HawserError("NO_WORKER", message);
      }
      const cancelDeadline = cancelledAt + CANCEL_WAIT_MS + workerTimeoutMs;
      const giveUpAt = Math.min(cancelDeadline, this.#lastProgressAt + 2 * QUEUE_TIMEOUT_MS);
      const message = `No worker answers for run ${id}. The run stays on the server. See: hawser pipeline show ${id}`;
      if (performance.now() > giveUpAt) throw new HawserError("NO_WORKER", message);
    }
  }

  #data(lifecycle: RunData["lifecycle"], records: TaskRecord[]): RunData {
    const plan = this.#plan;
    return { engine: "temporal", plan, lifecycle, warnings: warningsFor(plan), records: byName(records) };
  }

  /** Ends each task that was still running with `error`. */
  #terminated(error: Failure, records: TaskRecord[]): RunData {
    const ended = records.map((record) => {
      const { attempts } = this.#heartbeats.get(record.name) ?? record;
      return record.ended || record.reopened
        ? record
        : { ...record, attempts: endAttempts(attempts, error), ended: true, error };
    });
    return { ...this.#data("ended", ended), terminated: error };
  }
}

/** Refuses a run that would wait forever for a worker, or would outgrow Temporal's limits before its end. */
export async function checkBeforeStart(server: TemporalServer, plan: RunPlan, signal: AbortSignal): Promise<void> {
  const tasks = stepsOf(plan).reduce((sum, step) => sum + 1 + lastTurnOf(step), 0);
  if (tasks > MAX_STEPS || Buffer.byteLength(JSON.stringify(plan)) > MAX_PLAN_BYTES) {
    throw new HawserError(
      "TOO_LARGE",
      `On Temporal, a pipeline can have at most ${MAX_STEPS} steps and 1 MB. A round of repair counts as two steps.`,
    );
  }
  if (tasks * Buffer.byteLength(JSON.stringify(plan.source.inputs ?? {})) > MAX_REPEATED_INPUT_BYTES) {
    const message = "On Temporal, the size of the inputs times the number of steps can be at most 10 MB.";
    throw new HawserError("TOO_LARGE", message);
  }
  for await (const _ of polling(WORKER_WAIT_MS, POLL_MS)) {
    if (await server.hasWorker()) return;
    if (signal.aborted) throw new HawserError("ABORTED", "Aborted while waiting for a worker. Nothing was started.");
  }
  const { address, taskQueue } = server.location;
  const message = `No worker serves the queue ${taskQueue}. Start one: hawser pipeline worker --temporal ${address}`;
  throw new HawserError("NO_WORKER", message);
}

export function warningsFor({ source }: RunPlan): Warning[] {
  const message =
    "Snapshots stay on one worker, so no other worker can take over its changes. Set snapshots to a git URL.";
  return source.snapshots ? [] : [{ code: "SNAPSHOTS_LOCAL", message }];
}
