// Makes one attempt at one task. Both engines use the executor, and decide only when and where an attempt runs.
import { hostname } from "node:os";
import { debug } from "../core/debug.js";
import { traced } from "../core/diagnostics.js";
import { messageOf, plainError } from "../core/errors.js";
import { bestEffort } from "../core/settle.js";
import { resolveRef } from "../git/fetch.js";
import { keepReserve } from "../ledger/reserve.js";
import { redactText } from "../output/redact.js";
import { isFallback } from "../process/fallback.js";
import { GitAccess } from "./access.js";
import type { TaskContext } from "./context.js";
import { AttemptLog, logPath } from "./log.js";
import { DiskMonitor } from "./machine-faults.js";
import type { Task, TaskOutput, TaskRecord } from "./model.js";
import { CANCELLED } from "./planner.js";
import { makeRunFolder, runIdOf } from "./run-folder.js";
import type { Failure, StepAttempt } from "./types.js";
import { withCheckoutTimeout } from "./workspace/checkout.js";
import { merge } from "./workspace/merge/merge.js";
import { Snapshots } from "./workspace/snapshots.js";
import { hasChanges } from "./workspace/state.js";
import { Workspaces } from "./workspace/workspaces.js";

const PROGRESS_MS = 200;
const PASSED_TAIL_CHARACTERS = 500;

export const workerName = (): string => `${process.pid}@${hostname()}`;

interface AttemptHooks {
  signal: AbortSignal;
  /** Returns the reason for an abort of `signal`. By default, the reason is that somebody has cancelled the run. */
  whyAborted?(): Failure;
  /** `isImportant` is true for a new phase or warning, and false if only the duration and the output have grown. */
  onProgress(record: TaskRecord, isImportant: boolean): void;
}

export function newAttempt(number: number, worker = workerName()): StepAttempt {
  return {
    number,
    worker,
    startedAt: new Date().toISOString(),
    durationMs: 0,
    phase: "checkout",
    rebuilt: false,
    output: "",
    exitCode: null,
    costUsd: null,
    error: null,
    warnings: [],
  };
}

/** Runs those tasks of one run that are given to this process. Disposing of it removes the run's workspace. */
export class Executor implements AsyncDisposable {
  readonly #home: string;
  readonly #workspaces = new Workspaces();
  /** A step in a reused workspace fetches no token, but the earlier tokens must still be hidden from it. */
  readonly #secrets: Set<string>;

  constructor(home: string, secrets: readonly string[] = []) {
    this.#home = home;
    this.#secrets = new Set(secrets);
  }

  /** Resolves to the task's record with one more attempt, however that attempt ends. The engine then sets `ended`. */
  attempt(task: Task, earlier: readonly StepAttempt[], hooks: AttemptHooks): Promise<TaskRecord> {
    const describe = () => ({ run: runIdOf(task.source.runKey), step: task.name, attempt: earlier.length + 1 });
    return traced("step", describe, () => this.#attempt(task, earlier, hooks));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#workspaces[Symbol.asyncDispose]();
  }

  async #attempt(task: Task, earlier: readonly StepAttempt[], hooks: AttemptHooks): Promise<TaskRecord> {
    const { name, source, job, retry } = task;
    const { signal, whyAborted, onProgress } = hooks;
    const home = this.#home;
    const startedAt = performance.now();
    let attempt = newAttempt(earlier.length + 1);
    const record = (changes?: Partial<StepAttempt>): TaskRecord => {
      const durationMs = Math.round(performance.now() - startedAt);
      const current = { ...attempt, durationMs, output: log.tail, ...changes };
      return { name, attempts: [...earlier, current], ended: false, error: current.error, changed: false };
    };
    const update: TaskContext["update"] = (changes) => {
      attempt = { ...attempt, ...changes };
      if (changes.phase || changes.warnings) onProgress(record(), true);
    };
    const warn: TaskContext["warn"] = (warning) => {
      // Every step has this warning, which would hide the last line of its own output.
      if (!isFallback(warning)) log.notice(warning.message);
      update({ warnings: [...attempt.warnings, warning] });
    };
    await keepReserve(home);
    const disks = new DiskMonitor(home);
    await bestEffort("make the folder for a run's logs", makeRunFolder(home, source.runKey));
    const log: AttemptLog = new AttemptLog(logPath(home, source.runKey, name, attempt.number), (error) => {
      disks.recordWriteFailure(error);
      warn({ code: "LOG_FAILED", message: `The log is cut short: ${messageOf(error)}` });
    });
    const timer = setInterval(() => onProgress(record(), false), PROGRESS_MS);
    const result: TaskOutput = {};
    let error: Failure | null = null;
    try {
      const access = new GitAccess(source, signal, this.#secrets);
      const snapshots = new Snapshots(home, source.runKey, access);
      const author = { task: name, attempt: attempt.number };
      const context = { home, source, author, access, snapshots, disks, log, signal, update, warn };
      await disks.watch(() => this.#perform(task, context, result, earlier), warn);
    } catch (reason) {
      error = failureOf(reason, [...this.#secrets], signal, whyAborted?.() ?? CANCELLED);
      log.notice(`${error.code}: ${error.message}`);
      const fields = { run: runIdOf(source.runKey), step: name, code: error.code, error: reason };
      debug("step attempt failed", { ...fields, inRetryOn: retry.retryOn.includes(error.code) });
    }
    clearInterval(timer);
    log.close();

    // A failure that goes to a repair is in the snapshot, so the record need not hold it too.
    const output = error && !result.state?.failure ? log.tail : log.tail.slice(-PASSED_TAIL_CHARACTERS).toWellFormed();
    const changed = "from" in job && result.state !== undefined && hasChanges(job.from, result.state);
    return { ...record({ phase: "done", error, output }), changed, ...result };
  }

  async #perform({ job }: Task, context: TaskContext, result: TaskOutput, earlier: readonly StepAttempt[]) {
    if (job.kind === "step") await this.#workspaces.step(context, job, result, earlier);
    else if (job.kind === "prepare") result.state = await this.#workspaces.prepare(context, job.commit);
    else if (job.kind === "merge") result.state = await merge(context, job);
    else result.commit = await withCheckoutTimeout(context, (signal) => pin(context, signal));
  }
}

async function pin({ access, source, snapshots }: TaskContext, signal: AbortSignal): Promise<string> {
  // In the current folder, git would use the config of that folder's repository.
  const git = access.git("/").with({ signal });
  const commit = await resolveRef(git, access.repo, source.ref);
  await snapshots.checkReadable(git);
  return commit;
}

function failureOf(reason: unknown, secrets: string[], signal: AbortSignal, aborted: Failure): Failure {
  const { code, message } = plainError(reason);
  // When this process is itself a job that is being stopped, the step gets the signal just before the run is aborted.
  if (code === "ABORTED" || (code === "STEP_STOPPED" && signal.aborted)) return aborted;
  return { code: keeperWasLost(reason) ? "WORKER_LOST" : code, message: redactText(message, secrets) };
}

/** The innermost cause of a git failure is the command's outcome, however many errors have wrapped it since. */
function keeperWasLost(reason: unknown): boolean {
  if (reason instanceof AggregateError) return keeperWasLost(reason.errors[0]);
  if (reason instanceof Error) return keeperWasLost(reason.cause);
  return (reason as { kind?: unknown } | null | undefined)?.kind === "lost";
}
