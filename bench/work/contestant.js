// Arguments: the runner, and the MiB of Buffers to hold. No other runner is loaded, because every module slows a fork.
// Each line of stdin asks for one turn, and is answered with a line of times in milliseconds.
import { RUNNERS } from "../runners.js";

const run = await RUNNERS[process.argv[2]]();
globalThis.ballast = Array.from({ length: Number(process.argv[3]) }, () => Buffer.alloc(2 ** 20, 1));
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

for await (const line of process.stdin) {
  const turn = JSON.parse(line);
  console.log(JSON.stringify(turn.atOnce ? [await longestStall(turn)] : await latencies(turn)));
}

/** With no gap, the work that a runner leaves for after its result is charged to its next call. */
async function latencies({ calls, gapMs }) {
  const times = [];
  for (let call = 0; call < calls; call++) {
    if (gapMs) await sleep(gapMs);
    const start = performance.now();
    await run(["/bin/true"]);
    times.push(performance.now() - start);
  }
  return times;
}

/** The longest gap between the ticks of a 1 ms timer, from before the first call until after the last result. */
async function longestStall({ atOnce }) {
  await sleep(20);
  let last = performance.now();
  let longest = 0;
  const timer = setInterval(() => {
    const now = performance.now();
    longest = Math.max(longest, now - last);
    last = now;
  }, 1);
  await Promise.all(Array.from({ length: atOnce }, () => run(["/bin/true"])));
  await sleep(2);
  clearInterval(timer);
  return longest;
}
