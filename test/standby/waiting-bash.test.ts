// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are bash's expansions
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createShell } from "../../src/entries/index.js";
import { plan } from "../../src/exec/plan.js";
import { Connection } from "../../src/process/keeper/connection.js";
import { KeeperPool } from "../../src/process/keeper/pool.js";
import { KeeperTree } from "../../src/process/keeper/tree.js";
import { readableCommand } from "../../src/process/program.js";
import { selectBackend } from "../../src/process/select.js";
import { changesNoState } from "../../src/process/stateless.js";
import { viewJobs } from "../../src/process/survey/jobs.js";
import { stopTrees } from "../../src/process/survey/stop.js";
import { survey } from "../../src/process/survey/survey.js";
import { NextBash } from "../../src/shell/next-bash.js";
import { createShell as createHostedShell } from "../support/hosted.js";
import { failureOf, isAlive, pause, scratchFolder, signal } from "../support/outside.js";
import { startOwner } from "../support/owner.js";
import { newWorld } from "../support/sandbox.js";
import { SOON, waitingBash, waitingUnder } from "../support/standby.js";

const BASH = execFileSync("sh", ["-c", "command -v bash"], { encoding: "utf8" }).trim();

const ownJobs = async () => (await viewJobs(process.env.HAWSER_HOME)).filter(({ owner }) => owner.pid === process.pid);

function open(options = {}, create = createShell) {
  const cwd = `${scratchFolder()}/project`;
  fs.mkdirSync(`${cwd}/sub`, { recursive: true });
  const shell = create({ cwd, ...options });
  onTestFinished(() => shell.close());
  const text = async (script: string, more = {}) => (await shell.run(script, more)).output.text;
  /** Runs two scripts, after which a bash waits. */
  async function prime(script = "true") {
    await shell.run("true");
    await shell.run(script);
    return waitingBash();
  }
  return { shell, cwd, text, prime };
}

const SCRIPTS = [
  'echo "$? $_ $0 $# $- $LINENO $SHLVL $BASH_SUBSHELL ${PIPESTATUS[*]} [${REPLY-unset}]"\necho $LINENO',
  'echo "$BASH_EXECUTION_STRING"; echo "$BASH_COMMAND"',
  "env | grep -Ev '^HAWSER_(TREE|GIT_OWN|GIT_EARLIER)='",
  "compgen -v; declare -p | cut -d= -f1; declare -p | grep -c ' SECONDS$'; umask; ulimit -a; hash; dirs",
  "ls /proc/$$/fd; ls /proc/self/fd; readlink /proc/$$/fd/0; cat; grep ^SigCgt /proc/$$/status",
  "grep ^Sig[BI] /proc/self/status",
  "no-such-program; cd nowhere\necho ${missing?}",
  "echo first\nif then",
  "greet() { echo hello; }; set -eu; cd sub; export A=${A-}1; B=2; (exit 4)",
  "echo $?; cd -; greet; echo $A $B $C",
  "sh -c 'kill -KILL $$' 2>/dev/null",
  "kill -TERM $$",
  "ls sub missing 2>&1 | sort",
  "ls >",
  "exec echo replaced",
];

