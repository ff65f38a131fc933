import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { PermissionPolicy } from "../../src/agents/acp/permissions.js";
import { resumeAttempt, runAgent, runAttempt, startAgent } from "../../src/entries/agents.js";
import { emit, newRepository, standIn } from "../support/agents.js";
import { failureOf, scratchFolder } from "../support/outside.js";
import { ROOT } from "../support/programs.js";

const SLOW = { timeout: 60_000 };

function acpAgent(script) {
  const log = `${scratchFolder()}/log`;
  const args = [`${ROOT}test/support/acp-agent.js`, JSON.stringify({ log, ...script })];
  const notes = () =>
    readFileSync(log, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  return { options: { with: "acp", bin: process.execPath, args, prompt: "go" } as const, notes };
}

const tool = (toolCallId, more) => ({ update: { sessionUpdate: "tool_call", toolCallId, title: "A call", ...more } });
const change = (toolCallId, more) => ({ update: { sessionUpdate: "tool_call_update", toolCallId, ...more } });
const cost = (amount) => ({
  update: { sessionUpdate: "usage_update", used: 1, size: 9, cost: { amount, currency: "USD" } },
});
const edit = (path) => ({ toolCallId: path, kind: "edit", locations: [{ path }] });

test("a turn's updates become events, and its requests are answered by the policy", SLOW, async () => {
  const [cwd, events, logged] = [scratchFolder(), [], vi.spyOn(console, "error")];
  const choices = [{ group: "all", name: "All", options: [{ value: "big-1", name: "Big" }] }];
  const { options, notes } = acpAgent({
    session: {
      configOptions: [
        { id: "m", name: "Model", category: "model", type: "select", currentValue: "x", options: choices },
      ],
    },
    steps: [
      { print: "Loaded cached credentials." },
      { print: '{"jsonrpc":"2.0","id":99,"result":{}}' },
      { print: "x", times: 5000 },
      { update: { sessionUpdate: "agent_thought_chunk", content: { type: "text", text: "Hm." } } },
      { say: "The key is hun" },
      { say: "ter2." },
      tool("1", { kind: "execute", status: "pending" }),
      { ask: { toolCallId: "1", rawInput: { command: "npm test -- a" } } },
      change("1", { status: "failed", content: [{ type: "content", content: { type: "text", text: "1 failed" } }] }),
      { ask: edit(`${cwd}/a.txt`) },
      { ask: edit("/elsewhere/a.txt") },
      { ask: edit("b.txt"), options: ["allow_always", "reject_always"] },
      tool("2", { kind: "delete", status: "completed", locations: [{ path: "/elsewhere/b.txt" }] }),
      { call: "fs/read_text_file" },
      cost(0.5),
      { say: "All " },
      { say: "done." },
    ],
    end: { usage: { totalTokens: 15, inputTokens: 10, cachedReadTokens: 3, outputTokens: 2 } },
  });
  const settings = { cwd, model: "Big", allowedTools: ["Bash(npm test:*)"], redact: ["hunter2"], maxLineBytes: 4000 };
  const result = await runAgent({ ...options, ...settings, onEvent: (event) => events.push(event) });
  expect(result).toMatchObject({
    answer: "All done.",
    sessionId: "s1",
    costUsd: 0.5,
    denied: ["edit"],
    lingered: false,
  });
  expect(result.usage).toEqual({ inputTokens: 13, cachedInputTokens: 3, outputTokens: 2 });
  expect(result.warnings.map(({ code }) => code)).toEqual(["PERMISSION_NOT_ASKED", "LINE_SKIPPED"]);
  expect(events.map(({ type, name, summary, text }) => [type, name, summary, text].filter(Boolean).join(" "))).toEqual([
    "session",
    "stray Loaded cached credentials.",
    "unknown",
    "skipped",
    "thinking Hm.",
    "message The key is [redacted].",
    "tool shell npm test -- a",
    "tool-result 1 failed",
    `tool edit ${cwd}/a.txt`,
    "tool edit /elsewhere/a.txt",
    "notice hawser denied a tool call, because it may reach outside the agent's folder: edit /elsewhere/a.txt",
    "tool edit b.txt",
    "notice hawser denied a tool call, because it cannot be allowed just once: edit b.txt",
    "tool delete /elsewhere/b.txt",
    "tool-result",
    "message All done.",
    "result All done.",
  ]);
  expect(notes()).toMatchObject([
    { method: "initialize", clientInfo: { name: "hawser" } },
    { method: "session/new", cwd },
    { method: "session/set_config_option", configId: "m", value: "big-1" },
    { method: "session/prompt", prompt: [{ type: "text", text: "go" }] },
    ...["allow_once", "allow_once", "reject_once", "cancelled"].map((answer) => ({ answer })),
    { refused: -32601 },
  ]);
  expect(logged).not.toHaveBeenCalled();
});

test("the policy keeps edits in the folder, and commands to the rules", () => {
  const [folder, outside] = [scratchFolder(), scratchFolder()];
  symlinkSync(outside, `${folder}/out`);
  symlinkSync(`${outside}/missing`, `${folder}/dangling`);
  function allowed(settings, name, targets) {
    const policy = new PermissionPolicy({ permissions: "edit", ...settings }, folder);
    const useOf = (target) =>
      name === "shell" ? { command: target, paths: [] } : { command: "", paths: [target].flat() };
    return targets.filter((target) => !policy.objectionTo({ name, ...useOf(target) }));
  }
  const inside = ["a", `${folder}/new/b`, ".github/c"];
  const others = ["../a", "out/a", "out/../a", "dangling", "dangling/a", "~/a", `${folder}2/a`, [], ["a", outside]];
  expect(allowed({}, "edit", [...inside, ...others, ".git", "sub/.git/hooks/x", ".gemini/settings.json"])).toEqual(
    inside,
  );
  expect(allowed({ permissions: "read-only" }, "read", [...inside, ...others])).toEqual(inside);
  expect(allowed({ permissions: "read-only", allowedTools: ["edit"] }, "edit", inside)).toEqual([]);
  expect(allowed({ permissions: "bypass" }, "move", others)).toEqual(others);

  const commands = ["npm test", "npm test a", "npm tests", "npm test a; rm b", "npm test $(rm b)", "/bin/rm b", ""];
  expect(allowed({}, "shell", commands)).toEqual([]);
  expect(allowed({ allowedTools: ["shell(npm test)"] }, "shell", commands)).toEqual(["npm test"]);
  expect(allowed({ allowedTools: ["shell(npm test:*)"] }, "shell", commands)).toEqual(commands.slice(0, 2));
  expect(allowed({ permissions: "bypass", disallowedTools: ["shell(rm:*)"] }, "shell", commands)).toEqual(
    commands.slice(0, 3),
  );
});

test.each([
  [{ bin: undefined }, "needs a program to run"],
  [{ maxBudgetUsd: 1 }, "does not support maxBudgetUsd"],
  [{ disallowedTools: ["Edit(src/**)"] }, 'cannot apply the rule "Edit(src/**)"'],
  [{ allowedTools: ["Task"] }, 'cannot apply the rule "Task"'],
])("%j is refused", (more, message) => {
  expect(() => startAgent({ with: "acp", bin: "true", prompt: "go", ...more })).toThrow(message);
});

test("each way to fail is reported with its cause", SLOW, async () => {
  const failure = (script, more = {}) => failureOf(runAgent({ ...acpAgent(script).options, ...more }));
  const inBash = (lines, more = {}) =>
    failureOf(runAgent({ with: "acp", bin: standIn(...lines), prompt: "go", ...more }));
  const offer = { authMethods: [{ id: "key", name: "Use an API key" }] };
  const errors = await Promise.all([
    failure({ steps: [{ say: "Half" }, cost(2)], end: { stopReason: "max_tokens" } }),
    failure({ offer, fails: { "session/new": [-32000, "Authentication required"] } }),
    failure({ steps: [{ run: "echo out of luck >&2" }, { exit: 3 }] }),
    failure({}, { resume: "old" }),
    inBash(["read", emit({ jsonrpc: "2.0", id: 0, result: { protocolVersion: 7 } }), "sleep 60"]),
    inBash(["sleep 60"], { idleTimeoutMs: 200 }),
    inBash(["echo Usage: agent"]),
    inBash([`yes '{"jsonrpc":"2.0","method":"ask","id":"${"x".repeat(100_000)}"}'`]),
  ]);
  expect(errors.map(({ code, agent }) => [code, agent.cause, agent.subtype].join(" ").trim())).toEqual([
    "AGENT_FAILED error max_tokens",
    "AGENT_FAILED error auth_required",
    "AGENT_FAILED exit",
    "AGENT_FAILED other-session",
    "AGENT_FAILED error protocol_version",
    "AGENT_FAILED idle",
    "AGENT_FAILED no-result",
    "AGENT_FAILED error",
  ]);
  expect(errors[0].agent.costUsd).toBe(2);
  const messages = [
    /reached its limit of tokens \(max_tokens\)\. Its last message was: Half/,
    /needs a login .* It offers: Use an API key/,
    /with 3, with no result\. It had not answered session\/prompt\..*out of luck/s,
    /cannot resume session old, because it offers neither/,
    /speaks version 7/,
    /It had not answered initialize/,
    /It had not answered initialize\. Its last message was: Usage: agent/,
    /keeps sending requests, but reads none of the answers/,
  ];
  expect(errors.map(({ message }) => message)).toEqual(messages.map((pattern) => expect.stringMatching(pattern)));
});

test("a program that prints but never answers initialize is stopped", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"], shouldAdvanceTime: true });
  try {
    const agent = startAgent({ with: "acp", bin: standIn("echo Welcome", "sleep 60"), prompt: "go" });
    await agent.events().next();
    for (let slice = 0; slice < 4; slice++) {
      await vi.advanceTimersByTimeAsync(15_100);
      await new Promise(setImmediate);
    }
    expect((await failureOf(agent.result)).agent).toMatchObject({ cause: "error", subtype: "initialize_timeout" });
  } finally {
    vi.useRealTimers();
  }
});

