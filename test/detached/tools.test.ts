import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { getAttempt } from "../../src/entries/agents.js";
import { createTools } from "../../src/entries/tools.js";
import { connect } from "../mcp/client.js";
import { argumentsOf, attemptIn, commitFiles, doing, git, newRepository } from "../support/agents.js";
import { failureOf, newMarker, scratchFolder } from "../support/outside.js";
import { js, quoted } from "../support/owner.js";
import { ROOT } from "../support/programs.js";

/** An agent that runs its prompt. */
const obedient = () => doing('eval "$(cat)"');

async function kitIn(cwd, agents, more = {}) {
  const kit = await createTools({ cwd, tools: ["agents"], agents, ...more });
  onTestFinished(kit.close);
  const call = (name, input = {}) => kit.tools.find((tool) => tool.name === `agent_${name}`).execute(input);
  async function run(prompt, input = {}) {
    const { id } = (await call("start", { prompt, ...input })).data;
    return { id, ...(await call("wait", { ids: [id] })) };
  }
  return { kit, call, run };
}

test("a model directs agents over MCP within the operator's numbers, and they end with the server", async () => {
  const [repo, marker, bin] = [newRepository(), newMarker(), obedient()];
  const flags = ["--agent", `claude=${bin}`, "--agent-check", "grep -q good a.txt", "--max-agents", "2"];
  const { client, tools, call } = await connect([
    "--cwd",
    repo,
    "--tools",
    "agents",
    "--max-agent-starts",
    "4",
    ...flags,
  ]);
  expect(tools.every(({ name }) => name.startsWith("agent_"))).toBe(true);
  expect(js(tools.map(({ description, inputSchema }) => [description, inputSchema])).length).toBeLessThan(3000);
  const start = (prompt) => call("agent_start", { prompt });

  const [good, bad] = await Promise.all([start("echo good >a.txt"), start("echo bad >a.txt")]);
  const waited = await call("agent_wait", { all: true });
  expect(waited.text).toContain(`${good.id} claude: done, check passed, $0.25`);
  expect(waited.text).toContain(`${bad.id} claude: done, check failed`);
  expect((await call("agent_compare")).text).toMatch(/1 file \+1 -1.*\na\.txt: \w+ \w+\n/s);
  expect((await call("agent_read", { id: good.id, diff: true })).text).toContain("-one\n+good");
  expect((await call("agent_read", { id: bad.id })).text).toContain("> echo bad >a.txt");
  expect((await call("agent_land", { id: good.id })).note).toMatch(/^Landed \w+ on main .* The check passed/);
  expect(readFileSync(`${repo}/a.txt`, "utf8")).toBe("good\n");
  const conflict = await call("agent_land", { id: bad.id });
  expect(conflict).toMatchObject({ error: { code: "MERGE_CONFLICT", paths: ["a.txt"] } });

  await call("agent_continue", { id: bad.id, prompt: marker.sleep });
  const left = await start(`echo work >w.txt; ${marker.sleep}`);
  await expect.poll(marker.pids).toHaveLength(2);
  expect((await call("agent_wait", { waitMs: 0 })).note).toContain("Still running: 2 of 2");
  expect((await call("agent_stop", { id: bad.id })).note).toBe(`Stopped ${bad.id}.`);
  expect((await start(":")).note).toMatch(/^CALL_REFUSED: .*all 4 .*--max-agent-starts/);
  expect((await call("agent_discard", { id: bad.id })).note).toContain("Its work is saved as refs/");

  await client.close();
  await expect
    .poll(() => getAttempt(left.id))
    .toMatchObject({
      state: "kept",
      error: { code: "ATTEMPT_STOPPED", message: expect.stringContaining("the end of the session") },
    });
  expect(marker.pids()).toEqual([]);
});

test("the model chooses no program, script or repository, and its calls pass the hook", async () => {
  const [repo, marker, bin] = [newRepository(), newMarker(), obedient()];
  const beforeCall = vi.fn(({ input }) => input.prompt !== "forbidden");
  const agents = { with: [{ with: "claude", bin }], permissions: "read-only", maxRunning: 1 };
  const { kit, call } = await kitIn(repo, agents, { beforeCall });
  const [foreign, users] = await Promise.all([
    attemptIn(newRepository(), ":"),
    attemptIn(repo, ":", { bin, check: "true" }),
  ]);
  const errorOf = async (name, input) => (await call(name, input)).data.error?.code;
  for (const input of [{ check: "true" }, { bin: "/bin/sh" }, { agent: "codex" }, { permissions: "bypass" }])
    expect(await errorOf("start", { prompt: ":", ...input })).toBe("INVALID_OPTION");
  expect(await errorOf("start", { prompt: "forbidden" })).toBe("CALL_REFUSED");
  for (const name of ["read", "stop", "discard"])
    expect(await errorOf(name, { id: foreign.id })).toBe("ATTEMPT_NOT_FOUND");
  expect((await call("continue", { id: users.id, prompt: ":" })).text).toContain("agents.modelChecks");

  const starts = await Promise.all([1, 2].map(() => call("start", { prompt: marker.sleep })));
  expect(starts.filter(({ isError }) => isError)).toMatchObject([
    { text: expect.stringContaining("agents.maxRunning") },
  ]);
  await marker.running();
  expect(argumentsOf(bin)).toContain("dontAsk");
  await kit.close();
  expect(marker.pids()).toEqual([]);
  const wrapped = createTools({ cwd: repo, tools: ["shell", "agents"], wrap: (argv) => argv });
  expect((await failureOf(wrapped)).code).toBe("SANDBOX_UNAVAILABLE");
  expect((await failureOf(createTools({ agents: {} }))).message).toContain("add agents to tools");
});

