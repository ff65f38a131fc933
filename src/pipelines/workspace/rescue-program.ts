import { sleep } from "../../core/async.js";
import { stateFolder } from "../../core/state.js";
import { whileOwning } from "../../ledger/owners.js";
import { rescueWorkspaces } from "./rescue.js";

/** A dying process closes its pipes a moment before the kernel releases its locks. */
const DYING_MS = 100;

/** Saves the work of a run whose owner has died. The run's guardian starts this program. */
export async function main([runKey]: string[]): Promise<void> {
  process.title = "hawser-rescue";
  await sleep(DYING_MS);
  await using _owning = whileOwning();
  await rescueWorkspaces(stateFolder(), { runKey, withUnnamed: true });
}
