import { HawserError } from "../../core/errors.js";
import type { Command, RunOptions } from "../../exec/types.js";
import { askBackEnd } from "../../host/client/back-end.js";
import { openInHost } from "../../host/client/shell.js";
import { quietEnv } from "../../shell/quiet.js";
import { EXIT } from "../exit-codes.js";
import type { Interrupts } from "../interrupts.js";
import { printResult, say } from "../io/print.js";

/** This wait is long enough to report a command that cannot start. */
const START_WAIT_MS = 100;

/** Starts the command in the host, and prints the job's id. */
export async function runDetached(
  command: Command,
  options: RunOptions,
  json: boolean | undefined,
  interrupts: Interrupts,
): Promise<number> {
  // A shell would switch pagers and prompts off, which `hawser run` does not.
  const shell = await openInHost({
    env: Object.fromEntries(Object.keys(quietEnv()).map((name) => [name, process.env[name]])),
  });
  const { warnings = [] } = (await askBackEnd(shell.connection)) ?? {};
  const job = shell.start(command, { ...options, leftovers: options.leftovers ?? "stop", detached: true });
  try {
    // A sandbox or a checkpoint may take longer to fail than the wait below.
    if (options.sandbox || options.checkpoint) {
      await Promise.race([shell.launched(job), interrupts.first]);
      if (interrupts.signal) throw new HawserError("ABORTED", "Interrupted, so the job was stopped.");
    }
    await job.waitFor({ exit: true }, { timeoutMs: START_WAIT_MS });
  } catch (error) {
    await job.dispose();
    throw error;
  } finally {
    shell.disconnect();
  }
  await printResult(json, { jobId: job.id }, [job.id]);
  for (const { message } of warnings) say(message);
  if (process.stderr.isTTY && !json) say(`To follow the job's output: hawser logs -f ${job.id}`);
  if (process.stderr.isTTY && !json && options.checkpoint)
    say(`To see what it changed, once it has ended: hawser changes ${job.id}`);
  return EXIT.ok;
}
