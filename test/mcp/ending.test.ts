import { existsSync, mkdirSync } from "node:fs";
import { expect, test } from "vitest";
import { descendantsOf, isAlive, newMarker, stateFiles } from "../support/outside.js";
import { CLI, inOwner, js, startProcess } from "../support/owner.js";
import { ROOT } from "../support/programs.js";
import { connect, connectByHand, toolCall } from "./client.js";

/** A cut command, an adopted daemon, a terminal job, and a call in flight that ignores SIGTERM. */
const workload = ({ sleep }) => [
  { command: "seq 200000" },
  { command: `env -i setsid ${sleep} &` },
  { command: `seq 200000; ${sleep}`, pty: true, background: true },
  { command: `trap '' TERM; ${sleep}` },
];

/** Waits until the workload runs under `pid`. Resolves to a view of what is left of it. */
async function watch(pid, marker) {
  await expect.poll(() => marker.pids().length).toBe(3);
  await expect.poll(stateFiles).not.toEqual([]);
  const pids = [pid, ...descendantsOf(pid).map((entry) => entry.pid)];
  return () => [...marker.pids(), ...pids.filter(isAlive), ...stateFiles()];
}

test("a server that starts cleans up after an owner that crashed", async () => {
  const folder = `${process.env.HAWSER_HOME}/owners/${await inOwner('print((await run("echo $HAWSER_TREE")).output.text.split(/:|\\./).at(-2))')}`;
  mkdirSync(folder, { recursive: true });
  await connect();
  await expect.poll(() => existsSync(folder)).toBe(false);
});

test.for([
  ["closes stdin", ({ server }) => server.stdin.end(), { code: 0 }],
  ["sends SIGTERM", ({ server }) => server.kill("SIGTERM"), { code: 143 }],
  ["sends SIGKILL", ({ server }) => server.kill("SIGKILL"), { signal: "SIGKILL" }],
  ["closes stdout", ({ server, send }) => server.stdout.destroy() && send({ id: 9, method: "ping" }), { code: 0 }],
])("no process and no file remains when the client %s", async ([, end, expected]) => {
  const connection = connectByHand();
  const marker = newMarker();
  connection.send(...workload(marker).map((input, id) => toolCall(id, "shell", input)));
  await Promise.all([0, 1, 2].map(connection.answer));
  const left = await watch(connection.server.pid, marker);
  end(connection);
  expect(await connection.server.ended).toMatchObject(expected);
  // A server that can still act has stopped its commands before it exits.
  if (!expected.signal) expect(marker.pids()).toEqual([]);
  await expect.poll(left).toEqual([]);
});

test("no process and no file remains when the client is killed", async () => {
  const marker = newMarker();
  const program = `
    import { Client } from "@modelcontextprotocol/client";
    import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
    const client = new Client({ name: "test", version: "0" });
    await client.connect(new StdioClientTransport({ command: process.execPath, args: [${js(CLI)}, "mcp"], env: process.env }));
    for (const input of ${js(workload(marker))}) await client.callTool({ name: "shell", arguments: input });`;
  const client = startProcess([process.execPath, "--input-type=module", "-e", program], { cwd: ROOT });
  const left = await watch(client.pid, marker);
  client.kill("SIGKILL");
  await expect.poll(left).toEqual([]);
});
