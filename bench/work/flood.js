// Arguments: the runner, and the producer's script.
import { timed } from "../measure.js";
import { RUNNERS } from "../runners.js";

const run = await RUNNERS[process.argv[2]]();
await run(["/bin/true"]);
const before = process.memoryUsage.rss();
const ms = await timed(() => run(["sh", "-c", process.argv[3]]));
const grownMiB = (process.resourceUsage().maxRSS * 1024 - before) / 2 ** 20;
console.log(JSON.stringify({ ms, grownMiB }));
