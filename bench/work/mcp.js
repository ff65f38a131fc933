// Arguments: rounds, calls in a turn, and the gap between calls in milliseconds.
// Times `echo hi` from the official client's call to its checked answer.
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { interleave, mapValues, median, timed } from "../measure.js";
import { RUNNERS } from "../runners.js";

const [rounds = 10, calls = 20, gapMs = 0] = process.argv.slice(2).map(Number);
const cli = fileURLToPath(new URL("../../dist/lib/cli.js", import.meta.url));
const client = new Client({ name: "bench", version: "0" });
await client.connect(new StdioClientTransport({ command: process.execPath, args: [cli, "mcp"], env: process.env }));
// As a real client does. It then checks each answer against the tool's schema.
await client.listTools();

const spawn = await RUNNERS.spawn();
const runners = {
  spawn: () => spawn(["bash", "-c", "echo hi"]),
  async hawser() {
    const { structuredContent } = await client.callTool({ name: "shell", arguments: { command: "echo hi" } });
    if (structuredContent.output !== "hi\n") throw new Error(structuredContent.note);
  },
};

async function turn(name, count = calls, pauseMs = gapMs) {
  const times = [];
  for (let call = 0; call < count; call++) {
    if (pauseMs > 0) await sleep(pauseMs);
    times.push(await timed(runners[name]));
  }
  return times;
}

await interleave(Object.keys(runners), 1, (name) => turn(name, 20, 0));
const samples = await interleave(Object.keys(runners), rounds, turn);
await client.close();
console.log(JSON.stringify(mapValues(samples, (turns) => median(turns.flat()))));
