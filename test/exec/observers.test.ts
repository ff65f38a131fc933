import { AsyncLocalStorage } from "node:async_hooks";
import { existsSync, promises as fs } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { runInNewContext } from "node:vm";
import { describe, expect, test, vi } from "vitest";
import { run } from "../../src/entries/index.js";
import { blockEventLoop, newMarker, scratchFolder, stateFiles } from "../support/outside.js";
import { inOwner, startOwner } from "../support/owner.js";

const never = () => new Promise(() => {});
const outcomeOf = (promise) =>
  promise.then(
    () => "resolved",
    (reason) => ({ reason }),
  );
// biome-ignore lint/suspicious/noThenProperty: an odd thenable is the point
const thenable = (then) => Object.defineProperty({}, "then", then);

test("calls come one at a time and in order, and all have settled by the result", async () => {
  let [active, most, seen] = [0, 0, ""];
  const observe = async (change) => {
    most = Math.max(most, ++active);
    await sleep(2);
    change();
    active--;
  };
  await run("seq 300000", { onBytes: () => observe(() => {}), onOutput: (text) => observe(() => (seen += text)) });
  expect([most, active]).toEqual([1, 0]);
  expect(seen === Array.from({ length: 3e5 }, (_, index) => `${index + 1}\n`).join("")).toBe(true);
});

test("each call names its stream", async () => {
  const calls = [];
  const onOutput = (...call) => calls.push(call) && sleep(400);
  await run("echo a; sleep 0.1; echo b >&2; sleep 0.1; echo c", { stderr: "separate", onOutput });
  expect(calls).toEqual([
    ["a\n", "stdout"],
    ["b\n", "stderr"],
    ["c\n", "stdout"],
  ]);
});

test("a slow observer holds the command up, so nothing piles up", async () => {
  const done = `${scratchFolder()}/done`;
  let [finishedEarly, largest] = [undefined, 0];
  const onBytes = async ({ length }) => {
    largest = Math.max(largest, length);
    finishedEarly ??= await sleep(500).then(() => existsSync(done));
  };
  await run(`head -c 5000000 /dev/zero; touch ${done}`, { onBytes });
  expect(finishedEarly).toBe(false);
  expect(largest).toBeLessThan(2_000_000);
});

test("an observer runs in its caller's async context", async () => {
  const [storage, seen] = [new AsyncLocalStorage(), []];
  for (const name of ["a", "b"])
    await storage.run(name, () => run("echo", { onOutput: () => seen.push(storage.getStore()) }));
  expect(seen).toEqual(["a", "b"]);
});

describe.each([
  ["an error", new Error("no")],
  ["a string", "no"],
  ["undefined", undefined],
  ["null", null],
  ["an error of another realm", runInNewContext("new Error('no')")],
  ["an object that cannot be looked at", new Proxy({}, { get: () => expect.unreachable() })],
])("failing with %s", (_, value) => {
  const fail = () => {
    throw value;
  };

  test.each([
    ["thrown", fail],
    ["rejected", async () => fail()],
    ["from a thenable's getter", () => thenable({ get: fail })],
    [
      "from a thenable that calls back twice",
      () => thenable({ value: (resolve, reject) => [reject(value), resolve()] }),
    ],
  ])("%s stops the tree and rejects with that value", async (_, observer) => {
    const marker = newMarker();
    const onOutput = vi.fn(() => {});
    const script = `trap 'echo more' TERM; ${marker.sleep} & sleep 0.02; printf x; wait`;
    const { reason } = await outcomeOf(
      run(script, { onOutput: () => onOutput() ?? observer() }).then(expect.unreachable),
    );
    expect(reason === value).toBe(true);
    expect([onOutput.mock.calls.length, marker.pids()]).toEqual([1, []]);
  });
});

test.each(["onOutput", "onBytes"])("a failure of %s removes the spill file", async (name) => {
  const observer = () => stateFiles().length > 0 && Promise.reject("no");
  await expect(run("yes", { [name]: observer })).rejects.toBe("no");
  expect(stateFiles()).toEqual([]);
});

