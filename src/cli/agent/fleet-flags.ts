// The flags that start several attempts at once.
import { DEFAULT_CONCURRENCY } from "../../agents/fleet/limits.js";
import type { FleetAgent, FleetOptions } from "../../agents/fleet/types.js";
import { AGENT_NAMES } from "../../agents/plan.js";
import { either } from "../../core/words.js";
import { choice, type ParsedFlags, positive, usageError } from "../flags.js";

export const FLEET_FLAGS = {
  count: { value: "N", help: "start this many attempts for each --with (default: 1)" },
  concurrency: { value: "N", help: `run at most this many at once (default: ${DEFAULT_CONCURRENCY})` },
  "max-total-usd": { value: "N", help: "claude only: limit the cost of all attempts together" },
} as const;

type FleetValues = ParsedFlags<typeof FLEET_FLAGS>["values"] & { with?: string[]; arg?: string[] };

/** Whether the flags ask for a fleet. Even `--count 1` does, so that a script gets one kind of output for any count. */
export function isFleet(values: FleetValues): boolean {
  return (values.with?.length ?? 0) > 1 || Object.keys(FLEET_FLAGS).some((flag) => flag in values);
}

export function fleetOptionsOf(values: FleetValues): Pick<FleetOptions, "count" | "concurrency" | "maxTotalUsd"> {
  return {
    count: positive("--count", values.count),
    concurrency: positive("--concurrency", values.concurrency),
    maxTotalUsd: positive("--max-total-usd", values["max-total-usd"], "number"),
  };
}

/** Reads each `--with NAME[,model=NAME][,bin=PATH][,arg=ARG]…`. An agent's own arguments follow those of `--arg`. */
export function agentsOf(values: FleetValues): [FleetAgent, ...FleetAgent[]] {
  const [first, ...others] = (values.with ?? []).map((text) => agentOf(text, values.arg ?? []));
  if (first) return [first, ...others];
  throw usageError(`Say which agent to run: --with ${either(AGENT_NAMES)}. See: hawser agent --help`);
}

function agentOf(text: string, sharedArgs: readonly string[]): FleetAgent {
  // Any other comma is part of a value.
  const [name = "", ...settings] = text.split(/,(?=[a-z]+=)/);
  const agent: FleetAgent = { with: choice("--with", name, AGENT_NAMES) as FleetAgent["with"] };
  for (const setting of settings) {
    const [, key, value = ""] = /^(\w+)=(.*)$/s.exec(setting) ?? [];
    if (key === "arg") agent.args = [...(agent.args ?? sharedArgs), value];
    else if (key === "model" || key === "bin") agent[key] = value;
    else throw usageError(`--with has no setting "${key}". Write: --with ${name},model=NAME,bin=PATH,arg=ARG`);
  }
  return agent;
}
