// A step with `repair` is a series of tasks: the step, a repair, the step again, and so on. Each has a record of its own,
// so a finished round is never repeated. A Temporal workflow imports this file, so it must stay pure.
import { statusOf } from "./codes.js";
import type { PlannedStep, TaskRecord } from "./model.js";
import type { StepAttempt } from "./types.js";

export type Records = ReadonlyMap<string, TaskRecord>;

/** A task's place in its step's series. Turn 0 is the first run, and round N has the turns 2N - 1 and 2N. */
export interface Turn {
  turn: number;
  record: TaskRecord;
}

export const isRepair = (turn: number): boolean => turn % 2 === 1;
export const roundOf = (turn: number): number => Math.ceil(turn / 2);
export const lastTurnOf = ({ repair }: PlannedStep): number => (repair ? 2 * (repair.rounds + repair.spent) : 0);
export const hasVerdict = ({ error }: TaskRecord): boolean => statusOf(error?.code) === "failed";

/** No step's name begins with a bracket, so these names are unique. */
export function taskName(step: string, turn: number): string {
  return turn === 0 ? step : `(${isRepair(turn) ? "repair" : "rerun"} ${roundOf(turn)}) ${step}`;
}

export const stepNameOf = (task: string): string => task.replace(/^\((repair|rerun) \d+\) /, "");

/** Whether another turn follows. A repair that fails may still have mended the code, so the step runs again anyway. */
export function goesOn(step: PlannedStep, { turn, record }: Turn): boolean {
  if (!record.ended || !record.state || turn >= lastTurnOf(step)) return false;
  return hasVerdict(record) || (isRepair(turn) && !record.error);
}

/**
 * Whether the run continues as if the step had passed. A failure of the infrastructure is never tolerated. A record
 * without a state hides one: either the step never started, or its work could not be saved.
 */
export function isTolerated(step: PlannedStep | undefined, record: TaskRecord): boolean {
  return step?.continueOnError === true && record.ended && record.state !== undefined && hasVerdict(record);
}

/** Returns the turns that have a record, oldest first. The last of them tells the step's status. */
export function turnsOf(step: PlannedStep, records: Records): Turn[] {
  const turns: Turn[] = [];
  for (let turn = 0; turn <= lastTurnOf(step); turn++) {
    const record = records.get(taskName(step.name, turn));
    if (record) turns.push({ turn, record });
  }
  // When a whole series starts again, the rounds that it does not reach are older than the others.
  const last = turns.findLast(({ record }) => !record.reopened);
  const count = (last ? turns.indexOf(last) + 1 : 0) + (!last || goesOn(step, last) ? 1 : 0);
  return [...turns.slice(count), ...turns.slice(0, count)];
}

/** An attempt as users see it, with the task and the number under which its log and its snapshot are stored. */
export interface LocatedAttempt {
  attempt: StepAttempt;
  task: string;
  numberInTask: number;
  /** The round, if this is an attempt at a repair. */
  repair: number | undefined;
}

/** Lists the attempts, oldest first. The step's own attempts are numbered through all of the rounds. */
export function attemptsIn(turns: readonly Turn[]): LocatedAttempt[] {
  let count = 0;
  return turns.flatMap(({ turn, record }) =>
    record.attempts.map((attempt) => ({
      attempt: isRepair(turn) ? attempt : { ...attempt, number: ++count },
      task: record.name,
      numberInTask: attempt.number,
      repair: isRepair(turn) ? roundOf(turn) : undefined,
    })),
  );
}

/** Returns one record for the step's whole series. It has the step's own attempts, and not those of the repairs. */
export function recordOfStep(step: PlannedStep, records: Records): TaskRecord | undefined {
  if (!step.repair) return records.get(step.name);
  const turns = turnsOf(step, records);
  const last = turns.at(-1);
  if (!last) return undefined;
  return {
    ...last.record,
    name: step.name,
    attempts: attemptsIn(turns).flatMap(({ attempt, repair }) => (repair ? [] : attempt)),
    ended: last.record.ended && !goesOn(step, last),
    changed: turns.some(({ record }) => record.changed),
  };
}
