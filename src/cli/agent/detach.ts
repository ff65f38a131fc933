import type { ResumeOptions } from "../../agents/attempts/types.js";
import { HawserError } from "../../core/errors.js";
import type { DetachedWork } from "../../host/attempts/protocol.js";
import { EXIT } from "../exit-codes.js";
import type { Interrupts } from "../interrupts.js";
import { printResult, say } from "../io/print.js";
import { optionsOf, type ResumeValues } from "./flags.js";

/** Starts the work in the host, and prints the id of each attempt. */
export async function detach(
  values: ResumeValues,
  words: string[],
  interrupts: Interrupts,
  workOf: (options: ResumeOptions) => DetachedWork,
): Promise<number> {
  const options = await Promise.race([optionsOf(values, words), interrupts.first]);
  if (!options) throw new HawserError("ABORTED", "Interrupted while the prompt was being read.");
  const { startInHost } = await import("../../host/attempts/start.js");
  const { id, ids } = await interrupts.abortable((signal) => startInHost(workOf({ ...options, signal })));
  await printResult(values.json, ids.includes(id) ? { id } : { id, ids }, ids);
  if (process.stderr.isTTY && !values.json && !values.quiet)
    say(`next: hawser agent wait ${id}, logs -f ${ids[0]}, or stop ${id}`);
  return EXIT.ok;
}
