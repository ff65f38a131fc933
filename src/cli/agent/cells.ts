// The cells that the tables of attempts share.
import type { Attempt } from "../../agents/attempts/types.js";
import { dollars } from "./text.js";

const NO_VERDICT = { pending: "pending", skipped: "not run", error: "could not run", stale: "stale" };

export function agentCell({ agent, model }: Attempt): string {
  return model ? `${agent} (${model})` : agent;
}

export function checkCell({ check }: Attempt): string {
  if (!check) return "-";
  if (check.problem) return NO_VERDICT[check.problem.kind];
  if (check.outcome?.kind === "timeout") return "timed out";
  return check.ok ? "passed" : "failed";
}

export function costCell({ costUsd }: Attempt): string {
  return costUsd === null ? "-" : dollars(costUsd);
}

/** Sums up the agent's run and the check. */
export function resultCell(attempt: Attempt): string {
  if (attempt.error) return errorWord(attempt.error);
  if (attempt.answer === null) return "-";
  return attempt.check ? `check ${checkCell(attempt)}` : "ok";
}

/** An attempt that somebody stopped has an error too, but it has not failed. */
export function errorWord({ code }: { code: string }): "stopped" | "failed" {
  return code === "ATTEMPT_STOPPED" ? "stopped" : "failed";
}
