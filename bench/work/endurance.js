import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { run } from "hawser";

const WARM_UP = 2000;
const COMMANDS = 10_000;

function descendants(pid) {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  return children.flatMap((child) => [child, ...descendants(child)]);
}

async function stateAfter(count) {
  for (let index = 0; index < count; index++) await run(["/bin/true"], { timeoutMs: 60_000 });
  await sleep(100);
  globalThis.gc();
  const processes = descendants(process.pid);
  const descriptors = [process.pid, ...processes].flatMap((pid) => readdirSync(`/proc/${pid}/fd`)).length;
  return { descriptors, processes: processes.length, heapKiB: Math.round(process.memoryUsage().heapUsed / 1024) };
}

const states = [await stateAfter(WARM_UP), await stateAfter(COMMANDS), await stateAfter(COMMANDS)];
console.log(JSON.stringify(states));
