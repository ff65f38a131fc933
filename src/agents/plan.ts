import { basename } from "node:path";
import { HawserError } from "../core/errors.js";
import * as is from "../core/rules.js";
import { abortSignal, callback, checked, oneOf, period, systemText, timeout, wholeNumber } from "../core/validate.js";
import { checkedEntries, resolveDirectory } from "../exec/inherit.js";
import { checkedLimits } from "../exec/limits.js";
import { checkedSecrets, DEFAULT_OBSERVER_TIMEOUT_MS } from "../exec/plan.js";
import { DEFAULT_GRACE_MS } from "../process/backend.js";
import { checkedPolicy } from "../sandbox/policy.js";
import { acp } from "./acp/adapter.js";
import type { AgentAdapter } from "./adapter.js";
import { claude } from "./claude.js";
import { codex } from "./codex.js";
import { command } from "./command.js";
import { withEarlierPrompts } from "./earlier-prompts.js";
import { spellingsOf } from "./redact.js";
import type { AgentName, AgentOptions, AgentSettings, Permissions } from "./types.js";

export const ADAPTERS: Record<AgentName, AgentAdapter> = { claude, codex, acp, command };
export const AGENT_NAMES = Object.keys(ADAPTERS) as [AgentName, ...AgentName[]];
export const PERMISSIONS = ["edit", "read-only", "bypass"] as const satisfies Permissions[];
/** This is longer than the ten minutes for which Claude Code lets one silent command run. */
export const DEFAULT_IDLE_TIMEOUT_MS = 15 * 60 * 1000;
export const DEFAULT_LINGER_MS = 5000;
const DEFAULT_MAX_LINE_BYTES = 32 * 1024 * 1024;
const LINE_LIMIT_BYTES = 256 * 1024 * 1024;
const BUDGET = is.numberWhere("a number above 0", (usd) => usd > 0 && usd < Infinity);
const ARRAY = is.rule("an array of strings", Array.isArray);

/** The names are written as an object's keys, so that the compiler notices a missing name. */
export const SETTING_NAMES = Object.keys({
  prompt: true,
  bin: true,
  model: true,
  permissions: true,
  allowedTools: true,
  disallowedTools: true,
  maxTurns: true,
  maxBudgetUsd: true,
  args: true,
  env: true,
  sandbox: true,
  limits: true,
  timeoutMs: true,
  idleTimeoutMs: true,
  lingerMs: true,
  graceMs: true,
  maxLineBytes: true,
  redact: true,
  signal: true,
  onEvent: true,
  observerTimeoutMs: true,
} satisfies Record<keyof AgentSettings, true>);

export type AgentPlan = ReturnType<typeof planAgent>;

/** Checks every option and fills in the defaults, so that a bad option is refused before a worktree is made. */
export function planAgent(options: AgentOptions, inAttempt = false, earlierPrompts: readonly string[] = []) {
  const name = oneOf("with", options.with ?? null, AGENT_NAMES);
  const adapter = ADAPTERS[name];
  checkCliOptions(adapter, options, inAttempt);
  checkedEntries(options.env);
  if (options.sandbox !== undefined) checkedPolicy(options.sandbox, "/", process.env.HOME);
  const permissions = oneOf("permissions", options.permissions, PERMISSIONS);
  const bin = flagValue("bin", options.bin ?? name);
  const idleTimeoutMs = timeout("idleTimeoutMs", options.idleTimeoutMs, DEFAULT_IDLE_TIMEOUT_MS);
  const promptWithContext = withEarlierPrompts(earlierPrompts, options.prompt);
  const prompt = options.resume === undefined ? promptWithContext : options.prompt;
  return {
    name,
    adapter,
    /** The agent's name at the start of a message. */
    title: adapter.isAnyProgram ? `The agent ${basename(bin)}` : adapter.title,
    prompt,
    promptWithoutSession: earlierPrompts.length > 0 ? promptWithContext : undefined,
    permissions,
    allowedTools: options.allowedTools,
    disallowedTools: options.disallowedTools,
    model: options.model,
    resume: options.resume,
    cwd: options.cwd,
    env: options.env,
    sandbox: options.sandbox,
    limits: checkedLimits(options.limits),
    /** Whether a message may name the flags of `hawser agent`. */
    inAttempt,
    // A relative path starts at the caller's directory, and not in the agent's folder.
    program: bin.includes("/") ? resolveDirectory(bin) : bin,
    args: adapter.args({ ...options, prompt, permissions }, inAttempt),
    timeoutMs: timeout("timeoutMs", options.timeoutMs, Infinity),
    idleTimeoutMs,
    // The idle timeout must never fire during the silence that follows a result.
    lingerMs: Math.min(period("lingerMs", options.lingerMs, DEFAULT_LINGER_MS), idleTimeoutMs / 2),
    graceMs: period("graceMs", options.graceMs, DEFAULT_GRACE_MS),
    maxLineBytes: wholeNumber("maxLineBytes", options.maxLineBytes ?? DEFAULT_MAX_LINE_BYTES, 1, LINE_LIMIT_BYTES),
    redact: spellingsOf(checkedSecrets(options.redact)),
    signal: abortSignal(options.signal),
    onEvent: callback("onEvent", options.onEvent),
    observerTimeoutMs: timeout("observerTimeoutMs", options.observerTimeoutMs, DEFAULT_OBSERVER_TIMEOUT_MS),
  };
}

function checkCliOptions(adapter: AgentAdapter, options: AgentOptions, inAttempt: boolean): void {
  const unsupported = adapter.unsupportedOptions.find((option) => options[option] !== undefined);
  if (unsupported) throw refusal(`${adapter.title} does not support ${unsupported}. Remove the option.`);
  if (adapter.isAnyProgram && options.bin === undefined) {
    throw refusal(`${adapter.title} needs a program to run. Name it with bin${inAttempt ? ", or with --bin" : ""}.`);
  }
  if (!/\S/.test(checked("prompt", options.prompt, is.string))) {
    throw refusal("The prompt is empty. Say what the agent should do.");
  }
  if (options.model !== undefined) flagValue("model", options.model);
  if (options.resume !== undefined) flagValue("resume", options.resume);
  if (options.maxTurns !== undefined) wholeNumber("maxTurns", options.maxTurns, 1, Number.MAX_SAFE_INTEGER);
  checked("maxBudgetUsd", options.maxBudgetUsd, is.optional(BUDGET));
  checkItems("allowedTools", options.allowedTools, flagValue);
  checkItems("disallowedTools", options.disallowedTools, flagValue);
  checkItems("args", options.args, systemText);
  const flag = inAttempt && options.args?.find((arg) => adapter.worktreeFlags.includes(arg.replace(/=.*/s, "")));
  if (flag) throw refusal(`${flag} would move ${adapter.title} out of the attempt's worktree. Remove that argument.`);
}

/** The CLI would take a value that begins with a dash for another flag. */
function flagValue(name: string, value: unknown): string {
  const text = systemText(name, value);
  if (/^[^-]/.test(text)) return text;
  throw refusal(`${name} cannot be empty or begin with a dash.`);
}

function checkItems(name: string, items: readonly unknown[] = [], check: typeof systemText): void {
  for (const [index, item] of checked(name, items, ARRAY).entries()) check(`${name}[${index}]`, item);
}

function refusal(message: string): HawserError {
  return new HawserError("INVALID_OPTION", message);
}
