import { Execution, type ExecutionHooks } from "../exec/execution.js";
import type { CommandPlan } from "../exec/plan.js";
import { loadCheckpoints } from "./load-checkpoints.js";

export const loadLeaseSupport = () => import("./lease-support.js");

/** Starts a planned command, with support for every kind of lease. */
export function execute(plan: CommandPlan, hooks?: ExecutionHooks): Execution {
  return new Execution(plan, { loadLeaseSupport, loadCheckpoints }, hooks);
}
