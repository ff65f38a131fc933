import { readFileSync } from "node:fs";
import { Agent, run, setTracingDisabled, shellTool } from "@openai/agents-core";
import { assistantMessage, ScriptedModel } from "@openai/agents-core/testing";
import { expect, onTestFinished, test } from "vitest";
import { createAgentShell } from "../../src/entries/openai-agents.js";
import { newMarker, scratchFolder } from "../support/outside.js";

setTracingDisabled(true);
const exit = (exitCode) => ({ type: "exit", exitCode });

/** What the model is sent after it has asked for `action`. */
async function answerTo(action, options = {}) {
  const shell = createAgentShell({ graceMs: 100, ...options });
  onTestFinished(shell.close);
  const call = { type: "shell_call", callId: "call", status: "completed", action };
  const model = new ScriptedModel([[call], [assistantMessage("done")]]);
  await run(new Agent({ name: "test", model, tools: [shellTool({ shell })] }), "go");
  return model.lastCall.request.input.find(({ type }) => type === "shell_call_output");
}

test("each command has its own streams and outcome, and runs where the last one ended", async () => {
  const cwd = scratchFolder();
  const commands = ["mkdir sub; cd sub; echo out; echo err >&2; exit 3", "kill $$", "pwd"];
  expect((await answerTo({ commands }, { cwd })).output).toEqual([
    { stdout: "out\n", stderr: "err\n", outcome: exit(3) },
    {
      stdout: "",
      stderr: expect.stringMatching(/^\[hawser: ended by SIGTERM\]\n.*keeps its earlier directory/),
      outcome: exit(143),
    },
    { stdout: `${cwd}/sub\n`, stderr: "", outcome: exit(0) },
  ]);
});

test.each([
  [{ timeoutMs: 700 }, {}],
  [{}, { timeoutMs: 700 }],
  [{}, { idleTimeoutMs: 700 }],
])("a timeout from %j or %j ends one command, and keeps its output", async (action, options) => {
  expect((await answerTo({ commands: ["echo a; sleep 30", "echo b"], ...action }, options)).output).toMatchObject([
    { stdout: "a\n", outcome: { type: "timeout" } },
    { stdout: "b\n", outcome: exit(0) },
  ]);
});

test("the model is told of a server", async () => {
  const marker = newMarker();
  const { output } = await answerTo({ commands: [`${marker.sleep} &`] });
  expect(output[0].stderr).toMatch(new RegExp(`background as job \\S+: pid ${await marker.running()} `));
});

test("output is cut to the model's limit, and the file that it names has the rest", async () => {
  const { output, maxOutputLength } = await answerTo({ commands: ["seq 100000"], maxOutputLength: 1000 });
  const [{ stdout }] = output;
  expect([maxOutputLength, stdout.length <= 1000]).toEqual([1000, true]);
  expect(readFileSync(/full output: (.*)\]/.exec(stdout)[1], "utf8")).toContain("\n50000\n");
});

test("the model cannot raise the limit", async () => {
  const { output } = await answerTo({ commands: ["seq 100000"], maxOutputLength: 1e9 }, { maxOutputBytes: 2000 });
  expect(output[0].stdout).toMatch(/^1\n.{1000,2000}$/s);
});

test("a command that cannot start does not hide the others", async () => {
  expect((await answerTo({ commands: ["echo a", "echo \0", "echo c"] })).output).toMatchObject([
    { stdout: "a\n" },
    { stderr: expect.stringContaining("NUL"), outcome: exit(1) },
    { stdout: "c\n" },
  ]);
});

test("an observer's rejection stops the action, and the SDK reports it", async () => {
  const marker = newMarker();
  const onOutput = () => Promise.reject(new Error("the log is full"));
  const { output } = await answerTo({ commands: [`echo; ${marker.sleep}`, marker.sleep] }, { onOutput });
  expect([output, marker.pids()]).toMatchObject([[{ stderr: "the log is full" }], []]);
});
