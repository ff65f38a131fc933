// Arguments: the runner, and the command that starts its runtime. Prints whether each way leaked, for each ending.
// This runs in a pid namespace of its own, and the end of the namespace removes whatever leaked.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import cases from "../../src/process/leak-cases.json" with { type: "json" };
import { workFile } from "../measure.js";

const [runner, runtime, ...flags] = process.argv.slice(2);
const END_AT_MS = 500;
/** Longer than any runner's own wait before SIGKILL: execa's is 5 s. */
const LOOK_AFTER_MS = 6000;
let caseCount = 0;

if (process.ppid !== 1) throw new Error("This needs a pid namespace of its own. Run `npm run bench -- leaks`.");
const rows = [];
for (const way of cases.ways) {
  const row = [];
  for (const ending of cases.endings) row.push((await startCase(ending, way)).leaked);
  rows.push(Promise.all(row));
}
console.log(JSON.stringify(await Promise.all(rows)));

async function startCase(ending, way) {
  // The digits after the point mark this case's own processes.
  const tag = `60.${String(++caseCount).padStart(6, "0")}`;
  const args = [...flags, workFile("leak-owner"), runner, ending, way.replace("sleep 60", `sleep ${tag}`)];
  const owner = spawn(runtime, args, { stdio: ["pipe", "pipe", "inherit"], detached: true });
  // An owner that failed may have started nothing, which would pass for a case with no leak.
  owner.on("exit", (code) => {
    if (!owner.killed) throw new Error(`The owner of ${runner} exited with ${code}, in the case "${way}", ${ending}.`);
  });
  await once(owner.stdout, "data");
  return { leaked: finishCase(owner, ending, tag) };
}

async function finishCase(owner, ending, tag) {
  await sleep(END_AT_MS);
  if (ending === "owner killed") owner.kill("SIGKILL");
  await sleep(LOOK_AFTER_MS);
  const leaked = readdirSync("/proc").some((pid) => Number(pid) !== owner.pid && commandLineOf(pid).includes(tag));
  owner.kill("SIGKILL");
  owner.stdout.destroy();
  return leaked;
}

function commandLineOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "latin1");
  } catch {
    return "";
  }
}
