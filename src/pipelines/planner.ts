// Decides the order of a run's tasks. It is pure, so a resume replays it from the ledger and Temporal from its history.
import { FirstCause } from "../core/first-cause.js";
import { statusOf } from "./codes.js";
import type { PlannedGroup, PlannedStep, RunPlan, StepAction, Task, TaskRecord, TreeState } from "./model.js";
import { goesOn, hasVerdict, isRepair, isTolerated, lastTurnOf, roundOf, taskName } from "./rounds.js";
import type { Failure, StepAttempt } from "./types.js";

export const PIN = "(pin)";
export const PREPARE = "(install)";
export const mergeName = (group: PlannedGroup): string => `(merge ${group.name})`;
export const stepsIn = (stage: PlannedStep | PlannedGroup): PlannedStep[] => ("steps" in stage ? stage.steps : [stage]);
export const CANCELLED = { code: "ABORTED", message: "The run was cancelled." };

/** Resolves when no task is running and none is to follow. `perform` makes all of one task's attempts. */
export async function runTasks(plan: RunPlan, perform: (task: Task) => Promise<TaskRecord>): Promise<void> {
  const { source } = plan;
  const task = (name: string, job: Task["job"], retry = plan.retry) => perform({ name, job, retry, source });
  const lastWithAlways = plan.stages.findLastIndex((stage) => stepsIn(stage).some(({ always }) => always));

  /** Runs a step and its rounds of repair. `isFollowed` says that a later step wants the workspace even after a failure. */
  async function step(planned: PlannedStep, start: Pick<StepAction, "from" | "workspace">, isFollowed = false) {
    const { repair, ...own } = planned;
    const { rounds: _rounds, spent: _spent, ...ofRepair } = repair ?? {};
    const atEnd = isFollowed ? "step" : undefined;
    let next: Omit<StepAction, "kind" | "step"> = start;
    let attemptsBefore = 0;
    for (let turn = 0; ; turn++) {
      const job: StepAction = isRepair(turn)
        ? { kind: "step", step: { ...own, ...ofRepair }, ...next, isRepair: true, onFailure: "step" }
        : { kind: "step", step: own, ...next, onFailure: turn < lastTurnOf(planned) ? "repair" : atEnd };
      if (turn > 0 && !isRepair(turn)) job.attemptsBefore = attemptsBefore;
      const record = await task(taskName(planned.name, turn), job, job.step.retry);
      if (!record.state || !goesOn(planned, { turn, record })) return outcomeOf(record, job.from, planned);
      if (!isRepair(turn)) attemptsBefore += record.attempts.length;
      const workspace = start.workspace === "own" ? "own" : "shared";
      next = { from: record.state, workspace, round: roundOf(turn + 1), holder: record.attempts.at(-1)?.worker };
    }
  }

  async function group(stage: PlannedGroup, steps: PlannedStep[], from: TreeState): Promise<Outcome> {
    const run = async (planned: PlannedStep) => ({
      name: planned.name,
      ...(await step(planned, { from, workspace: "own" })),
    });
    const outcomes = await mapConcurrently(steps, stage.concurrency, run);
    const problem = outcomes.find(({ is }) => is === "cancelled") ?? outcomes.find(({ is }) => is === "failed");
    if (problem) return { is: problem.is, state: from };
    const branches = outcomes.map(({ name, state }) => ({ name, state }));
    const changed = branches.filter(({ state }) => JSON.stringify(state) !== JSON.stringify(from));
    if (changed.length < 2) return { is: "passed", state: changed[0]?.state ?? from };
    return outcomeOf(await task(mergeName(stage), { kind: "merge", from, branches: changed }), from);
  }

  const { commit } = await task(PIN, { kind: "pin" });
  const prepared = commit ? await task(PREPARE, { kind: "prepare", commit }) : undefined;
  if (!prepared?.state || prepared.error) return;
  let state = prepared.state;
  let workspace: "shared" | "new" = "shared";
  let hasFailed = false;
  for (const [index, stage] of plan.stages.entries()) {
    const steps: PlannedStep[] = stepsIn(stage).filter(({ always }) => always || !hasFailed);
    if (steps.length === 0) continue;
    const outcome: Outcome =
      "steps" in stage
        ? await group(stage, steps, state)
        : await step(stage, { from: state, workspace }, stage.continueOnError || index < lastWithAlways);
    if (outcome.is === "cancelled") return;
    hasFailed ||= outcome.is === "failed";
    if (!("steps" in stage)) workspace = "shared";
    else if (outcome.state.snapshot !== state.snapshot) workspace = "new";
    state = outcome.state;
  }
}

/** How a stage ended, and the state from which any later step starts. A tolerated failure counts as `passed`. */
interface Outcome {
  is: "passed" | "failed" | "cancelled";
  state: TreeState;
}

/** The work of a step that the infrastructure cut short is not carried on. */
function outcomeOf(record: TaskRecord, from: TreeState, step?: PlannedStep): Outcome {
  const { error, state = from } = record;
  if (!error || isTolerated(step, record)) return { is: "passed", state };
  return { is: error.code === CANCELLED.code ? "cancelled" : "failed", state: hasVerdict(record) ? state : from };
}

/** Rejects only after all of the running work has ended. */
async function mapConcurrently<T, R>(items: T[], concurrency: number, work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  const queue = items.entries();
  async function drainQueue(): Promise<void> {
    for (const [index, item] of queue) results[index] = await work(item);
  }
  const failure = new FirstCause();
  const draining = Array.from({ length: Math.min(concurrency, items.length) }, drainQueue);
  await Promise.all(draining.map((promise) => promise.catch((error: unknown) => failure.set(error))));
  failure.throwIfSet();
  return results;
}

/** Returns the task with a note of the attempts that it had before a resume. */
export function inheriting(task: Task, record: TaskRecord | undefined): Task {
  const { job } = task;
  return job.kind === "step" && record ? { ...task, job: { ...job, inherited: record.attempts.length } } : task;
}

export function newRecord(name: string, attempts: StepAttempt[] = []): TaskRecord {
  return { name, attempts, ended: false, error: null, changed: false };
}

/** Ends each attempt that was still running. By default, the reason is that the attempt's worker was lost. */
export function endAttempts(attempts: readonly StepAttempt[], reason?: Failure): StepAttempt[] {
  return attempts.map((attempt) => {
    const error = reason ?? {
      code: "WORKER_LOST",
      message: `The process that ran the step (${attempt.worker}, as pid@host) was lost.`,
    };
    return attempt.phase === "done" ? attempt : { ...attempt, phase: "done", error };
  });
}

/** Whether a resume skips the task. After a cancellation or a failure of the infrastructure, the task runs again. */
export function isFinished({ ended, error }: TaskRecord): boolean {
  return ended && (!error || statusOf(error.code) === "failed");
}
