// A pipeline as its author writes it.
import type { AgentName, AgentSettings } from "../../agents/types.js";
import type { SandboxOption } from "../../sandbox/types.js";
import type { FailureCode } from "../codes.js";

/** A length of time with a unit, such as `500ms`, `30s` or `10m`. The longest is `7d`. */
export type Duration = string;

/** When a failed step is tried again. A step inherits each of these options from its pipeline. */
export interface Retries {
  /** How many times a failure with a code in `retryOn` is retried. Default: 3, which makes four attempts. */
  retries?: number | undefined;
  /** The failure codes that are retried. Default: `WORKSPACE_LOST`, `CHECKOUT_TRANSIENT` and `WORKER_LOST`. */
  retryOn?: readonly FailureCode[] | undefined;
  /** The wait before the first retry. It doubles with each retry, up to a minute. Default: `1s`. */
  backoff?: Duration | undefined;
}

/** Limits for all of the processes of a step or of the install. Passing one fails the step with `LIMIT_EXCEEDED`. */
export interface StepLimits {
  /** The most memory that the processes may have resident, as a size such as `512MiB` or `2GiB`. */
  memory?: string | undefined;
  /** The most processes that may be alive at once. */
  processes?: number | undefined;
  /** The most user and system CPU time. */
  cpu?: Duration | undefined;
}

/** Where the token for an HTTP or HTTPS git remote comes from. Give either `env` or `command`. */
export interface TokenSource {
  /** The name of the environment variable that holds the token, on the machine that runs the step. */
  env?: string | undefined;
  /** A bash script that prints a fresh token. */
  command?: string | undefined;
  /** The user name that is sent with the token. Default: `x-access-token`. */
  username?: string | undefined;
}

/** A value that each run of a pipeline is given. */
export interface PipelineInput {
  /** The value if the run is given none. Without a default, the input is required. */
  default?: string | undefined;
  /** What the input is for. It is shown when the input is missing. */
  description?: string | undefined;
}

/** What happens when a step fails through the fault of the code. Give either `agent` or `run`. */
export interface Repair {
  /** The agent that repairs. The failed command and the end of its output follow its `prompt`, which is optional here. */
  agent?: AgentName | (Omit<AgentStep, "prompt"> & Partial<Pick<AgentStep, "prompt">>) | undefined;
  /** The bash script that repairs. It gets `HAWSER_FAILED_COMMAND`, `HAWSER_FAILED_OUTPUT` and `HAWSER_FAILURE`. */
  run?: string | undefined;
  /** The most times that the step is repaired and run again, up to 20. Default: 1. */
  rounds?: number | undefined;
  /** The time limit of each repair. Default: the pipeline's `timeout`. */
  timeout?: Duration | undefined;
  /** The repair's sandbox. It cannot widen the pipeline's `sandbox`. Default: the step's. */
  sandbox?: SandboxOption | undefined;
  /** The repair's limits. They cannot raise the pipeline's `limits`. Default: the step's. */
  limits?: StepLimits | undefined;
}

