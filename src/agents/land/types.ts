import type { Warning } from "../../core/errors.js";
import type { AttemptEvent, CheckResult, ResumeOptions } from "../attempts/types.js";

/** An event of a landing. The set-up, the check and an agent that resolves a conflict give their usual events. */
export type LandEvent =
  | AttemptEvent
  | {
      /** The landing has reached a stage. */
      type: "land";
      /** `wait`: another landing has the turn. `merge` comes again each time that the branch has moved. */
      stage: "wait" | "merge" | "check" | "resolve" | "update";
      /** The branch that the work lands on. */
      branch: string;
    };

/** The options of `landAttempt`. The set-up and the limits for `.worktreeinclude` default to those of the attempt. */
export interface LandOptions
  extends Pick<ResumeOptions, "setup" | "checkTimeoutMs" | "maxIncludeBytes" | "maxIncludeFiles" | "env" | "redact"> {
  /** The local branch to land on. Default: the branch that is checked out in the attempt's `repo`. */
  onto?: string | undefined;
  /** A bash script that must pass on the merged files, or `false` for none. Default: the attempt's check, if it has one. */
  check?: string | false | undefined;
  /** The message of the commit. Default: the message of the agent's commit if it made only one, or else the prompt. */
  message?: string | undefined;
  /** After a conflict, resumes the agent once to resolve it, and lands its result. An object has options for that resume. Default: `false`. */
  resolve?: boolean | Omit<ResumeOptions, "prompt" | "signal" | "onEvent"> | undefined;
  /** How many times to merge and check, if the branch keeps moving meanwhile. Default: 3. */
  maxTries?: number | undefined;
  /** How long to wait for other landings in the same repository, in milliseconds. Default: 1 hour. */
  waitMs?: number | undefined;
  /** Stops the landing, which then changes nothing. The last short step is not interrupted. */
  signal?: AbortSignal | undefined;
  /** Called with each event, in order. If it throws, the landing fails and changes nothing. */
  onEvent?: ((event: LandEvent) => unknown) | undefined;
}

/** The result of `landAttempt`. */
export interface LandResult {
  /** The attempt's id. */
  id: string;
  /** `landed`: the branch has a new commit. `already`: the branch had the work before. `empty`: the agent changed nothing. */
  status: "landed" | "already" | "empty";
  /** The branch that the work was to land on. */
  branch: string;
  /** The commit that has the work. It is `null` if there is no work, or if the work reached the branch in another way. */
  commit: string | null;
  /** The commit that the branch was at before the call changed anything. */
  previous: string;
  /** The folder in which the branch is checked out, or `null` if there is none. */
  checkout: string | null;
  /** The files that this call changed on the branch. */
  paths: string[];
  /** The check that passed on the merged files, or `null` if none ran. */
  check: CheckResult | null;
  /** The problems that did not fail the landing. */
  warnings: Warning[];
}

declare module "../../core/errors.js" {
  interface HawserError {
    /** The check that kept an attempt from landing. It is present with the code `CHECK_FAILED`. */
    check?: CheckResult;
  }
}
