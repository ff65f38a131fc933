// A client that does not read is slowed or dropped, and one that reads gets everything.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { servicePath, socketName } from "../../src/process/service/address.js";
import { connectByHand, frames, HANDSHAKE, toolCall } from "../mcp/client.js";
import { shell } from "../support/host.js";
import { newMarker, pause, scratchFolder } from "../support/outside.js";
import { CLI } from "../support/owner.js";

const PRINT = "head -c 6000000 /dev/zero | tr '\\0' x";

test("the host drops a client that leaves much unread, but not one that leaves little, or one that reads", async () => {
  const honest = await shell();
  const options = { maxOutputBytes: 6e6 };
  const markers = [newMarker(), newMarker()];
  const [, late] = [14, 3].map((count, at) => {
    const socket = connect(servicePath(process.env.HAWSER_HOME, socketName("host")));
    onTestFinished(() => void socket.destroy());
    const runs = Array(count).fill({ command: PRINT, options });
    const requests = [{ command: markers[at].sleep }, ...runs].map((params, id) => ({ id, method: "run", params }));
    socket.write(frames([{ method: "open", params: { protocol: 1, cwd: "/" } }, ...requests]));
    return socket;
  });
  const [, latePid] = await Promise.all(markers.map((marker) => marker.running()));
  const results = await Promise.all(Array.from({ length: 14 }, () => honest.run(PRINT, options)));
  expect(results.map(({ output }) => output.text.length)).toEqual(Array(14).fill(6e6));
  await expect.poll(markers[0].pids, { timeout: 30_000, interval: 200 }).toEqual([]);
  expect(markers[1].pids()).toEqual([latePid]);
  const answers = createInterface({ input: late })[Symbol.asyncIterator]();
  for (let n = 0; n < 3; n++) expect(JSON.parse((await answers.next()).value).result.output.text.length).toBe(6e6);
});

test("the MCP server takes no more requests while much is unread, and goes on when the client reads", async () => {
  const server = spawn(process.execPath, [CLI, "mcp"], { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void server.kill());
  const file = `${scratchFolder()}/ran`;
  // Each answer repeats the long id.
  const pings = Array.from({ length: 200 }, (_, n) => ({ id: `${n}`.padEnd(60_000), method: "ping" }));
  server.stdin.write(frames([...HANDSHAKE, ...pings.slice(0, 130)]));
  await once(server.stdin, "drain");
  server.stdin.write(frames([...pings.slice(130), toolCall("last", "shell", { command: `touch ${file}` })]));
  await pause(500);
  expect([existsSync(file), server.stdin.writableLength > 0]).toEqual([false, true]);
  let count = 0;
  for await (const line of createInterface({ input: server.stdout })) {
    if (JSON.parse(line).id === "last") break;
    count++;
  }
  expect([count, existsSync(file)]).toEqual([201, true]);
  server.stdin.end();
  expect(await once(server, "exit")).toEqual([0, null]);
});

test("the MCP server refuses a call beyond its limit, and takes calls again later", async () => {
  const { send, answer } = connectByHand();
  send(toolCall("job", "shell", { command: newMarker().sleep, background: true, waitMs: 0 }));
  const { jobId } = (await answer("job")).structuredContent;
  const ids = Array.from({ length: 1025 }, (_, n) => `wait${n}`);
  send(...ids.map((id) => toolCall(id, "job_read", { jobId, untilExit: true })));
  expect(await answer("wait1024")).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining("1024") }],
  });
  send(...ids.map((requestId) => ({ method: "notifications/cancelled", params: { requestId } })));
  let tries = 0;
  async function isRefused() {
    send(toolCall(`after${++tries}`, "shell", { command: "true" }));
    return (await answer(`after${tries}`)).isError === true;
  }
  await expect.poll(isRefused).toBe(false);
});