test("a nested server knows its depth with an empty environment, and cannot raise the limit", async () => {
  const [folder, bin] = [scratchFolder(), obedient()];
  writeFileSync(
    `${folder}/nested.mjs`,
    `import { createTools } from ${js(`${ROOT}dist/lib/tools.js`)};
    const kit = await createTools({ tools: ["agents"], agents: { with: [{ with: "claude", bin: ${js(bin)} }], maxDepth: 9 } });
    console.log((await kit.tools[0].execute({ prompt: ":" })).text);
    await kit.close();`,
  );
  const { run } = await kitIn(newRepository(), { with: [{ with: "claude", bin }] });
  const nested = quoted([process.execPath, `${folder}/nested.mjs`]);
  await run(`env -i PATH="$PATH" HAWSER_HOME="$HAWSER_HOME" ${nested} >${folder}/said`);
  expect(readFileSync(`${folder}/said`, "utf8")).toMatch(/^CALL_REFUSED: .*only 1 deep/);
});

test("the agent and the model's check stay in the server's sandbox", async () => {
  vi.stubEnv("HOME", scratchFolder());
  const [repo, outside, bin] = [newRepository(), scratchFolder(), obedient()];
  const sandbox = { extends: "workspace", filesystem: { allowRead: [bin, outside], denyWrite: [`${repo}/src`] } };
  const { call, run } = await kitIn(repo, { with: [{ with: "claude", bin }], modelChecks: true }, { sandbox });
  const { id, text } = await run(`echo new >src/b.txt; touch ${outside}/agent`, {
    check: `touch ${outside}/check; grep new src/b.txt`,
  });
  expect(text).toContain("check passed");
  expect([existsSync(`${outside}/agent`), existsSync(`${outside}/check`)]).toEqual([false, false]);
  expect((await call("land", { id })).text).toMatch(/^CALL_REFUSED: .*may not change src\/b\.txt/);
  expect(readFileSync(`${repo}/src/b.txt`, "utf8")).toBe("two\n");
  const users = await attemptIn(repo, ":", { bin, prompt: `touch ${outside}/agent` });
  expect(existsSync(`${outside}/agent`)).toBe(true);
  expect((await call("continue", { id: users.id, prompt: ":" })).text).toContain("lacks this server's sandbox");
  expect((await call("continue", { id, prompt: ":" })).isError).toBe(false);
});

test("a slow landing goes on between calls and resolves a conflict, but brings in no hook without a shell", async () => {
  const [repo, gate] = [newRepository(), `${scratchFolder()}/gate`];
  git(repo, "config", "core.hooksPath", "hooks");
  const bin = doing(
    `p=$(cat); case $p in run:*) eval "\${p#run:}";; *) until [ -e ${gate} ]; do sleep 0.02; done; echo both >a.txt;; esac`,
  );
  const { call } = await kitIn(repo, { with: [{ with: "claude", bin }] }, { waitMs: 0 });
  const prompts = ["run:mkdir hooks; echo : >hooks/post-commit", "run:echo theirs >a.txt"];
  const [hook, edit] = await Promise.all(prompts.map(async (prompt) => (await call("start", { prompt })).data.id));
  await call("wait", { all: true, waitMs: 30_000 });
  commitFiles(repo, { "a.txt": "ours\n" }, "ours");
  const landed = (input) => expect.poll(async () => (await call("land", input)).text, { timeout: 30_000 });
  await landed({ id: hook }).toMatch(/^CALL_REFUSED: .*hooks\/post-commit/);
  expect((await call("land", { id: edit, resolve: true })).text).toContain("Call agent_land again");
  writeFileSync(gate, "");
  await landed({ id: edit }).toContain("Landed");
  expect([readFileSync(`${repo}/a.txt`, "utf8"), existsSync(`${repo}/hooks`)]).toEqual(["both\n", false]);
});