/** The definition of a pipeline. A pipeline file holds the same keys. */
export interface Pipeline extends Retries {
  /** The location of the JSON Schema, for editors. hawser ignores it. */
  $schema?: string | undefined;
  /** The repository to check out: a git URL, or a path from the pipeline file or else from the current directory. */
  repo: string;
  /** The branch, tag or commit to check out. It is pinned to a commit when the run starts. Default: `HEAD`. */
  ref?: string | undefined;
  /** How many commits of history to fetch. Default: all. */
  depth?: number | undefined;
  /** The token for fetching `repo`. The install and the steps never see it. */
  token?: TokenSource | undefined;
  /** A bash script that runs in each new workspace, such as `npm ci`. */
  install?: string | undefined;
  /** Environment variables for the install and all steps. They are stored with the run, so put no secret here. */
  env?: Readonly<Record<string, string>> | undefined;
  /** The values that each run is given. Scripts get each as a variable, and a prompt can use `${{ inputs.NAME }}`. */
  inputs?: Readonly<Record<string, PipelineInput>> | undefined;
  /** The URL or path of a git repository that stores the snapshots. Default: a repository in the state folder. */
  snapshots?: string | undefined;
  /** The token for `snapshots`. Default: `token`, if both URLs have the same origin. */
  snapshotsToken?: TokenSource | undefined;
  /** The time limit of each step that sets no `timeout` of its own. Default: `1h`. */
  timeout?: Duration | undefined;
  /** The time limit of each checkout, and of each transfer of a snapshot. Default: `10m`. */
  checkoutTimeout?: Duration | undefined;
  /** The time limit of each install. Default: `30m`. */
  installTimeout?: Duration | undefined;
  /** How long a Temporal worker may be silent before it counts as lost. Default: `10s`. */
  workerTimeout?: Duration | undefined;
  /** The sandbox of the install and of every step, including agents. A relative path starts at the workspace's top. */
  sandbox?: SandboxOption | undefined;
  /** The limits of each install and of each step. */
  limits?: StepLimits | undefined;
  /** The steps and parallel groups. They run in order, and the first failure skips all but the `always` steps. */
  steps: readonly (Step | Group)[];
}

/** One step of a pipeline. It runs either a script or an agent. */
export type Step = Retries & {
  /** The step's name, which must be unique in the pipeline. */
  name: string;
  /** The folder to run in, relative to the top of the workspace. It cannot lead out of the workspace. Default: the top. */
  cwd?: string | undefined;
  /** The agent or script that gets this step's failure, after which the step runs again. Default: none. */
  repair?: Repair | undefined;
  /** Runs the step even after an earlier step has failed, but not after a cancel or a failed install. Default: false. */
  always?: boolean | undefined;
  /** Lets the run continue, and pass, if this step fails. It does not cover the infrastructure. Default: false. */
  continueOnError?: boolean | undefined;
  /** The ignored files, folders or globs that later steps need. Snapshots include them. */
  outputs?: readonly string[] | undefined;
  /** The time limit of each attempt. Default: the pipeline's `timeout`. */
  timeout?: Duration | undefined;
  /** Environment variables for this step. They add to the pipeline's `env`, and are stored with the run. */
  env?: Readonly<Record<string, string>> | undefined;
  /** This step's sandbox. It can narrow the pipeline's `sandbox`, but not widen it. Default: the pipeline's. */
  sandbox?: SandboxOption | undefined;
  /** This step's limits. They add to the pipeline's `limits`, and cannot raise them. */
  limits?: StepLimits | undefined;
} & (
    | {
        /** The bash script to run in the workspace. */
        run: string;
        /** A step that has `run` cannot have `agent`. */
        agent?: undefined;
      }
    | {
        /** The coding agent to run in the workspace. */
        agent: AgentStep;
        /** A step that has `agent` cannot have `run`. */
        run?: undefined;
      }
  );

type CliSettings = "prompt" | "bin" | "model" | "args";
type LimitSettings = "permissions" | "allowedTools" | "disallowedTools" | "maxTurns" | "maxBudgetUsd";

/** The coding agent that a step runs. */
export interface AgentStep extends Pick<AgentSettings, CliSettings | LimitSettings> {
  /** The agent to run. */
  with: AgentName;
  /** How long the agent may be silent before it is stopped. Default: `15m`. */
  idleTimeout?: Duration | undefined;
}

/** Steps that run in parallel, each in a workspace of its own. Their changes are merged afterwards. */
export interface Group {
  /** The group's name. Default: the name of its first step. */
  name?: string | undefined;
  /** The group's steps. All of them run, even after one has failed. */
  parallel: readonly Step[];
  /** How many of the steps run at once. Default: 4. */
  concurrency?: number | undefined;
}
