import type { Outcome } from "../exec/types.js";
import { type InputSchema, inputSchema, type ShellToolInput } from "./ai-sdk-schema.js";
import { linesAfter, notesOn } from "./report.js";
import { type Closable, DEFAULT_TOOL_TIMEOUT_MS, positive, type ToolOptions, ToolShell } from "./tool-shell.js";

export interface ShellToolOutput {
  ok: boolean;
  outcome: Outcome;
  /** All that the model sees: the output, then any notes. */
  text: string;
}

export interface ShellTool extends Closable {
  description: string;
  inputSchema: InputSchema;
  execute(input: ShellToolInput, call?: { abortSignal?: AbortSignal | undefined }): Promise<ShellToolOutput>;
  toModelOutput(call: { output: ShellToolOutput }): { type: "text"; value: string };
}

/** A tool for the Vercel AI SDK's `generateText`, `streamText` and agents. */
export function createShellTool(options: ToolOptions = {}): ShellTool {
  const tool = new ToolShell(options);
  const defaultTimeoutMs = options.timeoutMs ?? DEFAULT_TOOL_TIMEOUT_MS;

  async function execute({ command, timeoutSeconds }: ShellToolInput, call?: Parameters<ShellTool["execute"]>[1]) {
    const seconds = positive(timeoutSeconds);
    const timeoutMs = seconds ? seconds * 1000 : defaultTimeoutMs;
    // The result is not disposed, because its text names the spill file for the model to read.
    const result = await tool.run(command, { timeoutMs, signal: call?.abortSignal });
    const { ok, outcome, output } = result;
    if (outcome.kind === "aborted" && call?.abortSignal?.aborted) {
      await result.dispose();
      throw call.abortSignal.reason;
    }
    const status = outcome.kind === "exit" && !ok ? [`exit code ${outcome.code}`] : [];
    const text = output.text + linesAfter(output.text, [...status, ...notesOn(result)]);
    return { ok, outcome, text: text || linesAfter("", ["exit code 0, no output"]) };
  }

  return {
    ...tool.handle,
    description: describe(options),
    inputSchema: inputSchema(defaultTimeoutMs),
    execute,
    toModelOutput: ({ output }) => ({ type: "text", value: output.text }),
  };
}

function describe({ leftovers }: ToolOptions): string {
  return [
    "Runs a bash script and returns its stdout and stderr.",
    "The directory and exported variables carry over to the next call.",
    leftovers === "stop"
      ? "Whatever the script leaves running is stopped."
      : "Start a server with `server >log 2>&1 &`: it keeps running until you kill it.",
    "There is no input, pager or editor. Long output is cut in the middle, and a notice says where the rest is.",
  ].join(" ");
}
