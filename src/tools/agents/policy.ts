// What the operator allows a model's agents to do. The model chooses only among these, and writes the prompts.
import { basename } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { AttemptRun } from "../../agents/attempts/attempt-run.js";
import type { AttemptRecord } from "../../agents/attempts/record.js";
import type { AttemptOptions } from "../../agents/attempts/types.js";
import { planFleet } from "../../agents/fleet/plan.js";
import { ADAPTERS } from "../../agents/plan.js";
import { HawserError } from "../../core/errors.js";
import * as is from "../../core/rules.js";
import { checked, checkNames, oneOf, wholeNumber } from "../../core/validate.js";
import { invalidInput } from "../parameters.js";
import type { ToolSettings } from "../session.js";
import { type AgentDepth, DEPTH_VARIABLE, depthValue } from "./depth.js";
import { DEFAULT_MAX_DEPTH, DEFAULT_MAX_RUNNING, DEFAULT_MAX_STARTS } from "./limits.js";

/** The flag of `hawser mcp` for each field of the option `agents` that a message may name. */
const FLAGS = {
  maxRunning: "--max-agents",
  maxStarts: "--max-agent-starts",
  maxDepth: "--max-agent-depth",
  modelChecks: "--allow-model-checks",
  with: "--agent",
};
const SHARED_NAMES = ["permissions", "allowedTools", "setup", "check", "timeoutMs", "maxBudgetUsd", "maxKept"];

export class AgentPolicy {
  /** The options of each agent that the model may start, by the name that the model uses. */
  readonly agents = new Map<string, AttemptOptions>();
  readonly maxRunning: number;
  readonly maxStarts: number;
  readonly maxDepth: number;
  readonly depth: number;
  /** Whether the model may write check scripts. */
  readonly modelChecks: boolean;
  readonly #settings: ToolSettings;

  constructor(settings: ToolSettings, inherited: AgentDepth) {
    const { options = {}, sandbox, limits, env } = settings.agents ?? {};
    checkNames("agents option", options, [...Object.keys(FLAGS), ...SHARED_NAMES]);
    const { with: given, maxRunning, maxStarts, maxDepth, modelChecks, ...shared } = options;
    const hasShell = settings.groups.includes("shell");
    const count = (name: keyof typeof FLAGS, value: number) => wholeNumber(`agents.${name}`, value, 1, 10_000);
    this.#settings = settings;
    this.maxRunning = count("maxRunning", maxRunning ?? DEFAULT_MAX_RUNNING);
    this.maxStarts = count("maxStarts", maxStarts ?? DEFAULT_MAX_STARTS);
    // An agent can write the flags of its own server, so those can only lower the limit.
    const ownMaxDepth = count("maxDepth", maxDepth ?? inherited.maxDepth ?? DEFAULT_MAX_DEPTH);
    this.maxDepth = Math.min(ownMaxDepth, inherited.maxDepth ?? Infinity);
    this.depth = inherited.depth;
    this.modelChecks = oneOf("agents.modelChecks", modelChecks, [hasShell, true, false]);

    // Codex runs commands with every permission, and Claude Code only if a rule allows them.
    const agents = checked(
      "agents.with",
      given ?? (hasShell ? (["claude", "codex"] as const) : (["claude"] as const)),
      is.rule("an array", Array.isArray),
    );
    const childEnv = { ...env, [DEPTH_VARIABLE]: depthValue(this.depth + 1, this.maxDepth) };
    const common = { ...shared, prompt: "-", sandbox, limits, env: childEnv, redact: settings.redact };
    for (const agent of planFleet({ ...common, with: agents }).members) {
      const { isAnyProgram, unsupportedOptions } = ADAPTERS[agent.with];
      const isUnfit = unsupportedOptions.some((option) => Reflect.get(agent, option) !== undefined);
      if (isUnfit && given === undefined) continue;
      const { program } = new AttemptRun(agent, agent.with).plan;
      const name = [isAnyProgram ? basename(program) : agent.with, agent.model].filter(Boolean).join(":");
      if (this.agents.has(name)) throw invalidInput(`${this.nameOf("with")} names the agent ${name} twice.`);
      this.agents.set(name, { ...agent, bin: program });
    }
  }

  /** The flag or the field with which the user changes a setting. */
  nameOf(field: keyof typeof FLAGS): string {
    return this.#settings.setBy === "flag" ? FLAGS[field] : `agents.${field}`;
  }

  /** Returns the options with which an attempt may be continued. Its stored permissions may only be narrower than these. */
  optionsToContinue(record: AttemptRecord): AttemptOptions {
    this.insistOnOwnRules(record, "continued");
    const { id, agent, settings } = record;
    const same = [...this.agents.values()].filter((one) => one.with === agent && one.bin === settings.bin);
    const options = same.find(({ model }) => model === settings.model) ?? same[0];
    const { allowedTools = [], args = [] } = options ?? {};
    const isAllowed = (settings.allowedTools ?? []).every((rule) => allowedTools.includes(rule));
    const permissions = settings.permissions === "read-only" ? "read-only" : options?.permissions;
    if (options && isAllowed) return { ...options, args, permissions };
    throw refusal(
      `Attempt ${id} has an agent or tools that ${this.nameOf("with")} does not allow here. Only the user can continue it.`,
    );
  }

  /** An attempt that the user started may have scripts, which would run the agent's code outside this server's bounds. */
  insistOnOwnRules({ id, settings }: AttemptRecord, verb: "continued" | "landed"): void {
    const [own] = this.agents.values();
    const isSame = (name: "sandbox" | "limits", stored: unknown) =>
      own?.[name] === undefined || isDeepStrictEqual(stored, JSON.parse(JSON.stringify(own[name])));
    const isConfined =
      isSame("sandbox", settings.sandbox) &&
      isSame("sandbox", settings.setupSandbox ?? settings.sandbox) &&
      isSame("limits", settings.limits) &&
      isSame("limits", settings.setupLimits ?? settings.limits);
    const hasOtherScript = (["setup", "check"] as const).some(
      (name) => settings[name] && settings[name] !== own?.[name],
    );
    if (isConfined && (this.modelChecks || !hasOtherScript)) return;
    const why = isConfined
      ? `it has a script that this server would not run (${this.nameOf("modelChecks")})`
      : "it lacks this server's sandbox or limits";
    throw refusal(`Attempt ${id} can be ${verb} only by the user, because ${why}.`);
  }
}

export function refusal(message: string): HawserError {
  return new HawserError("CALL_REFUSED", message);
}
