// A client of a real `hawser mcp`. It speaks the protocol itself, so that it shares no code with the server.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { mcpScript } from "../scripts.js";
import { causeOf, makeCalls } from "./calls.js";
import { LAST_RESORT_MS, timeoutOf } from "./limits.js";

const GONE = { cause: "server gone" };
const READ_WAIT_MS = 150;

export async function connect(work) {
  const flags = ["mcp", "--tools", "shell", "--cwd", `${work.folder}/walk`, "--state", work.state];
  if (work.isSandboxed) flags.push("--sandbox", "workspace", "--allow-write", work.folder);
  const server = spawn(process.execPath, [`${work.build}/dist/lib/hawser.cjs`, ...flags], { stdio: "pipe" });
  server.stderr.on("data", (text) => process.stderr.write(text));
  const exited = new Promise((resolve) => server.on("close", (code, signal) => resolve(signal ?? code)));
  const waiting = new Map();
  createInterface({ input: server.stdout }).on("line", (line) => {
    const message = JSON.parse(line);
    waiting.get(message.id)?.(message);
  });
  server.stdin.on("error", () => undefined);
  const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

  function request(method, params, signal) {
    const id = waiting.size + 1;
    return new Promise((resolve) => {
      waiting.set(id, ({ result, error }) => resolve(error ? { cause: "refused", ...error } : answerOf(result)));
      exited.then(() => resolve(GONE));
      signal?.addEventListener("abort", () => {
        send({ method: "notifications/cancelled", params: { requestId: id } });
        resolve({ cause: "cancelled" });
      });
      send({ id, method, params });
    });
  }
  const clientInfo = { name: "torture", version: "0" };
  await request("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
  send({ method: "notifications/initialized" });
  return {
    pid: server.pid,
    call: (name, input, signal) => request("tools/call", { name, arguments: input }, signal),
    leave() {
      server.stdin.end();
      return exited;
    },
  };
}

function answerOf({ structuredContent = {} }) {
  const { error, outcome, output = "", note, running, jobId, adoptedJobId } = structuredContent;
  if (error) return { cause: error.code, message: error.message };
  return { cause: outcome ? causeOf(outcome) : "running", text: output, message: note, running, jobId, adoptedJobId };
}

export async function mcp(client, work, tools) {
  const call = (command) => client.call("shell", { command, timeoutMs: LAST_RESORT_MS });
  if (await makeCalls(call, work, tools)) await tools.settle(await runTree(client, work, tools));
  tools.say("server ended", { how: await client.leave() });
}

async function runTree({ call, leave }, work, tools) {
  let isDue = false;
  tools.endLater(() => (isDue = true));
  const input = { command: mcpScript(work, work.folder), timeoutMs: timeoutOf(work) };
  let answer = await call(
    "shell",
    work.inBackground ? { ...input, background: true, waitMs: 50 } : input,
    tools.signal,
  );
  const [{ jobId }, texts] = [answer, [answer.text]];
  while (answer.running) {
    if (isDue && work.ending === "leave") return (await leave()) === 0 ? { cause: "left", texts } : GONE;
    answer = await (isDue
      ? call("job_stop", { jobId })
      : call("job_read", { jobId, untilExit: true, waitMs: READ_WAIT_MS }));
    texts.push(answer.text);
  }
  const stopped = answer.adoptedJobId && !work.adopts && (await call("job_stop", { jobId: answer.adoptedJobId }));
  return stopped && stopped.text === undefined ? stopped : { ...answer, texts };
}
