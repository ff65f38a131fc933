import type * as z from "zod";
import type { ProgressReporter } from "./progress.js";
import type { ToolSession } from "./session.js";
import type { ToolResult } from "./tool-result.js";
import type { ToolAnnotations } from "./types.js";

export interface ToolCall {
  session: ToolSession;
  /** Aborts when the client cancels the call or disconnects. */
  signal: AbortSignal;
  progress: ProgressReporter;
  /** The largest size of the answer, after JSON escaping. */
  maxBytes: number;
  /** A tool sets this if it returns the result of an earlier call, which is then shown as that call's tool shows it. */
  relays?: { lines: ToolDefinition["lines"]; isError: boolean };
}

export interface ToolDefinition<
  Input extends z.ZodObject = z.ZodObject,
  Output extends z.ZodType<ToolResult> = z.ZodType<ToolResult>,
> {
  name: string;
  title: string;
  /** Every request to the model pays for this text. A test limits all descriptions together to 5,000 characters. */
  description: string;
  /** `json-schema.ts` derives what the model sees from this, and `input.ts` what a client may send. */
  inputSchema: Input;
  outputSchema: Output;
  annotations: ToolAnnotations;
  execute(input: z.infer<Input>, call: ToolCall): Promise<z.infer<Output>>;
  /** Returns the lines that precede the note in the text form of a result. Default: the output. */
  lines?(result: z.infer<Output>): string[];
  /** Adds the details that only this tool knows to the result of a failed call. */
  explainFailure?(failure: ToolResult, input: z.infer<Input>, session: ToolSession): ToolResult;
}
