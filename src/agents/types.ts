/// <reference lib="esnext.disposable" preserve="true" />
import type { Warning } from "../core/errors.js";
import type { Env, Leftover, Limits, Outcome } from "../exec/types.js";
import type { SandboxOption } from "../sandbox/types.js";

/**
 * The agents that hawser can run. `claude` is Claude Code, and `codex` is Codex. `acp` is any program that speaks the
 * Agent Client Protocol, and `command` is any program that takes a prompt. Those two need `bin`.
 */
export type AgentName = "claude" | "codex" | "acp" | "command";

/** What an agent may do. `edit` allows changes to the files in its folder. Only `bypass` turns the CLI's own checks off. */
export type Permissions = "edit" | "read-only" | "bypass";

/** The options that apply both to an agent in a folder of your choice and to an agent in an attempt's worktree. */
export interface AgentSettings<Event = AgentEvent> {
  /** The task for the agent. The prompt is passed on stdin, so it may have any size, unless `args` has `{prompt}`. */
  prompt: string;
  /** The name or path of the CLI to run. By default, `claude` or `codex` is looked up on PATH. `acp` and `command` need it. */
  bin?: string | undefined;
  /** The name of the model to use. By default, the CLI chooses. A `command` agent refuses this option. */
  model?: string | undefined;
  /**
   * What the agent may do. Claude Code and Codex enforce this themselves. For an `acp` agent, it decides how hawser answers
   * each request for permission. A `command` agent refuses this option. Default: `"edit"`.
   */
  permissions?: Permissions | undefined;
  /** Rules for the tools that the agent may use, such as `Bash(npm test:*)`. Claude Code and `acp` only. Default: none. */
  allowedTools?: readonly string[] | undefined;
  /** Rules for the tools that the agent must not use, such as `WebFetch`. Claude Code and `acp` only. Default: none. */
  disallowedTools?: readonly string[] | undefined;
  /** The most turns that the agent may take. Claude Code only. Default: no limit. */
  maxTurns?: number | undefined;
  /** The most that this run may cost, in US dollars. Claude Code only. Default: no limit. */
  maxBudgetUsd?: number | undefined;
  /**
   * More command-line arguments for the CLI. For a `command` agent, `{prompt}` stands for the prompt, and `{prompt-file}` for
   * a file that holds it. An attempt stores the arguments of `acp` and `command`, unless `redact` matches one. Default: none.
   */
  args?: readonly string[] | undefined;
  /** Changes to the environment that the CLI inherits. A value of `undefined` unsets a variable. Default: none. */
  env?: Env | undefined;
  /**
   * Runs the CLI, and all that it starts, in hawser's sandbox. The sandbox must then allow the model's host, and the CLI's
   * own files. In an attempt, it also covers the `setup` script. Default: no sandbox.
   */
  sandbox?: SandboxOption | undefined;
  /** Limits for the CLI together with all that it starts. In an attempt, the `setup` script gets them too. Default: none. */
  limits?: Limits | undefined;
  /** Stops the agent after this many milliseconds. Default: no limit. */
  timeoutMs?: number | undefined;
  /** Stops the agent once the CLI has printed nothing for this many milliseconds. Default: 15 minutes. */
  idleTimeoutMs?: number | undefined;
  /** How long the CLI may keep running after its final result. At most half of `idleTimeoutMs` is used. Default: 5000. */
  lingerMs?: number | undefined;
  /** How many milliseconds the agent's processes get between SIGTERM and SIGKILL. Default: 2000. */
  graceMs?: number | undefined;
  /** A longer line of the CLI's output is skipped, with the warning `LINE_SKIPPED`. Default: 32 MiB. */
  maxLineBytes?: number | undefined;
  /** Secrets to replace with `[redacted]` in events, in the answer and in errors. Default: none. */
  redact?: readonly string[] | undefined;
  /** Aborting this signal stops the agent, and the call rejects with `ABORTED`. */
  signal?: AbortSignal | undefined;
  /** Receives each event. It may be async, and calls never overlap. If it throws, the agent stops and fails with that error. */
  onEvent?: ((event: Event) => unknown) | undefined;
  /** How many milliseconds one call of `onEvent` may take before the run fails with `OBSERVER_TIMEOUT`. Default: 5000. */
  observerTimeoutMs?: number | undefined;
}

/** The options of `runAgent` and `startAgent`. */
export interface AgentOptions extends AgentSettings {
  /** The agent to run. */
  with: AgentName;
  /** The folder in which the agent works. Default: the current directory. */
  cwd?: string | undefined;
  /** The `sessionId` of an earlier run whose conversation this run continues. By default, a new session begins. */
  resume?: string | undefined;
}

