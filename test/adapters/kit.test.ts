// The whole kit in each real framework, whose model is a script.
import { query } from "@anthropic-ai/claude-agent-sdk";
import { transformJSONSchema } from "@anthropic-ai/sdk/lib/transform-json-schema";
import { Agent as PiAgent } from "@mariozechner/pi-agent-core";
import { fauxAssistantMessage, fauxToolCall, registerFauxProvider } from "@mariozechner/pi-ai";
import { Agent, run, setTracingDisabled } from "@openai/agents-core";
import { assistantMessage, ScriptedModel } from "@openai/agents-core/testing";
import { generateText, stepCountIs } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { toStrictJsonSchema } from "openai/lib/transform";
import { expect, onTestFinished, test } from "vitest";
import * as aiSdk from "../../src/entries/ai-sdk.js";
import * as claude from "../../src/entries/claude-agent-sdk.js";
import * as openAi from "../../src/entries/openai-agents.js";
import * as pi from "../../src/entries/pi.js";
import { createTools } from "../../src/entries/tools.js";
import { newMarker, scratchFolder } from "../support/outside.js";

setTracingDisabled(true);
const NAMES = [
  "shell",
  "job_read",
  "job_write",
  "job_stop",
  "job_list",
  "sql",
  "sql_schema",
  "sql_materialize",
  "sql_export",
];

/** Each function has its framework's model make `calls`, and returns the tools and replies that the model was sent. */
const FRAMEWORKS = [
  ["the AI SDK", aiSdk, throughAiSdk],
  ["OpenAI Agents", openAi, throughOpenAi],
  ["pi", pi, throughPi],
  ["the Claude Agent SDK", claude, throughClaude],
];

async function throughAiSdk({ tools }, calls, abortSignal) {
  const step = (content, unified) => ({
    content: [content],
    finishReason: { unified },
    usage: { inputTokens: {}, outputTokens: {} },
    warnings: [],
  });
  const steps = calls.map(([toolName, input], at) =>
    step({ type: "tool-call", toolCallId: `${at}`, toolName, input: JSON.stringify(input) }, "tool-calls"),
  );
  const model = new MockLanguageModelV3({ doGenerate: [...steps, step({ type: "text", text: "done" }, "stop")] });
  await generateText({ model, tools, prompt: "go", stopWhen: stepCountIs(20), abortSignal });
  const last = model.doGenerateCalls.at(-1);
  const outputs = last.prompt.filter(({ role }) => role === "tool").map(({ content }) => content[0].output);
  const errors = outputs.map(({ type }) => type === "error-text");
  return { tools: last.tools, texts: outputs.map(({ value }) => value), errors };
}

async function throughOpenAi({ tools }, calls, signal) {
  const steps = calls.map(([name, input], at) => [
    { type: "function_call", callId: `${at}`, name, status: "completed", arguments: JSON.stringify(input) },
  ]);
  const model = new ScriptedModel([...steps, [assistantMessage("done")]]);
  await run(new Agent({ name: "test", model, tools }), "go", { signal });
  const { request } = model.lastCall;
  const results = request.input.filter(({ type }) => type === "function_call_result");
  return { tools: request.tools, texts: results.map(({ output }) => output.text) };
}

async function throughPi({ tools }, calls, signal) {
  const provider = registerFauxProvider();
  onTestFinished(provider.unregister);
  let seen = {};
  provider.setResponses([
    ...calls.map(([name, input]) => fauxAssistantMessage(fauxToolCall(name, input), { stopReason: "toolUse" })),
    (context) => {
      seen = context;
      return fauxAssistantMessage("done");
    },
  ]);
  const agent = new PiAgent({ initialState: { model: provider.getModel(), tools } });
  signal?.addEventListener("abort", () => agent.abort());
  await agent.prompt("go");
  signal?.throwIfAborted();
  const results = seen.messages.filter(({ role }) => role === "toolResult");
  const errors = results.map(({ isError }) => isError);
  return { tools: seen.tools, texts: results.map(({ content }) => content[0].text), errors };
}

