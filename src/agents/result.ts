// Decides whether an agent succeeded, once its CLI has ended.

import { HawserError } from "../core/errors.js";
import { describeOutcome } from "../exec/describe.js";
import type { Result } from "../exec/types.js";
import type { AgentPlan } from "./plan.js";
import { redactString } from "./redact.js";
import { refusalWarnings } from "./refusals.js";
import type { Transcript } from "./transcript.js";
import type { AgentReport, AgentResult, FailureCause } from "./types.js";

export type AgentStopReason = "lingered" | "other-session" | "hung-up" | "aborted" | "timeout" | "idle";

/** Throws unless the final result is a success, the session is the requested one, and the CLI did not fail afterwards. */
export function resultOf(plan: AgentPlan, transcript: Transcript, run: Result, stop?: AgentStopReason): AgentResult {
  const { outcome } = run;
  const { sessionId } = transcript;
  const refusals = plan.inAttempt
    ? refusalWarnings(run, plan.redact, plan.cwd, "--")
    : refusalWarnings(run, plan.redact, plan.cwd);
  const report: AgentReport = {
    sessionId: sessionId ?? null,
    costUsd: transcript.costUsd,
    usage: transcript.usage,
    denied: [...transcript.denied],
    leftovers: run.leftovers,
    warnings: [...run.warnings, ...refusals, ...transcript.warnings],
    durationMs: run.durationMs,
  };
  function failure(cause: FailureCause, problem: string, subtype?: string): HawserError {
    const stderr = redactString(transcript.stderr.text.trim(), plan.redact);
    const message = `${plan.title} ${problem}${stderr ? `\nThe end of its stderr:\n${stderr}` : ""}`;
    const error = new HawserError(cause === "aborted" ? "ABORTED" : "AGENT_FAILED", message);
    error.agent = { cause, outcome, stderr, ...report };
    if (subtype) error.agent.subtype = subtype;
    return error;
  }

  const isCutShort = outcome.kind === "aborted" || outcome.kind === "timeout";
  let final = isCutShort ? transcript.resultBeforeStop : transcript.turnResult;
  if (outcome.kind === "idle" || outcome.kind === "stopped") final = undefined;
  if (outcome.kind === "limit") final = final?.ok ? final : undefined;

  const isOtherSession = plan.resume !== undefined && sessionId !== plan.resume && !transcript.hasReplacedSession;
  if (stop === "other-session" || (final?.ok && isOtherSession)) {
    const instead = sessionId ? `started session ${sessionId} instead` : "named no session";
    throw failure("other-session", `was asked to resume session ${plan.resume}, but ${instead}.`);
  }
  if (final?.cause) throw failure(final.cause, final.text, final.subtype);
  if (final && !final.ok) {
    const subtype = final.subtype ? ` (${final.subtype})` : "";
    throw failure("error", `reported an error${subtype}: ${final.text || "no details"}`, final.subtype);
  }
  if (final && (run.ok || isCutShort)) return { answer: final.text, ...report, lingered: outcome.kind !== "exit" };

  const limit = { timeout: ` (${plan.timeoutMs} ms)`, idle: ` (${plan.idleTimeoutMs} ms)` }[outcome.kind as string];
  const sentences = [
    `${describeOutcome(outcome, run.limits)}${limit ?? ""}, ${final ? "after its" : "with no"} result.`,
  ];
  if (transcript.unanswered && !final) sentences.push(transcript.unanswered);
  if (transcript.lastNotice && !final) sentences.push(`Its last message was: ${transcript.lastNotice}`);
  sentences.push(...transcript.warnings.map(({ message }) => message));
  throw failure(run.ok ? "no-result" : outcome.kind, sentences.join(" "));
}
