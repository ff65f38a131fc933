import { readFileSync } from "node:fs";
import { generateText, stepCountIs, streamText } from "ai";
import { convertArrayToReadableStream, MockLanguageModelV3 } from "ai/test";
import { expect, onTestFinished, test } from "vitest";
import { createShellTool } from "../../src/entries/ai-sdk.js";
import { newMarker } from "../support/outside.js";

const usage = { inputTokens: {}, outputTokens: {} };

/** The arguments of a loop whose model makes one call and then stops. */
function loop(input, options = {}) {
  const shell = createShellTool({ graceMs: 100, ...options });
  onTestFinished(shell.close);
  const call = { type: "tool-call", toolCallId: "call", toolName: "shell", input: JSON.stringify(input) };
  const steps = [
    { content: [call], finishReason: { unified: "tool-calls" }, usage, warnings: [] },
    { content: [], finishReason: { unified: "stop" }, usage, warnings: [] },
  ];
  const doStream = steps.map(({ content, finishReason }) => ({
    stream: convertArrayToReadableStream([...content, { type: "finish", finishReason, usage }]),
  }));
  const model = new MockLanguageModelV3({ doGenerate: steps, doStream });
  return { model, tools: { shell }, prompt: "go", stopWhen: stepCountIs(2) };
}

const lastAnswer = (calls) => calls.at(-1).prompt.at(-1).content[0].output;

async function answerTo(input, options = {}) {
  const request = loop(input, options);
  await generateText(request);
  return lastAnswer(request.model.doGenerateCalls);
}

test("the model is given the schema, and the program the outcome", async () => {
  const request = loop({ command: "echo hi" }, { timeoutMs: 90_000 });
  const { steps } = await generateText(request);
  expect(steps[0].toolResults[0].output).toEqual({ ok: true, outcome: { kind: "exit", code: 0 }, text: "hi\n" });
  expect(request.model.doGenerateCalls[0].tools[0].inputSchema).toMatchObject({
    properties: { command: { type: "string" }, timeoutSeconds: { description: expect.stringContaining("90") } },
    required: ["command"],
  });
});

test.each([
  [{ command: "printf '\\e[31mred\\e[0m\\n' >&2", timeoutSeconds: null }, /^red\n$/],
  [{ command: "true", timeoutSeconds: 0 }, /^\[hawser: exit code 0, no output\]\n$/],
  [{ command: "printf no; exit 3" }, /^no\n\[hawser: exit code 3\]\n$/],
  [{ command: "sleep 30", timeoutSeconds: 0.1 }, /^\[hawser: stopped at its timeout/],
  [{ command: "sleep 30 &" }, /^\[hawser: still running in the background as job \S+: pid \d+ /],
  [{ command: "for i in {1..8}; do sleep 30 & done" }, /job \S+: (pid \d+ \([^)]*\),? ){5}and 3 more/],
])("the model reads the end of %j as text", async (input, text) => {
  expect(await answerTo(input)).toEqual({ type: "text", value: expect.stringMatching(text) });
});

test.each([
  [{}, "command must be a string"],
  [{ command: "true", timeoutSeconds: "5" }, "timeoutSeconds must be a number"],
  [{ command: "true", timeout: 5 }, "timeout is unknown"],
])("the model is told what is wrong with %j", async (input, why) => {
  expect(await answerTo(input)).toEqual({ type: "error-text", value: expect.stringContaining(why) });
});

test("cut output names a file that has the rest", async () => {
  const { value } = await answerTo({ command: "seq 100000" }, { maxOutputBytes: 1000 });
  expect(readFileSync(/full output: (.*)\]/.exec(value)[1], "utf8")).toContain("\n50000\n");
});

test("streamText runs it too", async () => {
  const request = loop({ command: "echo hi" });
  await streamText(request).consumeStream();
  expect(lastAnswer(request.model.doStreamCalls)).toEqual({ type: "text", value: "hi\n" });
});

test("aborting the loop stops the tree, and the tool fails with the signal's reason", async () => {
  const [marker, controller, reason] = [newMarker(), new AbortController(), new Error("enough")];
  const errors = [];
  const onStepFinish = ({ content }) => errors.push(...content.flatMap((part) => part.error ?? []));
  const request = loop({ command: `setsid ${marker.sleep} & wait` });
  const ended = generateText({ ...request, onStepFinish, abortSignal: controller.signal }).catch((error) =>
    errors.push(error),
  );
  await marker.running();
  controller.abort(reason);
  await ended;
  expect([errors[0], marker.pids()]).toEqual([reason, []]);
});

test("an observer's rejection stops the tree, and the SDK reports it", async () => {
  const marker = newMarker();
  const onOutput = () => Promise.reject(new Error("the log is full"));
  const answer = await answerTo({ command: `echo; ${marker.sleep}` }, { onOutput });
  expect([answer, marker.pids()]).toEqual([
    { type: "error-text", value: expect.stringContaining("the log is full") },
    [],
  ]);
});
