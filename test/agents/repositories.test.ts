import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { diffAttempt, discardAttempt, getAttempt, landAttempt, listAttempts } from "../../src/entries/agents.js";
import { runPipeline } from "../../src/entries/pipelines.js";
import { attemptIn, commitFiles, doing, git, newRepository, put, SAYS, standIn } from "../support/agents.js";
import { hawser, hawserJson } from "../support/jobs.js";
import { failureOf, scratchFolder } from "../support/outside.js";
import { CLI, quoted } from "../support/owner.js";

const read = ({ worktree }, name) => readFileSync(`${worktree}/${name}`, "utf8");
const warning = (code, pattern) => [{ code, message: expect.stringMatching(pattern) }];

function encrypted() {
  const repo = newRepository();
  git(repo, "crypt", "init");
  commitFiles(repo, { ".gitattributes": "secret filter=git-crypt\n", secret: "old\n" }, "crypt");
  return repo;
}

test("a hook that fails is a warning, also when the agent fails, and what it wrote is not the agent's", async () => {
  const repo = newRepository();
  put(repo, { ".git/hooks/post-checkout": "#!/bin/sh\ntouch half; echo no hunter2 >&2; exit 3\n" });
  chmodSync(`${repo}/.git/hooks/post-checkout`, 0o755);
  const expected = warning("HOOK_FAILED", /post-checkout hook exited with 3.*no \[redacted\]$/);
  const done = await attemptIn(repo, "test -e half", { redact: ["hunter2"] });
  expect([done.state, done.warnings, (await getAttempt(done.id)).warnings]).toEqual(["removed", expected, expected]);
  const failing = standIn(SAYS.claude.fail("no"));
  const { code, stderr } = await hawser(["agent", "--with", "claude", "--repo", repo, "--bin", failing, "go"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("post-checkout hook exited with 3")]);
});

test("a hook in the folder that core.hooksPath names is run, and its edit is not the agent's", async () => {
  const repo = newRepository();
  put(repo, { ".git/mine/post-checkout": "#!/bin/sh\necho hook >a.txt\n" });
  chmodSync(`${repo}/.git/mine/post-checkout`, 0o755);
  git(repo, "config", "core.hooksPath", `${repo}/.git/mine`);
  const done = await attemptIn(repo, ":", { keep: true });
  expect([read(done, "a.txt"), String(await diffAttempt(done.id))]).toEqual(["hook\n", ""]);
});

test("a file that git takes for changed right after a checkout is not the agent's", async () => {
  const repo = newRepository({ "dos.txt": "a\r\n" });
  put(repo, { ".git/info/attributes": "dos.txt text\n" });
  const { id } = await attemptIn(repo, "echo mine >a.txt");
  expect(String(await diffAttempt(id, { stat: true }))).toMatch(/^ a.txt .*\n 1 file changed/);
});

test("an attempt that does nothing runs few git commands, and reads the files only once", async () => {
  const [repo, trace] = [newRepository(), `${scratchFolder()}/trace`];
  await hawser(["agent", "--with", "claude", "--repo", repo, "--bin", doing(), "go"], { GIT_TRACE: trace });
  const commands = readFileSync(trace, "utf8").match(/(?<=built-in: git )\S+/g);
  expect(commands.filter((name) => name === "status").length).toBe(1);
  expect(commands.length).toBeLessThanOrEqual(28);
});

test("a hook that refuses every change of a ref stops the agent's commit, and not the attempt", async () => {
  const repo = newRepository();
  put(repo, { ".git/hooks/reference-transaction": "#!/bin/sh\nexit 1\n" });
  chmodSync(`${repo}/.git/hooks/reference-transaction`, 0o755);
  const { id, commits } = await attemptIn(repo, "echo mine >a.txt; git commit -am mine");
  expect([commits, git(repo, "show", `${(await discardAttempt(id)).savedRef}:a.txt`)]).toEqual([0, "mine"]);
});

test("hooks that are in an ignored folder are reported as missing", async () => {
  const repo = newRepository();
  put(repo, { "dist/hooks/pre-commit": "" });
  git(repo, "config", "core.hooksPath", "dist/hooks");
  expect((await attemptIn(repo)).warnings).toEqual(warning("HOOK_FAILED", /lacks dist\/hooks/));
});

test("an unlocked git-crypt repository is readable, commits encrypted, and keeps its key", async () => {
  const repo = encrypted();
  const done = await attemptIn(repo, "cat secret >seen.log; echo new >secret; git commit -qam new; git crypt lock");
  expect([read(done, "seen.log"), done.commits]).toEqual(["old\n", 1]);
  expect(git(repo, "cat-file", "blob", `${done.branch}:secret`)).toMatch(/^\0GITCRYPT/);
  await discardAttempt(done.id);
  expect(existsSync(`${repo}/.git/git-crypt/keys/default`)).toBe(true);
});

test("an uncommitted change to a git-crypt file applies to the checkout, and is saved encrypted", async () => {
  const repo = encrypted();
  const { id } = await attemptIn(repo, "echo hunter2 >secret");
  const { savedRef } = await discardAttempt(id);
  expect(git(repo, "log", "--patch", "--text", "--no-textconv", "-m", savedRef)).not.toContain("hunter2");
  execFileSync("git", ["apply"], { cwd: repo, input: await diffAttempt(id) });
  expect(readFileSync(`${repo}/secret`, "utf8")).toBe("hunter2\n");
});

