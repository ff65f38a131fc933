// Turns a plan and the records of its tasks into the results that users see.
import type { Warning } from "../core/errors.js";
import { statusOf } from "./codes.js";
import type { PlannedStep, RunPlan, TaskRecord, TreeState } from "./model.js";
import { mergeName, PIN, PREPARE, stepsIn } from "./planner.js";
import {
  attemptsIn,
  isRepair,
  isTolerated,
  type LocatedAttempt,
  type Records,
  recordOfStep,
  roundOf,
  stepNameOf,
  turnsOf,
} from "./rounds.js";
import type { Failure, Run, Status, StepAttempt, StepResult } from "./types.js";

export interface RunData {
  engine: Run["engine"];
  plan: RunPlan;
  records: ReadonlyMap<string, TaskRecord>;
  /** If this is `ended`, the records tell how the run ended. */
  lifecycle: "running" | "interrupted" | "ended" | "cancelled";
  /** Why Temporal, or one of its users, ended the run. The status is then `error`, whatever the records say. */
  terminated?: Failure | undefined;
  warnings: Warning[];
}

export const stepsOf = ({ stages }: RunPlan): PlannedStep[] => stages.flatMap(stepsIn);
export const byName = (records: TaskRecord[]) => new Map(records.map((record) => [record.name, record]));

export function stepResult(name: string, record: TaskRecord | undefined, lifecycle: RunData["lifecycle"]): StepResult {
  const { attempts = [], changed = false, ended, error } = record ?? {};
  let status: StepResult["status"] = lifecycle === "ended" ? "interrupted" : lifecycle;
  if (attempts.length === 0 || record?.reopened)
    status = lifecycle === "running" || lifecycle === "interrupted" ? "pending" : "skipped";
  else if (ended) status = statusOf(error?.code);
  return { name, status, changed, attempts };
}

/** Returns the result of a step of the definition, with its rounds of repair. */
export function resultOfStep(step: PlannedStep, records: Records, lifecycle: RunData["lifecycle"]): StepResult {
  const record = recordOfStep(step, records);
  const result = stepResult(step.name, record, lifecycle);
  if (record && isTolerated(step, record)) result.tolerated = true;
  if (!step.repair) return result;
  const repairs = turnsOf(step, records).flatMap(({ turn, record }) => {
    const { status, changed, attempts } = stepResult(step.name, record, lifecycle);
    if (!isRepair(turn) || attempts.length === 0) return [];
    return { round: roundOf(turn), status, changed, costUsd: costOf(attempts), attempts };
  });
  return { ...result, repairs };
}

/** Lists the attempts of a step and of its repairs, or those of one of hawser's own tasks. */
export function locatedAttempts({ plan, records }: RunData): (name: string) => LocatedAttempt[] {
  const steps = new Map(stepsOf(plan).map((step) => [step.name, step]));
  return (name) => {
    const [step, record] = [steps.get(name), records.get(name)];
    if (step) return attemptsIn(turnsOf(step, records));
    return record ? attemptsIn([{ turn: 0, record }]) : [];
  };
}

export function costOf(attempts: readonly Pick<StepAttempt, "costUsd">[]): number | null {
  const costs = attempts.flatMap(({ costUsd }) => costUsd ?? []);
  return costs.length > 0 ? costs.reduce((sum, cost) => sum + cost) : null;
}

export function runOf(data: RunData): Run {
  const { engine, plan, records, lifecycle } = data;
  const resultOf = (name: string) => stepResult(name, records.get(name), lifecycle);
  const merges = plan.stages.flatMap((stage) => ("steps" in stage ? [mergeName(stage)] : []));
  const setup = [PIN, PREPARE, ...merges.filter((name) => records.has(name))].map(resultOf);
  const steps = stepsOf(plan).map((step) => resultOfStep(step, records, lifecycle));
  const tasks = [
    ...setup.flatMap(({ name }) => records.get(name) ?? []),
    ...stepsOf(plan).flatMap((step) => turnsOf(step, records).map(({ record }) => record)),
  ];
  const { status, error } = outcomeOf(data, tasks);
  const state = finalState(data);
  return {
    id: plan.id,
    engine,
    status,
    ok: status === "passed",
    repo: plan.source.repo,
    commit: records.get(PIN)?.commit ?? null,
    createdAt: plan.createdAt,
    ...(plan.source.inputs && { inputs: plan.source.inputs }),
    setup,
    steps,
    changed: state !== undefined && hasWork(state),
    costUsd: costOf(tasks.flatMap(({ attempts }) => attempts)),
    error,
    warnings: [...data.warnings, ...tasks.flatMap(warningsOf)],
  };
}

export function warningsOf({ name, attempts }: TaskRecord): Run["warnings"] {
  return attempts.flatMap(({ warnings }) => warnings.map((warning) => ({ ...warning, step: stepNameOf(name) })));
}

/** Whether the steps have changed a file of the patch, or have made a commit. */
export function hasWork({ work, base, commit, head = commit }: TreeState): boolean {
  return work !== base || head !== commit;
}

/** Returns the state after the last stage that passed as a whole. A tolerated failure counts as a pass. */
export function finalState({ plan, records }: RunData): TreeState | undefined {
  const stateAfter = (name: string) => (hasEnded(records.get(name), "passed") ? records.get(name)?.state : undefined);
  let state = stateAfter(PREPARE);
  for (const stage of plan.stages) {
    const states = stepsIn(stage).map((step) => {
      const record = recordOfStep(step, records);
      if (record && isTolerated(step, record)) return record.state;
      return hasEnded(record, "passed") ? record?.state : undefined;
    });
    const changed = states.filter((next) => next?.snapshot !== state?.snapshot);
    const merged = "steps" in stage && changed.length > 1 ? stateAfter(mergeName(stage)) : (changed[0] ?? state);
    if (states.includes(undefined) || !merged) break;
    state = merged;
  }
  return state;
}

function outcomeOf(
  { plan, records, lifecycle, terminated }: RunData,
  tasks: TaskRecord[],
): Pick<Run, "status" | "error"> {
  if (terminated) {
    const step = tasks.find(({ error }) => error?.code === terminated.code)?.name ?? "(run)";
    return { status: "error", error: { ...terminated, step: stepNameOf(step) } };
  }
  if (lifecycle !== "ended") return { status: lifecycle, error: null };
  const stages = plan.stages.map((stage) => [
    ...stepsIn(stage).flatMap((step) => {
      const record = recordOfStep(step, records);
      return record && !isTolerated(step, record) ? record : [];
    }),
    "steps" in stage ? records.get(mergeName(stage)) : undefined,
  ]);
  // The first stage that did not pass is the cause, whatever happened to the `always` steps after it.
  for (const stage of [[records.get(PIN), records.get(PREPARE)], ...stages]) {
    // In a group, a step that failed decides the result, whatever happened to the steps beside it.
    for (const status of ["failed", "cancelled", "error"] as const) {
      const task = stage.find((record) => hasEnded(record, status));
      if (task?.error) return { status, error: { ...task.error, step: task.name } };
    }
  }
  return { status: "passed", error: null };
}

function hasEnded(record: TaskRecord | undefined, status: Status): boolean {
  return record?.ended === true && statusOf(record.error?.code) === status;
}
