// Runs a step's script or agent, or the install. Each failure gets its code here, from how the process ended.

import ms from "ms";
import { runAgent } from "../agents/agent.js";
import { describeEvent } from "../agents/describe.js";
import { refusalWarnings } from "../agents/refusals.js";
import type { AgentEvent, AgentOptions } from "../agents/types.js";
import { run } from "../commands/run.js";
import { type ErrorCode, HawserError } from "../core/errors.js";
import { describeOutcome } from "../exec/describe.js";
import type { Env, Result, RunOptions } from "../exec/types.js";
import type { TaskContext } from "./context.js";
import { countOomKills, throwIfKilled } from "./machine-faults.js";
import { runIdOf } from "./run-folder.js";

/** The codes for the outcomes that say nothing about the code under test. */
const INTERRUPTIONS: Record<string, ErrorCode> = { aborted: "ABORTED", lost: "WORKER_LOST", stopped: "STEP_STOPPED" };
const MAX_LEFTOVERS_LOGGED = 10;

interface Settings extends Pick<RunOptions, "sandbox" | "limits"> {
  cwd: string;
  env: Env;
  timeoutMs: number;
}

export async function runScript(context: TaskContext, kind: "command" | "install", script: string, settings: Settings) {
  const oomKills = await countOomKills();
  const onBytes = (bytes: Uint8Array) => context.log.write(bytes);
  const result = await run(script, { ...optionsOf(context, settings), onBytes, maxOutputBytes: 0, maxSpillBytes: 0 });
  const { outcome } = result;
  reportProblems(context, result);
  for (const refusal of refusalWarnings(result, context.access.secrets, settings.cwd)) context.warn(refusal);
  if (kind === "command" && outcome.kind === "exit") context.update({ exitCode: outcome.code });
  if (result.ok) return;
  if (outcome.kind === "limit") {
    const message = `The ${kind} ${describeOutcome(outcome, result.limits)}. The setting is limits.${outcome.limit}.`;
    throw new HawserError("LIMIT_EXCEEDED", message);
  }
  await throwIfKilled(`The ${kind}`, outcome, oomKills);
  const timedOut = outcome.kind === "timeout";
  const stepCode = timedOut ? "STEP_TIMEOUT" : "COMMAND_FAILED";
  const code = INTERRUPTIONS[outcome.kind] ?? (kind === "install" ? "INSTALL_FAILED" : stepCode);
  const limit = timedOut ? ` after ${ms(settings.timeoutMs)}` : "";
  throw new HawserError(code, `The ${kind} ${describeOutcome(outcome)}${limit}.`);
}

export async function runAgentStep(context: TaskContext, agent: AgentOptions, settings: Settings): Promise<void> {
  const oomKills = await countOomKills();
  function onEvent(event: AgentEvent): void {
    const line = describeEvent(event, settings.cwd);
    if (line) context.log.write(`${line}\n`);
  }
  try {
    const result = await runAgent({ ...agent, ...optionsOf(context, settings), onEvent });
    reportProblems(context, result);
    context.update({ costUsd: result.costUsd });
    // The answer of a command is its output, which the log already has.
    if (agent.with !== "command") context.log.write(`${result.answer}\n`);
  } catch (error) {
    if (!(error instanceof HawserError) || !error.agent) throw error;
    const { cause, costUsd, outcome } = error.agent;
    reportProblems(context, error.agent);
    context.update({ costUsd });
    if (outcome.kind === "limit") throw new HawserError("LIMIT_EXCEEDED", error.message, { cause: error });
    await throwIfKilled("The agent", outcome, oomKills);
    const code = cause === "timeout" || cause === "idle" ? "STEP_TIMEOUT" : INTERRUPTIONS[cause];
    throw code ? new HawserError(code, error.message, { cause: error }) : error;
  }
}

function optionsOf({ access, signal, source, author }: TaskContext, settings: Settings) {
  const env = { HAWSER_RUN: runIdOf(source.runKey), HAWSER_STEP: author.task, HAWSER_ATTEMPT: `${author.attempt}` };
  const commandEnv = access.commandEnv({ ...settings.env, ...env, PWD: settings.cwd });
  return { ...settings, signal, redact: access.secrets, env: commandEnv };
}

function reportProblems({ log, warn }: TaskContext, { leftovers, warnings }: Pick<Result, "leftovers" | "warnings">) {
  for (const { fate, command } of leftovers.slice(0, MAX_LEFTOVERS_LOGGED)) log.notice(`leftover ${fate}: ${command}`);
  for (const warning of warnings) if (warning.code !== "OBSERVER_ABANDONED") warn(warning);
}
