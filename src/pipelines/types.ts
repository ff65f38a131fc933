import type { AgentName, Permissions } from "../agents/types.js";
import type { Warning } from "../core/errors.js";
import type { FailureCode } from "./codes.js";

/** With a unit, such as `30s` or `10m`. */
export type Duration = string;

export interface Retries {
  /** How often a failure with a code in `retryOn` is tried again. */
  retries?: number | undefined;
  retryOn?: readonly FailureCode[] | undefined;
  /** The wait before the first retry. It doubles each time. */
  backoff?: Duration | undefined;
}

/** One of `env`, a variable's name, and `command`, a bash script that prints a fresh token. */
export interface TokenSource {
  env?: string | undefined;
  command?: string | undefined;
  username?: string | undefined;
}

/** What a pipeline file holds. */
export interface Pipeline extends Retries {
  $schema?: string | undefined;
  repo: string;
  ref?: string | undefined;
  depth?: number | undefined;
  token?: TokenSource | undefined;
  install?: string | undefined;
  env?: Readonly<Record<string, string>> | undefined;
  snapshots?: string | undefined;
  snapshotsToken?: TokenSource | undefined;
  /** For each step that has none of its own. */
  timeout?: Duration | undefined;
  checkoutTimeout?: Duration | undefined;
  installTimeout?: Duration | undefined;
  /** On Temporal: the silence after which a worker counts as lost. */
  workerTimeout?: Duration | undefined;
  steps: readonly (Step | Group)[];
}

export type Step = Retries & {
  name: string;
  outputs?: readonly string[] | undefined;
  timeout?: Duration | undefined;
  env?: Readonly<Record<string, string>> | undefined;
} & ({ run: string; agent?: undefined } | { agent: AgentStep; run?: undefined });

export interface AgentStep {
  with: AgentName;
  prompt: string;
  bin?: string | undefined;
  model?: string | undefined;
  permissions?: Permissions | undefined;
  allowedTools?: readonly string[] | undefined;
  disallowedTools?: readonly string[] | undefined;
  maxTurns?: number | undefined;
  maxBudgetUsd?: number | undefined;
  args?: readonly string[] | undefined;
  idleTimeout?: Duration | undefined;
}

export interface Group {
  name?: string | undefined;
  parallel: readonly Step[];
  concurrency?: number | undefined;
}

export interface Failure {
  code: string;
  message: string;
}

export interface StepAttempt {
  /** From 1. */
  number: number;
  /** Its process and machine. */
  worker: string;
  startedAt: string;
  durationMs: number;
  /** What it is doing; `done` once it has ended. */
  phase: "checkout" | "install" | "run" | "snapshot" | "done";
  /** Its workspace was made anew. */
  rebuilt: boolean;
  /** The end of its log. */
  output: string;
  exitCode: number | null;
  costUsd: number | null;
  error: Failure | null;
  warnings: Warning[];
}

/** `failed` is a verdict on the code. `error` is a failure of the infrastructure, and says nothing of the code. */
export type Status = "running" | "passed" | "failed" | "error" | "cancelled" | "interrupted";

export interface StepResult {
  name: string;
  status: Status | "pending" | "skipped";
  /** The step changed the tree, or its outputs. */
  changed: boolean;
  attempts: StepAttempt[];
}

export interface RunSummary {
  id: string;
  engine: "embedded" | "temporal";
  status: Status;
  repo: string;
  createdAt: string;
}

export interface Run extends RunSummary {
  ok: boolean;
  /** What `ref` was pinned to. */
  commit: string | null;
  /** hawser's own tasks: pinning the ref, the first checkout and install, and each merge after a group. */
  setup: StepResult[];
  steps: StepResult[];
  /** The steps that passed left changes, which `runPatch` and `runBranch` give. */
  changed: boolean;
  costUsd: number | null;
  error: (Failure & { step: string }) | null;
  /** Those of every attempt, failed ones too. */
  warnings: (Warning & { step?: string })[];
}

/** Later releases may add types. */
export type RunEvent =
  | { type: "start"; run: Run }
  | { type: "step"; step: StepResult }
  | { type: "warning"; warning: Warning & { step?: string } };

export interface TemporalOptions {
  /** `HOST:PORT`. */
  address: string;
  /** Default: `default`. */
  namespace?: string | undefined;
  /** Default: `hawser`. */
  taskQueue?: string | undefined;
  /** Implies TLS. */
  apiKey?: string | undefined;
}

/** Where to look for a run. Default: this state folder, which also knows the runs that it started on Temporal. */
export interface Where {
  temporal?: TemporalOptions | undefined;
}

export interface WatchOptions extends Where {
  /** Cancels the run. */
  signal?: AbortSignal | undefined;
  /** It may be async, and calls never overlap. If it throws, the run is cancelled and the call rejects with that. */
  onEvent?: ((event: RunEvent) => unknown) | undefined;
}

export interface RunPipelineOptions extends WatchOptions {
  /** Letters, digits, `-`, `_` and `.`. Default: a random one. */
  id?: string | undefined;
}
