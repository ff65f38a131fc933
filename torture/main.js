// The fault campaign. See docs/faults.md.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { brokenBuild } from "./breaks.js";
import { planRound, WORK } from "./plan.js";
import { failuresOf, summarize } from "./summary.js";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
// Bash is the namespace's init, because it reaps orphans. When it ends, the kernel ends all the rest.
const NAMESPACE = [
  "--pid",
  "--fork",
  "--kill-child",
  "--mount-proc",
  "setsid",
  "bash",
  "--norc",
  "-c",
  '"$@"; exit $?',
  "init",
];

const text = (fallback) => ({ type: "string", default: fallback });
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seed: text("1"),
    rounds: text("100"),
    lanes: text("4"),
    round: { type: "string", multiple: true },
    break: { type: "string" },
    plan: { type: "boolean" },
    work: { type: "string" },
    results: { type: "string" },
    summarize: { type: "boolean" },
  },
});
if (positionals.length > 0 !== Boolean(values.summarize)) refuse("Name files after --summarize, and nowhere else.");
const rounds = values.round?.map((round) => count("round", round)) ?? firstRounds(count("rounds", values.rounds));

if (values.summarize) process.exitCode = addUp(positionals);
else if (values.plan) for (const round of rounds) console.log(JSON.stringify(planRound(values.seed, round)));
else process.exitCode = await campaign(Math.min(count("lanes", values.lanes), rounds.length));

function firstRounds(length, name = values.work) {
  if (name !== undefined && !Object.hasOwn(WORK, name)) refuse(`--work takes one of: ${Object.keys(WORK).join(", ")}.`);
  const found = [];
  for (let round = 1; found.length < length; round++) {
    if (!name || planRound(values.seed, round).works.some((work) => work.name === name)) found.push(round);
  }
  return found;
}

function addUp(files) {
  const results = files.flatMap((file) => {
    try {
      const lines = readFileSync(file, "utf8")
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line));
      if (lines.some(({ version }) => version !== 1)) throw new Error("a line is not of version 1");
      return lines;
    } catch ({ message }) {
      return refuse(`${file} is not a file that --results wrote: ${message}`);
    }
  });
  for (const line of results.flatMap(failuresOf)) console.log(line);
  return conclude(results);
}

function conclude(results) {
  console.log(summarize(results));
  return results.some(({ violations }) => violations.length > 0) ? 1 : 0;
}

async function campaign(lanes) {
  const folder = mkdtempSync(`${tmpdir()}/hawser-torture-`);
  process.on("exit", () => rmSync(folder, { recursive: true, force: true })).on("SIGINT", () => process.exit(130));
  chmodSync(folder, 0o755); // the database server runs as another user
  mkdirSync(`${folder}/lane`);
  const build = values.break ? brokenBuild(values.break, ROOT, `${folder}/build`) : ROOT;
  process.setMaxListeners(0);
  const [waiting, results] = [[...rounds], []];
  await Promise.all(Array.from({ length: lanes }, () => runLane([build, `${folder}/lane`], waiting, results)));
  return conclude(results);
}

async function runLane(args, waiting, results) {
  const command = [process.execPath, `${ROOT}torture/lane.js`, values.seed, ...args];
  const env = { PATH: process.env.PATH };
  const lane = spawn("unshare", [...NAMESPACE, ...command], { env, stdio: ["pipe", "pipe", "inherit"] });
  process.prependListener("exit", () => lane.kill("SIGKILL"));
  const closed = once(lane, "close");
  let playing;
  const next = () => {
    playing = waiting.shift();
    return playing ? lane.stdin.write(`${playing}\n`) : lane.stdin.end();
  };
  lane.stdin.on("error", () => undefined);
  next();
  for await (const line of createInterface({ input: lane.stdout })) {
    const result = JSON.parse(line);
    results.push(result);
    if (values.results) appendFileSync(values.results, `${line}\n`);
    for (const failure of failuresOf(result)) console.log(failure);
    if (results.length % 100 === 0) console.error(`${results.length} of ${rounds.length} rounds`);
    next();
  }
  if ((await closed)[0] !== 0) refuse(`A lane failed in round ${playing}. It needs root, PostgreSQL and git.`);
}

function count(flag, typed) {
  return /^[1-9]\d*$/.test(typed) ? Number(typed) : refuse(`--${flag} takes a whole number above 0, not "${typed}".`);
}

function refuse(message) {
  console.error(message);
  process.exit(2);
}
