// Every exit code of the `hawser` command. Scripts depend on these, also where two subcommands differ.
import { constants } from "node:os";
import type { Attempt } from "../agents/attempts/types.js";
import { HawserError } from "../core/errors.js";
import type { Outcome } from "../exec/types.js";
import type { Run } from "../pipelines/types.js";

export const EXIT = {
  ok: 0,
  /** hawser worked, but the work that it was given failed or is incomplete. */
  failed: 1,
  /** A pipeline's infrastructure failed. This is EX_TEMPFAIL of sysexits.h. */
  infrastructure: 75,
  timedOut: 124,
  hawserFailed: 125,
  cannotRun: 126,
  notFound: 127,
  /** A signal's number is added to this, as in a shell. */
  signalBase: 128,
  /** The command passed a limit. A shell reports this for SIGKILL, and so for a process that ran out of memory. */
  limit: 137,
} as const;

const SQL_EXIT_CODES: Record<string, number> = {
  QUERY_FAILED: EXIT.failed,
  TABLE_NOT_FOUND: EXIT.failed,
  READ_ONLY: EXIT.failed,
  TRANSACTION_ROLLED_BACK: EXIT.failed,
  QUERY_TIMEOUT: EXIT.timedOut,
};

export function exitCodeOfSuccess(succeeded: boolean): number {
  return succeeded ? EXIT.ok : EXIT.failed;
}

export function exitCodeOfSignal(signal: string): number {
  return EXIT.signalBase + (constants.signals[signal as NodeJS.Signals] ?? Number(signal.slice("SIG".length)));
}

/** For `hawser run`, `lease` and `attach`, which pass on the exit code of their command. */
export function exitCodeOfOutcome(outcome: Outcome): number {
  if (outcome.kind === "exit") return outcome.code;
  if (outcome.kind === "signal") return exitCodeOfSignal(outcome.signal);
  if (outcome.kind === "limit") return EXIT.limit;
  return outcome.kind === "timeout" || outcome.kind === "idle" ? EXIT.timedOut : EXIT.hawserFailed;
}

/** For an error that a subcommand throws. */
export function exitCodeOfError(error: unknown): number {
  if (!(error instanceof HawserError)) return EXIT.hawserFailed;
  if (error.code === "COMMAND_NOT_FOUND") return EXIT.notFound;
  if (error.code === "UNDO_CONFLICT" || error.code === "CHECKPOINT_NOT_FOUND") return EXIT.failed;
  return error.code === "SPAWN_FAILED" && error.program !== undefined ? EXIT.cannotRun : EXIT.hawserFailed;
}

export function exitCodeOfAttempt(error: HawserError): number {
  if (error.code === "ATTEMPT_STOPPED") return exitCodeOfSignal("SIGINT");
  if (error.agent?.cause === "timeout" || error.agent?.cause === "idle") return EXIT.timedOut;
  return error.code === "AGENT_FAILED" || error.code === "SETUP_FAILED" ? EXIT.failed : exitCodeOfError(error);
}

/** For an attempt whose agent succeeded. A check without a verdict has not failed, so it has hawser's own code. */
export function exitCodeOfCheck({ check }: Pick<Attempt, "check">): number {
  return check?.ok === null ? EXIT.hawserFailed : exitCodeOfSuccess(check?.ok ?? true);
}

/** One attempt that succeeded is enough. */
export function exitCodeOfFleet({ ok, attempts }: { ok: boolean; attempts: readonly Attempt[] }): number {
  if (ok) return EXIT.ok;
  const codes = attempts.map(({ error }) => error?.code);
  if (codes.every((code) => code === "COMMAND_NOT_FOUND")) return EXIT.notFound;
  const hasVerdict =
    codes.includes("AGENT_FAILED") ||
    codes.includes("SETUP_FAILED") ||
    attempts.some(({ check }) => check?.ok === false);
  return hasVerdict ? EXIT.failed : EXIT.hawserFailed;
}

export function exitCodeOfLanding(error: HawserError): number {
  const isOfTheWork = ["MERGE_CONFLICT", "CHECK_FAILED", "WOULD_LOSE_WORK"].includes(error.code);
  return isOfTheWork ? EXIT.failed : exitCodeOfAttempt(error);
}

export function exitCodeOfSql(failure: { code: string } | undefined): number {
  return failure ? (SQL_EXIT_CODES[failure.code] ?? EXIT.hawserFailed) : EXIT.ok;
}

export function exitCodeOfRun({ ok, status }: Pick<Run, "ok" | "status">): number {
  if (status === "cancelled") return exitCodeOfSignal("SIGINT");
  if (ok) return EXIT.ok;
  return status === "failed" ? EXIT.failed : EXIT.infrastructure;
}
