import type { Warning } from "../core/errors.js";
import type { Dialogue } from "./dialogue.js";
import type { AgentJson } from "./json.js";
import type { AgentEvent, AgentOptions, FailureCause, Permissions, Usage } from "./types.js";

/** Everything that hawser knows about one agent's CLI. */
export interface AgentAdapter {
  /** The product's name, for messages. */
  title: string;
  /** Whether `bin` and `args` say which program the agent is. `bin` is then required, and an attempt stores `args`. */
  isAnyProgram?: true;
  /** The options for which the CLI has no flag. hawser refuses them. */
  unsupportedOptions: readonly (keyof AgentOptions)[];
  /** The flags that would move the CLI into a worktree of its own. An attempt refuses them. */
  worktreeFlags: readonly string[];
  /** Returns the CLI's arguments. With `inAttempt`, they must turn the CLI's own worktree features off. */
  args(options: AgentOptions & { permissions: Permissions }, inAttempt: boolean): string[];
  /** For a CLI that reads its prompt on stdin, and prints lines of JSON. */
  createParser?(): LineParser;
  /** For a CLI that talks in any other way. */
  open?(context: DialogueContext): Promise<Dialogue>;
}

/** The settings of a run that a dialogue needs, and where it records what it learns. */
export interface DialogueContext
  extends Pick<AgentOptions, "cwd" | "model" | "resume" | "allowedTools" | "disallowedTools"> {
  prompt: string;
  /** The prompt for a new session, if one may replace a session that cannot be resumed. */
  promptWithoutSession: string | undefined;
  permissions: Permissions;
  args: readonly string[];
  redact: readonly string[];
  maxLineBytes: number;
  transcript: RunFacts;
  /** Stops a CLI that no longer takes part in the dialogue. */
  hangUp(): void;
}

/** The methods that return events have redacted them. */
export interface RunFacts {
  costUsd: number | null;
  /** A sentence about the request that the CLI has yet to answer, for the message of a failure. */
  unanswered: string;
  accept(parsed: ParsedLine): AgentEvent[];
  readLine(line: string | number, parser: LineParser): AgentEvent[];
  skip(bytes: number): AgentEvent[];
  noteLastWords(text: string): void;
  deny(tool: string): void;
  warn(warning: Warning): void;
}

/** Interprets the lines of one run, in order. Returns `undefined` for a line of an unknown kind. */
export type LineParser = (line: AgentJson) => ParsedLine | undefined;

export interface ParsedLine {
  events?: AgentEvent[];
  /** A new turn begins, so an earlier result was not the final result. */
  beginsTurn?: true;
  turnResult?: TurnResult;
}

export interface TurnResult {
  ok: boolean;
  /** The answer, or the error message. */
  text: string;
  /** It is set if hawser found the failure itself. `text` then continues a sentence that begins with the agent's name. */
  cause?: FailureCause;
  subtype?: string | undefined;
  sessionId?: string | undefined;
  costUsd?: number | undefined;
  usage?: Usage | undefined;
  denied?: string[];
}

/** Returns the flag with its values, or no arguments if there is no value. */
export function flag(name: string, ...values: readonly (string | number | undefined)[]): string[] {
  return values[0] === undefined ? [] : [name, ...values.map(String)];
}
