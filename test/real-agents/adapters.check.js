import { existsSync, readdirSync, readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { resumeAttempt, runAgent, runAttempt, startAgent } from "../../dist/lib/agents.js";
import { CLIS, MCP_SERVER, prepare } from "./clis.js";
import { commands } from "./isolation.js";
import { USAGE } from "./model.js";

const SLEEP = "sleep 98765";
const CLI_FOLDER = "real-agents/node_modules/@";
const UNKNOWN_ID = "11111111-1111-4111-8111-111111111111";
const running = (part) => commands().filter((command) => command.includes(part));
const ofType = (events, type) => events.filter((event) => event.type === type);
const usageOf = (replies) => Object.fromEntries(Object.entries(USAGE).map(([name, count]) => [name, count * replies]));
const failureOf = (run) =>
  run.then(
    ({ answer }) => expect.unreachable(`It answered: ${answer}`),
    (error) => error,
  );

describe.each(Object.entries(CLIS))("%s", (name, { shell, write, callMcp, addMcpServer }) => {
  test("an answer comes with its session, usage and cost", async () => {
    const { options, repo, model, events } = await prepare(name, { thinking: "Hmm", text: "Hello" });
    const result = await runAgent({ ...options, cwd: repo, model: "chosen-model" });
    expect(result).toMatchObject({ answer: "Hello", usage: USAGE, denied: [], lingered: false, warnings: [] });
    if (name === "claude") expect(result.costUsd).toBeGreaterThan(0);
    else expect(result.costUsd).toBeNull();
    expect(JSON.parse(model.requests[0]).model).toBe("chosen-model");
    expect(events.filter(({ type }) => type !== "unknown" && type !== "notice")).toEqual([
      { type: "session", sessionId: result.sessionId },
      { type: "thinking", text: "Hmm" },
      { type: "message", text: "Hello" },
      { type: "result", ok: true, text: "Hello" },
    ]);
  });

  test("an edit with the default permissions lands in the attempt's worktree, which is kept", async () => {
    const script = [write("new.txt", "made"), shell("cat new.txt"), shell("ls missing"), { text: "Done" }];
    const { options, repo, events } = await prepare(name, ...script);
    const attempt = await runAttempt({ ...options, repo });
    expect(attempt).toMatchObject({ state: "kept", answer: "Done", reasons: [{ kind: "untracked" }] });
    expect(attempt.worktree).toContain(process.env.HAWSER_HOME);
    expect(readFileSync(`${attempt.worktree}/new.txt`, "utf8")).toBe("made\n");
    expect(readdirSync(repo)).toEqual([".git"]);
    const tools = ofType(events, "tool");
    const summaries = ["new.txt", "cat new.txt", "ls missing"].map((part) => expect.stringContaining(part));
    expect(tools.map(({ summary }) => summary)).toEqual(summaries);
    expect(ofType(events, "tool-result")).toMatchObject([
      { id: tools[0].id, ok: true },
      { id: tools[1].id, ok: true, text: expect.stringContaining("made") },
      { id: tools[2].id, ok: false, text: expect.stringContaining("No such file") },
    ]);
    expect([...ofType(events, "unknown"), ...ofType(events, "stray")]).toEqual([]);
  });

  test("the default permissions do not let it commit in a worktree", async () => {
    const script = [shell("git commit --allow-empty -m Work"), { text: "Done" }];
    const { options, repo, git, model } = await prepare(name, ...script);
    const { branch } = await runAttempt({ ...options, repo });
    expect(git("log", "--format=%s", branch)).toBe("Start");
    expect(model.requests.at(-1)).toContain(name === "claude" ? "requires approval" : "Read-only file system");
  });

  test("read-only reads, and does not write", async () => {
    const script = [write("a.txt", "a"), shell("touch b.txt"), shell("cat .git/HEAD"), { text: "Done" }];
    const { options, repo, events } = await prepare(name, ...script);
    await runAgent({ ...options, cwd: repo, permissions: "read-only" });
    expect(readdirSync(repo)).toEqual([".git"]);
    expect(ofType(events, "tool-result").at(-1)).toMatchObject({ ok: true, text: expect.stringContaining("main") });
  });

  test("a resume keeps the id and the history, and its figures are the session's", async () => {
    const { options, repo, model } = await prepare(name, { text: "First answer" }, { text: "Second answer" });
    const first = await runAgent({ ...options, cwd: repo, prompt: "First question" });
    const second = await runAgent({ ...options, cwd: repo, prompt: "Second question", resume: first.sessionId });
    expect(second).toMatchObject({ answer: "Second answer", sessionId: first.sessionId, usage: usageOf(2) });
    if (name === "claude") expect(second.costUsd).toBeCloseTo(2 * first.costUsd, 8);
    expect(model.requests[1]).toMatch(/First question.*First answer.*Second question/);
  });

  test("an attempt resumes after its worktree was removed", async () => {
    const script = [{ text: "First answer" }, write("new.txt", "made"), { text: "Done" }];
    const { options, repo, model } = await prepare(name, ...script);
    const first = await runAttempt({ ...options, repo });
    expect([first.state, existsSync(first.worktree)]).toEqual(["removed", false]);
    const second = await resumeAttempt(first.id, { prompt: "Go on", env: options.env, bin: options.bin });
    expect(second).toMatchObject({ state: "kept", sessionId: first.sessionId, usage: usageOf(3) });
    expect(readFileSync(`${first.worktree}/new.txt`, "utf8")).toBe("made\n");
    expect(model.requests[1]).toContain("First answer");
  });

  test.each([
    [UNKNOWN_ID, { claude: "error", codex: "exit" }],
    // Codex takes this for a title, finds none, and begins a new session without a word.
    ["no-such-session", { claude: "error", codex: "other-session" }],
  ])("a resume of %s fails", async (resume, causes) => {
    const { options, repo } = await prepare(name, { text: "Hello" });
    const error = await failureOf(runAgent({ ...options, cwd: repo, resume }));
    expect(error).toMatchObject({ code: "AGENT_FAILED", agent: { cause: causes[name] } });
    expect(error.message).toContain(resume);
  });

  test.each([400, 401])("status %i fails with the server's message, and no noise", async (status) => {
    // Claude Code tries other forms of the request, and other models, before it gives up.
    const { options, repo } = await prepare(name, ...Array(50).fill({ status, message: "Scripted refusal" }));
    const error = await failureOf(runAgent({ ...options, cwd: repo }));
    expect(error).toMatchObject({ code: "AGENT_FAILED", agent: { cause: "error" } });
    expect(error.message).toContain("Scripted refusal");
    expect(error.message).not.toContain("ask a human for approval");
  });

  test("a prompt too large for an argument arrives whole", async () => {
    const { options, repo, model } = await prepare(name, { text: "Read" });
    const prompt = `--begin ${"naïve ✓ ".repeat(30_000)}end`;
    await runAgent({ ...options, cwd: repo, prompt });
    expect(model.requests[0].includes(prompt)).toBe(true);
  });

  /** Resolves once the agent has a daemon and an MCP server, and waits for the model's `reply`. */
  async function startBusy() {
    let reply;
    const held = () => new Promise((resolve) => (reply = resolve));
    const check = await prepare(name, callMcp, shell(`setsid ${SLEEP} >/dev/null 2>&1 &`), held);
    addMcpServer(check.home);
    // Codex's sandbox would end the daemon by itself, which proves nothing.
    const rights = name === "claude" ? { allowedTools: ["Bash", "mcp__probe"] } : { permissions: "bypass" };
    const agent = startAgent({ ...check.options, ...rights, cwd: check.repo });
    onTestFinished(() => agent.stop());
    await expect.poll(() => reply).toBeDefined();
    await expect.poll(commands).toContain(SLEEP);
    expect(running(MCP_SERVER)).toHaveLength(1);
    return { ...check, agent, reply };
  }

  test("a daemon and an MCP server are gone after the answer", async () => {
    const { agent, events, reply } = await startBusy();
    reply({ text: "Done" });
    expect(await agent.result).toMatchObject({ answer: "Done" });
    expect([SLEEP, MCP_SERVER, CLI_FOLDER].flatMap(running)).toEqual([]);
    expect(ofType(events, "tool-result")[0]).toMatchObject({ ok: true, text: "pong" });
  });

  test("they are gone after stop(), and a resume counts what the stopped run used", async () => {
    const { agent, options, repo, model } = await startBusy();
    await agent.stop();
    expect([SLEEP, MCP_SERVER, CLI_FOLDER].flatMap(running)).toEqual([]);
    const error = await failureOf(agent.result);
    expect(error).toMatchObject({ code: "ABORTED", agent: { cause: "aborted" } });
    model.script.push({ text: "Back" });
    const resumed = await runAgent({ ...options, cwd: repo, resume: error.agent.sessionId });
    expect(resumed).toMatchObject({ answer: "Back", usage: usageOf(3) });
  });

  test("a model that never replies ends in the idle timeout", async () => {
    const { options, repo } = await prepare(name, { hang: true });
    const error = await failureOf(runAgent({ ...options, cwd: repo, idleTimeoutMs: 3000 }));
    expect(error).toMatchObject({ code: "AGENT_FAILED", agent: { cause: "idle" } });
  });
});

describe("claude only", () => {
  const { shell } = CLIS.claude;
  const background = (command) => ({ tool: "Bash", input: { command, run_in_background: true } });

  test.each([
    [{ maxTurns: 2 }, "error_max_turns"],
    [{ maxBudgetUsd: 0.001 }, "error_max_budget_usd"],
  ])("%o fails as %s, with the cost", async (limit, subtype) => {
    const { options, repo } = await prepare("claude", ...Array(9).fill(shell("echo again")));
    const error = await failureOf(runAgent({ ...options, ...limit, cwd: repo }));
    expect(error).toMatchObject({ code: "AGENT_FAILED", agent: { cause: "error", subtype } });
    expect(error.agent.costUsd).toBeGreaterThan(0);
  });

  test("tool rules allow a commit and deny a tag", async () => {
    const script = [shell("git commit --allow-empty -m Work"), shell("git tag v1"), { text: "Done" }];
    const { options, repo, git } = await prepare("claude", ...script);
    const rules = { allowedTools: ["Read", "Bash(git:*)"], disallowedTools: ["Bash(git tag:*)"] };
    expect(await runAgent({ ...options, ...rules, cwd: repo })).toMatchObject({ denied: ["Bash"] });
    expect([git("log", "-1", "--format=%s"), git("tag")]).toEqual(["Work", ""]);
  });

  test("a change of model is a notice", async () => {
    const refuseFirstModel = (body) =>
      JSON.parse(body).model === JSON.parse(model.requests[0]).model ? { status: 400, message: "No" } : { text: "Hi" };
    const { options, repo, model, events } = await prepare("claude", ...Array(50).fill(refuseFirstModel));
    expect(await runAgent({ ...options, cwd: repo })).toMatchObject({ answer: "Hi" });
    expect(events).toContainEqual({ type: "notice", text: expect.stringContaining("Switched to") });
  });

  test("a background command that ends brings a second result, which is the answer", async () => {
    const script = [background("sleep 2"), { text: "Started" }, { text: "Finished" }];
    const { options, repo, events } = await prepare("claude", ...script);
    const result = await runAgent({ ...options, cwd: repo, allowedTools: ["Bash"] });
    expect(result).toMatchObject({ answer: "Finished", usage: usageOf(3), lingered: false });
    expect(ofType(events, "result").map(({ text }) => text)).toEqual(["Started", "Finished"]);
  });

  test("a background command that never ends is stopped, and the answer stands", async () => {
    const { options, repo } = await prepare("claude", background(SLEEP), { text: "Started" });
    const result = await runAgent({ ...options, cwd: repo, allowedTools: ["Bash"], lingerMs: 1000 });
    expect(result).toMatchObject({ answer: "Started", lingered: true });
    expect(running(SLEEP)).toEqual([]);
  });

  test("a background subagent is waited for, however short lingerMs is", async () => {
    const reply = (body) => {
      if (JSON.stringify(JSON.parse(body).messages[0]).includes("Subtask")) return delay(3000, { text: "Found it" });
      return { text: body.includes("Found it") ? "Finished" : "Started" };
    };
    const spawn = { tool: "Agent", input: { description: "Look", prompt: "Subtask", run_in_background: true } };
    const { options, repo } = await prepare("claude", spawn, reply, reply, reply);
    const result = await runAgent({ ...options, cwd: repo, lingerMs: 1000 });
    expect(result).toMatchObject({ answer: "Finished", usage: usageOf(4) });
  });
});

test("a subagent of Codex is a tool", async () => {
  const spawn = { tool: "spawn_agent", namespace: "collaboration", input: { message: "Look", task_name: "look" } };
  const { options, repo, events } = await prepare("codex", spawn, ...Array(3).fill({ text: "Done" }));
  await runAgent({ ...options, cwd: repo });
  expect(ofType(events, "unknown")).toEqual([]);
  expect(ofType(events, "tool")).toMatchObject([{ name: "spawn_agent" }]);
});
