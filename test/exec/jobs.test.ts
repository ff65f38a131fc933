import { readFileSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { configure, start } from "../../src/entries/index.js";
import { BASH_MAJOR } from "../support/bash.js";
import { newMarker, stateFiles } from "../support/outside.js";
import { inOwner, ON_POSIX } from "../support/owner.js";

function job(command, options = {}) {
  const started = start(command, options);
  onTestFinished(() => started.dispose());
  return started;
}

const numbers = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => `${from + index}\n`).join("");

async function readAll(started, options = {}) {
  const all = { text: "", missedBytes: 0, largest: 0 };
  for (let page = { cursor: 0, done: false }; !page.done; await sleep(page.text ? 0 : 5)) {
    page = await started.read({ ...options, cursor: page.cursor });
    all.text += page.text;
    all.missedBytes += page.missedBytes;
    all.largest = Math.max(all.largest, Buffer.byteLength(page.text));
  }
  return all;
}

describe("reading", () => {
  test("goes by cursor and consumes nothing", async () => {
    const started = job("echo one; read; echo two", { interactive: true });
    await started.waitFor({ text: "one" });
    const first = { text: "one\n", cursor: 4, missedBytes: 0, done: false };
    expect([await started.read(), await started.read()]).toEqual([first, first]);
    await started.write("\n");
    await started.result;
    expect(await started.read({ cursor: 4 })).toEqual({ text: "two\n", cursor: 8, missedBytes: 0, done: true });
  });

  test("in bounded pages gives every byte once, while the job runs and after", async () => {
    const started = job("seq 500000");
    for (const { text, missedBytes, largest } of [await readAll(started), await readAll(started)]) {
      expect([text === numbers(1, 500000), missedBytes, largest <= 50 * 1024]).toEqual([true, 0, true]);
    }
  });

  test("splits no character and no escape, and binary stays within the bound", async () => {
    const started = job("for i in {1..20}; do printf '😀\\e[1;31mé\\e[0m\\0'; done");
    expect(await readAll(started, { maxBytes: 9 })).toMatchObject({
      text: "😀é␀".repeat(20),
      largest: expect.toBeOneOf([7, 8, 9]),
    });
  });

  test("a job past its cap keeps its newest output, and says how much is missed", async () => {
    const whole = numbers(1, 500000);
    const started = job("seq 500000; read", { maxSpillBytes: 1e6, interactive: true });
    await started.waitFor({ text: "500000" });
    const expected = { missedBytes: whole.length - 1e6, text: whole.slice(-1e6).slice(0, 51200) };
    expect(await started.read()).toMatchObject(expected);
    await started.endInput();
    const { output } = await started.result;
    expect(await started.read()).toMatchObject(expected);
    expect([output.spillCapped, readFileSync(output.path, "utf8") === whole.slice(-1e6), stateFiles()]).toEqual([
      true,
      true,
      [output.path],
    ]);
    expect([output.text.includes("only the last 1000000"), statSync(output.path).mode & 0o777]).toEqual([true, 0o600]);
  });

  test("the owner's cap also leaves a job its newest output", async () => {
    const before = configure({ maxOwnerSpillBytes: 500_000 });
    onTestFinished(() => void configure(before));
    const { output } = await job("seq 500000").result;
    expect(readFileSync(output.path, "utf8") === numbers(1, 500000).slice(-500_000)).toBe(true);
  });

  test("with no spill file, the newest output is still there", async () => {
    process.env.HAWSER_HOME = "/dev/null/home";
    const started = job("seq 500000");
    await started.result;
    const { text, missedBytes } = await readAll(started);
    expect([missedBytes > 0, numbers(1, 500000).slice(missedBytes) === text]).toEqual([true, true]);
  });

  test("each separate stream has its own cursor, and secrets stay hidden", async () => {
    const started = job("echo out; echo hunter2 | grep --color=always nt >&2", {
      stderr: "separate",
      redact: ["hunter2"],
    });
    await started.result;
    const texts = [await started.read(), await started.read({ stream: "stderr" })].map(({ text }) => text);
    expect([...texts, (await started.status()).command.includes("hunter2")]).toEqual(["out\n", "[redacted]\n", false]);
  });

  test("a search finds lines anywhere, and can go on", async () => {
    const started = job("seq 300000; head -c 600000 /dev/zero | tr '\\0' x; echo needle");
    await started.result;
    const first = await started.search(/^\d*99999$/g, { maxMatches: 2 });
    const rest = await started.search(/^\d*99999$/, { cursor: first.cursor });
    expect([first.more, rest.more, [...first.matches, ...rest.matches].map(({ text }) => text)]).toEqual([
      true,
      false,
      ["99999", "199999", "299999"],
    ]);
    expect((await started.read({ cursor: first.matches[1].cursor, maxBytes: 7 })).text).toBe("199999\n");
    expect((await started.search("needle")).matches).toMatchObject([
      { text: expect.stringMatching(/^…x{100}needle$/) },
    ]);
  });
});

