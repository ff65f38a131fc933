import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { landAttempt, resumeAttempt, runAgent, runAttempt, startAgent } from "../../src/entries/agents.js";
import { runPipeline } from "../../src/entries/pipelines.js";
import { argumentsOf, commitFiles, newRepository, standIn } from "../support/agents.js";
import { hawserJson } from "../support/jobs.js";
import { failureOf, scratchFolder } from "../support/outside.js";
import { ROOT } from "../support/programs.js";

const SLOW = { timeout: 60_000 };
const PROMPT = "-x $(touch made) '$&' {prompt-file}\né";
const command = (bin, more = {}) => ({ with: "command", bin, prompt: PROMPT, cwd: scratchFolder(), ...more }) as const;

test("the prompt arrives as text on stdin, in an argument or in a file", async () => {
  expect(await runAgent(command("cat"))).toMatchObject({ answer: PROMPT, sessionId: null, costUsd: null });
  const bin = standIn(`cat - "\${3#@}"`);
  const options = command(bin, { args: ["{prompt}", "--message={prompt}", "@{prompt-file}"] });
  expect((await runAgent(options)).answer).toBe(PROMPT);
  const [alone, inFlag, file] = argumentsOf(bin);
  expect([alone, inFlag, existsSync(file.slice(1))]).toEqual([` ${PROMPT}`, `--message=${PROMPT}`, false]);
  expect(readdirSync(options.cwd)).toEqual([]);
});

test("stdout shows while the program runs, without secrets, and a long answer keeps its end", async () => {
  const bin = standIn("printf 'one se\\ncret\\n'", "until [ -e seen ]; do sleep 0.01; done", "printf two");
  const options = command(bin, { redact: ["se\ncret"] });
  const texts = [];
  const agent = startAgent(options);
  for await (const { type, text } of agent.events()) {
    texts.push(`${type} ${text}`);
    if (texts.length === 1) await runAgent({ ...options, bin: "touch", args: ["seen"] });
  }
  expect(texts).toEqual(["message one [redacted]", "message two", "result one [redacted]\ntwo"]);

  const long = await runAgent(command(standIn("head -c 3000000 /dev/zero | tr '\\0' x; echo end")));
  expect([long.answer.length < 1_100_000, long.answer.slice(-4), long.warnings[0].code]).toEqual([
    true,
    "xend",
    "ANSWER_CUT",
  ]);
});

test("a failing exit, a timeout and an early stop are failures", async () => {
  const failed = await failureOf(runAgent(command(standIn("echo half; echo no quota >&2; exit 3"))));
  expect(failed).toMatchObject({ code: "AGENT_FAILED", agent: { cause: "exit", stderr: "no quota" } });
  expect(failed.message).toMatch(/^The agent stand-in exited with 3.*half.*no quota$/s);
  const late = await failureOf(runAgent(command(standIn("trap 'exit 0' TERM; sleep 60"), { timeoutMs: 200 })));
  expect(late.agent.cause).toBe("timeout");
  const bin = standIn();
  const agent = startAgent(command(bin));
  await agent.stop();
  expect([(await failureOf(agent.result)).code, existsSync(`${bin}.args`)]).toEqual(["ABORTED", false]);
});

test.each([
  [{ bin: undefined }, "needs a program to run"],
  [{ model: "big" }, "does not support model"],
  [{ permissions: "read-only" }, "does not support permissions"],
  [{ resume: "s1" }, "does not support resume"],
  [{ args: ["-c", "echo {prompt}"] }, "so that the prompt stays text"],
  [{ args: ["{prompt}"], prompt: "a\0" }, "cannot hold a NUL"],
  [{ args: ["{prompt}"], prompt: "é".repeat(70_000) }, "can hold only 131071 bytes"],
])("bad option %# is refused", (more, message) => {
  expect(() => startAgent(command("cat", more))).toThrow(message);
});

test("a resume keeps the arguments and gives the earlier prompt, but stores no secret", SLOW, async () => {
  const [repo, task] = [newRepository(), `${"A long task. ".repeat(200)}Its end.`];
  const flags = ["--with", "command", "--repo", repo, "--bin", "tee", "--arg", "prompt.txt"];
  const { id, worktree } = await hawserJson(["agent", ...flags, task]);
  const { answer, warnings } = await resumeAttempt(id, { prompt: "Now this" });
  expect([answer.includes(task), answer.endsWith("Now this"), warnings]).toEqual([true, true, []]);
  expect(readFileSync(`${worktree}/prompt.txt`, "utf8")).toBe(answer);

  const secret = { bin: standIn("cat"), args: ["--key=hunter2"] };
  const other = await runAttempt({ with: "command", repo, prompt: "Use hunter2", redact: ["hunter2"], ...secret });
  expect((await failureOf(resumeAttempt(other.id, { prompt: "Again" }))).message).toContain("Give them again");
  expect((await resumeAttempt(other.id, { prompt: "Again", ...secret })).answer).toContain("Use [redacted]");
  const ledger = `${process.env.HAWSER_HOME}/ledger`;
  expect(readdirSync(ledger).filter((name) => readFileSync(`${ledger}/${name}`).includes("hunter2"))).toEqual([]);
});

test("a program in the sandbox can read its prompt's file, and write only in its worktree", SLOW, async () => {
  vi.stubEnv("HOME", scratchFolder());
  const outside = scratchFolder();
  const args = ["-c", `cp "$0" ${outside}/x; cp "$0" x`, "{prompt-file}"];
  const options = { with: "command", bin: "sh", args, prompt: "Go", sandbox: "workspace" } as const;
  const { worktree } = await runAttempt({ ...options, repo: newRepository() });
  expect([readFileSync(`${worktree}/x`, "utf8"), readdirSync(outside)]).toEqual(["Go", []]);
});

test("a pipeline's steps can be a command and an ACP agent", SLOW, async () => {
  const script = JSON.stringify({ steps: [{ run: "grep -x First notes" }, { say: "Seen." }] });
  const acp = { with: "acp", bin: process.execPath, args: [`${ROOT}test/support/acp-agent.js`, script] } as const;
  const steps = [
    { name: "write", agent: { with: "command", bin: "cp", args: ["{prompt-file}", "notes"], prompt: "First" } },
    { name: "read", agent: { ...acp, prompt: "Second" } },
  ] as const;
  const run = await runPipeline({ repo: newRepository(), steps });
  expect(run.steps.map(({ status }) => status)).toEqual(["passed", "passed"]);
});

test("a command agent resolves the conflict of its own landing", SLOW, async () => {
  const repo = newRepository();
  const script = "if grep -q '<<<<<<<' a.txt; then grep -q 'The task' && echo both >a.txt; else echo agent >a.txt; fi";
  const { id } = await runAttempt({ with: "command", bin: "sh", args: ["-c", script], repo, prompt: "The task" });
  commitFiles(repo, { "a.txt": "user\n" }, "moved on");
  expect((await landAttempt(id, { resolve: true })).status).toBe("landed");
  expect(readFileSync(`${repo}/a.txt`, "utf8")).toBe("both\n");
});