test.each([
  ["is locked", (repo) => git(repo, "crypt", "lock"), /filter git-crypt is not set up.*1 file .*: secret/],
  ["has lost its key", (repo) => rmSync(`${repo}/.git/git-crypt`, { recursive: true }), /Unable to open key file/],
])("a git-crypt repository that %s gets an attempt, and a warning", async (_, arrange, pattern) => {
  const repo = encrypted();
  arrange(repo);
  const done = await attemptIn(repo, "echo mine >a.txt");
  expect([done.warnings, read(done, "secret").slice(1, 9)]).toEqual([warning("FILTER_FAILED", pattern), "GITCRYPT"]);
  expect(String(await diffAttempt(done.id, { stat: true }))).toMatch(/^ a.txt .*\n 1 file changed/);
  expect(git(repo, "show", `${(await discardAttempt(done.id)).savedRef}:a.txt`)).toBe("mine");
});

test("Git LFS files have their contents, or a warning says that they do not", async () => {
  const repo = newRepository();
  git(repo, "lfs", "install", "--local");
  commitFiles(repo, { ".gitattributes": "*.bin filter=lfs -text\n", "big.bin": "large" }, "lfs");
  const whole = await attemptIn(repo, ":", { keep: true });
  expect([read(whole, "big.bin"), whole.warnings, whole.reasons.length]).toEqual(["large", [], 1]);
  rmSync(`${repo}/.git/lfs/objects`, { recursive: true });
  const partial = await attemptIn(repo, ":", { keep: true });
  expect([read(partial, "big.bin"), partial.warnings]).toEqual([
    expect.stringMatching(/^version /),
    warning("FILTER_FAILED", /big\.bin/),
  ]);
});

test("a filter that fails without being required is reported", async () => {
  const repo = newRepository({ ".gitattributes": "a.txt filter=bad\n" });
  git(repo, "config", "filter.bad.smudge", "false");
  expect((await attemptIn(repo)).warnings).toEqual(warning("FILTER_FAILED", /a\.txt/));
});

test("an empty submodule and a sparse checkout are reported, unless the set-up fills them", async () => {
  const repo = newRepository();
  git(repo, "-c", "protocol.file.allow=always", "submodule", "add", newRepository(), "sub");
  git(repo, "commit", "-m", "sub");
  git(repo, "sparse-checkout", "set", "other");
  const sparse = await attemptIn(repo, "echo mine >a.txt");
  expect(sparse.warnings).toEqual([
    ...warning("SUBMODULE_MISSING", /1 empty submodule: sub/),
    ...warning("SPARSE_CHECKOUT", /1 file: src\/b.txt/),
  ]);
  expect(String(await diffAttempt(sparse.id, { stat: true }))).toMatch(/^ a.txt .*\n 1 file changed/);
  const setup = "git sparse-checkout disable; git -c protocol.file.allow=always submodule update --init";
  expect([(await attemptIn(repo, ":", { setup })).warnings, existsSync(`${repo}/src`)]).toEqual([[], false]);
});

test.each([
  ["git status; git -C sub log", "removed"],
  ["echo x >sub/a.txt", "kept"],
  ["git -C sub branch mine", "kept"],
])("after `%s`, a worktree whose set-up checked a submodule out is %s", async (script, state) => {
  const repo = newRepository();
  git(repo, "-c", "protocol.file.allow=always", "submodule", "add", newRepository(), "sub");
  git(repo, "commit", "-m", "sub");
  const setup = "git -c protocol.file.allow=always submodule update --init";
  const attempt = await attemptIn(repo, script, { setup });
  expect([attempt.state, (await landAttempt(attempt.id)).warnings]).toEqual([
    state,
    state === "kept" ? warning("WORK_LEFT_OUT", /1 submodule: sub/) : [],
  ]);
  // An edit during the check may be a person's.
  if (script.startsWith("echo")) expect((await attemptIn(repo, ":", { setup, check: script })).state).toBe("kept");
});

test("an attempt on the workspace of a pipeline's step is refused", async () => {
  const run = quoted([process.execPath, CLI, "agent", "--with", "claude", "--bin", doing("touch n"), "go"]);
  const { steps } = await runPipeline({ repo: newRepository(), steps: [{ name: "a", run }] });
  expect(steps[0].attempts[0]).toMatchObject({ exitCode: 125, output: expect.stringMatching(/pipeline's workspace/) });
  expect(await listAttempts()).toEqual([]);
});

test.each([
  ["deleted", () => {}],
  ["replaced", (repo) => git("/", "init", repo)],
])(
  "an attempt whose repository was %s is discarded only with force, which says what it dropped",
  async (how, after) => {
    const repo = newRepository();
    const { id, worktree } = await attemptIn(repo, "touch n");
    rmSync(repo, { recursive: true });
    after(repo);
    if (how === "deleted") {
      const advice = `is gone. Put that back, or copy the files that you need and then run: hawser agent discard --force ${id}`;
      expect((await failureOf(diffAttempt(id))).message).toContain(advice);
      expect((await getAttempt(id)).reasons[0].message).toContain(advice);
      expect((await hawserJson(["reconcile"])).attempts[0].reason).toContain(advice);
    }
    expect([(await failureOf(discardAttempt(id))).code, existsSync(worktree)]).toEqual(["WOULD_LOSE_WORK", true]);
    const { state, warnings } = await discardAttempt(id, { force: true });
    expect([state, warnings, existsSync(worktree)]).toEqual([
      "discarded",
      warning("WORK_NOT_SAVED", /not saved/),
      false,
    ]);
  },
);
