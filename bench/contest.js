// Times runners against each other. Each contestant is one runner on one runtime, alone in a process of its own.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { installTools } from "../scripts/install-tools.js";
import { newestNode, tool } from "../scripts/toolbox.js";
import { interleave, mapValues, median, workFile } from "./measure.js";

/** The lower limit: a C loop of `posix_spawn` and `waitpid`, with no pipe. */
export const FLOOR = { runner: "posix_spawn", runtime: "C" };

/** Installs the peers and their runtimes. Returns each runner on each runtime that it supports, with the newest Node last. */
export function allContestants() {
  installTools(fileURLToPath(new URL("../tools/peers", import.meta.url)));
  const on = (name, program, runners) => {
    const version = execFileSync(program, ["--version"], { encoding: "utf8" }).trim().replace(/^v/, "");
    return runners.map((runner) => ({ runner, runtime: `${name} ${version}`, program }));
  };
  const newest = newestNode();
  return [
    ...on("Bun", tool("bun"), ["hawser", "Bun.spawn"]),
    // execa needs Node 22.
    ...(newest === process.execPath ? [] : on("Node", process.execPath, ["hawser", "spawn", "tinyexec", "zx"])),
    ...on("Node", newest, ["hawser", "spawn", "tinyexec", "execa", "zx"]),
  ];
}

/**
 * Starts every contestant, and has them take turns. A turn is `{ calls, gapMs }` or `{ atOnce }`. Resolves to the
 * contestants, each with its median time in `ms`.
 */
export async function contest(contestants, { rounds, turn, warmUp = turn, ballastMiB = 0 }) {
  const started = contestants.map((contestant) =>
    contestant === FLOOR ? startFloor() : start(contestant, ballastMiB),
  );
  try {
    for (const { take } of started) await take(warmUp);
    const samples = await interleave(Object.keys(started), rounds, (index) => started[index].take(turn));
    const medians = mapValues(samples, (turns) => median(turns.flat()));
    return contestants.map((contestant, index) => ({ ...contestant, ms: medians[index] }));
  } finally {
    await Promise.all(started.map(({ end }) => end?.()));
  }
}

function start({ runner, program = process.execPath, env }, ballastMiB) {
  const options = { env: { ...process.env, ...env }, stdio: ["pipe", "pipe", "inherit"] };
  const owner = spawn(program, [workFile("contestant"), runner, String(ballastMiB)], options);
  const exited = once(owner, "exit");
  const answers = createInterface(owner.stdout)[Symbol.asyncIterator]();
  return {
    async take(turn) {
      owner.stdin.write(`${JSON.stringify(turn)}\n`);
      const { done, value } = await answers.next();
      if (done) throw new Error(`The process that runs ${runner} on ${program} ended early.`);
      return JSON.parse(value);
    },
    end() {
      owner.stdin.end();
      return exited;
    },
  };
}

function startFloor() {
  const program = `${process.env.HAWSER_HOME}/floor`;
  execFileSync("cc", ["-O2", `${import.meta.dirname}/work/floor.c`, "-o", program]);
  return {
    take: ({ calls, gapMs = 0 }) =>
      execFileSync(program, [calls, gapMs], { encoding: "utf8" }).trim().split("\n").map(Number),
  };
}
