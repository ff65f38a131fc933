import { createShell } from "hawser";
import { interleave, mapValues, median, timed } from "../measure.js";
import { RUNNERS } from "../runners.js";

const [spawn, shell] = [await RUNNERS.spawn(), createShell()];
const calls = { spawn: () => spawn(["bash", "-c", "echo hi"]), hawser: () => shell.run("echo hi") };

async function turn(name) {
  const times = [];
  for (let call = 0; call < 50; call++) times.push(await timed(calls[name]));
  return times;
}

await interleave(Object.keys(calls), 1, turn);
console.log(JSON.stringify(mapValues(await interleave(Object.keys(calls), 20, turn), (turns) => median(turns.flat()))));