test.each([
  ["exited", "seq 20000", {}],
  ["timed out", "seq 20000; sleep 30", { timeoutMs: 200 }],
])("a failure after the command has %s still rejects, and removes the spill file", async (_, script, options) => {
  const onOutput = () => sleep(600).then(() => Promise.reject(undefined));
  expect(await outcomeOf(run(script, { ...options, onOutput, keepSpill: true }))).toStrictEqual({ reason: undefined });
  expect(stateFiles()).toEqual([]);
});

test("when cleanup fails too, both failures come, the first cause first", async () => {
  vi.spyOn(fs, "unlink").mockRejectedValue(Object.assign(new Error("busy"), { code: "EBUSY" }));
  const { reason } = await outcomeOf(
    run("yes", { onOutput: () => stateFiles().length > 0 && Promise.reject("first") }),
  );
  expect(reason).toBeInstanceOf(AggregateError);
  expect(reason.errors).toMatchObject(["first", { code: "CLEANUP_FAILED", path: stateFiles()[0] }]);
});

test.each(["echo x; SLEEP", "echo x"])("a call that never settles during `%s` is OBSERVER_TIMEOUT", async (script) => {
  const marker = newMarker();
  const result = run(script.replace("SLEEP", marker.sleep), { onOutput: never, observerTimeoutMs: 200 });
  await expect(result).rejects.toMatchObject({ code: "OBSERVER_TIMEOUT" });
  expect(marker.pids()).toEqual([]);
});

test("a stalled event loop is not the observer's timeout", async () => {
  const onOutput = async () => {
    await sleep(1);
    blockEventLoop(1200);
    await sleep(20);
  };
  expect((await run("echo", { onOutput, observerTimeoutMs: 1000 })).ok).toBe(true);
});

test("a rejection after the timeout becomes a process warning", async () => {
  const body = `const onOutput = () => new Promise((_, reject) => setTimeout(reject, 600, "too late"));
    print(await run("echo", { onOutput, observerTimeoutMs: 100 }).catch(({ code }) => code))`;
  const { code, stdout, stderr } = await startOwner(body).ended;
  expect([code, stdout]).toEqual([0, '"OBSERVER_TIMEOUT"\n']);
  expect(stderr).toMatch(/\[OBSERVER_FAILED_LATE\] HawserWarning: .*too late/);
});

test("abort never waits for an observer, and its later failure goes to the sink", async () => {
  const body = `const codes = []; configure({ onWarning: ({ code }) => codes.push(code) });
    let reject; const onOutput = () => new Promise((_, fail) => { reject = fail; setTimeout(() => controller.abort(), 100); });
    const controller = new AbortController();
    const { outcome, warnings } = await run("yes", { onOutput, observerTimeoutMs: Infinity, signal: controller.signal });
    reject("late"); setTimeout(() => print([outcome.kind, warnings[0].code, codes]), 20)`;
  expect(await inOwner(body)).toEqual(["aborted", "OBSERVER_ABANDONED", ["OBSERVER_FAILED_LATE"]]);
});

test("the application's own unhandled rejection still surfaces, and no handler is installed", async () => {
  const body = `const before = process.eventNames().length; await run("echo", { onOutput: () => Promise.reject(1) }).catch(() => {});
    print(process.eventNames().length - before); Promise.reject(new Error("mine"))`;
  expect(await startOwner(body).ended).toMatchObject({
    code: 1,
    stdout: "0\n",
    stderr: expect.stringContaining("mine"),
  });
});

test("nothing keeps a script alive after its command", async () => {
  const body = `const long = 600000;
    await run("seq 100000", { timeoutMs: long, idleTimeoutMs: long, graceMs: long, drainMs: long, observerTimeoutMs: long, stdin: "x", onOutput: async () => {} });
    print(process.getActiveResourcesInfo().includes("Timeout"))`;
  expect(await inOwner(body)).toBe(false);
});