/** Something that an agent did or said. Later releases may add types. */
export type AgentEvent =
  | {
      /** The CLI has started or resumed a session. */
      type: "session";
      /** The id to pass as `resume` in order to continue this session. */
      sessionId: string;
    }
  | {
      /** The agent has written a message for the user, or a part of its reasoning. */
      type: "message" | "thinking";
      /** The text that the agent wrote. */
      text: string;
    }
  | {
      /** The agent has called a tool. */
      type: "tool";
      /** The id of the tool call. The `tool-result` event of this call has the same id. */
      id: string;
      /** The name of the tool, such as `Bash`. */
      name: string;
      /** The main input of the tool call, such as a command, a path or a pattern. */
      summary: string;
      /** The whole input of the tool call, as the CLI reported it. */
      input: unknown;
    }
  | {
      /** A tool call has ended. */
      type: "tool-result";
      /** The id from the `tool` event of this call. */
      id: string;
      /** Whether the tool call succeeded. */
      ok: boolean;
      /** The tool's output or error message. */
      text: string;
    }
  | {
      /** The CLI has reported a retry, or an error from which it may still recover. */
      type: "notice";
      /** The message of the notice. */
      text: string;
    }
  | {
      /** A turn of the conversation has ended. Another turn may follow. */
      type: "result";
      /** Whether the turn succeeded. */
      ok: boolean;
      /** The agent's answer, or the error message if the turn failed. */
      text: string;
    }
  | {
      /** The CLI has printed a JSON object of a kind that hawser does not know. */
      type: "unknown";
      /** The parsed JSON object. */
      raw: unknown;
    }
  | {
      /** The CLI has printed a line that is not a JSON object. */
      type: "stray";
      /** The text of the line. */
      text: string;
    }
  | {
      /** The CLI has printed a line that is longer than `maxLineBytes`, and hawser has not read it. */
      type: "skipped";
      /** The size of the skipped line. */
      bytes: number;
    }
  | {
      /** The reader of `Agent.events()` fell over 16 MiB behind, so its oldest events were dropped. */
      type: "missed";
      /** The number of dropped events. */
      count: number;
    };

/** The tokens that an agent's session has used. */
export interface Usage {
  /** The number of input tokens, including `cachedInputTokens`. */
  inputTokens: number;
  /** The number of input tokens that were read from the provider's cache. */
  cachedInputTokens: number;
  /** The number of tokens that the model wrote. */
  outputTokens: number;
}

/** The facts about an agent's run that are reported after both a success and a failure. */
export interface AgentReport {
  /** The id to pass as `resume` in order to continue the session, or `null` if the CLI named no session. */
  sessionId: string | null;
  /** The cost of the whole session in US dollars, so never add up resumed runs. It is `null` if unknown, as with Codex. */
  costUsd: number | null;
  /** The tokens of the whole session, so never add up resumed runs. It is `null` if the CLI reported none. */
  usage: Usage | null;
  /** The names of the tools that the agent was not allowed to use. Codex does not report these. */
  denied: string[];
  /** The processes that were still running when the CLI exited, and what became of each. */
  leftovers: Leftover[];
  /** The problems that did not fail the run. */
  warnings: Warning[];
  /** How many milliseconds the CLI ran. */
  durationMs: number;
}

/** The result of an agent that succeeded. */
export interface AgentResult extends AgentReport {
  /** The text of the agent's final result. */
  answer: string;
  /** Whether the CLI kept running after its final result, so that hawser had to stop it. */
  lingered: boolean;
}

/**
 * Why an agent failed. `error`: its result was an error. `no-result`: the CLI exited with 0 but gave no result.
 * `other-session`: the CLI did not resume the requested session. Any other value is the `kind` of the process's
 * outcome. Later releases may add causes.
 */
export type FailureCause = "error" | "no-result" | "other-session" | Outcome["kind"];

/** The details of an agent's failure, as found in `error.agent`. */
export interface AgentFailure extends AgentReport {
  /** The first cause of the failure. */
  cause: FailureCause;
  /** The CLI's own name for an error, such as `error_max_turns`. */
  subtype?: string;
  /** How the CLI's process ended. */
  outcome: Outcome;
  /** The last 4 KiB of the CLI's stderr. */
  stderr: string;
}

/** A running agent, as `startAgent` returns it. Disposing of the agent stops it. */
export interface Agent extends AsyncDisposable {
  /** The id of the job that runs the CLI, as `hawser ps` shows it. */
  readonly id: string;
  /** The agent's result. It rejects with `AGENT_FAILED` or `ABORTED`, but never as an unhandled rejection. */
  readonly result: Promise<AgentResult>;
  /** Iterates over the events from now until the agent ends. The iterator never throws, so await `result` for a failure. */
  events(): AsyncIterableIterator<AgentEvent>;
  /** Stops the agent. Resolves once the CLI and every process that it started are gone. */
  stop(): Promise<void>;
}

declare module "../core/errors.js" {
  interface HawserError {
    /** The details of an agent's failure. They are present for `AGENT_FAILED`, and for an agent that was aborted. */
    agent?: AgentFailure;
  }
  interface DetailsByCode {
    AGENT_FAILED: "agent";
  }
}
