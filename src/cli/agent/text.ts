import { isResumable } from "../../agents/attempts/record.js";
import type { Attempt, AttemptResult, CheckResult } from "../../agents/attempts/types.js";
import { describeOutcome } from "../../exec/describe.js";

type AgentSummary = Partial<Pick<AttemptResult, "commits" | "commitsOnBranch" | "denied" | "leftovers" | "lingered">>;

export function describeEnd(attempt: Attempt, summary: AgentSummary = {}): string[] {
  const { commits, commitsOnBranch, denied = [], leftovers = [], lingered } = summary;
  const { id, state, branch, worktree, reasons, warnings } = attempt;
  const count = commits == null ? "" : `, with ${commits || "no"} new commit${commits === 1 ? "" : "s"}`;
  const elsewhere = (commits ?? 0) - (commitsOnBranch ?? 0);
  const except = elsewhere > 0 ? `, of which ${elsewhere} ${elsewhere === 1 ? "is" : "are"} not on that branch` : "";
  const lostNothing = warnings.some(({ code }) => code === "SHARED_STATE_SAVED") ? "" : ", which lost nothing";
  const where = { kept: `worktree kept at ${worktree}`, removed: `worktree removed${lostNothing}` }[state as string];
  const lines: string[] = [];
  if (lingered)
    lines.push("the agent's CLI kept running after its result, and was stopped with any background task; see --linger");
  if (leftovers.length > 0) {
    const shown = leftovers.slice(0, 3).map(({ command, fate }) => `${command.slice(0, 60)} (${fate})`);
    lines.push(`the agent left ${leftovers.length} running: ${shown.join("; ")}`);
  }
  if (denied.length > 0)
    lines.push(`the agent was not allowed to use ${denied.join(", ")}; see --allow and --permissions`);
  lines.push(...warnings.flatMap(({ message }) => message.split("\n")));
  if (attempt.check && state !== "failed") lines.push(`check ${describeCheck(attempt.check)}`);
  if (state === "failed") lines.push(`attempt ${id} left no branch or folder`);
  else lines.push(`cost ${describeCost(attempt)}`, `branch ${branch}${count}${except}`, where ?? `worktree ${state}`);
  lines.push(...reasons.map(({ message }) => `  ${message}`));
  const otherActions = isResumable(attempt) ? `diff ${id}, land ${id}, resume ${id} 'PROMPT', or ` : "";
  if (state === "kept") lines.push(`next: hawser agent ${otherActions}discard ${id}`);
  return lines;
}

/** Completes a phrase that begins with "check". */
export function describeCheck({ ok, outcome, problem, durationMs }: CheckResult): string {
  if (problem) return `${problem.kind === "error" ? "could not run" : "has no verdict"}: ${problem.message}`;
  if (ok || !outcome) return `passed in ${((durationMs ?? 0) / 1000).toFixed(1)} s`;
  return `failed: it ${describeOutcome(outcome)}${outcome.kind === "timeout" ? "; see --check-timeout" : ""}`;
}

export function describeCost({ costUsd, usage }: Attempt): string {
  const tokens = usage && `${usage.inputTokens} tokens in, ${usage.outputTokens} out`;
  if (costUsd === null) return tokens ?? "unknown";
  return tokens ? `${dollars(costUsd)} (${tokens})` : dollars(costUsd);
}

export function dollars(amount: number): string {
  return `$${amount.toFixed(4).replace(/0{1,2}$/, "")}`;
}
