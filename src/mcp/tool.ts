import { setImmediate } from "node:timers/promises";
import type { CallToolResult, McpServer, ServerContext, ToolAnnotations } from "@modelcontextprotocol/server";
import * as z from "zod";
import { HawserError, messageOf } from "../core/errors.js";
import { Progress } from "./progress.js";
import { JobNotFound, type Session } from "./session.js";

/** Some clients show a model only the text, and some only the structured result, so each says everything. */
export const Answer = z.object({
  note: z.string(),
  output: z.string().optional(),
  error: z.object({ code: z.string(), message: z.string() }).optional(),
});
export type Answer = z.infer<typeof Answer>;

export interface Call {
  session: Session;
  /** Aborts when the client cancels the call, or leaves. */
  signal: AbortSignal;
  progress: Progress;
}

export interface Tool<Input extends z.ZodObject, Output extends z.ZodType<Answer>> {
  name: string;
  title: string;
  description: string;
  inputSchema: Input;
  outputSchema: Output;
  annotations: ToolAnnotations;
  answer(input: z.infer<Input>, call: Call): Promise<z.infer<Output>>;
  /** Default: the output, then the note in brackets. */
  text?(answer: z.infer<Output>): string;
}

export function register<Input extends z.ZodObject, Output extends z.ZodType<Answer>>(
  server: McpServer,
  session: Session,
  { name, answer, text = outputAndNote, ...config }: Tool<Input, Output>,
): void {
  async function handle(input: unknown, { mcpReq }: ServerContext): Promise<CallToolResult> {
    using progress = new Progress(mcpReq);
    try {
      // A cancellation that came with the request is delivered by the next turn, and then nothing starts.
      await setImmediate();
      mcpReq.signal.throwIfAborted();
      const structuredContent = await answer(input as z.infer<Input>, { session, signal: mcpReq.signal, progress });
      return { content: [{ type: "text", text: text(structuredContent) }], structuredContent };
    } catch (thrown) {
      const error = describeFailure(thrown);
      const note = `${error.code}: ${error.message}`;
      return { isError: true, content: [{ type: "text", text: note }], structuredContent: { note, error } };
    }
  }
  server.registerTool<Output, z.ZodObject>(name, config, handle);
}

/** The code is the first cause's. Failures of the cleanup after it follow in the message. */
export function describeFailure(thrown: unknown): { code: string; message: string } {
  const failures = thrown instanceof AggregateError ? (thrown.errors as unknown[]) : [thrown];
  const [first] = failures;
  const code = first instanceof HawserError || first instanceof JobNotFound ? first.code : "INTERNAL";
  return { code, message: failures.map(messageOf).join("\n") };
}

function outputAndNote({ output = "", note }: Answer): string {
  return `${output}${output === "" || output.endsWith("\n") ? "" : "\n"}[${note}]`;
}
