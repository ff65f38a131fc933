// The release builds hawser-core with this file in the place of execute.ts. That package has no ledger and no SQL drivers.
import { HawserError } from "../core/errors.js";
import type { LoadLeaseSupport } from "../exec/command-leases.js";
import { Execution, type ExecutionHooks } from "../exec/execution.js";
import type { CommandPlan } from "../exec/plan.js";
import { loadCheckpoints } from "./load-checkpoints.js";

/** A command may run the full hawser, which takes leases inside the tree. The result still reports their cancels. */
const loadLeaseSupport: LoadLeaseSupport = async () => {
  const { collectCancels } = await import("../leases/collect-cancels.js");
  return {
    takers: [],
    settleTree: (home, marker, waitAbandoned) =>
      collectCancels(home, marker, waitAbandoned, async (end) => {
        if (end === "settled") return [];
        throw new Error(
          "Their supervisor did not report them, and hawser-core cannot read the ledger. Run `hawser ps`.",
        );
      }),
  };
};

/** Starts a planned command. Throws if the command asks for a lease. */
export function execute(plan: CommandPlan, hooks?: ExecutionHooks): Execution {
  for (const option of ["lease", "guard"] as const) {
    if (plan.leaseOptions[option] === undefined) continue;
    const message = `hawser-core does not have the ${option} option. Install the full package, and import from "hawser".`;
    throw new HawserError("INVALID_OPTION", message);
  }
  return new Execution(plan, { loadLeaseSupport, loadCheckpoints }, hooks);
}
