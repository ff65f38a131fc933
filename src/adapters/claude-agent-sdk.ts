import { callback, checkNames } from "../core/validate.js";
import { plan } from "../exec/plan.js";
import type { Env, RunOptions } from "../exec/types.js";
import { ClaudeProcess } from "./claude-process.js";
import { envChanges } from "./env-changes.js";

/** What the SDK itself allows between SIGTERM and SIGKILL. */
const DEFAULT_GRACE_MS = 5000;
/** A reader of stdout may pause for far longer than a callback should. */
const DEFAULT_OBSERVER_TIMEOUT_MS = 5 * 60 * 1000;

const PROCESS_OPTIONS = ["timeoutMs", "idleTimeoutMs", "graceMs", "drainMs", "observerTimeoutMs", "leftovers"] as const;

export interface SpawnerOptions extends Pick<RunOptions, (typeof PROCESS_OPTIONS)[number]> {
  /** An observer. It takes the place of the SDK's `stderr` option, which a custom spawner does not serve. */
  onStderr?: ((text: string) => unknown) | undefined;
}

export interface SpawnRequest {
  command: string;
  args: readonly string[];
  cwd?: string | undefined;
  /** The whole environment. */
  env: Env;
  signal?: AbortSignal | undefined;
}

/** For the Claude Agent SDK's option `spawnClaudeCodeProcess`. */
export function createSpawner(options: SpawnerOptions = {}): (request: SpawnRequest) => ClaudeProcess {
  checkNames("option", options, ["onStderr", ...PROCESS_OPTIONS]);
  const { onStderr, ...given } = options;
  callback("onStderr", onStderr);
  plan("", { ...given, cwd: "/" });
  return ({ command, args, cwd, env, signal }) =>
    new ClaudeProcess([command, ...args], {
      ...given,
      graceMs: given.graceMs ?? DEFAULT_GRACE_MS,
      observerTimeoutMs: given.observerTimeoutMs ?? DEFAULT_OBSERVER_TIMEOUT_MS,
      cwd,
      env: envChanges(process.env, env),
      signal,
      onOutput: onStderr && ((text, stream) => (stream === "stderr" ? onStderr(text) : undefined)),
      // Stdout is the conversation, which has no business on the disk.
      maxSpillBytes: 0,
    });
}
