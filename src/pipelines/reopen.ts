// Decides which tasks run again when a run is resumed. Both engines use it.
import type { PlannedStep, RunPlan, TaskRecord } from "./model.js";
import { endAttempts, isFinished, mergeName, newRecord, PIN, PREPARE, stepsIn } from "./planner.js";
import { goesOn, isTolerated, type Records, turnsOf } from "./rounds.js";

/**
 * Returns the plan to continue with, and the new records of the tasks that run again, in the order of the run. Those are
 * the unfinished tasks, and with `retryFailed` the failed ones. The `always` steps that ran after such a task start
 * again too, because they worked on a tree that is about to be replaced.
 */
export function reopen(stored: RunPlan, records: Records, retryFailed: boolean) {
  const plan = structuredClone(stored);
  const reopened: TaskRecord[] = [];
  const add = ({ name, attempts }: TaskRecord) =>
    reopened.push({ ...newRecord(name, endAttempts(attempts)), reopened: true });
  const mustRun = (record: TaskRecord, step?: PlannedStep) =>
    !isFinished(record) || (retryFailed && record.error !== null && !isTolerated(step, record));

  function visitTask(name: string): void {
    const record = records.get(name);
    if (record && (reopened.length > 0 || mustRun(record))) add(record);
  }
  function visitStep(step: PlannedStep, isOutdated: boolean): void {
    const turns = turnsOf(step, records);
    const last = turns.at(-1);
    if (isOutdated) for (const { record } of turns) add(record);
    else if (last && !goesOn(step, last) && mustRun(last.record, step)) {
      add(last.record);
      // The step keeps its repairs' work, and gets a new count of rounds.
      if (step.repair && isFinished(last.record)) step.repair.spent = Math.floor(last.turn / 2);
    }
  }

  visitTask(PIN);
  visitTask(PREPARE);
  for (const stage of plan.stages) {
    const isOutdated = reopened.length > 0;
    for (const step of stepsIn(stage)) visitStep(step, isOutdated);
    if ("steps" in stage) visitTask(mergeName(stage));
  }
  return { plan, reopened };
}
