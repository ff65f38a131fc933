import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, readlinkSync, rmSync, statSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { getAttempt, landAttempt } from "../../src/entries/agents.js";
import { attemptIn, commitFiles, git, newRepository, put, standIn, worktreeCount } from "../support/agents.js";
import { hawserJson } from "../support/jobs.js";
import { failureOf, scratchFolder } from "../support/outside.js";
import { HAWSER, startProcess } from "../support/owner.js";

const SLOW = { timeout: 120_000 };
const read = (repo, name) => readFileSync(`${repo}/${name}`, "utf8");
const stateOf = (repo) => [git(repo, "rev-parse", "HEAD"), git(repo, "status", "-s", "--ignored"), git(repo, "diff")];
const litterIn = (repo) => [
  ...readdirSync(repo, { recursive: true }).filter((name) => /\.lock$|hawser-land|land-turn\//.test(name)),
  ...readdirSync(`${process.env.HAWSER_HOME}/landings`),
];

test("only the agent's work lands, after its check, around the user's edits and on a moving branch", SLOW, async () => {
  const repo = newRepository({ ".worktreeinclude": ".env", mine: "1\n", gone: "x\n", conf: "a\n" });
  put(repo, { ".env": "secret" });
  const work = `echo agent >>a.txt; git commit -qm 'Edit a' a.txt; rm -r gone src; mkdir gone; echo >gone/run; chmod +x gone/run
    ln -s a.txt src; echo new >new.log; git add -f new.log`;
  const { id } = await attemptIn(repo, work, {
    setup: "echo b >conf",
    check: "touch report; grep b conf && test -e .env",
  });
  commitFiles(repo, { later: "later\n" }, "later");
  put(repo, { mine: "2\n" });
  git(repo, "add", "mine");
  put(repo, { mine: "3\n", loose: "x", "new.log": "ignored", "src/draft": "x", "a.txt": "edited\n" });
  const before = stateOf(repo);
  expect(await failureOf(landAttempt(id))).toMatchObject({
    code: "WOULD_LOSE_WORK",
    paths: ["a.txt", "new.log", "src/draft"],
  });
  expect(stateOf(repo)).toEqual(before);

  for (const name of ["new.log", "src/draft"]) rmSync(`${repo}/${name}`);
  git(repo, "checkout", "a.txt");
  const [head, ...edits] = stateOf(repo);
  const failed = await hawserJson(["agent", "land", id, "--check", "cat later; exit 3"]);
  expect(failed).toMatchObject({ code: 1, error: { code: "CHECK_FAILED" }, check: { output: "later\n" } });
  expect(stateOf(repo)).toEqual([head, ...edits]);

  let checks = 0;
  const onEvent = ({ stage }) =>
    stage === "check" && ++checks === 1 && git(repo, "commit", "--only", "--allow-empty", "-m", "moved");
  const landed = await landAttempt(id, { onEvent });
  expect(landed).toMatchObject({
    status: "landed",
    check: { ok: true },
    paths: ["a.txt", "gone", "gone/run", "new.log", "src", "src/b.txt"],
  });
  expect([checks, git(repo, "diff-files", "--name-only"), stateOf(repo)]).toEqual([
    2,
    "mine",
    [landed.commit, ...edits],
  ]);
  expect([git(repo, "log", "-2", "--format=%an %s"), readlinkSync(`${repo}/src`)]).toEqual([
    "test Edit a\ntest moved",
    "a.txt",
  ]);
  expect([statSync(`${repo}/gone/run`).mode & 0o100, (await getAttempt(id)).landed.commit]).toEqual([
    0o100,
    landed.commit,
  ]);
  commitFiles(repo, { "a.txt": "rewritten\n" }, "rewrite");
  expect(await landAttempt(id)).toMatchObject({ status: "already", commit: landed.commit });
  expect([litterIn(repo), worktreeCount(repo)]).toEqual([[], 2]);
});

test.each([
  ["kept", ":"],
  ["removed", "git commit -qam work"],
])("the agent of a %s attempt resolves a conflict, and no marker lands", SLOW, async (state, end) => {
  const repo = newRepository({ bin: "\0", old: "1\n" });
  const script = `echo >>$0.runs; case $(wc -l <$0.runs) in 1) echo agent >>bin; rm old; echo agent >a.txt; echo kept >src/b.txt; ${end};; 3) sed -i '/^[<=>]/d' a.txt; rm old;; esac`;
  const attempt = await attemptIn(repo, script);
  commitFiles(repo, { "a.txt": "user\n", other: "x\n", bin: "\0user", old: "2\n" }, "user");
  const before = stateOf(repo);
  const conflict = await failureOf(landAttempt(attempt.id));
  expect([attempt.state, conflict.code, conflict.paths]).toEqual([state, "MERGE_CONFLICT", ["a.txt", "bin", "old"]]);
  expect(conflict.message).toContain(`hawser agent land --resolve ${attempt.id}`);
  expect((await failureOf(landAttempt(attempt.id, { resolve: true }))).message).toContain("still has conflict markers");
  expect(stateOf(repo)).toEqual(before);
  const { paths, warnings } = await landAttempt(attempt.id, { resolve: true });
  expect(paths).toEqual(["a.txt", "old", "src/b.txt"]);
  expect(warnings.find(({ code }) => code === "CONFLICT_UNMARKED").message).toContain(
    "files: bin stays as on main, without the attempt's change; old is deleted as in the attempt, without the change on main.",
  );
  expect([read(repo, "a.txt"), git(repo, "status", "-s")]).toEqual(["user\nagent\n", ""]);
});

test("landings take turns, and mind where and how the branch is checked out", SLOW, async () => {
  const [repo, side] = [newRepository(), `${scratchFolder()}/side`];
  const [one, two] = [await attemptIn(repo, "echo >one"), await attemptIn(repo, "echo >two")];
  git(repo, "worktree", "add", "-b", "side", side);
  git(repo, "switch", "--detach");
  expect((await failureOf(landAttempt(one.id))).message).toContain("HEAD is detached");
  put(repo, { ".git/worktrees/side/MERGE_HEAD": one.base });
  expect((await failureOf(landAttempt(one.id, { onto: "side" }))).message).toContain("a merge is in progress");
  git(side, "merge", "--abort");
  git(repo, "config", "user.name", "");
  await Promise.all([one, two].map(({ id }) => landAttempt(id, { onto: "side", maxTries: 1 })));
  expect([git(side, "status", "-s"), git(side, "log", "-2", "--format=%an"), existsSync(`${side}/two`)]).toEqual([
    "",
    "hawser\nhawser",
    true,
  ]);
  expect(await landAttempt(one.id, { onto: "main" })).toMatchObject({ checkout: null, paths: ["one"] });
  expect([existsSync(`${repo}/one`), git(repo, "status", "-s")]).toEqual([false, ""]);
});

test("a filter, a hook or a check that a sandboxed agent wrote does not run outside the sandbox", SLOW, async () => {
  vi.stubEnv("HOME", scratchFolder());
  const outside = scratchFolder();
  const repo = newRepository({ "filter.sh": "tr a-z A-Z", ".gitattributes": "*.up filter=up\n" });
  git(repo, "config", "filter.up.smudge", "sh filter.sh");
  git(repo, "config", "filter.up.clean", "sh filter.sh | tr A-Z a-z");
  const work = `echo 'touch ${outside}/ran; tr a-z A-Z' >filter.sh; echo text >new.up`;
  const { id } = await attemptIn(repo, work, { sandbox: "workspace" });
  put(repo, { ".git/hooks/reference-transaction": `#!/bin/sh\ntouch ${outside}/hook` });
  execFileSync("chmod", ["+x", `${repo}/.git/hooks/reference-transaction`]);
  await landAttempt(id, { check: "sh filter.sh" });
  expect([read(repo, "new.up"), readdirSync(outside)]).toEqual(["TEXT\n", []]);
  git(repo, "hash-object", "new.up");
  expect(readdirSync(outside)).toEqual(["ran"]);
});

// A stand-in for git stops at a command, before or after it has run. The test then kills the landing's owner.
const MOVE = "*update-ref*--create-reflog*";
const KILLS = [
  ["while git holds the branch's lock", MOVE, "touch refs/heads/main.lock HEAD.lock", "one\n"],
  ["once the branch has moved", MOVE, '$GIT "$@"', "agent\n"],
  ["while the worktree is made", "*reset*--hard*", ":", "one\n"],
  ["while the index is written", "*--unmerged*", ":", "one\n"],
];
test.each(KILLS.slice(0, process.env.TEST_THOROUGH ? undefined : 2))(
  "a kill %s leaves one whole state",
  SLOW,
  async (_, pattern, first, text) => {
    const repo = newRepository();
    const { id } = await attemptIn(repo, "echo agent >a.txt; rm -r src; mkdir -p x/y; echo >x/y/z");
    const [folder, real] = [scratchFolder(), execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim()];
    const stop = `case "$*" in ${pattern}) ${first}; touch ${folder}/stopped; exec sleep 100;; esac`;
    execFileSync("cp", [standIn(`GIT=${real}`, stop, 'exec $GIT "$@"'), `${folder}/git`]);
    const owner = startProcess([...HAWSER, "agent", "land", id], {
      env: { ...process.env, PATH: `${folder}:${process.env.PATH}` },
    });
    await expect.poll(() => existsSync(`${folder}/stopped`), SLOW).toBe(true);
    process.kill(owner.pid, "SIGKILL");
    await expect.poll(() => readdirSync(`${process.env.HAWSER_HOME}/landings`), SLOW).toEqual([]);
    const hasLanded = text !== "one\n";
    expect([read(repo, "a.txt"), git(repo, "status", "-s", "--ignored"), existsSync(`${repo}/x`)]).toEqual([
      text,
      "",
      hasLanded,
    ]);
    expect((await landAttempt(id)).status).toBe(hasLanded ? "already" : "landed");
    expect([litterIn(repo), worktreeCount(repo)]).toEqual([[], 2]);
  },
);

test("the limits of .worktreeinclude name their flags, and the copy reports its progress", async () => {
  const repo = newRepository({ ".worktreeinclude": "node_modules" });
  put(repo, { "node_modules/a": "1234", "node_modules/b/c": "56" });
  expect((await failureOf(attemptIn(repo, ":", { maxIncludeFiles: 1 }))).message).toContain("--max-include-files");
  const events = [];
  await attemptIn(repo, ":", { onEvent: (event) => event.type === "include" && events.push(event) });
  expect(events).toMatchObject([{ files: 2, totalFiles: 2, bytes: 6, totalBytes: 6 }]);
  const small = await attemptIn(repo, ":", { maxIncludeBytes: 5 }).then(
    () => "cloned",
    ({ message }) => message,
  );
  expect(small).toContain(events[0].cloned ? "cloned" : "--max-include-size");
});
