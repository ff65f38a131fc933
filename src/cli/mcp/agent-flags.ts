// The flags with which the operator says what a model's agents may be and do.
import type { FleetAgent } from "../../agents/fleet/types.js";
import { duration } from "../../core/units.js";
import { DEFAULT_MAX_DEPTH, DEFAULT_MAX_RUNNING, DEFAULT_MAX_STARTS } from "../../tools/agents/limits.js";
import type { AgentToolOptions } from "../../tools/types.js";
import { choice, type ParsedFlags, positive, usageError } from "../flags.js";

export const AGENT_FLAGS = {
  agent: {
    value: "KIND[=PROGRAM]",
    multiple: true,
    help: "let the model start this agent (default: claude, and with a shell also codex)",
  },
  "agent-model": { value: "NAME", help: "the model of the one --agent" },
  "agent-arg": { value: "ARG", multiple: true, help: "an argument for the one --agent" },
  "agent-permissions": { value: "MODE", help: "what agents may do: edit, read-only or bypass (default: edit)" },
  "agent-allow": { value: "RULE", multiple: true, help: "allow agents a tool, such as 'Bash(npm test:*)'" },
  "agent-setup": { value: "SCRIPT", help: "run this script in each new worktree first" },
  "agent-check": { value: "SCRIPT", help: "check each agent's work with this script" },
  "allow-model-checks": { help: "let the model write check scripts even without a shell" },
  "agent-timeout": { value: "TIME", help: "stop each agent after this long" },
  "agent-budget-usd": { value: "N", help: "stop each run of an agent at this cost" },
  "max-agents": { value: "N", help: `how many agents may run at once (default: ${DEFAULT_MAX_RUNNING})` },
  "max-agent-starts": {
    value: "N",
    help: `how many times the model may start or continue one (default: ${DEFAULT_MAX_STARTS})`,
  },
  "max-agent-depth": { value: "N", help: `how deep agents may start agents (default: ${DEFAULT_MAX_DEPTH})` },
  "max-kept": { value: "N", help: "start no agent if this many worktrees are kept or in use" },
} as const;

type AgentFlagValues = ParsedFlags<typeof AGENT_FLAGS>["values"];

export async function agentOptionsOf(values: AgentFlagValues): Promise<AgentToolOptions> {
  const { AGENT_NAMES, PERMISSIONS } = await import("../../agents/plan.js");
  const { "agent-model": model, "agent-arg": args } = values;
  if ((model ?? args) !== undefined && values.agent?.length !== 1)
    throw usageError("--agent-model and --agent-arg need exactly one --agent.");
  const agents = values.agent?.map((text): FleetAgent => {
    const [kind = "", bin] = text.split(/=(.*)/s);
    const name = choice("--agent", kind, AGENT_NAMES) as FleetAgent["with"];
    if (!bin && name !== "claude" && name !== "codex") throw usageError(`Name the program: --agent ${name}=PROGRAM`);
    return { with: name, bin, model, args };
  });
  return {
    with: agents,
    permissions: choice("--agent-permissions", values["agent-permissions"], PERMISSIONS),
    allowedTools: values["agent-allow"],
    setup: values["agent-setup"],
    check: values["agent-check"],
    modelChecks: values["allow-model-checks"],
    timeoutMs: duration("--agent-timeout", values["agent-timeout"], 1),
    maxBudgetUsd: positive("--agent-budget-usd", values["agent-budget-usd"], "number"),
    maxRunning: positive("--max-agents", values["max-agents"]),
    maxStarts: positive("--max-agent-starts", values["max-agent-starts"]),
    maxDepth: positive("--max-agent-depth", values["max-agent-depth"]),
    maxKept: positive("--max-kept", values["max-kept"]),
  };
}
