import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { getAttempt, listAttempts, startFleet, stopAttempt, waitForAttempt } from "../../src/entries/agents.js";
import { attemptIn, doing, newRepository, SAYS, standIn } from "../support/agents.js";
import { hostPid, shell } from "../support/host.js";
import { failureOf, newMarker, processes, scratchFolder, signal } from "../support/outside.js";
import { CLI, startProcess } from "../support/owner.js";

const agent = (cwd, args, env = {}) =>
  startProcess([process.execPath, CLI, "agent", ...args], { cwd, env: { ...process.env, ...env } });

test("a detached attempt outlives its caller, and is followed, stopped, resumed and awaited from outside", async () => {
  await shell();
  const [repo, marker] = [newRepository(), newMarker()];
  const bin = standIn(
    SAYS.claude.begin(),
    `if [ -e seen.txt ]; then ${SAYS.claude.answer("second")}; exit; fi`,
    'echo "$MINE|$PAGER|$NODE_OPTIONS|$TOKEN|$(cat)" >seen.txt; echo "token: $TOKEN"',
    marker.sleep,
  );
  const secret = `secret${marker.tag}`;
  const flags = ["--detach", "--with", "claude", "--bin", bin, "--env", `TOKEN=${secret}`, "--redact-env", "TOKEN"];
  const caller = agent(`${repo}/src`, [...flags, "--json", `use ${secret}`], {
    MINE: "mine",
    PAGER: "less",
    NODE_OPTIONS: "--no-warnings",
  });
  const { id, ...rest } = JSON.parse((await caller.ended).stdout);
  expect(rest).toEqual({});
  const { worktree } = await getAttempt(id);
  const follower = agent(repo, ["logs", "-f", id]);
  await marker.running();
  expect(readFileSync(`${worktree}/seen.txt`, "utf8")).toBe(`mine|less|--no-warnings|${secret}|use ${secret}\n`);
  expect(processes().filter(({ command }) => command.includes(secret))).toEqual([]);
  const [early, ps] = await Promise.all([
    agent(repo, ["wait", "--timeout", "0s", id]).ended,
    startProcess([process.execPath, CLI, "ps", "--json"]).ended,
  ]);
  expect(early).toMatchObject({ code: 124, stderr: expect.stringContaining("is still running") });
  expect(JSON.parse(ps.stdout).attempts).toMatchObject([{ id, state: "running", owner: { state: "alive" } }]);

  expect((await agent(repo, ["stop", id]).ended).stdout).toBe(`Stopped ${id}. Its work is kept at ${worktree}.\n`);
  expect(marker.pids()).toEqual([]);
  expect(await getAttempt(id)).toMatchObject({ state: "kept", error: { code: "ATTEMPT_STOPPED" } });
  expect((await agent(repo, ["list"]).ended).stdout).toMatch(new RegExp(`${id} +claude +kept +stopped `));
  expect((await follower.ended).stdout).toMatch(/> use \[redacted\]\n! token: \[redacted\]\n✗ ATTEMPT_STOPPED/);
  expect(readdirSync(`${process.env.HAWSER_HOME}/run/stop-v1`)).toEqual([]);

  expect((await agent(repo, ["resume", "--detach", "--check", "exit 3", id, "again"]).ended).stdout).toBe(`${id}\n`);
  expect(await agent(repo, ["wait", id]).ended).toMatchObject({ code: 1, stdout: "second\n" });
});

test("a mistake is reported at once, and a later failure gives wait the foreground's exit code", async () => {
  await shell();
  const repo = newRepository();
  const detach = (cwd, ...flags) => agent(cwd, ["--detach", "--with", "claude", ...flags, "go"]).ended;
  const bin = standIn(newMarker().sleep);
  const [missing, ref, outside, slow] = await Promise.all([
    detach(repo, "--bin", "no-such-agent-cli"),
    detach(repo, "--bin", bin, "--ref", "nowhere"),
    detach(scratchFolder(), "--bin", bin, "--json"),
    detach(repo, "--bin", bin, "--timeout", "50ms"),
  ]);
  expect(missing).toMatchObject({ code: 127, stdout: "" });
  expect(ref).toMatchObject({ code: 125, stderr: expect.stringContaining('no commit or ref "nowhere"') });
  expect(JSON.parse(outside.stdout).error.code).toBe("GIT_FAILED");
  expect(await listAttempts()).toHaveLength(1);
  const waited = await agent(repo, ["wait", "--json", slow.stdout.trim()]).ended;
  expect(waited.code).toBe(124);
  expect(JSON.parse(waited.stdout)).toMatchObject({ ok: false, ended: true, error: { cause: "timeout" } });
});

test("a queued attempt can be stopped, and a killed host leaves a fleet interrupted with nothing running", async () => {
  const host = await hostPid(await shell());
  const [repo, marker] = [newRepository(), newMarker()];
  const bin = doing(`setsid ${marker.sleep} & wait`);
  const fleet = await startFleet({ with: "claude", prompt: "go", repo, bin, count: 3, concurrency: 1 });
  const [running, stopped, queued] = fleet.ids;
  expect(await stopAttempt(stopped)).toMatchObject({ stopped: true, state: "failed", runs: 0, fleet: fleet.id });
  await marker.running();
  signal(host, "SIGKILL");
  expect(await waitForAttempt(running)).toMatchObject({
    ok: false,
    state: "interrupted",
    error: { code: "OWNER_DIED" },
  });
  expect((await waitForAttempt(queued)).ended).toBe(true);
  await expect.poll(marker.pids).toEqual([]);
  expect((await agent(repo, ["wait", fleet.id]).ended).code).toBe(125);
});

test("a stop reaches one attempt of a foreground owner, even during its check, and no other", async () => {
  const [repo, marker, gate] = [newRepository(), newMarker(), `${scratchFolder()}/gate`];
  const failure = failureOf(attemptIn(repo, "echo work >new.txt", { check: marker.sleep }));
  await marker.running();
  const [{ id }] = await listAttempts();
  const other = attemptIn(repo, `until [ -e ${gate} ]; do sleep 0.02; done`);
  expect(await stopAttempt(id)).toMatchObject({ stopped: true, state: "kept", check: { ok: null } });
  expect(await failure).toMatchObject({ code: "ATTEMPT_STOPPED", attempt: { id } });
  writeFileSync(gate, "");
  expect(await stopAttempt((await other).id)).toMatchObject({ stopped: false, ok: true });
});
