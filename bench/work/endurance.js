import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { writeHeapSnapshot } from "node:v8";
import { run } from "hawser";

function descendants(pid) {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  return children.flatMap((child) => [child, ...descendants(child)]);
}

async function stateAfter(count) {
  for (let index = 0; index < count; index++) await run(["/bin/true"], { timeoutMs: 60_000 });
  await sleep(100);
  const processes = descendants(process.pid);
  const descriptors = [process.pid, ...processes].flatMap((pid) => readdirSync(`/proc/${pid}/fd`)).length;
  const snapshot = writeHeapSnapshot(`${process.env.HAWSER_HOME}/${performance.now()}.heapsnapshot`);
  return { descriptors, processes: processes.length, snapshot };
}

/** `heapUsed` wanders by hundreds of KiB between collections. A snapshot has exactly what is alive. */
function liveHeap(path) {
  const { snapshot, nodes } = JSON.parse(readFileSync(path, "utf8"));
  const { node_fields: fields, node_types: types } = snapshot.meta;
  let [data, code] = [0, 0];
  for (let at = 0; at < nodes.length; at += fields.length) {
    const [type, size] = [types[0][nodes[at + fields.indexOf("type")]], nodes[at + fields.indexOf("self_size")]];
    if (type === "code") code += size;
    else data += size;
  }
  return { dataKiB: Math.round(data / 1024), codeKiB: Math.round(code / 1024) };
}

const states = [];
for (const count of [1000, 10_000, 10_000]) states.push(await stateAfter(count));
console.log(JSON.stringify(states.map(({ snapshot, ...state }) => ({ ...state, ...liveHeap(snapshot) }))));
