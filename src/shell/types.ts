/// <reference lib="esnext.disposable" preserve="true" />
import type { Job } from "../exec/job-types.js";
import type { Command, Env, Result, RunOptions } from "../exec/types.js";

export interface ShellOptions {
  /** Default: the owner's current directory. */
  cwd?: string | undefined;
  /** Laid over the owner's environment, and over the variables that switch off pagers, editors and prompts. */
  env?: Env | undefined;
  /** How many finished jobs stay readable. Default: 100. */
  maxFinishedJobs?: number | undefined;
}

/** Carries the directory and exported variables from one command to the next, and adopts leftovers as jobs. */
export interface Shell extends AsyncDisposable {
  run(command: Command, options?: RunOptions): Promise<Result>;
  start(command: Command, options?: RunOptions): Job;
  /** Started and adopted jobs, oldest first. */
  jobs(): Promise<Job[]>;
  /** Stops every command and job, and removes their spill files. */
  close(): Promise<void>;
}
