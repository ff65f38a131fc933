import { polling } from "../../core/async.js";
import { stateFolder } from "../../core/state.js";
import { whileOwning } from "../../ledger/owners.js";
import { ownerLiveness } from "../../process/liveness.js";
import { recoverLandings } from "./recover.js";

/** A dying process closes its pipes a moment before the kernel releases its locks. */
const DYING_MS = 5000;
const PAUSE_MS = 10;

/** Finishes or rolls back the landing of an owner that has died. The landing's guardian starts this program. */
export async function main([marker = ""]: string[]): Promise<void> {
  process.title = "hawser-rescue";
  await using _owning = whileOwning();
  for await (const _ of polling(DYING_MS, PAUSE_MS)) if ((await ownerLiveness(marker)) === "gone") break;
  await recoverLandings(stateFolder(), [marker]);
}
