// Gives one task to three agents, and lands the smallest change that passes the tests.
// Run it in your repository: node best-of-three.js 'Make the parser accept tabs'
import { compareAttempts, discardAttempt, landAttempt, runFleet } from "hawser/agents";

const prompt = process.argv[2];
if (!prompt) throw new Error("Give the task as the first argument.");

const fleet = await runFleet({ with: "claude", count: 3, prompt, setup: "npm ci", check: "npm test", maxTotalUsd: 6 });
const { attempts } = await compareAttempts(fleet.attempts.map(({ id }) => id));

const rows = attempts.map(({ id, error, check, diff }) => ({
  id,
  // An attempt that changed nothing may pass the tests too, but it has not done the task.
  passed: !error && check?.ok === true && Boolean(diff?.files.length),
  lines: diff ? diff.added + diff.deleted : 0,
}));
console.table(rows);

const [winner] = rows.filter(({ passed }) => passed).sort((a, b) => a.lines - b.lines);
if (winner) {
  // This runs the tests once more, on the work merged with your branch.
  const { branch } = await landAttempt(winner.id);
  console.log(`Landed ${winner.id} on ${branch}.`);
  // A discard saves the work under a git ref before it removes the worktree.
  for (const { id, state } of attempts) if (state === "kept") await discardAttempt(id);
} else {
  console.error(`No attempt passed. To see why, run: hawser agent compare ${fleet.id}`);
  process.exitCode = 1;
}
