import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { compareAttempts, diffAttempt, discardAttempt, getAttempt, resumeAttempt } from "../../src/entries/agents.js";
import { attemptIn, doing, git, newRepository, put, SAYS, standIn } from "../support/agents.js";
import { failureOf, scratchFolder } from "../support/outside.js";
import { CLI, startProcess } from "../support/owner.js";

const LITTER = "mkdir -p dist cov/deep; date +%N | tee dist/out cov/deep/report >>src/b.txt";
const changedIn = async (id) => `${await diffAttempt(id)}`.match(/(?<=^diff --git a\/)\S+/gm);

test("a check's verdict follows the work, and its files never join that work", async () => {
  const check = `${LITTER}; grep -q good new; ok=$?; rm new; echo key >.env; echo x >>a.txt; seq 50000; exit $ok`;
  const first = await attemptIn(newRepository(), "echo bad >new; echo mine >a.txt; echo 1 >own.log", { check });
  const { id, worktree } = first;
  expect(first.check).toMatchObject({ ok: false, outcome: { code: 1 }, output: expect.stringMatching(/\n50000\n$/) });
  expect(first.reasons.map(({ message }) => message.split(": ")[1])).toEqual(["new", "own.log", "a.txt"]);
  expect([git(worktree, "status", "-s"), existsSync(`${worktree}/cov`)]).toEqual(["M a.txt\n?? new", false]);
  expect(readFileSync(`${worktree}/a.txt`, "utf8")).toBe("mine\n");
  const saved = first.warnings
    .find(({ code }) => code === "CHECK_UNDONE")
    .message.split(" ")
    .at(-1);
  expect([git(worktree, "diff", "--name-only", `${saved}~`, saved), git(worktree, "show", `${saved}:a.txt`)]).toEqual([
    ".env\na.txt\ncov/deep/report\nnew\nsrc/b.txt",
    "mine\nx",
  ]);

  const seen = [];
  const onEvent = ({ attempt }) => void (attempt?.state === "running" && seen.push(attempt.check.ok));
  const second = await resumeAttempt(id, { prompt: "again", bin: doing("echo good >new"), onEvent });
  expect([seen, second.check.ok, second.port, await changedIn(id)]).toEqual([
    [null, null],
    true,
    first.port,
    ["a.txt", "new"],
  ]);

  git(worktree, "commit", "-qam", "the same files");
  expect((await getAttempt(id)).check.ok).toBe(true);
  put(worktree, { new: "edited by hand" });
  expect((await getAttempt(id)).check).toMatchObject({ ok: null, problem: { kind: "stale" } });
  const failed = await failureOf(resumeAttempt(id, { prompt: "again", bin: standIn(SAYS.claude.fail("no")) }));
  expect(failed.attempt.check).toMatchObject({ ok: null, problem: { kind: "skipped" } });
});

test("a sandboxed check keeps no worktree alive, even if it commits, edits the set-up's files and times out", async () => {
  vi.stubEnv("HOME", scratchFolder());
  const [repo, outside] = [newRepository(), scratchFolder()];
  const check = `touch ${outside}/x; ${LITTER}; git add cov; git commit -qm check; echo 2 | tee made >>a.txt; echo end; sleep 60`;
  const options = { setup: "echo 1 | tee made >>a.txt", check, checkTimeoutMs: 1000, sandbox: "workspace" };
  const done = await attemptIn(repo, "echo 1 >c; git add c; git commit -qm work", options);
  expect(done).toMatchObject({ state: "removed", commits: 1, check: { ok: false, outcome: { kind: "timeout" } } });
  expect([done.check.output.endsWith("end\n"), readdirSync(outside), await changedIn(done.id)]).toEqual([
    true,
    [],
    ["c"],
  ]);
  expect(git(repo, "log", "--format=%s", `--glob=refs/hawser/saved/${done.id}`).split("\n")).toContain("check");
  git(repo, "branch", "-f", done.branch, "main");
  expect((await getAttempt(done.id)).check.problem.kind).toBe("stale");
  const undone = git(repo, "rev-parse", `--glob=refs/hawser/saved/${done.id}`);
  const { savedRef } = await discardAttempt(done.id);
  expect(git(repo, "for-each-ref", "--format=%(refname)", "refs/hawser")).toBe(savedRef);
  expect(git(repo, "rev-parse", `${savedRef}^@`).split("\n")).toEqual(expect.arrayContaining(undone.split("\n")));
}, 30_000);

test("a check whose owner is killed has not failed, and its files are still no work", async () => {
  const [repo, flag] = [newRepository(), `${scratchFolder()}/checking`];
  const flags = ["--repo", repo, "--bin", doing("echo 1 >new"), "--check", `${LITTER}; touch ${flag}; sleep 60`];
  const owner = startProcess([
    process.execPath,
    CLI,
    "agent",
    "--with=claude",
    "--count=2",
    "--concurrency=1",
    ...flags,
    "go",
  ]);
  await expect.poll(() => existsSync(flag), { timeout: 20_000 }).toBe(true);
  const [{ id, ...running }, queued] = (await compareAttempts([], { repo })).attempts;
  expect(running).toMatchObject({ state: "checking", check: { ok: null }, diff: { files: [{ path: "new" }] } });
  owner.kill("SIGKILL");
  await owner.ended;
  expect((await getAttempt(id)).check).toMatchObject({ ok: null, problem: { kind: "error" } });

  await failureOf(resumeAttempt(queued.id, { prompt: "again" }));
  expect(await getAttempt(queued.id)).toMatchObject({ state: "failed", error: { code: "OWNER_DIED" } });

  const resumed = await resumeAttempt(id, { prompt: "again", check: "true" });
  expect([resumed.check.ok, resumed.warnings[0].code, await changedIn(id)]).toEqual([true, "CHECK_UNDONE", ["new"]]);
}, 30_000);
