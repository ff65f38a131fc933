// Prints the median times of `hawser run true`, of Node doing nothing, and of Node doing only one `spawn`.
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { CLI, interleave, mapValues, median, timed } from "../measure.js";

const script = `${process.env.HAWSER_HOME}/spawn.cjs`;
writeFileSync(script, 'require("node:child_process").spawn("bash", ["-c", "true"]);');
const ways = { node: ["-e", "0"], "node with one spawn": [script], hawser: [CLI, "run", "true"] };
// Some of Node's variables add much to each start, which would flatter the ratio.
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("NODE_")));
function start(way) {
  if (spawnSync(process.execPath, ways[way], { env, stdio: "ignore" }).status !== 0) throw new Error(`${way} failed`);
}
console.log(
  JSON.stringify(mapValues(await interleave(Object.keys(ways), 51, (way) => timed(() => start(way))), median)),
);
