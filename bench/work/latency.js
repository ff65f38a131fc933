// Arguments: MiB of Buffers to hold, rounds, calls in a turn, and the runners to load if not all.
import { execFileSync } from "node:child_process";
import { interleave, mapValues, median, timed } from "../measure.js";
import { loadRunners } from "../runners.js";

const [ballastMiB, rounds, calls] = process.argv.slice(2).map(Number);
globalThis.ballast = Array.from({ length: ballastMiB }, () => Buffer.alloc(2 ** 20, 1));
const runners = await loadRunners(process.argv[5]?.split(","));
const names = [...Object.keys(runners), "floor"];
const floor = `${process.env.HAWSER_HOME}/floor`;
execFileSync("cc", ["-O2", `${import.meta.dirname}/floor.c`, "-o", floor]);

// Calls come back to back, so the work that a runner leaves for after its result is charged to itself.
async function turn(name) {
  if (name === "floor") return execFileSync(floor, [calls], { encoding: "utf8" }).trim().split("\n").map(Number);
  const times = [];
  for (let call = 0; call < calls; call++) times.push(await timed(() => runners[name](["/bin/true"])));
  return times;
}

await interleave(names, 1, turn);
const samples = await interleave(names, rounds, turn);
console.log(JSON.stringify(mapValues(samples, (turns) => median(turns.flat()))));
