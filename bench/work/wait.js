// The owner's CPU for a job that is waited on or observed, beside that of both processes in `cat FILE | cat`.
import { execFileSync } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { start } from "hawser";
import { connect } from "hawser/host";
import { interleave, mapValues, median } from "../measure.js";

const BYTES = 100 * 2 ** 20;
const LINE = "a line of ordinary build output, 40 long";
const many = (line) => Array.from({ length: 100_000 }, (_, n) => line(n)).join("");
const OUTPUTS = {
  lines: `${LINE}\n`,
  redraws: `${LINE}\r`,
  "a progress display": many((n) => `Receiving objects: ${Math.floor(n / 1000)}% (${n}/100000)\r`),
  "coloured lines": `\x1b[32mok\x1b[0m ${LINE}\n`,
  "lines with links": `\x1b]8;;file:///src/main.c\x1b\\main.c\x1b]8;;\x1b\\ ${LINE}\n`,
  "a spinner": [..."⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"].map((sign) => `\r\x1b[K${sign} ${LINE}`).join(""),
};
const file = join(process.env.HAWSER_HOME, "output");
const shell = await connect();
const hostPid = Number((await shell.run("ps -o ppid= -p $(ps -o ppid= -p $PPID)")).output.text);

function ownMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** The kernel counts the CPU of all the host's threads in ticks of 10 ms. */
function hostMs() {
  const stat = readFileSync(`/proc/${hostPid}/stat`, "utf8");
  if (!stat.includes("(hawser-host)")) throw new Error(`Process ${hostPid} is not the host.`);
  const [user, system] = stat.split(") ")[1].split(" ").slice(11);
  return 10 * (Number(user) + Number(system));
}

async function ownersMs(text) {
  const before = ownMs();
  const job = start(["cat", file]);
  if (text && (await job.waitFor({ text })).reason !== "exited") throw new Error(`The wait for ${text} ended early.`);
  await job.result;
  const ms = ownMs() - before;
  await job.stop();
  return ms;
}

async function observedMs() {
  let seen = 0;
  function onBytes(bytes) {
    seen += bytes.length;
  }
  const before = ownMs() + hostMs();
  const result = await shell.run(["cat", file], { onBytes });
  const ms = ownMs() + hostMs() - before;
  if (seen !== BYTES) throw new Error(`The observer got ${seen} of ${BYTES} bytes.`);
  await result[Symbol.asyncDispose]();
  return ms;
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
  "Observed through the host": observedMs,
};

const times = {};
for (const [name, text] of Object.entries(OUTPUTS)) {
  writeFileSync(file, Buffer.alloc(BYTES, text));
  times[name] = mapValues(await interleave(Object.keys(WORK), 5, (work) => WORK[work]()), median);
}
rmSync(file);
await shell.close();
console.log(JSON.stringify(times));