test("an abort or a timeout cancels the turn first, and stops an agent that goes on", SLOW, async () => {
  const steps = [{ print: "ready" }, { wait: true }, { ask: edit("a") }, cost(1)];
  const polite = acpAgent({ steps, end: { stopReason: "cancelled" } });
  const aborting = new AbortController();
  const onEvent = ({ type }) => type === "stray" && aborting.abort();
  const aborted = await failureOf(runAgent({ ...polite.options, signal: aborting.signal, onEvent, graceMs: 20_000 }));
  expect(aborted).toMatchObject({ code: "ABORTED", agent: { outcome: { kind: "aborted" }, costUsd: 1 } });
  expect(polite.notes().slice(-2)).toEqual([{ method: "session/cancel", sessionId: "s1" }, { answer: "cancelled" }]);

  const reply = (id, result) => `read; ${emit({ jsonrpc: "2.0", id, result })}`;
  const bin = standIn("echo $$ >$0.pid", reply(0, { protocolVersion: 1 }), reply(1, { sessionId: "s1" }), "cat >$0.in");
  const timedOut = await failureOf(runAgent({ with: "acp", bin, prompt: "go", timeoutMs: 1000, graceMs: 300 }));
  expect(timedOut.agent).toMatchObject({ cause: "timeout", outcome: { kind: "timeout" } });
  expect(readFileSync(`${bin}.in`, "utf8")).toContain("session/cancel");
  expect(existsSync(`/proc/${Number(readFileSync(`${bin}.pid`, "utf8"))}`)).toBe(false);
});

