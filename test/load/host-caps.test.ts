// The host's limits on connections, running commands and named shells. Each refusal is for one request, and says why.
import { once } from "node:events";
import { connect, createServer, Socket } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { deferred } from "../../src/core/async.js";
import { ShellClient } from "../../src/host/client/shell.js";
import { Commands } from "../../src/host/server/commands.js";
import { Host } from "../../src/host/server/host.js";
import { Registry } from "../../src/host/server/registry.js";
import { Shells } from "../../src/host/server/shells.js";
import { scratchFolder } from "../support/outside.js";

test("a full host tells a new client so, serves the others, and has room again when one leaves", async () => {
  const host = new Host();
  const path = `${scratchFolder()}/s`;
  const server = createServer((socket) => host.serve(socket)).listen(path);
  await once(server, "listening");
  // A socket that is not connected needs no descriptor.
  const idle = Array.from({ length: 4095 }, () => new Socket());
  onTestFinished(() => {
    for (const socket of idle) socket.destroy();
    server.close();
    return host.close();
  });
  for (const socket of idle) host.serve(socket);
  const open = (options = {}) => new ShellClient(options, async () => connect(path)).opened;
  const last = await open();
  const refusal = { code: "HOST_UNAVAILABLE", message: expect.stringContaining("4096 connections") };
  await expect(open()).rejects.toMatchObject(refusal);
  await expect(open({ state: "full" })).rejects.toMatchObject(refusal);
  expect((await last.run("echo served")).output.text).toBe("served\n");
  idle[0].destroy();
  await expect.poll(() => open().then(Boolean, () => false)).toBe(true);
});

test("a client's command beyond 4,096 is refused before it starts, until one has ended", async () => {
  const ends = Array.from({ length: 4097 }, () => deferred<object>());
  let started = 0;
  const execute = () => ({ result: ends[started++].promise, plan: { output: {} } });
  const shell = { core: { execute } };
  const commands = new Commands({} as never, new Registry(() => {}), shell as never, {} as never);
  const params = { command: "true", inherit: { env: {}, umask: 0 } };
  const [first] = Array.from({ length: 4096 }, () => commands.run(params));
  await expect(commands.run(params)).rejects.toThrow("at most 4096 commands and jobs");
  expect(() => commands.start(params)).toThrow("at most 4096 commands and jobs");
  expect(started).toBe(4096);
  ends[0].resolve({ output: {} });
  await first;
  void commands.run(params);
  expect(started).toBe(4097);
});

test("with 10,000 named shells, a new name is refused, but a known name and no name are not", () => {
  const shells = new Shells(() => {});
  const open = (name?: string) => shells.open(name, { cwd: "/" }, {});
  const [first] = Array.from({ length: 10_000 }, (_, at) => open(`shell ${at}`));
  expect(() => open("one more")).toThrow("10000 named shells");
  expect([open("shell 0") === first, open().name]).toEqual([true, undefined]);
});
