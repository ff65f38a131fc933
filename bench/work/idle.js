import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createShell } from "hawser";

const JOBS = 200;
const read = (pid, name) => readFileSync(`/proc/${pid}/${name}`, "utf8");
const childrenOf = (pid) => read(pid, `task/${pid}/children`).split(" ").filter(Boolean);
const sum = (values) => values.reduce((a, b) => a + b, 0);

const shell = createShell();
await shell.run("true");
const before = process.memoryUsage.rss();
const jobs = Array.from({ length: JOBS }, () => shell.start("echo up; sleep 600"));
await Promise.all(jobs.map((job) => job.waitFor({ text: "up" })));
await sleep(10_000); // V8 collects garbage once more some seconds after the last work

const [launcher] = childrenOf(process.pid);
const ours = [launcher, ...childrenOf(launcher)];
const helpersMs = () => sum(ours.map((pid) => Number.parseInt(read(pid, "schedstat"), 10))) / 1e6;

const [helpersBefore, ownerBefore] = [helpersMs(), process.cpuUsage()];
await sleep(5000);
const ownerMs = sum(Object.values(process.cpuUsage(ownerBefore))) / 1e3;
console.log(
  JSON.stringify({
    cpuMs: Number((ownerMs + helpersMs() - helpersBefore).toFixed(1)),
    ownerKiB: Math.round((process.memoryUsage.rss() - before) / 1024 / JOBS),
    keeperKiB: Math.round(sum(ours.map((pid) => Number(/^Pss:\s+(\d+)/m.exec(read(pid, "smaps_rollup"))[1]))) / JOBS),
  }),
);
await shell.close();
