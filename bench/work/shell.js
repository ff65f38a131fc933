// Arguments: the gap between calls in milliseconds, a script that prints "hi", and a sandbox.
// On Bun, the shell is compared with `Bun.spawn`, which reads both pipes.
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { createShell } from "hawser";
import { interleave, mapValues, median, timed } from "../measure.js";
import { RUNNERS } from "../runners.js";

const [gapMs, script] = [Number(process.argv[2] ?? 0), process.argv[3] ?? "echo hi"];
const [rounds, callsInTurn] = gapMs > 0 ? [10, 10] : [20, 50];
const [spawn, shell] = [await RUNNERS.spawn(), process.argv[4] ? sandboxedShell(process.argv[4]) : createShell()];
const BASH = ["bash", "-c", script];

/** A sandbox hides the state folder, so the project is beside it. */
function sandboxedShell(sandbox) {
  const cwd = `${process.env.HAWSER_HOME}/project-${process.pid}`;
  process.env.HAWSER_HOME += "/state";
  execFileSync("git", ["init", "-q", cwd]);
  return createShell({ cwd, sandbox });
}

async function spawnOnBun() {
  const child = globalThis.Bun.spawn(BASH, { stdin: "ignore", stdout: "pipe", stderr: "pipe" });
  await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
}

const calls = {
  ...(globalThis.Bun ? { "Bun.spawn": spawnOnBun } : { spawn: () => spawn(BASH) }),
  async hawser() {
    if ((await shell.run(script)).output.text !== "hi\n") throw new Error("The shell gave a wrong answer.");
  },
};

async function turn(name, count = callsInTurn, pauseMs = gapMs) {
  const times = [];
  for (let call = 0; call < count; call++) {
    if (pauseMs > 0) await sleep(pauseMs);
    times.push(await timed(calls[name]));
  }
  return times;
}

await interleave(Object.keys(calls), 1, (name) => turn(name, 50, 0));
const samples = await interleave(Object.keys(calls), rounds, turn);
console.log(JSON.stringify(mapValues(samples, (turns) => median(turns.flat()))));
await shell.close();
