// Every call of a tool passes through this file, whichever client or framework made it.
import { setImmediate } from "node:timers/promises";
import { debug } from "../core/debug.js";
import { HawserError } from "../core/errors.js";
import { linesOfNews } from "./events/job-events.js";
import { approvedInput } from "./hook.js";
import { parseInput } from "./input.js";
import { ProgressReporter } from "./progress.js";
import { Secrets } from "./secrets.js";
import type { ToolSession } from "./session.js";
import { answerBytes, fitAnswer } from "./size.js";
import type { ToolCall, ToolDefinition } from "./tool.js";
import { failureResult, type ToolResult } from "./tool-result.js";
import type { ExecuteOptions, ToolReply } from "./types.js";

/** What a call came to, before it is put into words. `input` is absent if the arguments were not accepted. */
interface CallEnd {
  result: ToolResult;
  isError: boolean;
  input?: Record<string, unknown> | undefined;
}

/** Checks the arguments, asks the hook, runs the tool and builds the reply. A failure becomes a reply too. */
export async function callTool(
  session: ToolSession,
  tool: ToolDefinition,
  sent: unknown,
  { signal, onProgress }: ExecuteOptions & { signal: AbortSignal },
): Promise<ToolReply> {
  const secrets = new Secrets(session.settings.redact);
  using progress = new ProgressReporter(onProgress && ((message) => onProgress(secrets.hideInText(message))), signal);
  const call = { session, signal, progress, maxBytes: session.settings.maxOutputBytes };
  return await buildReply(tool, await runTool(tool, sent, call), call, secrets);
}

async function runTool(tool: ToolDefinition, sent: unknown, call: ToolCall): Promise<CallEnd> {
  const { session, signal } = call;
  let input: CallEnd["input"];
  debug("tool call started", { tool: tool.name });
  try {
    // A cancellation that arrived with the request is delivered during this wait, and then nothing starts.
    await setImmediate();
    signal.throwIfAborted();
    input = await approvedInput(tool, parseInput(tool.inputSchema, sent), call);
    signal.throwIfAborted();
    call.maxBytes = answerBytes(input, call.maxBytes);
    const result = await tool.execute(input, call);
    debug("tool call succeeded", { tool: tool.name });
    return { result, isError: call.relays?.isError ?? false, input };
  } catch (error) {
    debug("tool call failed", { tool: tool.name, cancelled: signal.aborted, error });
    const cause = signal.aborted ? causeOfCancelled(error) : error;
    const failure = failureResult(cause, call.maxBytes);
    return { result: (input && tool.explainFailure?.(failure, input, session)) ?? failure, isError: true, input };
  }
}

/** A failure of hawser's may report cancelled queries, so only the signal's own reason or Node's error is replaced. */
function causeOfCancelled(error: unknown): unknown {
  if (error instanceof HawserError || error instanceof AggregateError) return error;
  return new HawserError("ABORTED", "The call was cancelled.");
}

/** Anything that is added to a reply must be added before the secrets are hidden, and any cut must come after. */
async function buildReply(tool: ToolDefinition, end: CallEnd, call: ToolCall, secrets: Secrets): Promise<ToolReply> {
  const { isError } = end;
  const news = await call.session.events.after(end.result, end.input?.jobId, call.signal, call.maxBytes);
  const result = secrets.hideInResult({ ...end.result, ...news });
  const { text, data } = fitAnswer(
    result,
    (fitted) => textOf(call.relays?.lines ?? tool.lines, fitted, isError),
    call.maxBytes,
  );
  // The round trip drops the fields that are `undefined`, so that every client gets the same plain JSON.
  return { text, data: JSON.parse(JSON.stringify(data)), isError };
}

function textOf(lines: ToolDefinition["lines"] = outputLines, result: ToolResult, isError: boolean): string {
  return [...(isError ? [result.note] : [...lines(result), `[${result.note}]`]), ...linesOfNews(result)].join("\n");
}

function outputLines({ output }: ToolResult): string[] {
  return output ? [output.endsWith("\n") ? output.slice(0, -1) : output] : [];
}
