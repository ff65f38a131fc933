// What a run reports: its state, its steps and its events.
import type { Warning } from "../../core/errors.js";

/** Why an attempt or a run failed. */
export interface Failure {
  /** The stable name of the cause, such as `COMMAND_FAILED`. */
  code: string;
  /** A description for people. It may change between releases. */
  message: string;
}

/** One attempt at a step. */
export interface StepAttempt {
  /** The attempt's number, counted from 1. */
  number: number;
  /** The process that made the attempt, as `PID@HOSTNAME`. */
  worker: string;
  /** When the attempt started, in ISO 8601 format. */
  startedAt: string;
  /** How long the attempt has taken, in milliseconds. If its process died, this covers only the time until its last record. */
  durationMs: number;
  /** What the attempt is doing now. It is `done` once the attempt has ended. */
  phase: "checkout" | "install" | "run" | "snapshot" | "done";
  /** Whether the attempt built a new workspace, and did not reuse that of the step before. */
  rebuilt: boolean;
  /** The end of the attempt's log. `readLogs` gives the whole log. */
  output: string;
  /** The exit code of the step's script. It is `null` for an agent, and for a script that has not exited by itself. */
  exitCode: number | null;
  /** The cost that the step's agent reported, in US dollars, or `null` if it reported none. */
  costUsd: number | null;
  /** Why the attempt failed, or `null` if it has not failed. */
  error: Failure | null;
  /** The problems that did not fail the attempt. */
  warnings: Warning[];
}

/** `failed` means that the code under test is at fault. `error` means that the infrastructure failed. */
export type Status = "running" | "passed" | "failed" | "error" | "cancelled" | "interrupted";

/** The progress or the result of one step. */
export interface StepResult {
  /** The step's name. */
  name: string;
  /** The step's status. A step that has not started is `pending`, or `skipped` once the run has ended. */
  status: Status | "pending" | "skipped";
  /** Whether the step changed files, outputs or git state. */
  changed: boolean;
  /** The step's attempts, oldest first, including those after each repair. */
  attempts: StepAttempt[];
  /** The rounds of repair that have begun, oldest first. Only a step with `repair` has this field. */
  repairs?: RepairRound[];
  /** Present if the step failed, and `continueOnError` let the run continue. */
  tolerated?: true;
}

/** The progress or the result of one repair of a step. */
export interface RepairRound {
  /** The round's number, counted from 1. */
  round: number;
  /** The status of the repair's own agent or script. The step's next attempt tells whether the repair helped. */
  status: StepResult["status"];
  /** Whether the repair changed files, outputs or git state. */
  changed: boolean;
  /** The cost that the repair's agent reported, in US dollars, or `null` if it reported none. */
  costUsd: number | null;
  /** The attempts at this repair, oldest first. There are several only after a failure of the infrastructure. */
  attempts: StepAttempt[];
}

/** A pipeline run, as `listRuns` gives it. */
export interface RunSummary {
  /** The run's id. */
  id: string;
  /** The engine that drives the run. */
  engine: "embedded" | "temporal";
  /** The run's status. It is `interrupted` if the run's process died. */
  status: Status;
  /** The URL or absolute path of the repository. */
  repo: string;
  /** When the run was first started, in ISO 8601 format. */
  createdAt: string;
}

/** A warning of a pipeline run. */
export interface RunWarning extends Warning {
  /** The step that caused the warning. It is absent for a warning about the whole run. */
  step?: string;
}

/** The failure that ended a pipeline run. */
export interface RunFailure extends Failure {
  /** The step that failed. It is `(run)` if Temporal ended the run while no step was running. */
  step: string;
}

/** The progress or the result of a pipeline run. */
export interface Run extends RunSummary {
  /** Whether `status` is `passed`. */
  ok: boolean;
  /** The commit that `ref` was pinned to, or `null` if it has not been pinned. */
  commit: string | null;
  /** The value of each input. Only a run of a pipeline with `inputs` has this field. */
  inputs?: Record<string, string>;
  /** hawser's own tasks: pinning the ref, the first checkout and install, and each merge after a group. */
  setup: StepResult[];
  /** The pipeline's steps, in the order of its definition. */
  steps: StepResult[];
  /** Whether the steps that passed left changes. `runPatch` and `runBranch` give those changes. */
  changed: boolean;
  /** The total cost that the run's agents reported, in US dollars, or `null` if they reported none. */
  costUsd: number | null;
  /** The failure that ended the run, or `null` if there is none. */
  error: RunFailure | null;
  /** The warnings of the run and of every attempt, including the attempts that failed. */
  warnings: RunWarning[];
}

/** An event of a pipeline run. Later releases may add types. */
export type RunEvent =
  | {
      /** The run has started or resumed. */
      type: "start";
      /** The run as it is at that moment. */
      run: Run;
    }
  | {
      /** A step has started, made progress or ended. */
      type: "step";
      /** The step as it is now. */
      step: StepResult;
    }
  | {
      /** Something went wrong that did not fail the run. */
      type: "warning";
      /** The new warning. */
      warning: RunWarning;
    };
