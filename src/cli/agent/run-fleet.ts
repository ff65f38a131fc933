import { compareAttempts } from "../../agents/fleet/compare.js";
import { runFleet } from "../../agents/fleet/fleet.js";
import type { Comparison, FleetOptions, FleetResult } from "../../agents/fleet/types.js";
import { exitCodeOfFleet } from "../exit-codes.js";
import type { Interrupts } from "../interrupts.js";
import { awaitReader, printResult } from "../io/print.js";
import { describeComparison } from "./compare.js";
import { FleetView } from "./fleet-view.js";

export async function runFleetAndReport(
  options: FleetOptions,
  { quiet, json }: { quiet?: boolean; json?: boolean },
  interrupts: Interrupts,
): Promise<number> {
  const report = await interrupts.abortable(async (signal) => {
    using view = quiet || json ? undefined : new FleetView();
    return await withDiffs(await runFleet({ ...options, signal, onEvent: (event) => view?.show(event) }));
  });
  await awaitReader(printResult(json, report, describeComparison(report)), interrupts);
  return exitCodeOfFleet(report);
}

/** The results of the run are kept, because they have warnings that the records do not. */
async function withDiffs(result: FleetResult): Promise<Omit<FleetResult, "attempts"> & Comparison> {
  const comparison = await compareAttempts(result.attempts.map(({ id }) => id));
  const attempts = comparison.attempts.map((compared, at) => ({
    ...result.attempts[at],
    ...compared,
    warnings: result.attempts[at]?.warnings ?? [],
  }));
  return { ...result, ...comparison, attempts };
}
