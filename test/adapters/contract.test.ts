import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { descendantsOf, isAlive, newMarker, scratchFolder, stateFiles } from "../support/outside.js";
import { can, inOwner, js, LIBRARY, startOwner } from "../support/owner.js";
import { SEAMS } from "./seams.js";

const never = () => new Promise(() => {});
const failureOf = (promise) => promise.then(expect.unreachable, (reason) => ({ reason }));
const ESCAPES = [
  "setsid SLEEP &",
  "(trap '' TERM; nohup SLEEP >/dev/null 2>&1 &)",
  ...(can("findsEveryOrphan") ? ["(env -i setsid SLEEP <&- >&- 2>&- &)"] : []),
];

describe.each(Object.keys(SEAMS))("%s", (name) => {
  const seam = SEAMS[name];
  const prelude = `import { SEAMS } from ${js(new URL("seams.js", import.meta.url))}; const { open } = SEAMS[${js(name)}];`;
  function open(options = {}) {
    const tool = seam.open({ graceMs: 100, ...options });
    onTestFinished(tool.close);
    return tool;
  }

  test("an observer's calls come one at a time and in order, and all have settled by the end", async () => {
    let [active, most, seen] = [0, 0, ""];
    const observer = async (text) => {
      most = Math.max(most, ++active);
      await sleep(2);
      seen += text;
      active--;
    };
    expect([await open({ observer }).call("seq 200000; exit 3"), most, active]).toEqual([3, 1, 0]);
    expect(seen === Array.from({ length: 2e5 }, (_, index) => `${index + 1}\n`).join("")).toBe(true);
  });

  test("a slow observer holds the command up", async () => {
    const done = `${scratchFolder()}/done`;
    let finishedEarly: Promise<boolean> | undefined;
    const observer = () => (finishedEarly ??= sleep(500).then(() => existsSync(done)));
    expect(await open({ observer }).call(`head -c 5000000 /dev/zero; touch ${done}`)).toBe(0);
    expect([await finishedEarly, existsSync(done)]).toEqual([false, true]);
  });

  describe.each([new Error("no"), undefined])("an observer that fails with %s", (value) => {
    const fail = () => {
      throw value;
    };
    test.each([
      ["throwing", fail],
      ["rejecting", () => sleep(5).then(fail)],
    ])("by %s stops the tree, leaves no file and is the call's failure", async (_, failing) => {
      const [marker, observer] = [newMarker(), vi.fn(failing)];
      const script = `setsid ${marker.sleep} & until grep -q ^sleep /proc/$!/comm; do :; done; yes`;
      const { reason } = await failureOf(open({ observer }).call(script));
      expect(reason).toBe(value);
      expect([observer.mock.calls.length, marker.pids(), stateFiles()]).toEqual([1, [], []]);
    });
  });

  test("a rejection after the command has exited is still the call's failure, and never unhandled", async () => {
    const body = `${prelude} const observer = () => new Promise((_, reject) => setTimeout(reject, 200, "late"));
      print(await open({ observer }).call("echo x").catch((reason) => reason))`;
    expect(await inOwner(body)).toBe("late");
  });

  test("an observer that never settles is OBSERVER_TIMEOUT, of the library's own error class", async () => {
    const marker = newMarker();
    const { reason } = await failureOf(open({ observer: never, observerTimeoutMs: 200 }).call(`echo; ${marker.sleep}`));
    expect(reason).toBeInstanceOf((await import(LIBRARY)).HawserError);
    expect([reason.code, marker.pids()]).toEqual(["OBSERVER_TIMEOUT", []]);
  });

  test("an abort never waits for an observer", async () => {
    const controller = new AbortController();
    const observer = () => sleep(50).then(() => controller.abort() ?? never());
    const tool = open({ observer, observerTimeoutMs: Infinity });
    expect(await tool.call("yes", { signal: controller.signal })).toBe(seam.aborted);
  });

  test("a call that is already aborted starts nothing", async () => {
    const file = `${scratchFolder()}/ran`;
    expect(await open().call(`touch ${file}`, { signal: AbortSignal.abort() })).toBe(seam.aborted);
    expect(existsSync(file)).toBe(false);
  });

  test("a wrong option is refused before any call", async () => {
    for (const options of [{ graceMs: -1 }, { grace: 1 }]) {
      await expect(async () => seam.open(options).call("true")).rejects.toMatchObject({ code: "INVALID_OPTION" });
    }
  });

  describe.each(ESCAPES)("%s", (way) => {
    function setUp() {
      const marker = newMarker();
      return { marker, script: way.replace("SLEEP", marker.sleep) };
    }

    test("is gone after a timeout", async () => {
      const { marker, script } = setUp();
      expect(await open().call(`${script}\nsleep 30`, { timeoutMs: 500 })).toBe(seam.timedOut);
      expect(marker.pids()).toEqual([]);
    });

    test("is gone after an abort", async () => {
      const [{ marker, script }, controller] = [setUp(), new AbortController()];
      const ended = open().call(`${script}\nsleep 30`, { signal: controller.signal });
      await marker.running();
      controller.abort();
      expect([await ended, marker.pids()]).toEqual([seam.aborted, []]);
    });

    test("outlives its command only in a shell, and is gone when that closes", async () => {
      const [{ marker, script }, tool, go] = [setUp(), open(), `${scratchFolder()}/go`];
      const ended = tool.call(`${script}\nuntil [ -e ${go} ]; do sleep 0.02; done`);
      const pid = await marker.running();
      await tool.call(`touch ${go}`);
      expect([await ended, marker.pids()]).toEqual([0, tool.shell ? [pid] : []]);
      await tool.close();
      expect(marker.pids()).toEqual([]);
    });

    test("dies with a killed owner, as do the spill files", async () => {
      const { marker, script } = setUp();
      const owner = startOwner(
        `${prelude} await open({ graceMs: 100 }).call(${js(`seq 100000; ${script}\nsleep 30`)})`,
      );
      await marker.running();
      const started = descendantsOf(owner.pid);
      owner.kill("SIGKILL");
      await expect.poll(() => [...marker.pids(), ...started.filter(({ pid }) => isAlive(pid))]).toEqual([]);
      await expect.poll(stateFiles).toEqual([]);
    });
  });
});
