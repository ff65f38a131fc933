// Only stand-ins run here, never Claude Code itself.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { buffer, text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { query } from "@anthropic-ai/claude-agent-sdk";
import { expect, onTestFinished, test, vi } from "vitest";
import { createSpawner } from "../../src/entries/claude-agent-sdk.js";
import { newMarker, scratchFolder, stateFiles } from "../support/outside.js";

const env = { PATH: process.env.PATH };

function spawn(script, options = {}, request = {}) {
  const child = createSpawner(options)({ command: "bash", args: ["-c", script], env, ...request });
  onTestFinished(() => void child.kill("SIGKILL"));
  const exited = once(child, "exit");
  exited.catch(() => undefined);
  return Object.assign(child, { exited });
}

async function session(script, options = {}) {
  const standIn = `${scratchFolder()}/stand-in`;
  if (script) writeFileSync(standIn, `#!/bin/bash\n${script}`, { mode: 0o755 });
  const own = { env, pathToClaudeCodeExecutable: standIn, spawnClaudeCodeProcess: createSpawner() };
  for await (const message of query({ prompt: "go", options: { ...own, ...options } }))
    expect.unreachable(message.type);
}

test("bytes go in and come out unchanged, and none go to the disk", async () => {
  const [child, data] = [spawn("cat"), randomBytes(3_000_000)];
  child.stdin.end(data);
  expect((await buffer(child.stdout)).equals(data)).toBe(true);
  expect([await child.exited, child.exitCode, child.killed, stateFiles()]).toEqual([[0, null], 0, false, []]);
  expect(child.kill("SIGTERM")).toBe(false);
});

test("the environment is the given one and no more", async () => {
  vi.stubEnv("WITHHELD", "secret");
  const cwd = scratchFolder();
  const child = spawn('echo "$PWD:$GIVEN:$WITHHELD"', {}, { cwd, env: { ...env, GIVEN: "yes" } });
  expect(await text(child.stdout)).toBe(`${cwd}:yes:\n`);
});

test("stderr is drained with nobody listening, and its end is in the result", async () => {
  const child = spawn("seq 500000 >&2; echo out; exit 3");
  expect([await text(child.stdout), await child.exited]).toEqual(["out\n", [3, null]]);
  expect((await child.result).stderr.text).toMatch(/\n500000\n$/);
});

test("unread stdout holds the process up until it is read", async () => {
  const done = `${scratchFolder()}/done`;
  const child = spawn(`head -c 5000000 /dev/zero; touch ${done}`);
  await sleep(500);
  expect([existsSync(done), (await buffer(child.stdout)).length]).toEqual([false, 5_000_000]);
});

test.each([
  ["a kill", (child) => child.kill("SIGTERM"), [null, "SIGTERM"]],
  ["destroying it", (child) => child.stdout.destroy(), [0, null]],
])("unread stdout does not hold up the exit after %s", async (_, act, end) => {
  const child = spawn("head -c 5000000 /dev/zero");
  await expect.poll(() => child.stdout.readableLength).toBeGreaterThanOrEqual(child.stdout.readableHighWaterMark);
  act(child);
  expect(await child.exited).toEqual(end);
});

test("unread stdin holds the writer up, and the exit frees it", async () => {
  const [child, written] = [spawn("sleep 30"), vi.fn()];
  child.stdin.write(Buffer.alloc(8_000_000), written);
  await sleep(300);
  expect(written).not.toHaveBeenCalled();
  child.kill("SIGKILL");
  await expect.poll(() => written.mock.calls.length).toBe(1);
});

test("SIGKILL cuts short the grace period of SIGTERM, for the whole tree", async () => {
  const [marker, file] = [newMarker(), `${scratchFolder()}/asked`];
  const script = `trap 'touch ${file}' TERM; (trap '' TERM; exec setsid ${marker.sleep}) & wait; wait`;
  const child = spawn(script, { graceMs: 600_000 });
  await marker.running();
  expect([child.kill("SIGTERM"), child.killed]).toEqual([true, true]);
  await expect.poll(() => existsSync(file)).toBe(true);
  child.kill("SIGKILL");
  expect([await child.exited, child.signalCode, marker.pids()]).toEqual([[null, "SIGKILL"], "SIGKILL", []]);
});

test("any other signal is passed on", async () => {
  const marker = newMarker();
  const child = spawn(`exec ${marker.sleep}`);
  await marker.running();
  child.kill("SIGHUP");
  expect(await child.exited).toEqual([null, "SIGHUP"]);
});

test("a signal that cannot be sent is an error event", async () => {
  const child = spawn("sleep 30");
  child.kill("SIGNOTHING");
  await expect(child.exited).rejects.toMatchObject({ code: "INVALID_OPTION" });
});

test("an observer's failure is an error event, and always an Error", async () => {
  const child = spawn("echo >&2; sleep 30", { onStderr: () => Promise.reject("no") });
  await expect(child.exited).rejects.toSatisfy((error) => error instanceof Error && error.cause === "no");
  expect(await text(child.stdout)).toBe("");
});

test("the SDK reports a missing program, and a crash", async () => {
  await expect(session(undefined)).rejects.toThrow(/Failed to spawn.*stand-in/);
  await expect(session("read; exit 3")).rejects.toThrow("exited with code 3");
});

test("aborting a query stops a stuck session and its daemon", async () => {
  const [marker, abortController] = [newMarker(), new AbortController()];
  const ended = session(`setsid ${marker.sleep} & wait`, { abortController });
  await marker.running();
  abortController.abort();
  await expect(ended).rejects.toThrow("aborted");
  await expect.poll(marker.pids).toEqual([]);
});
