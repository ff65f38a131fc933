import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compareAttempts, listAttempts, runFleet } from "../../src/entries/agents.js";
import { start } from "../../src/entries/index.js";
import { argumentsOf, attemptIn, branches, doing, newRepository, SAYS, standIn } from "../support/agents.js";
import { hawser, hawserJson } from "../support/jobs.js";
import { failureOf, newMarker, scratchFolder } from "../support/outside.js";
import { CLI } from "../support/owner.js";

const fleetIn = (repo, more) => runFleet({ with: "claude", prompt: "go", repo, bin: doing(), ...more });

test("a fleet shares its cost limit out, and refuses limits that it cannot meet before it starts anything", async () => {
  const repo = newRepository();
  expect((await failureOf(fleetIn(repo, { with: ["claude", "codex"], maxTotalUsd: 1 }))).message).toMatch(/^Codex can/);
  expect((await failureOf(fleetIn(repo, { count: 3, maxKept: 2 }))).code).toBe("TOO_MANY_KEPT");
  expect([await listAttempts(), branches(repo)]).toEqual([[], ["main"]]);

  const bins = [1, 2, 3].map(() => doing("git commit -qm same --allow-empty"));
  const budgets = (count) =>
    bins.slice(0, count).map(
      (bin) =>
        argumentsOf(bin)
          .join(" ")
          .match(/usd (\S+)/)[1],
    );
  const agents = bins.map((bin) => ({ with: "claude", bin }));
  const inTurn = await fleetIn(repo, { with: agents, concurrency: 1, maxTotalUsd: 0.5 });
  expect([inTurn.ok, inTurn.costUsd, budgets(2)]).toEqual([true, 0.5, ["0.5", "0.25"]]);
  expect(inTurn.attempts[2]).toMatchObject({ state: "failed", runs: 0, error: { code: "BUDGET_SPENT" } });
  const env = { GIT_AUTHOR_DATE: "2020-01-01T00:00:00Z", GIT_COMMITTER_DATE: "2020-01-01T00:00:00Z" };
  const together = await fleetIn(repo, { with: agents.slice(0, 2), maxTotalUsd: 3, env });
  // Both make the very same commit, which is no reason for a warning about the other's branch.
  expect(together.attempts.flatMap(({ warnings }) => warnings)).toEqual([]);
  expect(budgets(2)).toEqual(["1.5", "1.5"]);
}, 30_000);

test("the CLI runs each agent with its own settings, outlives a failure, and compares them", async () => {
  const repo = newRepository();
  const [good, bad] = [doing("echo good >a.txt; git mv src/b.txt b; git commit -qam work"), doing("seq 3 >>a.txt")];
  const agents = [
    `claude,model=big,bin=${good}`,
    `claude,bin=${bad}`,
    `codex,bin=${standIn(SAYS.codex.fail("broke"))}`,
  ];
  const flags = [...agents.flatMap((agent) => ["--with", agent]), "--repo", repo, "--check", "grep good a.txt"];
  const { code, stdout, stderr } = await hawser(["agent", ...flags, "go"]);
  const { attempts, overlaps, fleet } = await hawserJson(["agent", "compare", "--repo", repo]);
  const [a, b, c] = attempts.map(({ id }) => id);
  expect([code, overlaps]).toEqual([0, [{ path: "a.txt", attempts: [a, b] }]]);
  expect(argumentsOf(good)).toContain("big");
  expect(stdout).toMatch(new RegExp(`${a} +claude \\(big\\) +removed +passed +3 +\\+1 -1 +\\$0.25 `));
  expect(stdout).toMatch(new RegExp(`${b} +claude +kept +failed +1 +\\+3 -0 .*${c}: .*broke.*agent land ${a}\n$`, "s"));
  expect(stderr).toContain(`${b} claude kept: check failed\n`);
  expect(stderr).not.toContain("\x1b");
  expect((await compareAttempts([fleet, a])).attempts).toHaveLength(3);
  expect(await hawserJson(["agent", "resume", b, "again"])).toMatchObject({ code: 1, ok: false, check: { ok: false } });
}, 30_000);

test("live attempts have distinct ports, a terminal shows the queue, and Ctrl-C stops all and keeps the work", async () => {
  const [repo, ports, marker] = [newRepository(), scratchFolder(), newMarker()];
  const bin = doing(`echo $HAWSER_PORT >port; touch ${ports}/$PORT; ${marker.sleep}`);
  const fleet = ["agent", "--with", "claude", "--repo", repo, "--bin", bin, "--count", "3", "--concurrency", "2", "go"];
  const screen = [];
  const onBytes = (bytes) => void screen.push(Buffer.from(bytes));
  await using terminal = start([process.execPath, CLI, ...fleet], { pty: true, env: { TERM: "xterm" }, onBytes });
  await expect.poll(() => readdirSync(ports).length, { timeout: 20_000 }).toBe(2);
  await expect
    .poll(() => screen.join("").replaceAll("\r", ""))
    .toMatch(/claude +running .*\n.*claude +running .*\n.*claude +queued /);

  const echo = 'echo "$PORT $HAWSER_PORT" >>ports';
  const single = await attemptIn(repo, echo, { setup: echo, check: `${echo}; cat ports`, env: { PORT: "1" } });
  expect(single.check.output).toBe(`1 ${single.port}\n`.repeat(3));
  expect(readdirSync(ports)).not.toContain(`${single.port}`);

  await terminal.write("\x03");
  await terminal.result;
  const { attempts } = await compareAttempts([], { repo });
  expect(attempts.map(({ state, error }) => `${state} ${error.code}`)).toEqual([
    "kept ABORTED",
    "kept ABORTED",
    "failed ABORTED",
  ]);
  expect(readFileSync(`${attempts[0].worktree}/port`, "utf8")).toBe(`${attempts[0].port}\n`);
  expect(marker.pids()).toEqual([]);
}, 30_000);
