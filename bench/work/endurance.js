import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { run } from "hawser";

const COMMANDS = 10_000;

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");

function descendants(pid) {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  return children.flatMap((child) => [child, ...descendants(child)]);
}

async function stateAfter(count) {
  for (let index = 0; index < count; index++) await run(["/bin/true"], { timeoutMs: 60_000 });
  await sleep(100);
  for (let pass = 0; pass < 3; pass++) collectGarbage();
  const processes = descendants(process.pid);
  const descriptors = [process.pid, ...processes].flatMap((pid) => readdirSync(`/proc/${pid}/fd`)).length;
  return { descriptors, processes: processes.length, heapKiB: Math.round(process.memoryUsage().heapUsed / 1024) };
}

const states = [];
for (const count of [1, COMMANDS, COMMANDS, COMMANDS]) states.push(await stateAfter(count));
console.log(JSON.stringify(states));
