// What client, workflow and worker say to each other. Histories hold it, so a change needs new names.
import type { Task, TaskRecord } from "../model.js";
import type { StepAttempt } from "../types.js";

export const DEFAULT_TASK_QUEUE = "hawser";
export const RUN_WORKFLOW = "hawserRun1";
export const LOG_WORKFLOW = "hawserLog1";
export const RECORDS_QUERY = "records";
/** How long a task may wait for any worker at all. */
export const QUEUE_TIMEOUT_MS = 30 * 60 * 1000;

export const workflowId = (runId: string): string => `hawser-${runId}`;

/** Each worker also serves a queue of its own, for what only its disk has. */
export const ownQueue = (taskQueue: string, worker: string): string => `${taskQueue}/${worker}`;

export interface LogRequest {
  worker: string;
  runKey: string;
  task: string;
  attempt: number;
  from: number;
}

export interface Activities {
  /** Its heartbeats, and the details of its failures, are the task's record so far. */
  hawserAttempt1(task: Task, earlier: StepAttempt[]): Promise<TaskRecord>;
  hawserRelease1(runKey: string): Promise<void>;
  /** Base64. */
  hawserReadLog1(request: LogRequest): Promise<string>;
}
