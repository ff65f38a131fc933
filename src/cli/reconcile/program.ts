import { Interrupts } from "../interrupts.js";
import { main as runSubcommand } from "../main.js";
import { reconcileAtStart } from "./command.js";

/** `hawser reconcile`, as a server that has just started runs it in the background. */
export async function main(): Promise<never> {
  process.exit(await runSubcommand(reconcileAtStart, [], new Interrupts()));
}
