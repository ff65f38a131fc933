import type { FailureCause } from "../../types.js";
import type { Attempt, AttemptResult } from "../types.js";

/** The facts about a run that its caller gets, and that are stored for whoever waits in another process. */
export interface RunEnding
  extends Partial<Pick<AttemptResult, "commits" | "commitsOnBranch" | "denied" | "lingered" | "leftovers">> {
  /** Why the agent failed, as in `error.agent.cause`. It is absent if the agent did not fail. */
  cause?: FailureCause | undefined;
  /** The program that was missing or could not be run, if that is why the run failed. */
  program?: string | undefined;
}

/** An attempt at the end of a wait, with the facts about its latest run. */
export interface WaitedAttempt extends Attempt, RunEnding {
  /** Whether no process works on the attempt any more. It is `false` if the wait timed out. */
  ended: boolean;
  /** Whether the attempt has ended, its agent succeeded, and its check passed if it has one. */
  ok: boolean;
}

/** The options of `waitForAttempt` and `stopAttempt`. */
export interface AttemptWaitOptions {
  /** The longest wait. `waitForAttempt` has no limit by default, and `stopAttempt` waits for 60 s. */
  timeoutMs?: number | undefined;
  /** Aborting this signal ends the wait with `ABORTED`. */
  signal?: AbortSignal | undefined;
}

/** An attempt that `stopAttempt` has seen end. */
export interface StoppedAttempt extends WaitedAttempt {
  /** Whether this call cut the attempt short. It is `false` if the attempt had ended by itself. */
  stopped: boolean;
}
