// Checks a fleet's options, and turns them into the options of each attempt.
import { HawserError } from "../../core/errors.js";
import * as is from "../../core/rules.js";
import { abortSignal, callback, checked, checkNames, oneOf, wholeNumber } from "../../core/validate.js";
import { ATTEMPT_NAMES } from "../attempts/attempt.js";
import type { AttemptOptions } from "../attempts/types.js";
import { ADAPTERS, AGENT_NAMES } from "../plan.js";
import { DEFAULT_CONCURRENCY, MAX_FLEET_SIZE } from "./limits.js";
import type { FleetAgent, FleetOptions } from "./types.js";

const COST = is.numberWhere("a number of dollars, 0.000001 or more", (usd) => usd >= 1e-6 && usd < Infinity);

export type FleetPlan = ReturnType<typeof planFleet>;

export function planFleet(options: FleetOptions) {
  checkNames("option", options, [...ATTEMPT_NAMES, "count", "concurrency", "maxTotalUsd"]);
  const {
    with: given,
    count = 1,
    concurrency = DEFAULT_CONCURRENCY,
    maxTotalUsd,
    onEvent,
    signal,
    ...shared
  } = options;
  const agents = [given].flat().map(checkedAgent);
  const size = agents.length * wholeNumber("count", count, 1, MAX_FLEET_SIZE);
  if (size < 1 || size > MAX_FLEET_SIZE) {
    throw new HawserError("INVALID_OPTION", `A fleet must have 1 to ${MAX_FLEET_SIZE} attempts, but this has ${size}.`);
  }
  if (checked("maxTotalUsd", maxTotalUsd, is.optional(COST)) !== undefined) agents.forEach(checkObeysCost);
  // The agents take turns, so that each has had a try if the cost limit ends the fleet early.
  const round = agents.map((agent): AttemptOptions => ({ ...shared, ...agent }));
  return {
    members: Array.from({ length: count }, () => round).flat(),
    concurrency: wholeNumber("concurrency", concurrency, 1, Infinity),
    maxTotalUsd,
    onEvent: callback("onEvent", onEvent),
    signal: abortSignal(signal),
  };
}

function checkedAgent(agent: FleetAgent | FleetAgent["with"]): FleetAgent {
  if (!is.object.accepts(agent)) return { with: oneOf("with", agent ?? null, AGENT_NAMES) as FleetAgent["with"] };
  checkNames("agent option", agent, ["with", "model", "bin", "args"]);
  const given = Object.entries(agent).filter(([, value]) => value !== undefined);
  return { ...Object.fromEntries(given), ...checkedAgent((agent as FleetAgent).with) };
}

function checkObeysCost({ with: name }: FleetAgent): void {
  const { title, unsupportedOptions } = ADAPTERS[name];
  if (!unsupportedOptions.includes("maxBudgetUsd")) return;
  const message = `${title} cannot be held to a cost, so the limit on the total (--max-total-usd, maxTotalUsd) could not be obeyed. Remove the limit, and bound the time instead.`;
  throw new HawserError("INVALID_OPTION", message);
}
