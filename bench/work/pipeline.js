// Prints what a step adds to its command, and the times of runs of 100 and 1,000 steps.
import { run } from "../../dist/lib/index.js";
import { runPipeline } from "../../dist/lib/pipelines.js";
import { interleave, mapValues, median, timed } from "../measure.js";
import { makeRepository } from "./repository.js";

/** From the end of the install, so that the checkout hides nothing. */
async function stepsTime(repo, count) {
  let [from, to] = [];
  const steps = Array.from({ length: count }, (_, at) => ({ name: `step ${at}`, run: "true" }));
  function onEvent({ step }) {
    if (step?.status === "passed" && step.name === "(install)") from = performance.now();
    if (step?.status === "passed") to = performance.now();
  }
  const { ok, error } = await runPipeline({ repo, steps }, { onEvent });
  if (!ok) throw new Error(error.message);
  return to - from;
}

const [large, small] = [makeRepository(Number(process.argv[2] ?? 5000)), makeRepository(50)];
const ways = {
  bare: () => timed(() => run("true")),
  first: async () => (await stepsTime(large, 3)) / 3,
  later: async () => (await stepsTime(large, 50)) / 50,
};
const perStep = mapValues(await interleave(Object.keys(ways), 5, (way) => ways[way]()), median);
const lengths = mapValues(await interleave(["100", "1000"], 3, (count) => stepsTime(small, Number(count))), median);
console.log(JSON.stringify({ perStep, lengths }));
