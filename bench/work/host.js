import { createShell } from "hawser";
import { connect } from "hawser/host";
import { interleave, mapValues, median, timed } from "../measure.js";

const shells = { local: createShell(), hawser: await connect() };

async function turn(name) {
  const times = [];
  for (let call = 0; call < 50; call++) times.push(await timed(() => shells[name].run("echo hi")));
  return times;
}

await interleave(Object.keys(shells), 1, turn);
console.log(
  JSON.stringify(mapValues(await interleave(Object.keys(shells), 20, turn), (turns) => median(turns.flat()))),
);
