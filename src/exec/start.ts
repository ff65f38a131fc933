import { Execution } from "./execution.js";
import { LocalJob } from "./job.js";
import type { Job } from "./job-types.js";
import { plan } from "./plan.js";
import type { Command, RunOptions } from "./types.js";

/** Starts a command in the background. A bad option throws; any other failure rejects the job's `result`. */
export function start(command: Command, options: RunOptions = {}): Job {
  return new LocalJob(new Execution(plan(command, options, { job: true })), command);
}
