import { Execution } from "./execution.js";
import { plan } from "./plan.js";
import type { Command, Result, RunOptions } from "./types.js";

/**
 * Runs a command, and resolves once it and all that it started are gone, however it ended.
 * Rejects only with a `HawserError` when hawser could not do its job, or with what an observer threw.
 */
export async function run(command: Command, options: RunOptions = {}): Promise<Result> {
  return new Execution(plan(command, options)).result;
}
