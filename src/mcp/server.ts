// Translates tools into MCP's terms. It has no transport, so it serves both stdio and the Claude Agent SDK.
import {
  type CallToolResult,
  type InputRequiredResult,
  McpServer,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type * as z from "zod";
import { VERSION } from "../core/version.js";
import type { ExecuteOptions, Tool, ToolReply } from "../tools/types.js";

/** How long the person has to answer a question. */
export const ANSWER_LIMIT_MS = 2 * 60_000;

/** Each call ends in an answer, which stays in memory until the client reads it. */
const MAX_CALLS = 1024;
const TOO_MANY_CALLS = `At most ${MAX_CALLS} calls can be under way, so this one was not run. Wait for some of them to finish.`;

/** Claude Code hides a server's tools behind a search unless they say this, and a hidden shell loses to the built-in one. */
const ALWAYS_LOAD = { "anthropic/alwaysLoad": true };

export interface ServedTool extends Omit<Tool, "execute"> {
  outputSchema?: z.ZodType;
  /** A tool that resolves to a question is called again with the person's answer. */
  execute(
    input: object,
    options: ExecuteOptions & { signal: AbortSignal },
    request: ServerContext["mcpReq"],
  ): Promise<ToolReply | InputRequiredResult>;
}

export function createServer(tools: readonly ServedTool[], instructions: string): McpServer {
  const server = new McpServer(
    { name: "hawser", version: VERSION },
    {
      instructions,
      capabilities: { tools: { listChanged: false } },
      inputRequired: { roundTimeoutMs: ANSWER_LIMIT_MS },
    },
  );
  let callCount = 0;
  for (const tool of tools) {
    const { name, execute: _, inputSchema, outputSchema, ...config } = tool;
    const _meta = name.startsWith("sql") ? undefined : ALWAYS_LOAD;
    server.registerTool(
      name,
      {
        ...config,
        ...(_meta && { _meta }),
        inputSchema: listedOnly(inputSchema),
        ...(outputSchema && { outputSchema: unchecked(outputSchema) }),
      },
      (input, { mcpReq }) => {
        if (callCount >= MAX_CALLS) return { isError: true, content: [{ type: "text", text: TOO_MANY_CALLS }] };
        callCount++;
        return answer(tool, input, mcpReq).finally(() => callCount--);
      },
    );
  }
  return server;
}

/** A Standard Schema that lets everything through, because each tool checks its own arguments. */
function listedOnly({ required, ...schema }: Tool["inputSchema"]) {
  const json = () => (required.length > 0 ? { ...schema, required } : schema);
  const validate = (value: unknown) => ({ value });
  return {
    "~standard": { version: 1, vendor: "hawser", validate, jsonSchema: { input: json, output: json } },
  } as const;
}

/** The same for an answer, which the tool's types have checked, and which a client checks again. */
function unchecked(schema: z.ZodType) {
  return { "~standard": { ...schema["~standard"], vendor: "hawser", validate: (value: unknown) => ({ value }) } };
}

async function answer(
  tool: ServedTool,
  input: unknown,
  request: ServerContext["mcpReq"],
): Promise<CallToolResult | InputRequiredResult> {
  const reply = await tool.execute(input as object, { signal: request.signal, onProgress: notifier(request) }, request);
  if (!isReply(reply)) return reply;
  const { text, data, isError } = reply;
  return {
    ...(isError && { isError }),
    content: [{ type: "text", text }],
    ...(tool.outputSchema && { structuredContent: data }),
  };
}

function isReply(reply: ToolReply | InputRequiredResult): reply is ToolReply {
  return "text" in reply;
}

function notifier(request: ServerContext["mcpReq"]): ExecuteOptions["onProgress"] {
  const progressToken = request._meta?.progressToken;
  if (progressToken === undefined) return undefined;
  let progress = 0;
  return (message) =>
    request.notify({ method: "notifications/progress", params: { progressToken, progress: ++progress, message } });
}
