// The data that the planner, the executor and the engines pass to each other. The ledger, the snapshots and Temporal's
// histories store all of it as JSON, so no field may be renamed.

import type { AgentOptions } from "../agents/types.js";
import type { Limits } from "../exec/types.js";
import type { SandboxOptions } from "../sandbox/types.js";
import type { RetryPolicy } from "./codes.js";
import type { Failure, StepAttempt, TokenSource } from "./types.js";

/** Everything that is needed to build a workspace. It holds no token. `Pipeline` describes most of the fields. */
export interface WorkspaceSource {
  /** The run's id with a random suffix, which tells the run from others that have had the same id. */
  runKey: string;
  repo: string;
  ref: string;
  depth?: number | undefined;
  token?: TokenSource | undefined;
  snapshots?: string | undefined;
  snapshotsToken?: TokenSource | undefined;
  install?: string | undefined;
  env: Record<string, string>;
  /** The value of each input. It is absent if the pipeline has no `inputs`. */
  inputs?: Record<string, string> | undefined;
  checkoutTimeoutMs: number;
  installTimeoutMs: number;
  /** The pipeline's sandbox, for the install and for every step. */
  sandbox?: SandboxOptions | undefined;
  /** The pipeline's limits, for the install. */
  limits?: Limits | undefined;
  /** The sandbox for hawser's own git commands in a workspace. It is set if the pipeline or any step has a sandbox. */
  gitSandbox?: SandboxOptions | undefined;
}

export interface PlannedStep {
  name: string;
  work: { run: string } | { agent: AgentOptions };
  env: Record<string, string>;
  outputs: readonly string[];
  timeoutMs: number;
  retry: RetryPolicy;
  /** The step's own sandbox, which narrows the pipeline's. */
  sandbox?: SandboxOptions | undefined;
  /** The step's limits, including those that it inherits. */
  limits?: Limits | undefined;
  cwd?: string | undefined;
  always?: boolean | undefined;
  continueOnError?: boolean | undefined;
  repair?: PlannedRepair | undefined;
}

/** A repair runs as its step does, but with these fields in place of the step's. */
export interface PlannedRepair extends Pick<PlannedStep, "work" | "timeoutMs" | "retry" | "sandbox" | "limits"> {
  rounds: number;
  /** The rounds from before the last `--retry-failed`. They do not count towards `rounds`. */
  spent: number;
}

export interface PlannedGroup {
  name: string;
  steps: PlannedStep[];
  concurrency: number;
}

/** A definition that has been checked, with its defaults filled in. */
export interface RunPlan {
  /**
   * A hawser that would ignore a setting must refuse the run. So a plan with a sandbox or limits has version 2, and a
   * plan with `inputs`, `repair`, `always`, `continueOnError` or `cwd` has version 3.
   */
  version: 1 | 2 | 3;
  id: string;
  createdAt: string;
  source: WorkspaceSource;
  /** The retry policy for hawser's own tasks. Each step has a policy of its own. */
  retry: RetryPolicy;
  workerTimeoutMs: number;
  stages: (PlannedStep | PlannedGroup)[];
}

/** Every file of a new checkout gets this mtime, in whole seconds, and this umask. A run's checkouts are thus alike. */
export interface CheckoutDefaults {
  time: number;
  umask: number;
}

/** A workspace's contents between two steps. */
export interface TreeState {
  /** Version 1 lacks this field and those from `checkout` on. Its snapshots hold only files. */
  version?: 2 | undefined;
  commit: string;
  /** The git tree of every file that is not ignored. */
  files: string;
  /** The git tree of the ignored files below `outputPaths`. */
  outputs: string;
  outputPaths: string[];
  /** The pinned commit's tree with the steps' changes, and without the install's. */
  work: string;
  base: string;
  /** The commit in the store that has the state's trees. It is null while a checkout and an install give this state. */
  snapshot: string | null;
  /** Only version 1 lists empty folders here. Version 2 has them in `metadata`. */
  emptyFolders: string[];
  /** Some of the ignored files that steps made, changed or removed, and that no `outputs` names. */
  unsaved: string[];
  /** The `unsaved` files that were lost with a workspace. */
  lacking?: string[] | undefined;
  /** The tree of the outputs that the install made before a group's step began. The merge needs it. */
  found?: string | undefined;
  /** The blob that tells a repair how the step failed. Only the state that a repair starts from has it. */
  failure?: string | undefined;
  checkout?: CheckoutDefaults | undefined;
  ref?: string | undefined;
  /** The blob that lists the files' times, modes and links. */
  metadata?: string | undefined;
  /** The tree that holds the changes in the workspace's git folders: commits, refs, the index and settings. */
  git?: string | undefined;
  /** The HEAD of each submodule and nested repository after the first install, by folder. */
  installed?: Record<string, string> | undefined;
  head?: string | undefined;
  /** For each git filter in the workspace, the last commit of HEAD before that filter was set up. */
  filters?: Record<string, string> | undefined;
  /**
   * Work that `work` and `head` lack: commits on other branches or in the stash, changes inside submodules, and files
   * that were staged and then changed or deleted on the disk.
   */
  leftOut?: { commits: boolean; submodules: string[]; staged?: boolean } | undefined;
  /** Whether the snapshot holds only details such as times and tags. A step can run without it, with a warning. */
  dispensable?: boolean | undefined;
}

export interface StepAction {
  kind: "step";
  step: PlannedStep;
  from: TreeState;
  /** A group's step has its `own` workspace. `new` is the shared workspace, rebuilt because a group changed the tree. */
  workspace: "shared" | "new" | "own";
  /** The task that follows in the same workspace if this one fails with a verdict. The workspace is then kept. */
  onFailure?: "repair" | "step" | undefined;
  /** The round that this task belongs to, from 1. It is absent for the step's first run. */
  round?: number | undefined;
  /** Whether `step` holds the repair's work. */
  isRepair?: boolean | undefined;
  /** How many attempts the step has had in earlier rounds. */
  attemptsBefore?: number | undefined;
  /** How many of the task's attempts are from before a resume. They have not touched any workspace that is kept now. */
  inherited?: number | undefined;
  /** The worker of the step's previous task, which has the workspace. */
  holder?: string | undefined;
}

export interface MergeAction {
  kind: "merge";
  from: TreeState;
  branches: { name: string; state: TreeState }[];
}

/** The unit of work that is retried, and that is never repeated once it has finished. Its name is unique in its run. */
export interface Task {
  name: string;
  job: { kind: "pin" } | { kind: "prepare"; commit: string } | StepAction | MergeAction;
  source: WorkspaceSource;
  retry: RetryPolicy;
}

/** Identifies the attempt that made a snapshot. */
export interface AttemptKey {
  task: string;
  attempt: number;
}

export interface TaskOutput {
  /** The pinned commit. Only the `pin` task sets this field. */
  commit?: string | undefined;
  /** The state that the task left. Even a step that did not pass may leave a state. */
  state?: TreeState | undefined;
}

export interface TaskRecord extends TaskOutput {
  name: string;
  attempts: StepAttempt[];
  /** Whether no more attempts follow. */
  ended: boolean;
  /** The failure of the last attempt, or the cancellation that came between two attempts. */
  error: Failure | null;
  changed: boolean;
  /** Whether a resume is to run the task again, and has yet to reach it. */
  reopened?: boolean | undefined;
}
