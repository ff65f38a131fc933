import type { Result, RunOptions } from "../exec/types.js";
import type { AgentEvent } from "./types.js";

/** One run's exchange with an agent's CLI: how the CLI gets its prompt, and how its output becomes events. */
export interface Dialogue {
  readonly args: readonly string[];
  readonly stdin: RunOptions["stdin"];
  /** A file of hawser's that the CLI must be able to read, even in a sandbox. */
  readonly readableFile?: string | undefined;
  /** Takes the next part of stdout. Calls never overlap. */
  read(bytes: Uint8Array): AgentEvent[] | Promise<AgentEvent[]>;
  /** Returns the last events, once the CLI has ended. */
  end(run: Result): AgentEvent[];
  /** Asks the CLI to give up its turn, and resolves once it has. With this method, a stop calls it before any signal. */
  cancel?(): Promise<void>;
  close?(): void | PromiseLike<void>;
}