describe("waiting", () => {
  test("finds text that was printed long ago, and each later occurrence", async () => {
    const started = job("echo tick 1; seq 200000; echo tick 2; echo tick 3; sleep 30");
    await started.waitFor({ text: "tick 3" });
    const first = await started.waitFor({ text: "tick" });
    expect(first).toEqual({ reason: "matched", text: "tick 1\n", cursor: 7, skippedBytes: 0 });
    const second = await started.waitFor({ text: /^tick \d/m }, { cursor: first.cursor, maxBytes: 14 });
    expect(second.text).toBe("200000\ntick 2\n");
    expect((await started.waitFor({ text: "tick" }, { cursor: second.cursor })).text).toBe("tick 3\n");
  });

  test.each([
    ["split across chunks", "printf 're'; sleep 0.1; printf 'ady\\xc3'; sleep 0.1; printf '\\xa9'"],
    ["coloured", "printf '\\e[1mre\\e[0madyé'"],
    ["since redrawn", "printf 'readyé\\rworking'"],
  ])("finds text that is %s", async (_, script) => {
    expect((await job(`${script}; sleep 30`).waitFor({ text: "readyé" })).reason).toBe("matched");
  });

  test("for a port ends when it accepts", async () => {
    const probe = createServer().listen(0, "127.0.0.1");
    await new Promise((resolve) => probe.on("listening", resolve));
    const { port } = probe.address();
    await new Promise((resolve) => probe.close(resolve));
    const code = `setTimeout(() => { console.log("about to"); require("net").createServer().listen(${port}, "127.0.0.1") }, 300)`;
    const started = job([process.execPath, "-e", code]);
    expect((await started.waitFor({ port })).reason).toBe("matched");
    expect((await started.waitFor({ text: "about to" }, { timeoutMs: 100 })).reason).toBe("matched");
  });

  test.each([[{ text: "never" }], [{ port: 1 }], [{ exit: true }], [{ input: true }]])(
    "for %j ends when the job dies, with its last output",
    async (until) => {
      const waited = await job("sleep 0.1; seq 100000; echo crashed; exit 1").waitFor(until, { timeoutMs: 600_000 });
      expect(waited).toMatchObject({
        reason: "exited",
        text: expect.stringMatching(/\n100000\ncrashed\n$/),
        cursor: 588903,
      });
    },
  );

  test("times out, also under a flood, or is aborted, and leaves the job running", async () => {
    const started = job("yes", { maxSpillBytes: 1e6 });
    expect((await started.waitFor({ text: "n" }, { timeoutMs: 200 })).reason).toBe("timeout");
    await expect(started.waitFor({ exit: true }, { signal: AbortSignal.timeout(50) })).rejects.toMatchObject({
      code: "ABORTED",
    });
    expect((await started.status()).running).toBe(true);
  });

  test("keeps the cause when the job could not start", async () => {
    await expect(job(["no-such-program"]).waitFor({ text: "x" })).rejects.toMatchObject({ code: "COMMAND_NOT_FOUND" });
  });

  test.each([
    (started) => started.waitFor({}),
    (started) => started.waitFor({ text: "a", port: 80 }),
    (started) => started.waitFor({ port: 0 }),
    (started) => started.waitFor({ exit: true }, { timeoutMs: 0 }),
    (started) => started.read({ cursor: 99 }),
    (started) => started.signal("SIGNOPE"),
  ])("refuses bad input (%#)", async (call) => {
    await expect(call(job("sleep 30"))).rejects.toMatchObject({ code: "INVALID_OPTION" });
  });
});

