import { HawserError } from "../core/errors.js";
import { describeOutcome } from "../exec/outcome.js";
import type { Result } from "../exec/types.js";
import type { AgentPlan } from "./plan.js";
import type { Transcript } from "./transcript.js";
import type { AgentReport, AgentResult, FailureCause } from "./types.js";

/** Why hawser stopped the CLI, and when. */
export interface Stop {
  why: "lingered" | "other-session" | "aborted";
  at: number;
}

export interface Finished {
  plan: AgentPlan;
  transcript: Transcript;
  result: Result;
  startedAt: number;
  stop: Stop | undefined;
}

/** Success needs a final result that is no error, in the right session, from a CLI that did not then fail. */
export function verdict(run: Finished): AgentResult {
  const { plan, transcript, result } = run;
  const report: AgentReport = {
    sessionId: transcript.sessionId ?? null,
    costUsd: transcript.costUsd,
    usage: transcript.usage,
    denied: [...transcript.denied],
    leftovers: result.leftovers,
    warnings: [...result.warnings, ...transcript.warnings],
    durationMs: result.durationMs,
  };
  const [cause, problem] = failureOf(run) ?? [];
  if (!cause) return { answer: transcript.ending?.text ?? "", ...report, lingered: result.outcome.kind !== "exit" };

  const { stderr, ending } = transcript;
  const message = `${plan.adapter.title} ${problem}${stderr ? `\nThe end of its stderr:\n${stderr}` : ""}`;
  const error = new HawserError(cause === "aborted" ? "ABORTED" : "AGENT_FAILED", message);
  const subtype = cause === "error" ? ending?.subtype : undefined;
  error.agent = { cause, ...(subtype && { subtype }), outcome: result.outcome, stderr, ...report };
  throw error;
}

function failureOf({ plan, transcript, result, startedAt, stop }: Finished): [FailureCause, string] | undefined {
  const { outcome } = result;
  const { sessionId } = transcript;
  const ourStop = outcome.kind === "aborted" ? stop : undefined;
  // What a CLI says on being stopped is an effect, and not the cause.
  const cutAt =
    ourStop?.at ?? { timeout: startedAt + plan.timeoutMs, idle: 0, stopped: 0 }[outcome.kind as string] ?? Infinity;
  const ending = transcript.ending && transcript.ending.at <= cutAt ? transcript.ending : undefined;

  const came = sessionId ? `came back as session ${sessionId}` : "named no session";
  const otherSession: [FailureCause, string] = ["other-session", `was to resume ${plan.resume}, but ${came}.`];
  if (stop?.why === "other-session") return otherSession;
  if (ending && !ending.ok) {
    return [
      "error",
      `reported an error${ending.subtype ? ` (${ending.subtype})` : ""}: ${ending.text || "no details"}`,
    ];
  }
  if (ending && plan.resume !== undefined && sessionId !== plan.resume) return otherSession;
  if (ending && (result.ok || ourStop || outcome.kind === "timeout")) return undefined;

  const limit = { timeout: ` (${plan.timeoutMs} ms)`, idle: ` (${plan.idleTimeoutMs} ms)` }[outcome.kind as string];
  const remarks = [
    ...(transcript.lastRemark && !ending ? [`It last said: ${transcript.lastRemark}`] : []),
    ...transcript.warnings.map(({ message }) => message),
  ];
  const how = `${describeOutcome(outcome)}${limit ?? ""}, ${ending ? "after its" : "with no"} result.`;
  return [result.ok ? "no-result" : outcome.kind, [how, ...remarks].join(" ")];
}
