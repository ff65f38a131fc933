// The owner's CPU for a job that is waited on, beside that of both processes in `cat FILE | cat`.
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { start } from "hawser";
import { interleave, mapValues, median } from "../measure.js";

const LINE = "a line of ordinary build output, 40 long";
const OUTPUTS = { lines: `${LINE}\n`, redraws: `${LINE}\r` };
const file = join(process.env.HAWSER_HOME, "output");

async function ownersMs(text) {
  const before = process.cpuUsage();
  const job = start(["cat", file]);
  if (text && (await job.waitFor({ text })).reason !== "exited") throw new Error(`The wait for ${text} ended early.`);
  await job.result;
  const { user, system } = process.cpuUsage(before);
  await job.stop();
  return (user + system) / 1000;
}

const WORK = {
  cat() {
    const script = `TIMEFORMAT='%3U %3S'; { time cat "$0" | cat >/dev/null; } 2>&1`;
    const [user, system] = execFileSync("bash", ["-c", script, file], { encoding: "utf8" }).split(" ");
    return 1000 * (Number(user) + Number(system));
  },
  "no wait": () => ownersMs(),
  '`"never"`': () => ownersMs("never"),
  "`/never/`": () => ownersMs(/never/),
  "Two words, in any case": () => ownersMs(/never|failed/i),
};

const times = {};
for (const [name, line] of Object.entries(OUTPUTS)) {
  writeFileSync(file, Buffer.alloc(100 * 2 ** 20, line));
  times[name] = mapValues(await interleave(Object.keys(WORK), 5, (work) => WORK[work]()), median);
}
rmSync(file);
console.log(JSON.stringify(times));
