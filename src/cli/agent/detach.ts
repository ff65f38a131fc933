import type { ResumeOptions } from "../../agents/attempts/types.js";
import type { DetachedWork } from "../../host/attempts/protocol.js";
import { EXIT } from "../exit-codes.js";
import type { Interrupts } from "../interrupts.js";
import { printResult, say } from "../io/print.js";
import { type ResumeValues, readOptions } from "./flags.js";

/** Starts the work in the host, and prints the id of each attempt. */
export async function detach(
  values: ResumeValues,
  words: string[],
  interrupts: Interrupts,
  workOf: (options: ResumeOptions) => DetachedWork,
): Promise<number> {
  const options = await readOptions(values, words, interrupts);
  const { startInHost } = await import("../../host/attempts/start.js");
  const { connect } = await import("../../host/client/shell.js");
  const { id, ids } = await interrupts.abortable((signal) => startInHost(workOf({ ...options, signal }), connect));
  await printResult(values.json, ids.includes(id) ? { id } : { id, ids }, ids);
  if (process.stderr.isTTY && !values.json && !values.quiet)
    say(`next: hawser agent wait ${id}, logs -f ${ids[0]}, or stop ${id}`);
  return EXIT.ok;
}
