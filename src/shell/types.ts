/// <reference lib="esnext.disposable" preserve="true" />
import type { Job } from "../exec/job-types.js";
import type { Command, Env, Limits, Result, RunOptions } from "../exec/types.js";
import type { SandboxOption, Wrap } from "../sandbox/types.js";

/** The options of `createShell`. */
export interface ShellOptions {
  /** The directory in which the shell starts. Default: the current directory of the calling process. */
  cwd?: string | undefined;
  /** Variables for every command. They override the defaults that switch off pagers, editors and prompts. */
  env?: Env | undefined;
  /**
   * What lasts from one command to the next. `"exported"` is the directory and the exported variables. `"full"` adds
   * functions, aliases, all other variables, harmless options, the umask and the directory stack. Default: `"exported"`,
   * or `"full"` with `profile`.
   */
  state?: "exported" | "full" | undefined;
  /**
   * Whether the shell reads the user's profile and `~/.bashrc`, once, before its first command. If that takes longer
   * than `timeoutMs`, which defaults to 10,000, the shell starts without them. Default: `false`.
   */
  profile?:
    | boolean
    | {
        /** How long the files may take to run. Default: 10,000. */
        timeoutMs?: number | undefined;
      }
    | undefined;
  /** How many finished jobs the shell keeps, with their output. Older jobs are disposed. Default: 100. */
  maxFinishedJobs?: number | undefined;
  /** Applies the `requireKeeper` option to every command. A command cannot switch it off. Default: `false`. */
  requireKeeper?: boolean | undefined;
  /** Confines every command. The project is found from `cwd`, and does not follow `cd`. Default: no sandbox. */
  sandbox?: SandboxOption | undefined;
  /** Puts another sandbox around every command, outside the command's own `wrap`. */
  wrap?: Wrap | undefined;
  /** Limits for each command. A command can lower them, but not raise them. Default: none. */
  limits?: Limits | undefined;
  /** The default of the `checkpoint` option for every command. Default: `false`. */
  checkpoint?: boolean | "optional" | undefined;
}

/** Carries the directory and exported variables from one command to the next, and adopts leftover processes as jobs. */
export interface Shell extends AsyncDisposable {
  /** Runs a command in the shell's directory and with its variables, and resolves once the command has ended. */
  run(command: Command, options?: RunOptions): Promise<Result>;
  /** Starts a command as a background job, in the shell's directory and with its variables. */
  start(command: Command, options?: RunOptions): Job;
  /** Lists the jobs that the shell started or adopted, oldest first. */
  jobs(): Promise<Job[]>;
  /** Stops every command and job, and removes their spill files. */
  close(): Promise<void>;
}
