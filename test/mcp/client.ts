import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished } from "vitest";
import { scratchFolder } from "../support/outside.js";
import { CLI, startProcess } from "../support/owner.js";

/** The official client, with a server of its own in a new folder. */
export async function connect(flags = [], options = {}) {
  const cwd = scratchFolder();
  const client = new Client({ name: "test", version: "0" }, options);
  const args = [CLI, "mcp", "--cwd", cwd, ...flags];
  const transport = new StdioClientTransport({ command: process.execPath, args, env: process.env });
  await client.connect(transport);
  onTestFinished(() => client.close());
  // From here on the client checks each answer against its tool's schema.
  const { tools } = await client.listTools();
  async function call(name, input = {}, request = {}) {
    const { content, structuredContent, isError = false } = await client.callTool({ name, arguments: input }, request);
    return { ...structuredContent, text: content[0].text, isError };
  }
  const shell = (command, input = {}, request = {}) => call("shell", { command, ...input }, request);
  return { client, tools, cwd, call, shell, pid: transport.pid };
}

export const HANDSHAKE = [
  {
    id: "hello",
    method: "initialize",
    params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "0" } },
  },
  { method: "notifications/initialized" },
];
export const toolCall = (id, name, input) => ({ id, method: "tools/call", params: { name, arguments: input } });
export const frames = (messages) =>
  messages.map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`).join("");

/** For what the official client cannot do: choose the bytes of a write, and see every byte that comes back. */
export function connectByHand() {
  const server = startProcess([process.execPath, CLI, "mcp"]);
  const send = (...messages) => server.stdin.write(frames(messages));
  const received = () => server.printed().split("\n").slice(0, -1).map(JSON.parse);
  async function answer(id) {
    const find = () => received().find((message) => message.id === id);
    await expect.poll(find).toBeDefined();
    return find().result;
  }
  send(...HANDSHAKE);
  return { server, send, received, answer };
}

export { freePort } from "../support/servers.js";

/** A script that goes on only once the test has made this file. */
export const untilFile = (name) => `until [ -e ${name} ]; do sleep 0.02; done`;
