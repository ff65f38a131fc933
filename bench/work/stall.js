import { setTimeout as sleep } from "node:timers/promises";
import { interleave, mapValues, median } from "../measure.js";
import { loadRunners } from "../runners.js";

const AT_ONCE = 64;
const runners = await loadRunners();

/** The longest gap between the ticks of a 1 ms timer, from before the first call until after the last result. */
async function longestStall(name) {
  await sleep(20);
  let last = performance.now();
  let longest = 0;
  const timer = setInterval(() => {
    const now = performance.now();
    longest = Math.max(longest, now - last);
    last = now;
  }, 1);
  await Promise.all(Array.from({ length: AT_ONCE }, () => runners[name](["/bin/true"])));
  await sleep(2);
  clearInterval(timer);
  return longest;
}

await interleave(Object.keys(runners), 2, longestStall);
console.log(JSON.stringify(mapValues(await interleave(Object.keys(runners), 15, longestStall), median)));
