// Prints the times of 16 attempts at once beside git alone, and of `hawser agent compare` on 20 attempts.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { runFleet } from "../../dist/lib/agents.js";
import { CLI, interleave, mapValues, median, timed } from "../measure.js";
import { makeRepository } from "./repository.js";

const [part, files = 5000, rounds = 3] = process.argv.slice(2);
const repo = makeRepository(Number(files));
const exec = async (program, ...args) => (await promisify(execFile)(program, args, { cwd: repo })).stdout;
const result = JSON.stringify({ type: "result", subtype: "success", is_error: false, result: "done" });

async function fleetOf(count, script, state) {
  const bin = join(process.env.HAWSER_HOME, "agent");
  writeFileSync(bin, `#!/bin/sh\n${script}\necho '${result}'\n`, { mode: 0o755 });
  const { attempts } = await runFleet({ with: "claude", prompt: "go", repo, bin, count, concurrency: 16 });
  const wrong = attempts.find((attempt) => attempt.state !== state || attempt.error);
  if (wrong) throw new Error(`An attempt went wrong: ${JSON.stringify(wrong)}`);
}

/** Git fails if it reads a worktree that another git is just adding or removing. */
async function gitWorktree(...args) {
  for (let tries = 1; ; tries++) {
    try {
      return await exec("git", "worktree", ...args);
    } catch (error) {
      if (tries === 5) throw error;
    }
  }
}

let made = 0;
async function addAndRemove() {
  const name = `bare-${made++}`;
  await gitWorktree("add", "-q", "-B", name, join(process.env.HAWSER_HOME, name));
  await gitWorktree("remove", join(process.env.HAWSER_HOME, name));
}

const WAYS = {
  start: {
    git: () => Promise.all(Array.from({ length: 16 }, addAndRemove)),
    hawser: () => fleetOf(16, "", "removed"),
  },
  compare: {
    async hawser() {
      const { attempts, overlaps } = JSON.parse(await exec(process.execPath, CLI, "agent", "compare", "--json"));
      const isRight = attempts.every(({ diff }) => diff.added === 2) && overlaps[0].attempts.length === 20;
      if (!isRight) throw new Error("The comparison is wrong.");
    },
  },
};
if (part === "compare") await fleetOf(20, "echo 1 >>part-0/0.js; echo 2 >new-$PORT", "kept");
const times = await interleave(Object.keys(WAYS[part]), Number(rounds), (way) => timed(WAYS[part][way]));
// The first comparison must be fast too, so the slowest one counts.
console.log(JSON.stringify(mapValues(times, part === "compare" ? (all) => Math.max(...all) : median)));
