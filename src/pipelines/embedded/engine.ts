// The engine that needs no server. The ledger has each task's record, and a resume replays the planner over those.
import { setTimeout as pause } from "node:timers/promises";
import { debug } from "../../core/debug.js";
import { traced } from "../../core/diagnostics.js";
import { errnoOf, HawserError } from "../../core/errors.js";
import { bestEffort } from "../../core/settle.js";
import { backoffMs, mayRetry } from "../codes.js";
import type { RunNotifier } from "../events.js";
import { Executor, newAttempt } from "../executor.js";
import type { Task, TaskRecord } from "../model.js";
import { CANCELLED, inheriting, isFinished, newRecord, runTasks } from "../planner.js";
import { reopen } from "../reopen.js";
import { runOf } from "../report.js";
import type { RunStore, StoredRun } from "../store.js";
import type { Run } from "../types.js";

const CANCEL_POLL_MS = 200;

/** Drives a run that this process owns to its end. */
export function runEmbedded(store: RunStore, run: StoredRun, events: RunNotifier, retryFailed = false): Promise<Run> {
  const describe = () => ({ id: run.id, repo: run.repo });
  return traced("pipeline", describe, () => drive(store, run, events, retryFailed));
}

async function drive(store: RunStore, run: StoredRun, events: RunNotifier, retryFailed: boolean): Promise<Run> {
  const { signal } = events;
  const executor = new Executor(store.home);
  const records = new Map<string, TaskRecord>();

  async function perform(planned: Task): Promise<TaskRecord> {
    const { name, retry } = planned;
    const task = inheriting(planned, records.get(name));
    let record = records.get(name) ?? newRecord(name);
    if (record.reopened) record = newRecord(name, record.attempts);
    for (let tries = 1; !record.ended; tries++) {
      const { attempts } = record;
      if (signal.aborted) record = { ...record, ended: true, error: CANCELLED };
      else {
        await save({ ...record, error: null, attempts: [...attempts, newAttempt(attempts.length + 1)] });
        record = await executor.attempt(task, attempts, { signal, onProgress });
        record.ended = !record.error || !mayRetry(retry, record.error.code, tries);
      }
      const fields = { run: run.id, step: name, code: record.error?.code, tries, retries: retry.retries };
      if (record.error) debug(record.ended ? "step is not retried" : "step will be retried", fields);
      await save(record);
      // An abort only ends the pause. The next round of the loop records the cancellation.
      if (!record.ended) await pause(backoffMs(retry, tries), undefined, { signal }).catch(() => undefined);
    }
    return record;
  }

  /** A step that is not on record would be repeated, so the run does not continue without the ledger. */
  async function save(record: TaskRecord): Promise<void> {
    records.set(record.name, record);
    await store.putTask(run, record).catch((error: unknown) => {
      // The disk that made the step fail may be too full for its record. A resume repeats that step in any case.
      if (errnoOf(error) === "ENOSPC" && record.ended && !isFinished(record)) return;
      events.fail(error);
      throw error;
    });
    events.emitTask(record);
  }

  /** A new warning or phase is recorded at once, so that it survives a kill. */
  function onProgress(record: TaskRecord, isImportant: boolean): void {
    if (isImportant) void bestEffort("record a step's progress", store.putTask(run, record));
    events.emitTask(record, isImportant);
  }

  async function checkCancel(): Promise<void> {
    if ((await store.get(run.id))?.state === "cancelling") events.cancel();
  }

  const timer = setInterval(() => void bestEffort("check for a cancellation", checkCancel()), CANCEL_POLL_MS);
  let state: StoredRun["state"] = "interrupted";
  try {
    const stored = await store.read(run);
    // A resume tries each unfinished task again, however many retries that task has had.
    const { plan, reopened } = reopen(stored.plan, stored.records, retryFailed);
    const data = { ...stored, plan };
    for (const record of [...stored.records.values(), ...reopened]) records.set(record.name, record);
    // In this order, a kill here leaves no result that rests on a reopened task, and no such task without its rounds.
    if (retryFailed) await store.putPlan(plan);
    for (const record of reopened.toReversed()) await store.putTask(run, record);
    events.emitStart({ ...data, records, lifecycle: "running" });
    await runTasks(data.plan, perform);
    const result = runOf({ ...data, records, lifecycle: "ended" });
    state = result.status;
    return result;
  } finally {
    clearInterval(timer);
    await executor[Symbol.asyncDispose]();
    // The tasks' records already tell the result, so a failure here costs only a resume.
    await bestEffort(`record the end of run ${run.id}`, recordEnd(store, run.id, state), "LEDGER_FAILED");
  }
}

async function recordEnd(store: RunStore, id: string, state: StoredRun["state"]): Promise<void> {
  const current = await store.get(id);
  if (!current) throw new HawserError("RUN_NOT_FOUND", "The run's record is gone.");
  // Another process may have asked for a cancellation since the record was read.
  if (!(await store.change(current, { state }))) await recordEnd(store, id, state);
}
