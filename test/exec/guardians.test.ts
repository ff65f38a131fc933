import { existsSync, readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { run } from "../../src/entries/index.js";
import { Waker } from "../../src/process/keeper/waker.js";
import {
  descendantsOf,
  isAlive,
  newMarker,
  parentOf,
  processes,
  scratchFolder,
  signal,
  stateFiles,
} from "../support/outside.js";
import { BACK_END, inOwner, js, ownerArgv, quoted, startOwner } from "../support/owner.js";

const guardianOf = (owner) =>
  processes().find(({ parent, command }) => parent === owner && command.startsWith("hawser-"))?.pid;

describe.runIf(BACK_END === "keeper")("the keeper and the launcher", () => {
  async function startTree(options = {}, daemon = "env -i setsid") {
    const [root, orphan] = [newMarker(), newMarker()];
    const result = run(`echo before; (${daemon} ${orphan.sleep} &); exec env -i ${root.sleep}`, options);
    await orphan.running();
    const keeper = parentOf(await root.running());
    return { result, keeper, launcher: parentOf(keeper), left: () => [...root.pids(), ...orphan.pids()] };
  }

  test.each([
    ["keeper", "SIGKILL", "KEEPER_LOST"],
    ["keeper", "SIGTERM", "KEEPER_LOST"],
    ["launcher", "SIGKILL", "LAUNCHER_LOST"],
  ])("a %s that gets %s leaks nothing, is reported, and the next command works", async (victim, name, code) => {
    const tree = await startTree();
    signal(tree[victim], name);
    const result = await tree.result;
    expect(tree.left()).toEqual([]);
    expect(result).toMatchObject({
      ok: false,
      outcome: { kind: "lost" },
      output: { text: "before\n" },
      warnings: [{ code }],
    });
    expect((await run("echo next")).output.text).toBe("next\n");
  });

  test("when both are killed, the owner finishes the job and says what it cannot be sure of", async () => {
    const tree = await startTree({}, "setsid");
    signal(tree.launcher, "SIGSTOP");
    signal(tree.keeper, "SIGKILL");
    signal(tree.launcher, "SIGKILL");
    const { outcome, warnings } = await tree.result;
    expect(tree.left()).toEqual([]);
    expect([outcome.kind, ...warnings.map(({ code }) => code)]).toEqual(["lost", "KEEPER_LOST", "CLEANUP_UNCONFIRMED"]);
    expect((await run("true")).ok).toBe(true);
  });

  test("a killed keeper takes no other command with it", async () => {
    const controller = new AbortController();
    const [doomed, spared] = [await startTree(), await startTree({ signal: controller.signal })];
    signal(doomed.keeper, "SIGKILL");
    await doomed.result;
    expect(spared.left()).toHaveLength(2);
    controller.abort();
    expect((await spared.result).outcome).toEqual({ kind: "aborted" });
  });

  test("a keeper killed during a stop leaves the first cause standing", async () => {
    const script = "trap 'kill -KILL $PPID' TERM; while :; do sleep 30 & wait; done";
    const result = await run(script, { timeoutMs: 300, graceMs: 200 });
    expect(result).toMatchObject({ outcome: { kind: "timeout" }, warnings: [{ code: "KEEPER_LOST" }] });
  });

  test("a stopped keeper still holds its deadline", async () => {
    const result = await run("kill -STOP $PPID; sleep 30", { timeoutMs: 200 });
    expect(result).toMatchObject({ outcome: { kind: "timeout" }, warnings: [] });
  });

  test("a stopped launcher is woken", async () => {
    await run("true");
    signal(guardianOf(process.pid), "SIGSTOP");
    const results = await Promise.all([run("true"), run("true"), run("true")]);
    expect(results.map(({ ok }) => ok)).toEqual([true, true, true]);
  });

  test("a keeper that nobody wakes delays a timeout only by a bound", async () => {
    const waking = vi.spyOn(Waker.prototype, "add").mockImplementation(() => {});
    onTestFinished(() => waking.mockRestore());
    const tree = await startTree({ timeoutMs: 1500, graceMs: 0 });
    signal(tree.launcher, "SIGSTOP");
    signal(tree.keeper, "SIGSTOP");
    expect((await tree.result).outcome).toEqual({ kind: "timeout" });
    expect(tree.left()).toEqual([]);
  });

  test("a command runs exactly once when the waiting keeper and the launcher died unnoticed", async () => {
    await Promise.all([run("sleep 0.05"), run("sleep 0.05")]); // uses up the keepers of quick commands
    const launcher = guardianOf(process.pid);
    await expect.poll(() => descendantsOf(launcher)).toHaveLength(1);
    const [spare] = descendantsOf(launcher);
    signal(launcher, "SIGKILL");
    while (isAlive(spare.pid));
    expect((await run("echo once")).output.text).toBe("once\n");
  });

  test.runIf(process.getuid() === 0)(
    "an owner that has dropped its rights does not keep them through its launcher",
    async () => {
      const body = `await run("true"); process.chdir("/"); process.setgid(65534); process.setuid(65534);
      print(await run("id -u; id -g").then(({ output }) => output.text, ({ code }) => code))`;
      // The checkout may be out of that user's reach, and then no launcher starts.
      expect(["65534\n65534\n", "SPAWN_FAILED"]).toContain(await inOwner(body));
    },
  );
});

test("a killed launcher or watchdog is replaced, so a later kill of the owner still leaves nothing", async () => {
  const owner = startOwner(`print((await run("seq 100000")).output.path); process.stdin.resume()`);
  await expect.poll(owner.printed).toContain(".log");
  const first = guardianOf(owner.pid);
  signal(first, "SIGKILL");
  await expect.poll(() => guardianOf(owner.pid) ?? first).not.toBe(first);
  await new Promise((resolve) => setTimeout(resolve, 100));
  expect(existsSync(JSON.parse(owner.printed()))).toBe(true);
  owner.kill("SIGKILL");
  await expect.poll(() => stateFiles()).toEqual([]);
});

describe.each(["keeper", "portable"])("hawser on the %s back end inside hawser", (inner) => {
  const env = { HAWSER_CONTAINMENT: inner };

  test("leaves no leftovers and no files", async () => {
    const result = await run(ownerArgv(`print((await run("seq 100000")).output.truncated)`), { env });
    expect(result).toMatchObject({ ok: true, output: { text: "true\n" }, leftovers: [], drainCut: false });
    expect(stateFiles()).toEqual([]);
  });

  test("takes its files and its trees with it when it has to be killed", async () => {
    const [marker, controller] = [newMarker(), new AbortController()];
    const body = `process.on("SIGTERM", () => {}); await run("seq 100000"); await run(${js(`trap '' TERM; setsid ${marker.sleep} & wait`)})`;
    const result = run(quoted(ownerArgv(body)), { env, signal: controller.signal, graceMs: 100 });
    await marker.running();
    expect(stateFiles()).toHaveLength(1);
    controller.abort();
    expect(await result).toMatchObject({ outcome: { kind: "aborted" }, leftovers: [], warnings: [] });
    expect([...marker.pids(), ...stateFiles()]).toEqual([]);
  });
});

test("many commands leave no descriptor and no process", async () => {
  const body = `
    import { readdirSync } from "node:fs";
    async function after(count) {
      for (let i = 0; i < count; i++) await Promise.allSettled([run("cat", { stdin: "x" }), run(["no-such-program"]), run("true", { stderr: "separate" })]);
      await Promise.all([run("sleep 0.05"), run("sleep 0.05")]); // after which exactly one keeper waits
      await new Promise((resolve) => setTimeout(resolve, 300));
      return readdirSync("/proc/self/fd").length;
    }
    print([await after(1), await after(30)]); process.stdin.resume()`;
  const owner = startOwner(body);
  await expect.poll(owner.printed).toContain("]");
  const [before, after] = JSON.parse(owner.printed());
  expect(after).toBe(before);
  expect(descendantsOf(owner.pid)).toHaveLength(BACK_END === "keeper" ? 2 : 1);
});

test.runIf(BACK_END === "keeper")(
  "a kept tree's keeper, killed with another, shelters none of the other's processes",
  async () => {
    for (let round = 0; round < 4; round++) {
      const [kept, doomed] = [newMarker(), newMarker()];
      const { output } = await run(`echo $PPID; ${kept.sleep} >/dev/null 2>&1 &`, { leftovers: "keep" });
      const result = run(`exec ${doomed.sleep}`);
      await kept.running();
      const keepers = [Number(output.text), parentOf(await doomed.running())];
      for (const keeper of round % 2 ? keepers : keepers.reverse()) signal(keeper, "SIGKILL");
      await result;
      expect([kept.pids().length, doomed.pids()]).toEqual([1, []]);
    }
  },
);

test("a trap under an inner keeper gets one SIGTERM, and runs to its end", async () => {
  const [marker, controller, cwd] = [newMarker(), new AbortController(), scratchFolder()];
  const slowExit = `process.on("SIGTERM", () => setTimeout(process.exit, 100));`;
  const inner = ownerArgv(
    `${slowExit} await run("trap 'echo start >>log; sleep 0.5 && echo end >>log' TERM; ${marker.sleep} & wait")`,
  );
  const result = run(inner, { cwd, env: { HAWSER_CONTAINMENT: "keeper" }, signal: controller.signal });
  await marker.running();
  controller.abort();
  await result;
  expect(readFileSync(`${cwd}/log`, "utf8")).toBe("start\nend\n");
});

test("what an inner hawser keeps ends with the outer tree, without waiting out the grace", async () => {
  const marker = newMarker();
  const inner = ownerArgv(`await run("${marker.sleep} >/dev/null 2>&1 &", { leftovers: "keep" })`);
  const { leftovers } = await run(inner, { env: { HAWSER_CONTAINMENT: "keeper" }, graceMs: 600_000 });
  expect([leftovers.map(({ command }) => command), marker.pids()]).toEqual([[marker.sleep], []]);
});

test("a timeout stops the tree although the owner is out of descriptors", async () => {
  const marker = newMarker();
  const body = `import { openSync } from "node:fs"; let up; const ready = new Promise((resolve) => (up = resolve));
    const result = run("echo; ${marker.sleep}", { timeoutMs: 1000, onOutput: () => up() }); await ready; process.stdin.resume(); print("up");
    try { for (;;) openSync("/dev/null"); } catch {} print((await result).outcome)`;
  const owner = startOwner(body, { wrapper: ["bash", "-c", 'ulimit -n 100; exec "$@"', "-"] });
  await expect.poll(owner.printed).toContain("timeout");
  await expect.poll(marker.pids).toEqual([]);
});
