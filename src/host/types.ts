import type { Job } from "../exec/job-types.js";
import type { Command, RunOptions } from "../exec/types.js";
import type { Shell, ShellOptions } from "../shell/types.js";

export interface ConnectOptions extends ShellOptions {
  /** Clients that give the same name share a shell: its directory, variables and jobs. The first one's options make it. */
  name?: string | undefined;
  /** How long this client's jobs wait for it once it has gone. Default: 15,000. */
  reconnectGraceMs?: number | undefined;
}

export interface HostStartOptions extends RunOptions {
  /** The job goes on whatever becomes of its client, until it ends or is stopped. */
  detached?: boolean | undefined;
}

/** A shell whose commands the host runs and owns. Closing it stops this client's jobs, and nobody else's. */
export interface ConnectedShell extends Shell {
  start(command: Command, options?: HostStartOptions): Job;
  /** Any job of the host's. One that has no client becomes ours. */
  job(id: string): Promise<Job>;
  /** Leaves as a crash would: the jobs wait for a client to come back. */
  disconnect(): void;
}
