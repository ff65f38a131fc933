import { existsSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { start } from "../../src/entries/index.js";
import { argumentsOf, doing, emit, newRepository, SAYS, standIn } from "../support/agents.js";
import { hawser, hawserJson } from "../support/jobs.js";
import { newMarker } from "../support/outside.js";
import { CLI, startProcess } from "../support/owner.js";

const { begin, answer, fail } = SAYS.claude;
const agent = (bin, ...more) => ["agent", "--with", "claude", "--repo", newRepository(), "--bin", bin, ...more];

test("hawser agent shows the work, and ends with the answer, the cost and the branch; then each action works", async () => {
  const content = [{ type: "tool_use", id: "t", name: "Bash", input: { command: "npm \x1b[2Jtest" } }];
  const bin = standIn(begin(), emit({ type: "assistant", message: { content } }), "echo x >>n", answer("Fixed."));
  const { code, stdout, stderr } = await hawser(agent(bin, "fix it"));
  expect([code, stdout]).toEqual([0, "Fixed.\n"]);
  expect(stderr).toMatch(/→ Bash npm test\n.*cost \$0.25 .*branch hawser-\w+.*kept at .*1 untracked file: n\n/s);

  const [{ id, worktree }] = (await hawserJson(["agent", "list"])).attempts;
  expect((await hawser(["agent", "list"])).stdout).toMatch(new RegExp(`\n${id} +claude +kept +ok .*\\$0.25 +fix it\n`));
  expect((await hawser(["agent", "show", id])).stdout).toMatch(/State +kept.*Answer\n {2}Fixed\./s);
  expect(await hawserJson(["agent", "resume", id, "more"])).toMatchObject({ code: 0, ok: true, runs: 2 });
  expect((await hawser(["agent", "diff", "--", id])).stdout).toMatch(/\+x\n\+x\n$/);
  expect((await hawser(["agent", "diff", "--stat", id])).stdout).toMatch(/1 file changed/);
  expect((await hawser(["agent", "discard", id, "nosuch"])).stderr).toMatch(/No attempt's id starts with "nosuch"/);
  expect((await hawser(["agent", "discard", id])).stdout).toContain(`refs/hawser/discarded/${id}`);
  expect([existsSync(worktree), (await hawser(["agent", "list"])).stdout]).toEqual([false, "No attempts.\n"]);
});

test("diff says what its JSON or a terminal cannot show, and gives a pipe the bytes", async () => {
  const { id } = await hawserJson(agent(doing("printf 'Ada\\rcaf\\351\\n' >n"), "fix it"));
  const diff = ["agent", "diff", id];
  expect(await hawser(diff)).toMatchObject({ stdout: expect.stringContaining("+Ada\r"), stderr: "" });
  expect((await hawser([...diff, "--json"])).stderr).toMatch(
    /^hawser: The patch has bytes that are not UTF-8[^\n]*\n$/,
  );
  const inTerminal = await hawser(["run", "--pty", "--", process.execPath, CLI, ...diff]);
  expect(inTerminal.stdout).toMatch(/The patch has text that .* overwrote.*redirect it to a file/);
});

test("a prompt on stdin, a relative --bin and the flags reach the CLI", async () => {
  const bin = doing('cat >"$0.prompt"; echo "$KEY" >"$0.key"');
  const flags = ["--model", "m", "--allow", "Read", "--max-turns", "2", "--arg=--x", "--env", "KEY=v", "-"];
  const child = startProcess([process.execPath, CLI, ...agent("./stand-in", ...flags)], { cwd: dirname(bin) });
  child.stdin.end("y".repeat(3e6));
  expect((await child.ended).code).toBe(0);
  expect([readFileSync(`${bin}.prompt`).length, readFileSync(`${bin}.key`, "utf8")]).toEqual([3e6, "v\n"]);
  expect(argumentsOf(bin).join(" ")).toMatch(/--model m --max-turns 2 --allowedTools Read --x$/);
});

test.each([
  [[begin(), "echo why >&2", fail("no credit")], [], 1, { code: "AGENT_FAILED", cause: "error", stderr: "why" }],
  [["sleep 60"], ["--idle-timeout", "200ms"], 124, { code: "AGENT_FAILED", cause: "idle" }],
  [[], ["--setup", "exit 3"], 1, { code: "SETUP_FAILED" }],
  [[], ["--bin", "/nowhere"], 127, { code: "COMMAND_NOT_FOUND" }],
  [[], ["--max-turns", "many"], 125, { message: expect.stringContaining("--max-turns") }],
  [[], ["--with", "codex", "--max-turns", "2"], 125, { message: expect.stringContaining("--max-turns") }],
  [[], ["two"], 125, { message: expect.stringContaining("quotes") }],
])("%j with %j exits with %i", async (lines, flags, code, error) => {
  expect(await hawserJson(agent(standIn(...lines), ...flags, "go"))).toMatchObject({ code, error });
});

test("resume names the flag that the attempt's agent does not support", async () => {
  const bin = standIn(SAYS.codex.begin(), "echo x >n", SAYS.codex.answer("Done."));
  const { id } = await hawserJson(agent(bin, "go").with(2, "codex"));
  const resume = () => hawserJson(["agent", "resume", "--bin", bin, "--max-turns", "2", id, "more"]);
  const message = expect.stringContaining("Codex does not support --max-turns");
  expect(await resume()).toMatchObject({ code: 125, error: { code: "INVALID_OPTION", message } });
  await hawser(["agent", "discard", id]);
  expect(await resume()).toMatchObject({ code: 125, error: { code: "ATTEMPT_ENDED" } });
});

test("Ctrl-C stops the agent, keeps its work, and says where", async () => {
  const marker = newMarker();
  const child = startProcess([process.execPath, CLI, ...agent(doing(`touch n; setsid ${marker.sleep} & wait`), "go")]);
  await marker.running();
  child.kill("SIGINT");
  const { code, stderr } = await child.ended;
  expect([code, marker.pids(), existsSync(`${/kept at (.*)/.exec(stderr)[1]}/n`)]).toEqual([130, [], true]);
});

test("an attempt inside a job that is stopped is recorded as stopped", async () => {
  const marker = newMarker();
  const args = agent(standIn(begin(), marker.sleep), "--json", "wait");
  const job = start([process.execPath, CLI, ...args], { graceMs: 15_000, stderr: "separate" });
  await marker.running();
  expect(JSON.parse((await job.stop()).output.text).error).toMatchObject({ cause: "stopped", warnings: [] });
});