describe.runIf(process.platform === "linux")("a bash that was started ahead of its script", () => {
  const KINDS = [{ state: "exported" }, { state: "full" }, { state: "full", sandbox: "workspace" }] as const;
  test.for(KINDS)("gives the results of a fresh one, with %o", async (kind) => {
    if ("sandbox" in kind) newWorld();
    const { shell, cwd, prime } = open(kind);
    const start = "C=3";
    // The report of a killed child has its pid.
    const seen = ({ output, outcome, shell, warnings }) => [
      // Each sandbox has its own temp folder and proxy.
      output.text.replace(/ +\d+ Killed/, "").replace(/=\/tmp\/hawser[^/\n]*|127\.0\.0\.1:\d+/g, ""),
      outcome,
      shell,
      warnings,
    ];
    const never = vi.spyOn(NextBash.prototype, "startIn").mockReturnValue();
    await using fresh = createShell({ cwd, ...kind });
    await fresh.run(start);
    const expected = [];
    for (const script of SCRIPTS) expected.push(seen(await fresh.run(script)));
    await fresh.close();
    never.mockRestore();

    await prime(start);
    const take = vi.spyOn(KeeperPool.prototype, "take");
    for (const [at, script] of SCRIPTS.entries()) {
      await waitingBash();
      expect(seen(await shell.run(script)), script).toEqual(expected[at]);
    }
    expect(take.mock.calls.filter(([waiter]) => waiter instanceof KeeperTree)).toEqual([]);
  });

  test("uses no CPU, is no job, and starts every clock at the call", async () => {
    const { shell, prime } = open();
    const { pid, parent, command } = await prime();
    const switches = () => [pid, parent].map((id) => fs.readFileSync(`/proc/${id}/status`, "utf8").match(/^vol.*/m)[0]);
    expect([await ownJobs(), readableCommand(command)]).toEqual([[], "bash (a part of the script)"]);
    const before = switches();
    await pause(1100);
    expect(switches()).toEqual(before);

    const calledAt = Date.now();
    const job = shell.start("echo $$ $SECONDS $HAWSER_GIT_OWN $HAWSER_TREE; sleep 60");
    const [bash, seconds, since, trees] = (await job.waitFor({ text: "\n" })).text.trim().split(" ");
    // Bash counts the whole seconds of a clock that may lag a little.
    const secondsBegun = Math.floor(Date.now() / 1000) - Math.floor((calledAt - 20) / 1000);
    const [listed] = await ownJobs();
    const { durationMs } = await job.stop();
    const elapsedMs = Date.now() - calledAt;
    expect([Number(bash), listed.id, listed.marker]).toEqual([pid, job.id, trees.split(":").at(-1)]);
    expect(Number(since)).toBeGreaterThanOrEqual(calledAt);
    expect(Number(seconds)).toBeLessThanOrEqual(secondsBegun);
    for (const ms of [durationMs, listed.ageMs]) expect(ms).toBeLessThan(elapsedMs + 100);
    expect((await job.result).outcome.kind).toBe("stopped");
  });

  test("leaves its job's age and place in the list true, also while the job stops", async () => {
    const { shell, prime } = open();
    const { pid } = await prime();
    await pause(400);
    // A variable that only looks like a keeper's label hides no process.
    const earlier = shell.start(["sh", "-c", "sleep 60 & echo up; wait"], { env: { HAWSER_KEEPS: "w" } });
    await earlier.waitFor({ text: "up" });
    await pause(30);
    const calledAt = Date.now();
    // No bash would wait for a script that spells out `trap`.
    const job = shell.start("tr''ap '' TERM; sleep 60 & echo $$ up; wait");
    expect((await job.waitFor({ text: "up" })).text).toContain(`${pid} up`);
    void job.stop({ graceMs: 60_000 });
    onTestFinished(async () => void (await job.stop({ graceMs: 0 })));
    await expect.poll(async () => (await ownJobs()).find(({ id }) => id === job.id).state, SOON).toBe("stopping");
    const [first, second] = await ownJobs();
    expect([first.id, first.processes.length, second.id]).toEqual([earlier.id, 2, job.id]);
    expect(second.ageMs).toBeLessThan(Date.now() - calledAt + 100);
    signal(pid, "SIGKILL");
    await expect.poll(() => fs.existsSync(`/proc/${pid}`), SOON).toBe(false);
    expect((await ownJobs())[1].ageMs).toBeGreaterThan(second.ageMs / 2);
  });

  test("keeps the timeout, the limits and the checkpoint of its call, and obeys hawser stop", async () => {
    const { shell, prime } = open();
    await prime();
    async function inWaitingBash(script: string, options: object, meanwhile?: (id: string) => Promise<unknown>) {
      const { pid } = await waitingBash();
      const job = shell.start(`echo $$; ${script}`, options);
      await job.waitFor({ text: "\n" });
      await meanwhile?.(job.id);
      const result = await job.result;
      expect([result.output.text.split("\n")[0], isAlive(pid)], script).toEqual([`${pid}`, false]);
      return result;
    }
    expect((await inWaitingBash("sleep 60", { timeoutMs: 300 })).outcome).toEqual({ kind: "timeout" });
    const limited = await inWaitingBash("sleep 60 & sleep 60 & wait", { limits: { processes: 2 } });
    expect(limited.outcome).toEqual({ kind: "limit", limit: "processes" });
    const { changes } = await inWaitingBash("touch new", { checkpoint: true });
    expect(changes).toEqual([{ path: "new", kind: "added" }]);

    const home = process.env.HAWSER_HOME;
    const stop = async (id: string) =>
      stopTrees(
        home,
        (await survey(home)).trees.filter((tree) => tree.id === id),
      );
    expect((await inWaitingBash("sleep 60", {}, stop)).outcome.kind).toBe("stopped");
  });

  test("is not mistaken for a fresh one by a keeper that never started it", async () => {
    const { shell, text } = open();
    const { send } = Connection.prototype;
    let wasDropped = false;
    vi.spyOn(Connection.prototype, "send").mockImplementation(function (this: Connection, frame, onRefused) {
      if (frame.includes("read -u 62")) wasDropped = true;
      else send.call(this, frame, onRefused);
    });
    for (const _ of [1, 2]) await shell.run("true");
    await expect.poll(() => wasDropped, SOON).toBe(true);
    expect(await text("echo ran")).toBe("ran\n");
  });

  test("gives way to a fresh one after a change to its directory, its old directory or bash itself", async () => {
    const bin = scratchFolder();
    vi.stubEnv("PATH", `${bin}:${process.env.PATH}`);
    const { shell, cwd, text, prime } = open();
    await prime();
    fs.renameSync(cwd, `${cwd}.old`);
    fs.mkdirSync(`${cwd}/new/inner`, { recursive: true });
    expect(await text("ls")).toBe("new\n");

    const { pid } = await prime("cd new/inner; cd ..");
    fs.rmdirSync(`${cwd}/new/inner`);
    expect(await text("echo $$")).not.toBe(`${pid}\n`);

    await prime();
    fs.rmdirSync(`${cwd}/new`);
    expect(await failureOf(shell.run("echo ran"))).toMatchObject({ code: "CWD_NOT_FOUND" });

    await prime();
    fs.writeFileSync(`${bin}/bash`, `#!/bin/sh\necho new bash; echo >>${bin}/starts; exec ${BASH} "$@"`, {
      mode: 0o755,
    });
    expect(await text("true")).toBe("new bash\n");
    await pause(100);
    expect(fs.readFileSync(`${bin}/starts`, "utf8")).toBe("\n");
  });

  test("gives way to a fresh one for other options or variables", async () => {
    const { shell, cwd, text, prime } = open();
    const changes: [string, object, string, (() => unknown)?][] = [
      ["pwd", { cwd: "sub" }, `${cwd}/sub\n`],
      ["echo $A", { env: { A: "1" } }, "1\n"],
      ["cat", { stdin: "in" }, "in"],
      ["[ -t 0 ] && echo terminal", { pty: true }, "terminal\n"],
      ["echo out; echo error >&2", { stderr: "separate" }, "out\n"],
      ["echo $W", { wrap: (argv) => ["env", "W=wrapped", ...argv] }, "wrapped\n"],
      ["trap 'echo bye' EXIT", {}, "bye\n"],
      ["echo $LATER", {}, "2\n", () => vi.stubEnv("LATER", "2")],
    ];
    await prime();
    for (const [script, options, expected, change] of changes) {
      const { pid } = await waitingBash();
      change?.();
      expect(await text(script, options), script).toBe(expected);
      await expect.poll(() => isAlive(pid), SOON).toBe(false);
      await shell.run("true");
    }
    const { pid } = await waitingBash();
    const result = await shell.run("echo $$ secret; sleep 60", { redact: ["secret"], idleTimeoutMs: 200 });
    expect([result.output.text.split(" ")[0], result.outcome.kind]).toEqual([`${pid}`, "idle"]);
    expect(result.output.text).not.toContain("secret");
  });

  test("is not started for one script, nor with a variable that makes bash read files at its start", async () => {
    const folder = scratchFolder();
    fs.writeFileSync(`${folder}/env`, `echo >>${folder}/reads`);
    const [single, withFile] = [open(), open({ env: { BASH_ENV: `${folder}/env` } })];
    const withLibraries = open({ env: { LD_LIBRARY_PATH: folder } });
    for (const { shell } of [single, withFile, withFile, withLibraries, withLibraries]) await shell.run("true");
    await pause(100);
    expect([waitingUnder(), fs.readFileSync(`${folder}/reads`, "utf8")]).toEqual([[], "\n\n"]);
  });

  test("can be killed or stopped, as can its keeper, and the next script runs once", async () => {
    const { shell, text, prime } = open();
    await prime();
    const faults = ["SIGKILL", "SIGTERM", "SIGSTOP"].flatMap((name) => [
      [name, "pid"],
      [name, "parent"],
    ]);
    for (const [name, whom] of faults) {
      const bash = await waitingBash();
      signal(bash[whom], name);
      expect(await shell.run("echo >>runs"), `${name} to ${whom}`).toMatchObject({ ok: true, warnings: [] });
      await expect.poll(() => isAlive(bash.pid), SOON).toBe(false);
    }
    expect(await text("wc -l <runs")).toBe(`${faults.length}\n`);
  });

  test("serves one of several calls, also through the host, and ends with its shell", async () => {
    for (const create of [createShell, createHostedShell]) {
      const { shell, text, prime } = open({}, create);
      const { pid } = await prime();
      const pids = (await Promise.all([1, 2, 3].map(() => text("echo $$")))).map(Number);
      expect([pids[0], new Set(pids).size]).toEqual([pid, 3]);
      await waitingBash();
      await shell.close();
      expect(waitingUnder()).toEqual([]);
    }
  });

  test("is one of at most 8, and ends after its time", async () => {
    const bashes = await (await selectBackend()).backend.loadStandbys();
    const models = Array.from({ length: 11 }, () => plan(":", {}, { shell: { cwd: "/", env: {} } }).tree);
    for (const model of models.slice(1)) bashes.add(model, 60_000);
    await expect.poll(() => waitingUnder().length, SOON).toBe(8);
    const earlier = waitingUnder().map(({ pid }) => pid);
    bashes.add(models[0], 50);
    await pause(100);
    await expect.poll(() => waitingUnder().map(({ pid }) => earlier.includes(pid)), SOON).toEqual(Array(7).fill(true));
    await Promise.all(models.map(({ marker }) => bashes.dismiss(marker)));
    expect(waitingUnder()).toEqual([]);
  });

  test.for(["ends", "is killed"])("is gone after its owner %s", async (end) => {
    const owner = startOwner(
      'const shell = createShell(); await shell.run("true"); await shell.run("true"); process.stdin.resume();',
    );
    const { pid } = await waitingBash(owner.pid);
    if (end === "ends") owner.stdin.end();
    else owner.kill("SIGKILL");
    await owner.ended;
    await expect.poll(() => isAlive(pid), SOON).toBe(false);
  });
});

