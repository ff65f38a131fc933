// What the agent tools say of an attempt.
import * as z from "zod";
import type { WaitedAttempt } from "../../agents/attempts/control/types.js";
import { checkSentence } from "../../agents/attempts/log/text.js";
import { isActive } from "../../agents/attempts/record.js";
import type { Attempt } from "../../agents/attempts/types.js";
import { hasSucceeded } from "../../agents/fleet/fleet.js";
import type { ComparedAttempt } from "../../agents/fleet/types.js";
import { counted, shorten } from "../../core/words.js";
import { clean } from "../../output/clean.js";
import { timeSpan } from "../phrases.js";
import { ToolResult } from "../tool-result.js";

const MAX_ANSWER_CHARACTERS = 4000;
const MAX_CHECK_CHARACTERS = 1500;

const Summary = z.object({ id: z.string(), state: z.string(), ok: z.boolean().optional() });

/** `output` has the details. The fields repeat only what a program needs in order to go on. */
export const AgentReply = ToolResult.pick({
  note: true,
  output: true,
  error: true,
  events: true,
  moreEvents: true,
}).extend({
  id: z.string().optional(),
  attempts: z.array(Summary).optional(),
  cursor: z.number().optional(),
  truncated: z.boolean().optional(),
});
export type AgentReply = z.infer<typeof AgentReply>;

export function summaryOf(attempt: Attempt): z.infer<typeof Summary> {
  const { id, state } = attempt;
  return { id, state, ok: isActive(state) ? undefined : state !== "interrupted" && hasSucceeded(attempt) };
}

export function headline(attempt: Attempt & Partial<Pick<ComparedAttempt, "diff">>): string {
  const { id, agent, state, error, check, diff, costUsd, durationMs } = attempt;
  const isOver = !isActive(state);
  const result = error ? `failed (${error.code})` : state === "interrupted" ? state : "done";
  return [
    `${id} ${agent}: ${isOver && state !== "discarded" ? result : state}`,
    isOver && check && `check ${check.ok === null ? check.problem?.kind : check.ok ? "passed" : "failed"}`,
    diff && `${counted(diff.files.length, "file")} +${diff.added} -${diff.deleted}`,
    costUsd !== null && `$${Number(costUsd.toFixed(4))}`,
    durationMs !== null && timeSpan(durationMs),
  ]
    .filter(Boolean)
    .join(", ");
}

/** The headline, and then the answer, the error and the end of a failed check. */
export function details(attempt: WaitedAttempt): string {
  const { state, error, answer, check, warnings, denied = [] } = attempt;
  if (isActive(state)) return headline(attempt);
  const hasFailedCheck = check && !check.ok && !error;
  const parts = [
    shorten(error?.message ?? answer ?? "", MAX_ANSWER_CHARACTERS),
    hasFailedCheck && checkSentence(check),
    hasFailedCheck && check.output.slice(-MAX_CHECK_CHARACTERS).toWellFormed(),
    denied.length > 0 && `It was not allowed to use ${denied.join(", ")}.`,
    ...warnings.map(({ message }) => message),
  ].flatMap((text) => (text ? clean(text).trim().replace(/^/gm, "  ") : []));
  return [headline(attempt), ...parts].join("\n");
}
