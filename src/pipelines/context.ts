import type { Warning } from "../core/errors.js";
import type { Env } from "../exec/types.js";
import type { Access } from "./access.js";
import type { Log } from "./log.js";
import type { Source } from "./model.js";
import type { StepAttempt } from "./types.js";
import type { Snapshots } from "./workspace/snapshots.js";

/** What the parts of one attempt share. */
export interface Context {
  source: Source;
  access: Access;
  snapshots: Snapshots;
  log: Log;
  signal: AbortSignal;
  /** Names the run, the step and the attempt. */
  env: Env;
  update(changes: Partial<StepAttempt>): void;
  /** Logs it at once, and keeps it for the result. */
  warn(warning: Warning): void;
}
