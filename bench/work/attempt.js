// Prints the median times of an attempt with an instant agent, and of git alone.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { runAttempt } from "../../dist/lib/agents.js";
import { CLI, interleave, mapValues, median, timed } from "../measure.js";
import { makeRepository } from "./repository.js";

const repo = makeRepository(Number(process.argv[2] ?? 5000));
const exec = async (program, ...args) => (await promisify(execFile)(program, args, { cwd: repo })).stdout;
const [bin, worktree] = ["agent", "bare"].map((name) => join(process.env.HAWSER_HOME, name));
const result = JSON.stringify({ type: "result", subtype: "success", is_error: false, result: "done" });
writeFileSync(bin, `#!/bin/sh\necho '${result}'\n`, { mode: 0o755 });

function check({ state }) {
  if (state !== "removed") throw new Error(`The worktree is ${state}.`);
}
let count = 0;
const ways = {
  async git() {
    await exec("git", "worktree", "add", "-q", "-b", `bare-${count++}`, worktree);
    await exec("git", "worktree", "remove", worktree);
  },
  library: async () => check(await runAttempt({ with: "claude", prompt: "go", repo, bin })),
  cli: async () =>
    check(JSON.parse(await exec(process.execPath, CLI, "agent", "--with", "claude", "--bin", bin, "--json", "go"))),
};
const { git, library, cli } = mapValues(await interleave(Object.keys(ways), 11, (way) => timed(ways[way])), median);
console.log(JSON.stringify({ library: { git, hawser: library }, cli: { git, hawser: cli } }));
