import { resumeAttempt, runAttempt } from "../../agents/attempts/attempt.js";
import { findAttempt } from "../../agents/attempts/store.js";
import type { AttemptResult, ResumeOptions } from "../../agents/attempts/types.js";
import { ADAPTERS } from "../../agents/plan.js";
import type { AgentName } from "../../agents/types.js";
import { HawserError, plainError } from "../../core/errors.js";
import { clean, escapeControls } from "../../output/clean.js";
import { EXIT, exitCodeOfAttempt, exitCodeOfCheck } from "../exit-codes.js";
import { type ParsedFlags, parseFlags, refuseEmpty, usageError } from "../flags.js";
import type { Interrupts } from "../interrupts.js";
import { awaitReader, printJson, say, write } from "../io/print.js";
import { detach } from "./detach.js";
import { type NEW_FLAGS, RESUME_FLAGS, type ResumeValues, readOptions } from "./flags.js";
import { agentsOf, fleetOptionsOf, isFleet } from "./fleet-flags.js";
import { describeEnd } from "./text.js";

const FLAG_OF_OPTION: Record<string, keyof typeof RESUME_FLAGS> = {
  model: "model",
  permissions: "permissions",
  allowedTools: "allow",
  disallowedTools: "deny",
  maxTurns: "max-turns",
  maxBudgetUsd: "max-budget-usd",
};

export async function attempt(parsed: ParsedFlags<typeof NEW_FLAGS>, interrupts: Interrupts): Promise<number> {
  const { values, operands } = parsed;
  const agents = agentsOf(values);
  for (const agent of agents) checkSupport(agent.with, values);
  refuseEmpty(values, "repo");
  const origin = { repo: values.repo, ref: values.ref };
  if (!isFleet(values)) {
    const target = { ...origin, ...agents[0] };
    if (values.detach)
      return detach(values, operands, interrupts, (options) => ({ kind: "new", options: { ...options, ...target } }));
    return runAndReport(values, operands, interrupts, (options) => runAttempt({ ...options, ...target }));
  }
  const fleet = { ...fleetOptionsOf(values), ...origin, with: agents };
  if (values.detach)
    return detach(values, operands, interrupts, (options) => ({ kind: "fleet", options: { ...options, ...fleet } }));
  const { onEvent, ...options } = await readOptions(values, operands, interrupts);
  return (await import("./run-fleet.js")).runFleetAndReport({ ...options, ...fleet }, values, interrupts);
}

export async function resume(args: string[], interrupts: Interrupts): Promise<number> {
  const { values, operands } = parseFlags("agent", args, RESUME_FLAGS);
  const [id, ...words] = operands;
  if (!id) throw usageError("The attempt's id is missing. Write: hawser agent resume ID 'PROMPT'");
  if (values.detach) return detach(values, words, interrupts, (options) => ({ kind: "resume", id, options }));
  return runAndReport(values, words, interrupts, (options) =>
    resumeAttempt(id, options).catch(async (error: unknown) => {
      // The flags are checked only now, so that an attempt that is busy or has ended is reported first.
      const isRefusal = error instanceof HawserError && error.code === "INVALID_OPTION";
      if (isRefusal) checkSupport((await findAttempt(id)).record.agent, values);
      throw error;
    }),
  );
}

/** The library refuses an unsupported option too, but it names its option and not the flag. */
function checkSupport(agent: AgentName, values: ResumeValues): void {
  const { title, unsupportedOptions } = ADAPTERS[agent];
  const flag = unsupportedOptions.map((option) => FLAG_OF_OPTION[option]).find((name) => name && name in values);
  if (flag)
    throw usageError(`${title} does not support --${flag}. Remove the flag, or start an attempt --with claude.`);
}

async function runAndReport(
  values: ResumeValues,
  words: string[],
  interrupts: Interrupts,
  start: (options: ResumeOptions) => Promise<AttemptResult>,
): Promise<number> {
  const options = await readOptions(values, words, interrupts);
  const onEvent = values.quiet || values.json ? undefined : (await import("./progress.js")).progressPrinter();
  try {
    const result = await interrupts.abortable((signal) => start({ ...options, signal, onEvent }));
    const answer = process.stdout.isTTY ? clean(result.answer) : result.answer;
    const exitCode = exitCodeOfCheck(result);
    const printing = values.json
      ? printJson({ ok: exitCode === EXIT.ok, ...result })
      : write("stdout", answer.replace(/\n?$/, "\n"));
    try {
      await awaitReader(printing, interrupts);
    } finally {
      if (!values.json) for (const line of describeEnd(result, result)) say(escapeControls(line));
    }
    return exitCode;
  } catch (error) {
    if (!(error instanceof HawserError) || !error.attempt) throw error;
    const { agent, attempt } = error;
    if (values.json)
      await awaitReader(printJson({ ok: false, ...attempt, error: { ...plainError(error), ...agent } }), interrupts);
    else for (const line of [clean(error.message), ...describeEnd(attempt, agent).map(escapeControls)]) say(line);
    return exitCodeOfAttempt(error);
  }
}
