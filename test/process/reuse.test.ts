// A keeper takes another command after a quick one. A busy machine makes few commands quick, so each test tries until one was.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { createShell, run, start } from "../../src/entries/index.js";
import { Frame } from "../../src/process/keeper/frames.js";
import { KeeperTree } from "../../src/process/keeper/tree.js";
import { stopTrees } from "../../src/process/survey/stop.js";
import { survey } from "../../src/process/survey/survey.js";
import { blockEventLoop, isAlive, newMarker, parentOf, pause, scratchFolder, signal } from "../support/outside.js";

const keeperIn = ({ output }) => Number.parseInt(output.text, 10);

/** Resolves to both results, once both commands had one keeper. Each script's output is preceded by that keeper's pid. */
async function inOneKeeper(first, second, [firstOptions, secondOptions] = []) {
  for (;;) {
    const before = await run(`echo $PPID; ${first}`, firstOptions);
    if (before.durationMs > 20) continue;
    const after = await run(`echo $PPID; ${second}`, secondOptions);
    if (keeperIn(before) === keeperIn(after)) return [before, after];
  }
}

const waitingKeeper = async (options = {}) => {
  for (;;) {
    const keeper = keeperIn(await run("echo $PPID", options));
    await pause(50);
    if (isAlive(keeper)) return keeper;
  }
};

test("nothing of a command reaches the next one in its keeper", async () => {
  const look = "pwd; umask; echo =$SECRET; cat; ls /proc/$$/fd";
  const expected = (await run(look)).output.text;
  const options = { cwd: scratchFolder(), env: { SECRET: "x" }, stdin: "unread".repeat(9000), stderr: "separate" };
  const [, after] = await inOneKeeper("umask 077; echo late >&2; exit 3", look, [options]);
  expect(after).toMatchObject({ ok: true, output: { text: `${keeperIn(after)}\n${expected}` }, warnings: [] });
});

test("CPU time and peak memory are each command's own", async () => {
  const [before, after] = await inOneKeeper("exec dd if=/dev/zero of=/dev/null bs=8M count=1", ":");
  expect(after.peakMemoryBytes).toBeLessThan(before.peakMemoryBytes);
  expect(after.cpuMs).toBeLessThan(after.durationMs + 2);
});

test("the next command has its own deadline, and its leftovers are stopped", async () => {
  const marker = newMarker();
  const options = [{ timeoutMs: 50 }, { timeoutMs: 1500 }];
  const [, after] = await inOneKeeper(":", `setsid ${marker.sleep} & sleep 0.1; echo alive; wait`, options);
  expect(after).toMatchObject({ outcome: { kind: "timeout" }, output: { text: `${keeperIn(after)}\nalive\n` } });
  expect(marker.pids()).toEqual([]);
});

test("a stop, a question and input that come too late for a command miss the next one", async () => {
  for (let shared = 0; shared < 2; ) {
    await waitingKeeper();
    const job = start("echo $PPID", { interactive: true });
    blockEventLoop(60);
    const late = Promise.allSettled([job.write("late\n"), job.signal("SIGTERM"), job.stop()]);
    const before = await job.result;
    const after = await run("echo $PPID; cat; sleep 0.05", { stdin: "own\n" });
    await late;
    expect(after).toMatchObject({ ok: true, output: { text: `${keeperIn(after)}\nown\n` } });
    if (keeperIn(before) === keeperIn(after)) shared++;
  }
});

test("a waiting keeper names no job, and holds no pipe or state", async () => {
  await using shell = createShell();
  let keeper = 0;
  do {
    keeper = keeperIn(await shell.run("echo $PPID", { stdin: "unread" }));
    await pause(50);
  } while (!isAlive(keeper));
  expect(/HAWSER_KEEPS=_+\0/.test(readFileSync(`/proc/${keeper}/environ`, "latin1"))).toBe(true);
  const held = readdirSync(`/proc/${keeper}/fd`).map((fd) => readlinkSync(`/proc/${keeper}/fd/${fd}`));
  expect(held.join()).not.toMatch(/memfd|pipe/);
});

test("a stop from outside that comes after a quick command misses the next one", async () => {
  const marker = newMarker();
  const [{ output }, job] = await (async () => {
    for (;;) {
      const before = await run("echo $PPID $HAWSER_TREE");
      const job = start(`exec ${marker.sleep}`);
      if (parentOf(await marker.running()) === keeperIn(before)) return [before, job];
      await job.stop();
    }
  })();
  const home = process.env.HAWSER_HOME;
  const found = (await survey(home)).trees.find(({ id }) => id === job.id);
  // As a look during the quick command would have found it.
  await stopTrees(home, [{ ...found, marker: output.text.trim().split(/[ :]/).at(-1) }]);
  await pause(100);
  expect(marker.pids()).toHaveLength(1);
  await job.stop();
});

test("a waiting keeper that is killed lends no other tree its last grace period", async () => {
  const marker = newMarker();
  const result = run(`trap '' TERM; exec ${marker.sleep}`, { graceMs: 500 });
  const keepers = [parentOf(await marker.running()), await waitingKeeper({ graceMs: 60_000 })];
  for (const keeper of keepers) signal(keeper, "SIGKILL");
  expect((await result).warnings).toMatchObject([{ code: "KEEPER_LOST" }]);
});

test("a keeper ends with a command that was not quick", async () => {
  const keeper = keeperIn(await run("echo $PPID; sleep 0.05"));
  await expect.poll(() => isAlive(keeper)).toBe(false);
});

test.each(["SIGTERM", "SIGKILL", "SIGPWR"])("after %s to a waiting keeper, a command runs once", async (name) => {
  const [keeper, folder] = [await waitingKeeper(), scratchFolder()];
  signal(keeper, name);
  blockEventLoop(50);
  expect(await run("echo x >> count", { cwd: folder })).toMatchObject({ ok: true, warnings: [] });
  expect(readFileSync(`${folder}/count`, "utf8")).toBe("x\n");
});

test("a report that a busy owner has yet to read outlasts the launcher", async () => {
  for (let round = 0; round < 5; round++) {
    const launcher = parentOf(await waitingKeeper());
    const [folder, controller] = [scratchFolder(), new AbortController()];
    const result = run("echo $$ > pid; exit 7", { cwd: folder, signal: controller.signal });
    while (readdirSync(folder).length === 0 || isAlive(Number(readFileSync(`${folder}/pid`, "utf8") || process.pid)));
    blockEventLoop(50);
    signal(launcher, "SIGKILL");
    blockEventLoop(50);
    controller.abort();
    expect(await result).toMatchObject({ outcome: { kind: "exit", code: 7 }, warnings: [] });
  }
});

test("a keeper reports each command's start time as /proc shows it", async () => {
  const { onFrame } = KeeperTree.prototype;
  const started = vi.spyOn(KeeperTree.prototype, "onFrame");
  const reported = new Map();
  started.mockImplementation(function (type, payload) {
    if (type === Frame.started) reported.set(payload.rest().readDoubleLE(0), payload.rest().readDoubleLE(8));
    return onFrame.call(this, type, payload);
  });
  onTestFinished(() => started.mockRestore());
  for (let count = 0; count < 60; count++) {
    const fields = (await run(["cat", "/proc/self/stat"])).output.text.split(" ");
    expect(reported.get(Number(fields[0]))).toBe(Number(fields[21]));
  }
});
