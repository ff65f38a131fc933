import type { Job } from "../exec/job-types.js";
import type { Command, RunOptions } from "../exec/types.js";
import type { Shell, ShellOptions } from "../shell/types.js";

/** The options of `connect`. `wrap` is a function, which cannot be sent to the host. */
export interface ConnectOptions extends Omit<ShellOptions, "wrap"> {
  /**
   * A name for the shell. Clients that give the same name share its directory, variables and jobs, and the first
   * client's options create it. A later client that asks for another `sandbox` or other `limits` is refused. By default
   * the shell is not shared. `checkpoint` applies only to the commands of the client that gives it.
   */
  name?: string | undefined;
  /** How long this client's jobs keep running after it disconnects, so that it can come back. Default: 15,000 ms. */
  reconnectGraceMs?: number | undefined;
}

/** The options for starting a job in the host. */
export interface HostStartOptions extends RunOptions {
  /** Whether the job outlives its client, and runs until it ends or is stopped. Default: false. */
  detached?: boolean | undefined;
}

/** A shell whose commands the host runs and owns. Closing the shell stops only this client's jobs. */
export interface ConnectedShell extends Shell {
  /** Starts a command as a job in the host, and returns at once. */
  start(command: Command, options?: HostStartOptions): Job;
  /** Finds any of the host's jobs by its id. If the job's client has disconnected, this client takes the job over. */
  job(id: string): Promise<Job>;
  /** Closes the connection as a crash would. The jobs wait for `reconnectGraceMs` for a client to take them over. */
  disconnect(): void;
}
