import { type ErrorCode, HawserError } from "../core/errors.js";
import { DEFAULT_MAX_OUTPUT_BYTES } from "../exec/plan.js";
import type { Result } from "../exec/types.js";
import { exitCodeOf, linesAfter, notesOn } from "./report.js";
import { type Closable, DEFAULT_TOOL_TIMEOUT_MS, positive, type ToolOptions, ToolShell } from "./tool-shell.js";

export interface ShellAction {
  commands: readonly string[];
  /** For each command. */
  timeoutMs?: number | null | undefined;
  /** For each stream of each command. It can only lower `maxOutputBytes`. */
  maxOutputLength?: number | null | undefined;
}

// Not an interface, because the SDK's type has an index signature.
export type CommandOutput = {
  stdout: string;
  stderr: string;
  outcome: { type: "timeout" } | { type: "exit"; exitCode: number };
};

export interface AgentShell extends Closable {
  run(action: ShellAction): Promise<{ output: CommandOutput[]; maxOutputLength?: number }>;
}

/** One command could not start. A rejection would hide from the model what the earlier ones did. */
const NOT_STARTED: readonly ErrorCode[] = ["CWD_NOT_FOUND", "SPAWN_FAILED", "INVALID_OPTION"];

/** For the OpenAI Agents SDK's `shellTool({ shell })`. */
export function createAgentShell(options: ToolOptions = {}): AgentShell {
  const tool = new ToolShell(options);

  async function run(action: ShellAction) {
    const timeoutMs = positive(action.timeoutMs) ?? options.timeoutMs ?? DEFAULT_TOOL_TIMEOUT_MS;
    const maxOutputLength = positive(action.maxOutputLength);
    const maxOutputBytes = Math.min(
      Math.ceil(maxOutputLength ?? Infinity),
      options.maxOutputBytes ?? DEFAULT_MAX_OUTPUT_BYTES,
    );
    const output: CommandOutput[] = [];
    for (const command of action.commands) {
      // The result is not disposed, because its text names the spill file for the model to read.
      output.push(await tool.run(command, { timeoutMs, maxOutputBytes, stderr: "separate" }).then(ended, notStarted));
    }
    // The API wants the limit that it asked for repeated.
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
    outcome: timedOut ? { type: "timeout" } : { type: "exit", exitCode: exitCodeOf(outcome) ?? 1 },
  };
}

function notStarted(error: unknown): CommandOutput {
  if (!(error instanceof HawserError && NOT_STARTED.includes(error.code))) throw error;
  return { stdout: "", stderr: linesAfter("", [error.message]), outcome: { type: "exit", exitCode: 1 } };
}