test("an attempt resumes its session, or else begins one with the earlier prompts", SLOW, async () => {
  const steps = [{ run: "touch work" }, { say: "Done." }, cost(1)];
  const loading = acpAgent({ steps, offer: { agentCapabilities: { loadSession: true } } });
  const { id } = await runAttempt({ ...loading.options, repo: newRepository(), prompt: "First task" });
  expect(await resumeAttempt(id, { prompt: "Second" })).toMatchObject({ answer: "Done.", costUsd: 1, warnings: [] });
  expect(loading.notes().slice(-2)).toMatchObject([
    { method: "session/load", sessionId: "s1" },
    { prompt: [{ text: "Second" }] },
  ]);

  const offer = { agentCapabilities: { loadSession: true, sessionCapabilities: { resume: {} } } };
  const forgetful = acpAgent({
    steps,
    offer,
    session: { sessionId: "s2" },
    fails: { "session/resume": [-32002, "Gone"] },
  });
  const third = await resumeAttempt(id, { prompt: "Third", args: forgetful.options.args });
  expect(third).toMatchObject({ sessionId: "s2", answer: "Done.", costUsd: 2, warnings: [{ code: "NEW_SESSION" }] });
  expect(forgetful.notes().at(-1).prompt[0].text).toMatch(/First task.*Second.*Third$/s);
});

test("an agent in the sandbox can write only in its folder", SLOW, async () => {
  vi.stubEnv("HOME", scratchFolder());
  const [cwd, outside] = [scratchFolder(), scratchFolder()];
  const { options } = acpAgent({ log: "", steps: [{ run: `touch ${outside}/x; touch x` }, { say: "Done." }] });
  expect((await runAgent({ ...options, cwd, sandbox: "workspace" })).answer).toBe("Done.");
  expect([existsSync(`${cwd}/x`), readdirSync(outside)]).toEqual([true, []]);
});

test("hawser/agents does not load the SDK until an ACP agent runs", () => {
  const files = new Set(["agents.js"]);
  const textOf = (name) => readFileSync(`${ROOT}dist/lib/${name}`, "utf8");
  for (const file of files)
    for (const [, name] of textOf(file).matchAll(/(?:from|import)\s*"\.\/(.+?)"/g)) files.add(name);
  const hasSdk = (name) => name.endsWith(".js") && textOf(name).includes("session/request_permission");
  expect([readdirSync(`${ROOT}dist/lib`).some(hasSdk), files.size > 1, [...files].filter(hasSdk)]).toEqual([
    true,
    true,
    [],
  ]);
});
