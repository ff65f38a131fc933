import { type ErrorCode, HawserError } from "../core/errors.js";
import { DEFAULT_MAX_OUTPUT_BYTES } from "../exec/plan.js";
import type { Result } from "../exec/types.js";
import { exitCodeOf, linesAfter, notesOn } from "./notes.js";
import { type Closable, DEFAULT_TOOL_TIMEOUT_MS, positive, type ToolOptions, ToolShell } from "./tool-shell.js";

/** The commands that the model asks for in one call of the shell tool. */
export interface ShellAction {
  /** The bash scripts to run, in order. A command that fails does not skip the others. */
  commands: readonly string[];
  /** How long each command may run. Default: the `timeoutMs` of `createAgentShell`, or 10 minutes. */
  timeoutMs?: number | null | undefined;
  /** The most bytes to return for each stream of each command. It can only lower the default, `maxOutputBytes`. */
  maxOutputLength?: number | null | undefined;
}

/** The result of one command. This is not an interface, because it must fit an index signature in the SDK's type. */
export type CommandOutput = {
  /** The command's stdout. Long output is cut in the middle. */
  stdout: string;
  /** The command's stderr, followed by hawser's notes. */
  stderr: string;
  /** How the command ended. */
  outcome:
    | {
        /** The command was stopped at its timeout or its idle timeout. */
        type: "timeout";
      }
    | {
        /** The command ended in any other way. */
        type: "exit";
        /** The command's exit code. It is 128+n after a signal, and 1 if the command was stopped or could not start. */
        exitCode: number;
      };
};

/** A shell for the `shellTool` of the OpenAI Agents SDK. */
export interface AgentShell extends Closable {
  /** Runs an action's commands in order. */
  run(action: ShellAction): Promise<{
    /** The result of each command, in the order of `commands`. */
    output: CommandOutput[];
    /** The action's `maxOutputLength`, which the API expects the response to repeat. */
    maxOutputLength?: number;
  }>;
}

/** These errors become a command's output, because a rejection would hide the earlier commands' results from the model. */
const NOT_STARTED: readonly ErrorCode[] = ["CWD_NOT_FOUND", "SPAWN_FAILED", "INVALID_OPTION", "CHECKPOINT_FAILED"];

/** Creates a shell for the OpenAI Agents SDK's `shellTool({ shell })`. */
export function createAgentShell(options: ToolOptions = {}): AgentShell {
  const tool = new ToolShell(options);
  const outputLimit = options.maxOutputBytes ?? DEFAULT_MAX_OUTPUT_BYTES;

  async function run(action: ShellAction) {
    const timeoutMs = positive(action.timeoutMs) ?? options.timeoutMs ?? DEFAULT_TOOL_TIMEOUT_MS;
    const maxOutputLength = positive(action.maxOutputLength);
    const maxOutputBytes = Math.min(Math.ceil(maxOutputLength ?? Infinity), outputLimit);
    const output: CommandOutput[] = [];
    for (const command of action.commands) {
      // The result is not disposed, because its text names the spill file for the model to read.
      output.push(await tool.run(command, { timeoutMs, maxOutputBytes, stderr: "separate" }).then(ended, notStarted));
    }
    return maxOutputLength ? { output, maxOutputLength } : { output };
  }

  return { ...tool.handle, run };
}

function ended(result: Result): CommandOutput {
  const { outcome } = result;
  const stderr = result.stderr?.text ?? "";
  const timedOut = outcome.kind === "timeout" || outcome.kind === "idle";
  return {
    stdout: result.output.text,
    stderr: stderr + linesAfter(stderr, notesOn(result)),
    outcome: timedOut ? { type: "timeout" } : { type: "exit", exitCode: exitCodeOf(outcome) },
  };
}

function notStarted(error: unknown): CommandOutput {
  if (!(error instanceof HawserError && NOT_STARTED.includes(error.code))) throw error;
  return { stdout: "", stderr: linesAfter("", [error.message]), outcome: { type: "exit", exitCode: 1 } };
}