test("bash reports no state only after a script that cannot change any", () => {
  const plain = ["echo hi", "git commit -m 'cd $HOME'", 'npm test 2>&1 | tail -n 5 >"a b" && ls *.ts; ./x <y\n'];
  const others = [
    ...[
      "cd x",
      "ls; cd x",
      "ls && cd x",
      "ls\ncd x",
      "ls | read A",
      "A=1",
      ">x cd y",
      "2>x cd y",
      "'cd' x",
      "\\cd x",
      "c? x",
    ],
    ...["echo ${A:=1}", 'echo "$((A=1))"', "echo $[A=1]", "echo {A}>x", "f() { :; }", "printf -v A 1", "time cd x"],
    ...[
      "test -v 'a[A=1]'",
      ". ./x",
      "ls & cd x",
      "ls # '\ncd x #'",
      "cat <<E\nx\nE",
      "echo \\'; cd x; echo \\'",
      "! cd x",
    ],
  ];
  expect([...plain, ...others].filter((script) => changesNoState(script, []))).toEqual(plain);
  for (const entry of ["BASH_ENV=x", "BASH_FUNC_ls%%=() { cd x; }"]) expect(changesNoState("ls", [entry])).toBe(false);
  const builtins = execFileSync(BASH, ["-c", "compgen -b -k"], { encoding: "utf8" }).trim().split("\n");
  expect(builtins.filter((name) => changesNoState(`${name} x`, []))).toEqual(["echo", "false", "true"]);
});

test("in a full state, a plain command that is a function or an alias still changes the state", async () => {
  const { shell, cwd } = open({ state: "full" });
  await shell.run("enter() { cd sub; }; alias leave='cd ..'");
  expect([(await shell.run("enter")).shell.cwd, (await shell.run("leave")).shell.cwd]).toEqual([`${cwd}/sub`, cwd]);
});

test("a plain first script gives the shell's directory its usual spelling", async () => {
  const { cwd } = open();
  for (const spelling of [`${cwd}/sub/..`, `${cwd}/`, `${cwd}/.`]) {
    await using shell = createShell({ cwd: spelling });
    expect((await shell.run("ls")).shell).toEqual({ cwd, stateCaptured: true });
  }
});
