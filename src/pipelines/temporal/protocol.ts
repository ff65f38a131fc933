// The names and messages that clients, workflows and workers share. Histories store them, so a change needs new names.
import type { Task, TaskRecord } from "../model.js";
import type { StepAttempt } from "../types.js";

export const DEFAULT_TASK_QUEUE = "hawser";
/** The names for each version of a plan. An older worker knows only the first, and so never runs a step unprotected. */
export const RUN_WORKFLOWS = { 1: "hawserRun1", 2: "hawserRun2", 3: "hawserRun3" } as const;
export const ATTEMPT_ACTIVITIES = { 1: "hawserAttempt1", 2: "hawserAttempt2", 3: "hawserAttempt3" } as const;
export const LOG_WORKFLOW = "hawserLog1";
export const RECORDS_QUERY = "records";
/** How long a task may wait in the shared queue for any worker. */
export const QUEUE_TIMEOUT_MS = 30 * 60 * 1000;

export const workflowId = (runId: string): string => `hawser-${runId}`;

/** Each worker also serves a queue of its own, for the tasks that need a workspace or a log on its disk. */
export const workerQueue = (taskQueue: string, worker: string): string => `${taskQueue}/${worker}`;

export interface LogRequest {
  worker: string;
  runKey: string;
  task: string;
  attempt: number;
  from: number;
}

export interface Activities {
  /** Makes one attempt. Each heartbeat, and the details of a failure, hold the task's record so far. */
  hawserAttempt1(task: Task, earlier: StepAttempt[]): Promise<TaskRecord>;
  /** The same, for a run that has a sandbox or limits. */
  hawserAttempt2(task: Task, earlier: StepAttempt[]): Promise<TaskRecord>;
  /** The same, for a plan of version 3. */
  hawserAttempt3(task: Task, earlier: StepAttempt[]): Promise<TaskRecord>;
  hawserRelease1(runKey: string): Promise<void>;
  /** Resolves to the next bytes of a log, in Base64. */
  hawserReadLog1(request: LogRequest): Promise<string>;
}
