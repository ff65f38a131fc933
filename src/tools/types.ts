/// <reference lib="esnext.disposable" preserve="true" />
import type { AttemptOptions } from "../agents/attempts/types.js";
import type { FleetAgent } from "../agents/fleet/types.js";
import type { AgentName } from "../agents/types.js";
import type { RunOptions } from "../exec/types.js";
import type { Shell, ShellOptions } from "../shell/types.js";

/**
 * The options of `createTools`. The options of `createShell` set up the kit's own shell. `guard`, `config` and
 * `supervisor` apply to each command, and the last two also to each database.
 */
export interface ToolkitOptions
  extends Pick<ShellOptions, "cwd" | "env" | "profile" | "sandbox" | "wrap" | "limits" | "requireKeeper">,
    Pick<RunOptions, "guard" | "config" | "supervisor"> {
  /**
   * The groups of tools to offer. Without `"shell"`, nothing runs commands, and local databases use files only under `cwd`
   * and `sqlFolders`. Default: `["shell", "sql"]`.
   */
  tools?: readonly ToolGroup[] | undefined;
  /** Which agents the group `"agents"` may start, what they may do, and how many. They get `sandbox`, `limits` and `env` too. */
  agents?: AgentToolOptions | undefined;
  /** Folders besides `cwd` in which `sql_export` may write, and whose files SQL may use without a shell. Default: none. */
  sqlFolders?: readonly string[] | undefined;
  /** What lasts from one command to the next, as in `createShell`. Default: `"full"`, which is all that bash remembers. */
  state?: ShellOptions["state"];
  /**
   * Records the project's files before each command, tells the model what changed, and adds the tool `undo`. If that
   * fails, the command does not run. With `"optional"`, it runs with a warning. Default: `false`.
   */
  checkpoint?: RunOptions["checkpoint"];
  /** The shell to run commands in. You must close it yourself. By default, the kit creates and closes its own shell. */
  shell?: Shell | undefined;
  /**
   * The databases that the SQL tools serve, by name, in addition to the scratch database. A string is a `url`.
   * With `shell` or `wrap`, the kit has SQL tools only if this option or `tools` asks for them, because neither confines SQL.
   */
  databases?: Record<string, string | ToolDatabase> | undefined;
  /** How long a call waits before its command or query becomes a job. The most is 50 s. Default: 30 s. */
  waitMs?: number | undefined;
  /** When to stop a command or query that is not in the background, unless the model gives a timeout. Default: 10 minutes. */
  timeoutMs?: number | undefined;
  /** The most output in one reply, from 1 KiB to 1 MiB. Default: 30 KiB. */
  maxOutputBytes?: number | undefined;
  /** Secrets to replace with `[redacted]` in every reply, progress message and spill file. Default: none. */
  redact?: readonly string[] | undefined;
  /**
   * Whether each schema lists every parameter as required, and allows `null` for the optional ones, as OpenAI's strict
   * mode demands. With `false`, the model can leave them out, which takes fewer tokens. Default: `true` in `createTools`
   * and for OpenAI Agents, and `false` for the AI SDK.
   */
  strict?: boolean | undefined;
  /** Approves, changes or refuses each call before it runs, and may be async. If it throws, the call does not run. */
  beforeCall?: BeforeCall | undefined;
  /** How long `beforeCall` may take. After that, the call is refused. Default: 10 minutes. */
  beforeCallTimeoutMs?: number | undefined;
}

/** A group of tools. `shell` and `sql` each come with `job_read`, `job_stop` and `job_list`. */
export type ToolGroup = "shell" | "sql" | "agents";

/** The rules for the agents that a model starts. The model can change none of them. */
export interface AgentToolOptions
  extends Pick<
    AttemptOptions,
    "permissions" | "allowedTools" | "setup" | "check" | "timeoutMs" | "maxBudgetUsd" | "maxKept"
  > {
  /** The agents from which the model chooses. Default: `claude`, and with the group `"shell"` also `codex`. */
  with?: readonly (AgentName | FleetAgent)[] | undefined;
  /** Whether the model may write a check script, unless `check` is given. Default: only with the group `"shell"`. */
  modelChecks?: boolean | undefined;
  /** How many agents may run at once. Default: 4. */
  maxRunning?: number | undefined;
  /** How many times the model may start or continue an agent. Default: 20. */
  maxStarts?: number | undefined;
  /** How deep agents may start agents. With 1, an agent that these tools started can start none. Default: 1. */
  maxDepth?: number | undefined;
}

