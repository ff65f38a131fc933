import { callback, checkNames } from "../core/validate.js";
import { plan } from "../exec/plan.js";
import type { Env, RunOptions } from "../exec/types.js";
import { ClaudeProcess } from "./claude-process.js";
import { envChanges } from "./env-changes.js";

/** The SDK itself allows this long between SIGTERM and SIGKILL. */
const DEFAULT_GRACE_MS = 5000;
/** A reader of stdout may pause for far longer than a callback should. */
const DEFAULT_OBSERVER_TIMEOUT_MS = 5 * 60 * 1000;

const PROCESS_OPTIONS = [
  "timeoutMs",
  "idleTimeoutMs",
  "graceMs",
  "drainMs",
  "observerTimeoutMs",
  "leftovers",
  "requireKeeper",
  "sandbox",
  "wrap",
  "limits",
  "checkpoint",
] as const;

/** Options for a whole Claude Code session. Here `graceMs` defaults to 5 s, and `observerTimeoutMs` to 5 minutes. */
export interface SpawnerOptions extends Pick<RunOptions, (typeof PROCESS_OPTIONS)[number]> {
  /**
   * Receives stderr as text, and may be async. The SDK does not call its own `stderr` option with a custom spawner.
   * At the end, it also gets hawser's notes on what the sandbox refused, a limit that was passed, and what changed.
   */
  onStderr?: ((text: string) => unknown) | undefined;
}

/** The process that the Claude Agent SDK asks the spawner to start. */
export interface SpawnRequest {
  /** The program to run. */
  command: string;
  /** The program's arguments. */
  args: readonly string[];
  /** The directory to run in. Default: this process's current directory. */
  cwd?: string | undefined;
  /** The program's whole environment. No other variable is inherited. */
  env: Env;
  /** Stops the program and every process that it started. */
  signal?: AbortSignal | undefined;
}

/** Creates a `spawnClaudeCodeProcess` option for the Claude Agent SDK, so that no process outlives its session. */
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
      // Stdout carries the conversation, which must not be written to disk.
      maxSpillBytes: 0,
    });
}
