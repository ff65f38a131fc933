// What an attempt stores so that it can resume an `acp` or `command` agent, which may have no session to continue.
import { HawserError } from "../../core/errors.js";
import { redactText } from "../../output/redact.js";
import { addPrompt } from "../earlier-prompts.js";
import { ADAPTERS, type AgentPlan } from "../plan.js";
import type { AgentReport, Usage } from "../types.js";
import type { AttemptRecord, ProgramHistory } from "./record.js";
import type { ResumeOptions } from "./types.js";

/** The arguments are a part of such a program, so they are stored, unless they have ever held a secret. */
export function programSettings(options: ResumeOptions & ProgramHistory, plan: AgentPlan): AttemptRecord["settings"] {
  if (!plan.adapter.isAnyProgram) return {};
  const { args = [], earlierPrompts = [], prompt, earlierTotals } = options;
  const hasSecretArgs = options.hasSecretArgs || args.some((arg) => redactText(arg, plan.redact) !== arg);
  return {
    args: hasSecretArgs ? undefined : [...args],
    hasSecretArgs,
    earlierPrompts: addPrompt(earlierPrompts, prompt, plan.redact),
    earlierTotals,
  };
}

export function checkArgsKnown({ id, agent, settings }: AttemptRecord, { args }: ResumeOptions): void {
  if (!ADAPTERS[agent].isAnyProgram || !settings.hasSecretArgs || args) return;
  const message = `The arguments of attempt ${id} held a secret, so hawser did not store them. Give them again, with args or --arg.`;
  throw new HawserError("INVALID_OPTION", message);
}

export function isNewSession({ warnings }: AgentReport): boolean {
  return warnings.some(({ code }) => code === "NEW_SESSION");
}

/** A report covers one session, so the totals of the sessions that it replaced are added. */
export function totalsAfter({ settings, costUsd, usage }: AttemptRecord, report: AgentReport) {
  const earlierTotals = isNewSession(report) ? { costUsd, usage } : settings.earlierTotals;
  return {
    costUsd: report.costUsd === null ? costUsd : report.costUsd + (earlierTotals?.costUsd ?? 0),
    usage: report.usage ? sum(report.usage, earlierTotals?.usage) : usage,
    settings: { ...settings, earlierTotals },
  };
}

function sum(usage: Usage, earlier: Usage | null | undefined): Usage {
  if (!earlier) return usage;
  return {
    inputTokens: usage.inputTokens + earlier.inputTokens,
    cachedInputTokens: usage.cachedInputTokens + earlier.cachedInputTokens,
    outputTokens: usage.outputTokens + earlier.outputTokens,
  };
}
