// One caller's excess must harm no other.
import { mkdirSync, readdirSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import * as yaml from "yaml";
import { JsonMeter } from "../../src/core/json-limits.js";
import { parseYaml } from "../../src/core/yaml.js";
import { VirtualScreen } from "../../src/output/screen.js";
import { keepLog } from "../../src/output/spill-store.js";
import { servicePath, socketName } from "../../src/process/service/address.js";
import { connectByHand, toolCall } from "../mcp/client.js";
import { hostPid, shell } from "../support/host.js";
import { isAlive, newMarker } from "../support/outside.js";

const nested = (depth) => JSON.parse("[".repeat(depth) + "]".repeat(depth));

test("the meter finds a request's own id, wherever it stands and however the text is cut", () => {
  const ids = fc.oneof(fc.integer(), fc.stringMatching(/^[\w{},: -]{0,20}$/));
  const property = fc.property(ids, fc.jsonValue(), fc.boolean(), fc.nat(20), (id, value, isLast, step) => {
    const params = { id: "not this", value, text: '\\",{"id":1}' };
    const text = JSON.stringify(isLast ? { params, id } : { id, params }, null, step % 2);
    const meter = new JsonMeter();
    for (let at = 0; at < text.length; at += step + 1) meter.push(text.slice(at, at + step + 1));
    expect([meter.id, meter.excess]).toEqual([id, undefined]);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("an MCP request past a limit is refused alone, and the server's jobs go on", async () => {
  const { send, received, answer } = connectByHand();
  const marker = newMarker();
  send(toolCall("job", "shell", { command: marker.sleep, background: true }));
  const pid = await marker.running();
  const { id, ...long } = toolCall("long", "shell", { command: "wc -c", stdin: "x".repeat(10 * 2 ** 20) });
  send({ ...long, id }, toolCall("deep", "sql", { sql: "select ?", params: nested(300) }));
  send(toolCall("wide", "sql", { sql: "select ?", params: Array(100_001).fill(1) }));
  send(toolCall("after", "shell", { command: "wc -c", stdin: "x".repeat(2 ** 20) }));
  expect(JSON.stringify(await answer("after"))).toContain("1048576");
  expect(received().flatMap(({ id, error }) => (error ? [[id, error.message]] : []))).toEqual([
    ["long", expect.stringContaining("the limit is 10485760")],
    ["deep", expect.stringContaining("more than 200 levels")],
    ["wide", expect.stringContaining("more than 100000 values")],
  ]);
  expect(marker.pids()).toEqual([pid]);
});

test("the host refuses a huge or deep request alone, and exits once nobody can reach it", async () => {
  const client = await shell();
  const pid = await hostPid(client);
  const env = Object.fromEntries(Array.from({ length: 100_001 }, (_, at) => [`K${at}`, "1"]));
  await expect(client.run("true", { env })).rejects.toThrow("more than 100000 values");

  const socket = connect(servicePath(process.env.HAWSER_HOME, socketName("host")));
  const answers = createInterface({ input: socket })[Symbol.asyncIterator]();
  const ping = async (params) => {
    socket.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping", params })}\n`);
    return JSON.parse((await answers.next()).value);
  };
  expect((await ping({ a: nested(300) })).error.message).toContain("more than 200 levels");
  expect(await ping({})).toMatchObject({ result: null });
  socket.destroy();

  await client.start("true", { detached: true }).result;
  client.disconnect();
  rmSync(`${process.env.HAWSER_HOME}/run`, { recursive: true });
  await expect.poll(() => isAlive(pid), { timeout: 30_000, interval: 200 }).toBe(false);
});

test("many kept logs are not all inspected for each new one, and still expire", async () => {
  const kept = `${process.env.HAWSER_HOME}/kept`;
  mkdirSync(kept, { mode: 0o700 });
  for (let n = 0; n < 100; n++) writeFileSync(`${kept}/v1-job-${n}.1.log`, "");
  const hasOldOne = [];
  for (let n = 0; n < 4; n++) {
    await keepLog(`new${n}`, "stdout", 0, []);
    hasOldOne.push(readdirSync(kept).includes("v1-job-0.1.log"));
    if (n === 0) utimesSync(`${kept}/v1-job-0.1.log`, 0, 0);
  }
  expect(hasOldOne).toEqual([true, true, true, false]);
});

test("a terminal remembers no hyperlink, and shows a link's text", async () => {
  const { Terminal } = createRequire(import.meta.url)("@xterm/headless");
  const write = vi.spyOn(Terminal.prototype, "write");
  onTestFinished(() => write.mockRestore());
  const screen = new VirtualScreen({ columns: 20, rows: 2 }, { onDrain() {}, onReply() {} });
  screen.push(Buffer.from("\r\x1b]8;;file:///x\x07link\x1b]8;;\x07".repeat(100)));
  expect((await screen.view((text) => text)).text).toBe("link");
  // The emulator keeps a marker for each link that it remembers.
  expect(write.mock.contexts[0].markers).toHaveLength(0);
});

test("a repeated key is found among many, on its own line", () => {
  const keys = Array.from({ length: 5000 }, (_, n) => `k${n}: 1\n`).join("");
  expect(() => parseYaml(yaml, `${keys}'k7': 2\n`, "big.yaml")).toThrow("line 5001: this key is there twice.");
});