/** A database for the SQL tools. */
export interface ToolDatabase {
  /** The database's URL, or the name of a connection in the config file. */
  url: string;
  /** Whether the model may change the database. Default: `false`. */
  write?: boolean | undefined;
}

/** A call that a model has made, and that has not run yet. */
export interface PendingCall {
  /** The tool's name, such as `shell`. */
  name: string;
  /** The arguments. They fit the tool's schema, with numbers and booleans converted and each `null` removed. */
  input: Record<string, unknown>;
  /** Aborts when the answer is no longer wanted, because the call was cancelled or the kit was closed. */
  signal: AbortSignal;
}

/** `true` or nothing approves a call, and `false` refuses it. */
export type CallDecision =
  | boolean
  | undefined
  | {
      /** Runs the call with these arguments instead of the model's. */
      input: Record<string, unknown>;
    }
  | {
      /** Refuses the call, and tells the model this reason. */
      refuse: string;
    };

/** The hook that decides on each call. */
// biome-ignore lint/suspicious/noConfusingVoidType: a hook that only logs has no return statement
export type BeforeCall = (call: PendingCall) => CallDecision | void | Promise<CallDecision | void>;

/** A model's tools, which share one shell and its jobs. Create one kit for each conversation. */
export interface Toolkit extends AsyncDisposable {
  /** The same tools that `hawser mcp` serves. */
  tools: Tool[];
  /** A paragraph for the system prompt that says when to use which tool. */
  instructions: string;
  /** Cancels the running calls, and closes the databases and the kit's own shell, which stops its jobs. */
  close(): Promise<void>;
}

/** One tool, in no framework's terms. */
export interface Tool {
  /** The name by which the model calls the tool. */
  name: string;
  /** A short name to show to a person. */
  title: string;
  /** The text that tells the model how to use the tool. */
  description: string;
  /** The JSON Schema of the arguments. */
  inputSchema: ToolInputSchema;
  /** What the tool may do, for deciding which calls need approval. */
  annotations: ToolAnnotations;
  /**
   * Runs a call, whose arguments are an object or its JSON text. It never rejects: bad arguments, a refusal and a
   * cancellation give a reply with `isError`.
   */
  execute(input: object | string, options?: ExecuteOptions): Promise<ToolReply>;
}

/** The JSON Schema of a tool's arguments. */
export type ToolInputSchema = {
  /** The arguments are always an object. */
  type: "object";
  /** The schema of each parameter. */
  properties: Record<string, Record<string, unknown>>;
  /** The parameters that the model must give. */
  required: string[];
  /** An unknown parameter is refused. */
  additionalProperties: false;
};

/** What a tool may do. The names are those of MCP. */
export interface ToolAnnotations {
  /** Whether the tool only reads. */
  readOnlyHint: boolean;
  /** Whether the tool may delete or overwrite something. */
  destructiveHint?: boolean;
  /** Whether a repeated call has no further effect. */
  idempotentHint?: boolean;
  /** Whether the tool may reach things other than its own jobs. */
  openWorldHint: boolean;
}

/** The options of one call. */
export interface ExecuteOptions {
  /** Cancels the call. That stops the command of a `shell` call, and only ends the wait of a `job_read`. */
  signal?: AbortSignal | undefined;
  /** Receives the last line of output, or a query's state, once a second while the call waits. It may be async. */
  onProgress?: ((message: string) => unknown) | undefined;
}

/** The reply to one call. */
export interface ToolReply {
  /** What the model should see: the output, and then a note with the outcome and the next step. */
  text: string;
  /** The same facts as plain JSON fields, such as `output`, `outcome`, `jobId` and `error`. */
  data: Record<string, unknown>;
  /** Whether hawser could not do what was asked. A command that exits with a failure is not such an error. */
  isError: boolean;
}