async function throughClaude({ mcpServers }, calls, signal) {
  const abortController = new AbortController();
  signal?.addEventListener("abort", () => abortController.abort());
  const pathToClaudeCodeExecutable = new URL("claude-calls.js", import.meta.url).pathname;
  const options = { mcpServers, abortController, pathToClaudeCodeExecutable, env: { PATH: process.env.PATH } };
  let report = "";
  for await (const message of query({ prompt: JSON.stringify(calls), options })) report = message.result ?? report;
  const { tools, replies } = JSON.parse(report);
  const errors = replies.map(({ isError = false }) => isError);
  return { tools, texts: replies.map(({ content }) => content[0].text), errors };
}

test.for(FRAMEWORKS)("a model in %s has the whole kit, and closing it stops its jobs", async ([, entry, through]) => {
  const [cwd, marker] = [scratchFolder(), newMarker()];
  const beforeCall = ({ input }) => (input.command === "rm -r src" ? { refuse: "Not that." } : undefined);
  const kit = await entry.createTools({ cwd, beforeCall, databases: { app: "sqlite::memory:" } });
  onTestFinished(kit.close);
  const { tools, texts, errors } = await through(kit, [
    ["shell", { command: "export STAGE=one", description: "Set it", timeoutMs: null, untilText: null, cwd: null }],
    ["shell", { command: `echo up; ${marker.sleep}`, untilText: "up", waitMs: "20000", pty: "false" }],
    ["job_list", {}],
    ["sql", { sql: "select typeof(?), typeof(?), typeof(?)", params: [1.5, "2", null] }],
    ["shell", { command: "rm -r src" }],
    ["job_read", { jobId: "nope" }],
  ]);
  expect(tools.map(({ name }) => name)).toEqual(NAMES);
  expect(texts).toEqual([
    "[Exit code 0.]",
    expect.stringMatching(/^up\n\[The text "up" appeared\. Job \w+ is running/),
    expect.stringContaining(marker.sleep),
    expect.stringContaining('["real","text","null"]'),
    "CALL_REFUSED: The call did not run. Not that.",
    expect.stringMatching(/^JOB_NOT_FOUND/),
  ]);
  // OpenAI's function results have no mark for an error.
  if (entry !== openAi) expect(errors).toEqual([false, false, false, false, true, true]);
  expect((await through(kit, [["shell", { command: "echo $STAGE" }]])).texts).toEqual(["one\n[Exit code 0.]"]);
  await marker.running();
  await kit.close();
  expect(marker.pids()).toEqual([]);
});

test.for(FRAMEWORKS)("aborting a run of %s stops the command", async ([, entry, through]) => {
  const [marker, controller] = [newMarker(), new AbortController()];
  const kit = await entry.createTools({ waitMs: 50_000 });
  onTestFinished(kit.close);
  const ending = expect(through(kit, [["shell", { command: marker.sleep }]], controller.signal)).rejects.toThrow();
  await marker.running();
  controller.abort();
  await ending;
  await expect.poll(marker.pids).toEqual([]);
});

test("OpenAI's and Anthropic's own SDKs find nothing to change in the strict schemas", async () => {
  const kit = await createTools();
  onTestFinished(kit.close);
  // Anthropic's SDK leaves out the type beside an enum.
  const typeless = (schema) =>
    JSON.parse(JSON.stringify(schema), (_, node) => (node?.enum ? { enum: node.enum } : node));
  for (const { inputSchema } of kit.tools) {
    expect(toStrictJsonSchema(inputSchema)).toEqual(inputSchema);
    expect(transformJSONSchema(inputSchema)).toEqual(typeless(inputSchema));
  }
});

test("strict mode is asked for exactly where the schemas need it", async () => {
  const sent = [];
  for (const [entry, through, options] of [
    [aiSdk, throughAiSdk, {}],
    [aiSdk, throughAiSdk, { strict: true }],
    [openAi, throughOpenAi, {}],
    [openAi, throughOpenAi, { strict: false }],
  ]) {
    const kit = await entry.createTools(options);
    onTestFinished(kit.close);
    const [shell] = (await through(kit, [])).tools;
    sent.push([shell.strict, (shell.inputSchema ?? shell.parameters).required.includes("cwd")]);
  }
  expect(sent).toEqual([false, true, true, false].map((strict) => [strict, strict]));
});
