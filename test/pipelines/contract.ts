// What both engines must do. Attempts are counted by the steps themselves, and by the git server.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import * as pipelines from "../../src/entries/pipelines.js";
import { doing, git, newRepository, put, SAYS, standIn } from "../support/agents.js";
import { startGitServer } from "../support/git-server.js";
import { failureOf, newMarker, parentOf, scratchFolder, signal } from "../support/outside.js";
import { codesOf, newStore, newTally, workspacesIn } from "../support/pipelines.js";
import { flowContract } from "./flow-contract.js";
import { lineMergeContract } from "./line-merge-contract.js";

export const TOKEN = "tok_5ecret/value+1";
const LOSE_ONCE = '[ "$n" -gt 1 ] || { rm -rf "$PWD"; exit 0; }';
const SLOW = { timeout: 60_000 };

/** `engine()` gives `{ where, home, history, defaults }`. Its steps run with TEST_TOKEN and TEST_TOKEN_COPY set to TOKEN. */
export function contract(engine) {
  let count = 0;
  const newId = () => `run-${process.pid}-${++count}`;
  const run = (definition, options = {}) =>
    pipelines.runPipeline(
      { backoff: "10ms", repo: definition.repo ?? newRepository(), ...engine().defaults?.(), ...definition },
      { ...engine().where, ...options },
    );
  const logsOf = async (id, options = {}) => {
    let text = "";
    for await (const { bytes } of pipelines.readLogs(id, { ...engine().where, ...options })) text += Buffer.from(bytes);
    return text;
  };

  flowContract({ engine, run, logsOf, newId });

  test(
    "the install, scripts and agents obey the sandbox, and a step that passes a limit is not retried",
    SLOW,
    async () => {
      const [outside, allowed] = [scratchFolder(), scratchFolder()];
      const touch = (name) => `touch ${outside}/${name} ${allowed}/${name} ${name} 2>/dev/null; true`;
      const steps = [
        { name: "script", run: touch("script") },
        { name: "agent", agent: { with: "claude", prompt: "go", bin: doing(touch("agent")) } },
        { name: "narrow", run: `cat a.txt; ${touch("narrow")}`, sandbox: "read-only" },
        { name: "many", run: "ls; for n in 1 2 3 4 5 6 7 8 9; do sleep 10 & done; wait", limits: { processes: 5 } },
      ];
      const sandbox = { extends: "workspace", filesystem: { allowWrite: [allowed] } };
      const result = await run({ sandbox, install: touch("install"), steps });
      expect(codesOf(result.steps)).toEqual({
        script: ["ok"],
        agent: ["ok"],
        narrow: ["ok"],
        many: ["LIMIT_EXCEEDED"],
      });
      expect([result.status, result.error.message]).toEqual([
        "failed",
        "The command had more than 5 processes, and was killed. The setting is limits.processes.",
      ]);
      expect([readdirSync(outside), readdirSync(allowed)]).toEqual([[], ["agent", "install", "script"]]);
      expect(await logsOf(result.id, { step: "many" })).toMatch(/^a.txt\nagent\ninstall\nscript\nsrc\n/);
      const message = `The sandbox refused writing ${outside}/script. Only the user can allow that, with allowWrite ${outside}.`;
      expect(await logsOf(result.id, { step: "script" })).toBe(`hawser: ${message}\n`);
      expect(result.warnings).toContainEqual({ code: "SANDBOX_REFUSED", step: "script", message });
      expect((await pipelines.listRuns(engine().where)).map(({ id }) => id)).toContain(result.id);

      await run({ steps: steps.slice(0, 1) });
      expect(readdirSync(outside)).toEqual(["script"]);
    },
  );

  test("steps share a workspace, and the changes come back as a patch and a branch", SLOW, async () => {
    const [repo, tally] = [newRepository(), newTally()];
    put(repo, { "a.txt": "the user's own\n" });
    const before = [git(repo, "rev-parse", "HEAD"), git(repo, "status", "-s"), git(repo, "count-objects")];
    const result = await run({
      repo,
      install: `${tally.mark("install")}; echo lock >from-install; git -C ${repo} branch -f moved $(git -C ${repo} commit-tree -m x HEAD^{tree})`,
      ref: git(repo, "branch", "moved") || "moved",
      env: { A: "1" },
      steps: [
        { name: "fix", agent: { with: "claude", prompt: "fix", bin: doing("echo fixed >>a.txt; rm src/b.txt") } },
        { name: "build", run: `${tally.mark("at")}; mkdir dist; cp a.txt dist/; touch x.log`, outputs: ["dist"] },
        { name: "test", run: `${tally.mark("at")}; ls x.log; cat dist/a.txt; echo $A$B $HAWSER_STEP`, env: { B: "2" } },
      ],
    });
    expect(result).toMatchObject({ ok: true, status: "passed", commit: before[0], changed: true, costUsd: 0.25 });
    expect(result.steps.map(({ changed }) => changed)).toEqual([true, true, false]);
    expect([tally.counts("install"), new Set(tally.places("at")).size, workspacesIn(engine().home)]).toEqual([
      [1],
      1,
      [],
    ]);
    expect(await logsOf(result.id, { step: "test" })).toBe("x.log\none\nfixed\n12 test\n");
    expect(await pipelines.getRun(result.id, engine().where)).toEqual(result);

    expect((await pipelines.runPatch(result.id)).toString().match(/^diff.*/gm)).toEqual([
      "diff --git a/a.txt b/a.txt",
      "diff --git a/src/b.txt b/src/b.txt",
    ]);
    await pipelines.runBranch(result.id, "result");
    expect([git(repo, "show", "result:a.txt"), git(repo, "rev-parse", "result^")]).toEqual(["one\nfixed", before[0]]);
    expect([git(repo, "rev-parse", "HEAD"), git(repo, "status", "-s")]).toEqual(before.slice(0, 2));
    expect((await failureOf(pipelines.runBranch(result.id, "main"))).message).toMatch(/already/);
  });

  test.each([
    ["an exit code", { run: "echo timed out: no such directory, 503, ECONNRESET; exit 1" }, "COMMAND_FAILED"],
    ["a missing command", { run: "no-such-command" }, "COMMAND_FAILED"],
    ["a timeout", { run: "sleep 60", timeout: "300ms" }, "STEP_TIMEOUT"],
  ])("%s fails the run, is not retried, and skips the rest", SLOW, async (_, step, code) => {
    const tally = newTally();
    const steps = [
      { ...step, name: "one", run: `${tally.mark("one")}; echo tried >>a.txt; ${step.run}` },
      { name: "two", run: tally.mark("two") },
    ];
    const result = await run({ steps });
    expect(result).toMatchObject({ status: "failed", error: { code, step: "one" }, changed: false });
    expect([tally.counts("one", "two"), result.steps[1].status]).toEqual([[1, 0], "skipped"]);
    expect((await pipelines.runPatch(result.id, { step: "one" })).toString()).toContain("+tried");
  });

  test("a failed agent fails the run, and a missing agent is an error", SLOW, async () => {
    const withAgent = (bin) => run({ steps: [{ name: "fix", agent: { with: "claude", prompt: "fix", bin } }] });
    const [failed, missing] = [await withAgent(standIn(SAYS.claude.fail("no"))), await withAgent("/nowhere/claude")];
    expect([failed.status, codesOf(failed.steps), failed.costUsd]).toEqual(["failed", { fix: ["AGENT_FAILED"] }, 0.25]);
    expect([missing.status, codesOf(missing.steps)]).toEqual(["error", { fix: ["COMMAND_NOT_FOUND"] }]);
  });

  test.each([
    ["and exits with 0", 'rm -rf "$PWD"'],
    ["and exits with 1", 'rm -rf "$PWD"; exit 1'],
    ["and is made again", 'rm -rf "$PWD"; mkdir "$PWD"; git init -q "$PWD"'],
    ["slowly", '(sleep 0.1; rm -rf "$PWD") & rm a.txt; trap "" TERM; exit 1'],
  ])("a workspace that vanishes %s is lost, four times", SLOW, async (_, script) => {
    const tally = newTally();
    const repo = newRepository({}, "request-timeout");
    const result = await run({ repo, steps: [{ name: "s", run: `${tally.mark("s")}; ${script}` }] });
    expect([result.status, tally.counts("s")]).toEqual(["error", [4]]);
    expect(codesOf(result.steps).s).toEqual(Array(4).fill("WORKSPACE_LOST"));
  });

  test("retries and retryOn change that, and a retry starts from the tree that the step first saw", SLOW, async () => {
    const tally = newTally();
    const flaky = `${tally.mark("flaky")}; ls junk junk.log && exit 9; touch junk junk.log; echo x >>a.txt; [ $n = 3 ]`;
    const result = await run({
      retries: 2,
      steps: [
        { name: "flaky", run: flaky, retryOn: ["COMMAND_FAILED"] },
        { name: "once", run: "[ $(wc -l <a.txt) = 2 ]" },
        { name: "lost", run: `${tally.mark("lost")}; rm -rf "$PWD"`, retryOn: [] },
      ],
    });
    expect(result.steps[0].attempts.map(({ exitCode }) => exitCode)).toEqual([1, 1, 0]);
    expect([tally.counts("flaky", "lost"), codesOf(result.steps).once]).toEqual([[3, 1], ["ok"]]);
  });

  test("a rebuild restores all that the steps made, whatever they did with git", SLOW, async () => {
    const tally = newTally();
    const everything =
      "(find . -name .git -prune -o ! -name x.log -printf '%p %y %m %l\\n' -type f -exec cksum {} +) | sort";
    const result = await run({
      install: `${tally.mark("install")}; mkdir vendor node_modules && echo $RANDOM$n >vendor/v; cat a.txt >node_modules/seen; mkdir dist; touch dist/stale`,
      steps: [
        {
          name: "fix",
          run: `echo new >a.txt; cat a.txt >node_modules/seen; chmod +x a.txt; ln -s a.txt link; rm -r src; echo f >src; touch $'\\xff\\n x' x.log
            git update-index --assume-unchanged a.txt; echo hidden >>.git/info/exclude; touch hidden; mkdir -p empty/inner
            git init -q nested; echo n >nested/file`,
        },
        {
          name: "build",
          run: `rm dist/stale; git init -q dist/deep; echo b >dist/deep/b; ${everything} >${tally.folder}/before`,
          outputs: ["dist", "nothing"],
        },
        { name: "test", run: `${tally.mark("test")}; ${LOSE_ONCE}; ${everything} >${tally.folder}/after` },
      ],
    });
    expect([result.status, tally.counts("install", "test")]).toEqual(["passed", [2, 2]]);
    expect(readFileSync(`${tally.folder}/after`, "latin1")).toBe(readFileSync(`${tally.folder}/before`, "latin1"));
    expect(result.warnings.filter(({ step }) => step)).toMatchObject([
      { code: "OUTPUT_MISSING", step: "build" },
      { code: "FILES_NOT_RESTORED", step: "test", message: expect.stringContaining(": node_modules/, x.log.") },
    ]);
  });

  test("a change that keeps the file's size and time is found", SLOW, async () => {
    const sly = "cp -p a.txt was.log; echo ONE >a.txt; touch -r was.log a.txt";
    const result = await run({
      steps: [
        { name: "idle", run: "true" },
        { name: "sly", run: sly },
      ],
    });
    expect(result.steps.map(({ changed }) => changed)).toEqual([false, true]);
  });

  test("a change of line endings is a change, and the patch follows the repository's rules", SLOW, async () => {
    const [repo, tally] = [
      newRepository({ ".gitattributes": "* text=auto\n*.bat eol=crlf\n", "x.bat": "a\n" }),
      newTally(),
    ];
    const steps = [
      { name: "touch", run: "touch x.bat" },
      { name: "fix", run: "printf 'one\\r\\n' >a.txt; printf 'b\\r\\n' >>x.bat" },
      { name: "test", run: `${tally.mark("test")}; ${LOSE_ONCE}; [ $(cat a.txt x.bat | wc -c) = 11 ]` },
    ];
    const result = await run({ repo, steps });
    expect([result.status, result.steps.map(({ changed }) => changed)]).toEqual(["passed", [false, true, false]]);
    expect((await pipelines.runPatch(result.id)).toString()).toMatch(/^diff --git a\/x.bat.* a\n\+b\n$/s);
  });

  test("a step that fails after ignored files were lost is an error, even if it runs later", SLOW, async () => {
    const install = "mkdir node_modules; touch node_modules/dep .env";
    const after = (script, outputs = []) => {
      const lose = { name: "lose", run: `${newTally().mark("s")}; ${LOSE_ONCE}` };
      return run({ install, steps: [{ name: "build", run: script, outputs }, lose, { name: "test", run: "false" }] });
    };
    const [two, deep] = ["mkdir dist; touch dist/a dist/b", "mkdir -p p/x/dist; touch p/x/dist/a"];
    const runs = [
      after(two),
      after(two, ["dist/a"]),
      after("rm .env"),
      after("echo x >.env"),
      after(two, ["dist/"]),
      after(deep, ["p/*/dist"]),
    ];
    const codes = (await Promise.all(runs)).map(({ error }) => error.code);
    expect(codes).toEqual([...Array(4).fill("FILES_NOT_RESTORED"), "COMMAND_FAILED", "COMMAND_FAILED"]);
  });

  test("a step's own git works in a new workspace, even of a shallow clone, and cannot push to it", SLOW, async () => {
    const [origin, folder] = [newRepository(), scratchFolder()];
    git(origin, "commit", "--allow-empty", "-m", "second");
    git(folder, "clone", "--depth=1", `file://${origin}`, "shallow");
    const steps = [
      {
        name: "clean",
        run: "git diff-index --quiet HEAD && git log && ! git push origin HEAD:refs/heads/x && touch added",
      },
      { parallel: [{ name: "untracked", run: "git status -s | grep -Fx '?? added'" }] },
    ];
    expect((await run({ repo: `${folder}/shallow`, steps })).error).toBe(null);
  });

  test("what the install made in a group's outputs is no step's change", SLOW, async () => {
    const parallel = [
      { name: "a", run: "echo new >dist/m; rm dist/old", outputs: ["dist"] },
      { name: "b", run: "touch dist/b", outputs: ["dist"] },
    ];
    const check = { name: "check", run: "grep new dist/m && ls dist/b dist/same && ! ls dist/old" };
    const install = "mkdir dist; echo $RANDOM | tee dist/m dist/old dist/same";
    expect((await run({ install, steps: [{ parallel }, check] })).error).toBe(null);
  });

  test("a store that cannot be written to is found before any step", SLOW, async () => {
    const [server, tally] = [await startGitServer(), newTally()];
    server.spoil = ({ url }) => (url.includes("receive-pack") ? 403 : undefined);
    const result = await run({ snapshots: server.serve("store.git"), steps: [{ name: "s", run: tally.mark("s") }] });
    expect([result.error.code, tally.counts("s")]).toEqual(["CHECKOUT_PERMANENT", [0]]);
  });

  test("a token from a command is kept from the steps too", SLOW, async () => {
    const [server, tally] = [await startGitServer(), newTally()];
    put(tally.folder, { token: TOKEN });
    const show = `cat ${tally.folder}/token`;
    const steps = [
      { name: "s", run: `env | grep -c tok_5; ${show}` },
      { name: "t", run: `${show}; false`, repair: { run: `echo "$HAWSER_FAILED_OUTPUT" | rev; ${show}; false` } },
    ];
    const result = await run({
      repo: server.serve("app.git", newRepository()),
      token: { command: "printenv TEST_TOKEN" },
      steps,
    });
    expect(result.steps[0].attempts[0].output).toBe("0\n[redacted]");
    expect(result.steps[1].repairs[0].attempts[0].output).toContain("]detcader[\n[redacted]");
    expect(`${JSON.stringify(result)}${await engine().history(result.id)}`).not.toContain(TOKEN);
  });

  test("a run can be cancelled while it waits to retry", SLOW, async () => {
    const [server, controller] = [await startGitServer(), new AbortController()];
    server.spoil = () => 503;
    const onEvent = ({ step }) => step?.attempts[0]?.error && controller.abort();
    const definition = { repo: server.url("app.git"), backoff: "5m", steps: [{ name: "s", run: "true" }] };
    expect((await run(definition, { onEvent, signal: controller.signal })).status).toBe("cancelled");
  });

  test("a change inside a submodule is restored too", SLOW, async () => {
    const [repo, tally] = [newRepository(), newTally()];
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", newRepository(), "sub");
    git(repo, "commit", "-m", "sub");
    const result = await run({
      repo,
      install: "git -c protocol.file.allow=always submodule update --init",
      steps: [
        { name: "fix", run: "echo changed >sub/a.txt" },
        { name: "test", run: `${tally.mark("test")}; ${LOSE_ONCE}; grep changed sub/a.txt` },
      ],
    });
    expect([codesOf(result.steps), result.changed]).toEqual([{ fix: ["ok"], test: ["WORKSPACE_LOST", "ok"] }, false]);
  });

  test.each([
    ["a file is changed", (place) => put(place, { "a.txt": "two\n" })],
    ["the install is gone", (place) => rmSync(`${place}/node_modules`, { recursive: true })],
    ["only .git is left", (place) => execFileSync("bash", ["-c", "rm -r ./*"], { cwd: place })],
    ["all of it is gone", (place) => rmSync(place, { recursive: true })],
  ])("a workspace in which %s between two steps is made again", SLOW, async (_, spoil) => {
    const tally = newTally();
    const running = run({
      install: `${tally.mark("install")}; mkdir node_modules; touch node_modules/dep`,
      steps: [
        { name: "fix", run: `${tally.mark("fix")}; echo fixed >a.txt` },
        {
          parallel: [
            { name: "wait", run: `${tally.mark("wait")}; until [ -e ${tally.folder}/go ]; do sleep 0.05; done` },
          ],
        },
        { name: "test", run: "grep fixed a.txt && ls node_modules/dep src/b.txt" },
      ],
    });
    await expect.poll(() => tally.counts("wait"), SLOW).toEqual([1]);
    spoil(tally.places("fix")[0]);
    put(tally.folder, { go: "" });
    expect([codesOf((await running).steps).test, tally.counts("install", "fix")]).toEqual([["ok"], [3, 1]]);
  });

  test("without its snapshot, a step never runs on the unmodified code", SLOW, async () => {
    const [store, tally] = [newStore(), newTally()];
    const result = await run({
      snapshots: store,
      steps: [
        { name: "break", run: "echo broken >a.txt" },
        {
          name: "test",
          run: `${tally.mark("test")}; git -C ${store} for-each-ref --format="delete %(refname)" | git -C ${store} update-ref --stdin; ${LOSE_ONCE}; grep one a.txt`,
        },
      ],
    });
    expect([result.status, result.error.code, tally.counts("test")]).toEqual(["error", "WORKSPACE_LOST", [1]]);
  });

  test("a step whose snapshot cannot be saved is not done", SLOW, async () => {
    const [store, tally] = [newStore(), newTally()];
    const steps = [
      { name: "fix", run: `echo x >a.txt; rm -rf ${store}` },
      { name: "test", run: tally.mark("test") },
    ];
    const result = await run({ snapshots: store, steps });
    expect([result.status, result.error.code, tally.counts("test")]).toEqual(["error", "SNAPSHOT_FAILED", [0]]);
  });

  test("only the first install can fail the run, and an install's time does not count for the step", SLOW, async () => {
    const tally = newTally();
    const first = await run({ install: `${tally.mark("first")}; exit 1`, steps: [{ name: "s", run: "true" }] });
    expect([first.status, first.error.code, tally.counts("first")]).toEqual(["failed", "INSTALL_FAILED", [1]]);
    const later = await run({
      install: `${tally.mark("later")}; case $n in 2) exit 1;; 3) sleep 2.2;; esac`,
      steps: [{ name: "s", run: `${tally.mark("s")}; ${LOSE_ONCE}`, timeout: "2s" }],
    });
    expect(codesOf(later.steps).s).toEqual(["WORKSPACE_LOST", "WORKSPACE_LOST", "ok"]);
  });

  test("what is missing or refused is permanent, and fails at once", SLOW, async () => {
    const [server, repo] = [await startGitServer(), newRepository()];
    const url = server.serve("app.git", repo);
    const [steps, noCommit] = [[{ name: "s", run: "true" }], "1".repeat(40)];
    const missing = [
      { repo: "/nowhere/503-timeout" },
      { repo: scratchFolder() },
      { repo, ref: "nope" },
      { repo, ref: noCommit },
      { repo: server.url("other.git") },
      { repo: url, ref: "nope" },
      { repo: url, ref: noCommit },
      { repo: url, snapshots: server.url("other.git") },
    ];
    const results = await Promise.all(missing.map((source) => run({ ...source, steps })));
    server.accepts = () => false;
    results.push(await run({ repo: url, steps }), await run({ repo: url, token: { env: "TEST_TOKEN" }, steps }));
    const seen = results.map(({ status, setup }) => [
      status,
      Object.values(codesOf(setup))
        .flat()
        .filter((code) => code !== "ok"),
    ]);
    expect(seen).toEqual(Array(10).fill(["error", ["CHECKOUT_PERMANENT"]]));
  });

  test.each([503, 429, "drop", "hang"])("%s is transient, at the start and in a rebuild", SLOW, async (fault) => {
    const [server, tally] = [await startGitServer(), newTally()];
    const repo = server.serve("app.git", newRepository());
    const seen = new Map();
    const onEvent = ({ step }) => step && seen.set(step.name, step.attempts);
    const hasFailed = (name) => seen.get(name)?.some(({ error }) => error?.code === "CHECKOUT_TRANSIENT");
    // After the login, so that the first 401 is there to be mistaken for a refusal.
    server.accepts = (token) => token === TOKEN;
    server.spoil = () => (!hasFailed("(pin)") || (tally.counts("s")[0] > 0 && !hasFailed("s")) ? fault : undefined);
    const steps = [{ name: "s", run: `${tally.mark("s")}; ${LOSE_ONCE}` }];
    const result = await run(
      { repo, token: { env: "TEST_TOKEN" }, checkoutTimeout: "3s", backoff: "600ms", steps },
      { onEvent },
    );
    const codes = codesOf([...result.setup, ...result.steps]);
    expect([[...new Set(codes["(pin)"])], [...new Set(codes.s)], tally.counts("s")]).toEqual([
      ["CHECKOUT_TRANSIENT", "ok"],
      ["WORKSPACE_LOST", "CHECKOUT_TRANSIENT", "ok"],
      [2],
    ]);
  });

  test("a server that stays down is asked four times", SLOW, async () => {
    const server = await startGitServer();
    let requests = 0;
    server.spoil = () => ++requests && 503;
    const result = await run({ repo: server.url("app.git"), steps: [{ name: "s", run: "true" }] });
    expect([result.status, result.error.code, requests]).toEqual(["error", "CHECKOUT_TRANSIENT", 4]);
  });

  test("the token reaches git, and nothing else", SLOW, async () => {
    const [server, tally] = [await startGitServer(), newTally()];
    const [repo, snapshots] = [server.serve("app.git", newRepository()), server.serve("store.git")];
    const commandLines = [];
    server.accepts = (token) => {
      commandLines.push(execFileSync("ps", ["-eww", "-o", "args"], { encoding: "utf8" }));
      return token === TOKEN;
    };
    const search = `env | grep -c tok_5; git config -l | grep -c tok_5; grep -rl tok_5 ..; echo x >>a.txt`;
    const steps = [{ name: "s", run: `${search}; cat ${tally.folder}/token; ${tally.mark("s")}; ${LOSE_ONCE}` }];
    put(tally.folder, { token: `${TOKEN}\n` });
    const result = await run({ repo, snapshots, token: { env: "TEST_TOKEN" }, steps });
    expect([result.status, result.steps[0].attempts[1].output]).toEqual(["passed", "0\n0\n[redacted]\n"]);
    const stored = execFileSync("bash", [
      "-c",
      'grep -rlF "$@"; true',
      "-",
      TOKEN,
      engine().home,
      process.env.HAWSER_HOME,
    ]);
    const places = [
      stored,
      await engine().history(result.id),
      git(`${server.root}/store.git`, "log", "--all", "-p"),
      ...commandLines,
    ];
    expect(places.filter((text) => text.includes(TOKEN))).toEqual([]);
    expect(stored.toString()).toBe("");
  });

  test("a token in git's config fails that attempt, and its warning stays", SLOW, async () => {
    const [server, tally] = [await startGitServer(), newTally()];
    const repo = server.serve("app.git", newRepository());
    server.accepts = (token) => token?.startsWith("fresh-token-");
    // The second token is the first checkout's. Its command stands in for a tool that writes it into the config.
    const leak = `git config -f ${engine().home}/workspaces/*/checkout/.git/config remote.x.url https://u:fresh-token-2@host/`;
    const command = `${tally.mark("token")}; [ $n != 2 ] || ${leak}; echo fresh-token-$n`;
    const warnings = [];
    const onEvent = ({ warning }) => warning?.step && warnings.push(warning.code);
    const result = await run(
      {
        repo,
        token: { command: command.replace("https://u:fresh-token-2", "https://u:fresh-token-$n") },
        steps: [{ name: "s", run: "! git config remote.x.url" }],
      },
      { onEvent },
    );
    expect([result.status, codesOf(result.setup)["(install)"], warnings]).toEqual([
      "passed",
      ["CHECKOUT_TRANSIENT", "ok"],
      ["TOKEN_LEAKED"],
    ]);
    expect(result.warnings.at(-1)).toMatchObject({
      code: "TOKEN_LEAKED",
      message: expect.stringContaining("remote.x.url"),
    });
    expect([...new Set(server.tokens)]).toEqual(["fresh-token-1", "fresh-token-2", "fresh-token-3"]);
    const log = await logsOf(result.id);
    expect([
      log.includes("was found in git's config"),
      `${log}${JSON.stringify(result)}`.includes("fresh-token-"),
    ]).toEqual([true, false]);
  });

  test("a group runs all of its steps, each in its own workspace, so many at a time", SLOW, async () => {
    const tally = newTally();
    const step = (name, end = "true") => ({
      name,
      run: `${tally.mark("at")}; grep fixed a.txt; echo + >>${tally.folder}/changes; until [ $(wc -l <${tally.folder}/at) -ge 2 ]; do sleep 0.05; done; sleep 0.3; echo - >>${tally.folder}/changes; ${end}`,
    });
    const result = await run({
      steps: [
        { name: "fix", run: "echo fixed >a.txt" },
        { parallel: [step("a", "exit 1"), step("b"), step("c"), step("d")], concurrency: 2 },
        { name: "after", run: "true" },
      ],
    });
    expect(result.steps.map(({ status }) => status)).toEqual([
      "passed",
      "failed",
      "passed",
      "passed",
      "passed",
      "skipped",
    ]);
    let now = 0;
    const most = Math.max(...tally.places("changes").map((sign) => (sign === "+" ? ++now : --now)));
    expect([most, new Set(tally.places("at")).size, workspacesIn(engine().home)]).toEqual([2, 4, []]);
  });

  test("the changes of a group's steps are put together, unless they collide", SLOW, async () => {
    const group = (a, b) => ({
      parallel: [
        { name: "a", run: a },
        { name: "b", run: b, outputs: ["dist"] },
        { name: "c", run: "true" },
      ],
    });
    const check = { name: "check", run: "grep A a.txt && ls B dist/out && ! ls src/b.txt" };
    const merged = await run({
      steps: [group("echo A >a.txt; rm src/b.txt", "touch B; mkdir dist; touch dist/out"), check],
    });
    expect([merged.status, (await pipelines.runPatch(merged.id)).toString().match(/^diff/gm).length]).toEqual([
      "passed",
      3,
    ]);
    for (const [a, b] of [
      ["echo A >a.txt", "echo B >a.txt"],
      ["touch n", "mkdir n; echo 1 >n/f"],
    ]) {
      expect((await run({ steps: [group(a, b), check] })).error.code).toBe("MERGE_CONFLICT");
    }
  });

  lineMergeContract(run);

  test("a running run can be listed, shown, followed and cancelled, which stops its tree", SLOW, async () => {
    const [marker, id, { where }] = [newMarker(), newId(), engine()];
    const steps = [
      { name: "hang", run: `echo working; setsid ${marker.sleep} & wait` },
      { name: "next", run: "true" },
    ];
    const running = run({ steps }, { id });
    await expect.poll(marker.pids, SLOW).toHaveLength(1);
    const following = logsOf(id, { follow: true });
    await expect
      .poll(async () => (await pipelines.getRun(id, where)).steps[0])
      .toMatchObject({ status: "running", attempts: [{ output: "working\n" }] });
    await expect
      .poll(() => pipelines.listRuns(where))
      .toContainEqual(expect.objectContaining({ id, status: "running" }));
    expect((await failureOf(run({ steps }, { id }))).code).toBe("RUN_EXISTS");

    expect([(await pipelines.cancelRun(id, where)).status, marker.pids()]).toEqual(["cancelled", []]);
    const result = await running;
    expect([result.steps.map(({ status }) => status), workspacesIn(engine().home)]).toEqual([
      ["cancelled", "skipped"],
      [],
    ]);
    expect(await following).toMatch(/^working\n/);
  });

  test("a step whose keeper is killed has lost its worker, and is tried again", SLOW, async () => {
    const [marker, tally] = [newMarker(), newTally()];
    const running = run({ steps: [{ name: "s", run: `${tally.mark("s")}; [ $n = 2 ] || exec ${marker.sleep}` }] });
    await expect.poll(marker.pids, SLOW).toHaveLength(1);
    signal(parentOf(marker.pids()[0]), "SIGKILL");
    expect([codesOf((await running).steps).s, marker.pids()]).toEqual([["WORKER_LOST", "ok"], []]);
  });

  test("pruning removes a run's record, logs and snapshots, and leaves newer runs", SLOW, async () => {
    const store = newStore();
    const make = () => run({ snapshots: store, steps: [{ name: "s", run: "echo x | tee a.txt" }] });
    const [old, other] = [await make(), await make()];
    const refs = () => git(store, "for-each-ref").split("\n").filter(Boolean).length;
    expect([await pipelines.pruneRuns(), refs()]).toEqual([[], 2]);
    expect([await pipelines.pruneRuns({ ids: [old.id] }), refs()]).toEqual([[{ id: old.id, action: "pruned" }], 1]);
    expect((await pipelines.listRuns()).map(({ id }) => id)).toEqual([other.id]);
    await pipelines.pruneRuns({ olderThanMs: 0 });
    const files = execFileSync("find", [process.env.HAWSER_HOME, "-path", "*/pipelines/*"], { encoding: "utf8" });
    expect([refs(), files, existsSync(store)]).toEqual([0, "", true]);
  });
}
