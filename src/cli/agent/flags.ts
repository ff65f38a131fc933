import ms from "ms";
import { DEFAULT_CHECK_TIMEOUT_MS } from "../../agents/attempts/check/script.js";
import { DEFAULT_SETUP_TIMEOUT_MS } from "../../agents/attempts/prepare.js";
import { DEFAULT_MAX_KEPT } from "../../agents/attempts/record.js";
import type { ResumeOptions } from "../../agents/attempts/types.js";
import { AGENT_NAMES, DEFAULT_IDLE_TIMEOUT_MS, DEFAULT_LINGER_MS, PERMISSIONS } from "../../agents/plan.js";
import { HawserError } from "../../core/errors.js";
import { readText } from "../../core/text.js";
import { duration } from "../../core/units.js";
import { either } from "../../core/words.js";
import { choice, HELP_FLAG, JSON_FLAG, type ParsedFlags, positive, usageError } from "../flags.js";
import type { Interrupts } from "../interrupts.js";
import { environmentOf, RUN_FLAGS } from "../run/flags.js";
import { SANDBOX_FLAGS, sandboxOptionsOf } from "../sandbox-flags.js";
import { FLEET_FLAGS } from "./fleet-flags.js";
import { INCLUDE_FLAGS, includeOptionsOf } from "./include.js";
import { SETUP_FLAGS, setupOptionsOf } from "./setup-flags.js";

const MAX_PROMPT_BYTES = 256 * 1024 * 1024;

export const RESUME_FLAGS = {
  "prompt-file": { value: "FILE", help: "read the prompt from this file" },
  bin: { value: "PATH", help: "the agent's program (default: claude or codex on PATH)" },
  model: { value: "NAME", help: "the model to use" },
  permissions: { value: "MODE", help: "what the agent may do: edit, read-only or bypass (default: edit)" },
  allow: { value: "RULE", multiple: true, help: "claude, acp: allow a tool, such as 'Bash(npm test:*)'" },
  deny: { value: "RULE", multiple: true, help: "claude, acp: deny a tool" },
  "max-turns": { value: "N", help: "claude only: stop after this many turns" },
  "max-budget-usd": { value: "N", help: "claude only: stop at this cost in US dollars" },
  arg: { value: "ARG", multiple: true, help: "pass an argument to the CLI, such as --arg=--effort=high" },
  timeout: { value: "TIME", help: "stop the agent after this long" },
  "idle-timeout": {
    value: "TIME",
    help: `stop the agent after this long with no output (default: ${ms(DEFAULT_IDLE_TIMEOUT_MS)})`,
  },
  linger: { value: "TIME", help: `stop the agent this long after its result (default: ${ms(DEFAULT_LINGER_MS)})` },
  grace: RUN_FLAGS.grace,
  setup: { value: "SCRIPT", help: "run this script in the new worktree first" },
  "setup-timeout": { value: "TIME", help: `the limit for --setup (default: ${ms(DEFAULT_SETUP_TIMEOUT_MS)})` },
  check: { value: "SCRIPT", help: "run this script after the agent, such as 'npm test'" },
  "check-timeout": { value: "TIME", help: `the limit for --check (default: ${ms(DEFAULT_CHECK_TIMEOUT_MS)})` },
  ...INCLUDE_FLAGS,
  ...SETUP_FLAGS,
  ...SANDBOX_FLAGS,
  sandbox: {
    value: "KIND",
    help: "run the set-up, the agent's CLI and the check in a sandbox: workspace or read-only",
  },
  env: RUN_FLAGS.env,
  "redact-env": RUN_FLAGS["redact-env"],
  keep: { help: "keep the worktree even if it has no work in it" },
  "max-kept": {
    value: "N",
    help: `refuse to start if this many worktrees are kept or in use (default: ${DEFAULT_MAX_KEPT})`,
  },
  detach: { help: "run in the shared host, and print the id at once" },
  quiet: { short: "q", help: "do not show the agent's progress" },
  json: JSON_FLAG,
  help: HELP_FLAG,
} as const;

export const NEW_FLAGS = {
  with: { value: "AGENT", multiple: true, help: `the agent to run: ${either(AGENT_NAMES)}` },
  ...FLEET_FLAGS,
  repo: { value: "DIR", help: "the repository to work on (default: .)" },
  ref: { value: "REF", help: "start the attempt's branch here (default: HEAD)" },
  ...RESUME_FLAGS,
} as const;

export type ResumeValues = ParsedFlags<typeof RESUME_FLAGS>["values"];

export async function readOptions(
  values: ResumeValues,
  words: string[],
  interrupts: Interrupts,
): Promise<ResumeOptions> {
  const options = await Promise.race([optionsOf(values, words), interrupts.first]);
  if (!options) throw new HawserError("ABORTED", "Interrupted while the prompt was being read.");
  return options;
}

/** `words` are the operands that are left for the prompt. */
export async function optionsOf(values: ResumeValues, words: string[]): Promise<ResumeOptions> {
  for (const flag of ["bin", "model", "allow", "deny"] as const) {
    if ([values[flag]].flat().some((text) => text === "" || text?.startsWith("-")))
      throw usageError(`--${flag} needs a value that is not empty and does not begin with a dash.`);
  }
  return {
    bin: values.bin,
    model: values.model,
    permissions: choice("--permissions", values.permissions, PERMISSIONS),
    allowedTools: values.allow,
    disallowedTools: values.deny,
    maxTurns: positive("--max-turns", values["max-turns"]),
    maxBudgetUsd: positive("--max-budget-usd", values["max-budget-usd"], "number"),
    args: values.arg,
    timeoutMs: duration("--timeout", values.timeout, 1),
    idleTimeoutMs: duration("--idle-timeout", values["idle-timeout"], 1),
    lingerMs: duration("--linger", values.linger, 0),
    graceMs: duration("--grace", values.grace, 0),
    setup: values.setup,
    setupTimeoutMs: duration("--setup-timeout", values["setup-timeout"], 1),
    check: values.check,
    checkTimeoutMs: duration("--check-timeout", values["check-timeout"], 1),
    ...sandboxOptionsOf(values),
    ...setupOptionsOf(values),
    ...includeOptionsOf(values),
    keep: values.keep,
    maxKept: positive("--max-kept", values["max-kept"]),
    ...environmentOf(values),
    prompt: await promptOf(values["prompt-file"], words),
  };
}

async function promptOf(file: string | undefined, words: string[]): Promise<string> {
  const [prompt] = words;
  if (file !== undefined && prompt === undefined) return readText({ path: file }, file, MAX_PROMPT_BYTES);
  if (file !== undefined) throw usageError("Give a prompt or --prompt-file, not both.");
  if (prompt === undefined) throw usageError("There is no prompt. Give it as an argument, or with --prompt-file FILE.");
  if (words.length > 1) throw usageError("The prompt must be one argument. Put it in quotes.");
  return prompt === "-" ? readText(process.stdin, "the prompt on stdin", MAX_PROMPT_BYTES) : prompt;
}
