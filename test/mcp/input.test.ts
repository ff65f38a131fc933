import { expect, test } from "vitest";
import { newMarker } from "../support/outside.js";
import { connect } from "./client.js";

// The default wait is longer than a test may take, so each answer here came because of a prompt.

test("a command that waits for input comes back with its prompt, and job_write answers it", async () => {
  const { shell, call } = await connect();
  const script = "printf 'Name? '; read name; sleep 0.5; echo Hello $name; cat; echo bye";
  const asked = await shell(script, { interactive: true });
  expect(asked).toMatchObject({ waited: "input", waitingForInput: "yes", output: "Name? " });
  expect(asked.note).toContain('is waiting for input at "Name?". Answer with job_write.');
  const { jobId } = asked;
  expect(await call("job_write", { jobId, text: "Ada\n", waitMs: 30_000 })).toMatchObject({
    output: "Hello Ada\n",
    waited: "input",
  });
  const last = await call("job_write", { jobId, text: "last\n", endInput: true, untilText: "never" });
  expect(last).toMatchObject({ output: "last\nbye\n", outcome: { kind: "exit", code: 0 } });
});

test("a wait after input does not match what was printed before it", async () => {
  const { shell, call } = await connect();
  const { jobId } = await shell("echo ok; read; sleep 0.5; echo ok again; read", { interactive: true });
  expect((await call("job_write", { jobId, text: "\n", untilText: "ok" })).output).toBe("ok again\n");
});

test("a prompt that polls its input comes back once it is quiet, and shows its screen", async () => {
  const { shell, call } = await connect();
  const { jobId, ...started } = await shell("NODE_REPL_HISTORY= node", { pty: true });
  expect(started).toMatchObject({ waited: "input", waitingForInput: "maybe", screen: { column: 2 } });
  const sum = await call("job_write", { jobId, text: "console.log(6 * 7)", keys: ["enter"], untilText: "42" });
  expect(sum.output).toContain("> console.log(6 * 7)\n42");
  expect((await call("job_write", { jobId, endInput: true, waitMs: 10_000 })).outcome.code).toBe(0);
});

test("a terminal shows its screen and not its log, and takes a new size and Ctrl-C", async () => {
  const { shell, call } = await connect();
  const marker = newMarker();
  const script = `echo old; printf '\\e[2J\\e[Hnew\\n'; read; stty size; ${marker.sleep}`;
  const { jobId, output } = await shell(script, { pty: true });
  expect(output.trim()).toBe("new");
  expect((await call("job_read", { jobId, cursor: 0 })).output).toContain("old");
  const resize = { columns: 50, rows: 10 };
  expect(await call("job_write", { jobId, resize, keys: ["enter"], untilText: "10 50" })).toMatchObject({
    waited: "matched",
    screen: resize,
  });
  await marker.running();
  expect((await call("job_write", { jobId, keys: ["ctrl-c"], waitMs: 10_000 })).running).toBe(false);
  expect((await call("job_read", { jobId, screen: true })).output).toMatch(/^new\n+10 50/);
});

test("any job takes a signal, but only one that asked for it takes input", async () => {
  const { shell, call } = await connect();
  const { jobId } = await shell("trap 'echo reloaded' USR1; echo up; while :; do sleep 0.05; done", {
    untilText: "up",
  });
  expect((await call("job_write", { jobId, signal: "SIGUSR1", untilText: "reloaded" })).waited).toBe("matched");
  const codeOf = async (input) => (await call("job_write", { jobId, ...input })).error.code;
  expect(await codeOf({ text: "x" })).toBe("INPUT_CLOSED");
  expect(await codeOf({ keys: ["up"] })).toBe("NO_TERMINAL");
  expect(await codeOf({ signal: "SIGNOTHING" })).toBe("INVALID_OPTION");
  expect(await codeOf({})).toBe("INVALID_OPTION");
});

test("a write that fails halfway says what was sent", async () => {
  const { shell, call } = await connect();
  const { jobId } = await shell("cat", { pty: true });
  expect(await call("job_write", { jobId, text: "abc", keys: ["no-such-key"] })).toMatchObject({
    isError: true,
    text: expect.stringMatching(/^INVALID_OPTION: .* Already sent: text\.$/s),
  });
});