describe("input and signals", () => {
  test("writes arrive in order after stdin, and the end of input after them", async () => {
    const started = job(["cat"], { interactive: true, stdin: "a" });
    await started.waitFor({ text: "a" });
    await Promise.all([started.write("b".repeat(1e6)), started.write(Buffer.from("c")), started.endInput()]);
    expect((await readAll(started)).text === `a${"b".repeat(1e6)}c`).toBe(true);
    await expect(started.write("d")).rejects.toMatchObject({ code: "INPUT_CLOSED" });
  });

  test("a write that nobody reads is bounded", async () => {
    const written = job("sleep 30", { interactive: true }).write(Buffer.alloc(5e6), { timeoutMs: 200 });
    await expect(written).rejects.toMatchObject({ code: "INPUT_TIMEOUT" });
  });

  test("a job with no input or terminal says so", async () => {
    const started = job("sleep 30");
    await expect(started.write("x")).rejects.toMatchObject({ code: "INPUT_CLOSED" });
    await expect(started.screen()).rejects.toMatchObject({ code: "NO_TERMINAL" });
  });

  test("a signal reaches the program below the script", async () => {
    const started = job(
      `${process.execPath} -e 'process.on("SIGINT", () => process.exit(7)); console.log("up"); setTimeout(() => {}, 30000)'`,
    );
    await started.waitFor({ text: "up" });
    await started.signal("int");
    expect((await started.result).outcome).toEqual({ kind: "exit", code: 7 });
  });

  test.skipIf(ON_POSIX).each([
    ["printf 'Name? '; read", { is: "yes", prompt: "Name? " }],
    ["echo 'Name?'; cat | sort", { is: "yes", prompt: "Name?" }],
    // An older bash sets an alarm, and then blocks in a plain read.
    ["printf 'Name? '; read -t 30", { is: BASH_MAJOR < 5 ? "yes" : "maybe", prompt: "Name? " }],
    [`${process.execPath} -e 'process.stdin.resume(); console.log("Name?")'`, { is: "maybe", prompt: "Name?" }],
    [`${process.execPath} -e 'setTimeout(() => {}, 30000); console.log("Name?")'`, { is: "no" }],
    ["printf 'Name? '; sleep 30", { is: "no" }],
    ["printf 'Name? '; sleep 30 | cat", { is: "no" }],
    ["printf 'Name? '; while :; do :; done", { is: "no" }],
  ])("`%s` waits for input: %j", async (script, expected) => {
    const started = job(script, { interactive: true });
    await started.waitFor({ text: "Name?" });
    await sleep(200);
    await expect.poll(() => started.waitingForInput()).toEqual(expected);
  });

  test.runIf(ON_POSIX)("a system that does not show what a process waits for says so", async () => {
    const started = job("printf 'Name? '; read", { interactive: true });
    await started.waitFor({ text: "Name?" });
    expect(await started.waitingForInput()).toEqual({ is: "unknown", reason: expect.stringContaining("this system") });
  });

  test.runIf(process.getuid() === 0)("a process that cannot be looked at is unknown", async () => {
    const body = `const job = start("exec setpriv --reuid=65534 sh -c 'echo up; read x'", { interactive: true });
      await job.waitFor({ text: "up" }); const { warnings } = await job.waitFor({ input: true }, { timeoutMs: 50 });
      print({ ...(await job.waitingForInput()), warnings }); await job.stop()`;
    expect(await inOwner(body, { wrapper: ["setpriv", "--bounding-set=-sys_ptrace"] })).toMatchObject({
      is: "unknown",
      warnings: [{ code: "INPUT_WAIT_UNKNOWN" }],
    });
  });
});

test("stop alone releases the tree and the files, and the newest output stays readable", async () => {
  const marker = newMarker();
  const started = start(`seq 100000; setsid ${marker.sleep} & wait`);
  await marker.running();
  await expect.poll(() => stateFiles()).toHaveLength(1);
  const result = await started.stop();
  expect([result.outcome, result.output.path, marker.pids(), stateFiles()]).toEqual([
    { kind: "stopped" },
    undefined,
    [],
    [],
  ]);
  expect(await started.stop()).toBe(result);
  expect((await readAll(started)).text).toMatch(/\n100000\n$/);
});

test("stop can keep the output", async () => {
  const started = job("seq 100000; sleep 30");
  await started.waitFor({ text: "100000" });
  expect([(await started.stop({ keepOutput: true })).output.path]).toEqual(stateFiles());
});

test("jobs that nobody awaits cause no unhandled rejection, and stopped ones keep nothing alive", async () => {
  const body = `start(["no-such-program"]); start("echo", { onOutput() { throw 1; } });
    const early = start("sleep 60", { interactive: true, timeoutMs: 600000 }); print((await early.stop()).outcome)`;
  expect(await inOwner(body)).toEqual({ kind: "stopped" });
});

test.each([0, 1e6])("text in the middle of a flood is found, with a spill cap of %d", async (maxSpillBytes) => {
  const started = job("seq 900000; echo READY; seq 900000; sleep 30", { maxSpillBytes });
  expect(await started.waitFor({ text: "READY" })).toMatchObject({ reason: "matched", cursor: 6188901 });
});

test("a search that goes on by its cursor finds a line that was unfinished", async () => {
  const started = job("echo a; printf ERR; read; echo OR", { interactive: true });
  await started.waitFor({ text: "ERR" });
  const { cursor } = await started.search("ERROR");
  await started.write("\n");
  await started.result;
  expect((await started.search("ERROR", { cursor })).matches).toEqual([{ cursor: 2, text: "ERROR" }]);
});

test("a search gets through tens of millions of lines", async () => {
  const started = job("yes | head -c 60000000; echo needle");
  await started.result;
  expect((await started.search(/^needle$/)).matches).toEqual([{ cursor: 6e7, text: "needle" }]);
});

test("a pattern that would never finish is given up, in a search and in output that is still to come", async () => {
  const started = job(`read; echo ${"a".repeat(60)}!; sleep 30`, { interactive: true });
  const waited = expect(started.waitFor({ text: /(a+)+\1$/i })).rejects.toMatchObject({ code: "INVALID_OPTION" });
  await started.write("\n");
  await waited;
  await expect(started.search(/(a+)+\1$/i)).rejects.toMatchObject({ code: "INVALID_OPTION" });
});

test.skipIf(ON_POSIX)("a reader that is stopped is not waiting for input", async () => {
  const started = job("read", { interactive: true });
  await started.waitFor({ input: true });
  await started.signal("SIGSTOP");
  await expect.poll(() => started.waitingForInput()).toEqual({ is: "no" });
});
