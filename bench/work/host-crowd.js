// Every job prints its own name 10,000 times once all are alive, and both its observer and its reader are checked.
import { readFileSync } from "node:fs";
import { connect } from "hawser/host";

const LINES = 10_000;
const clients = await Promise.all(Array.from({ length: 50 }, () => connect()));
const jobs = clients.flatMap((client, c) =>
  Array.from({ length: 10 }, (_, j) => {
    const entry = { name: `c${c}j${j}`, observed: "" };
    const options = { interactive: true, onOutput: (text) => (entry.observed += text) };
    return Object.assign(entry, {
      job: client.start(`echo up; read; yes ${entry.name} | head -n ${LINES}; read`, options),
    });
  }),
);
await Promise.all(jobs.map(({ job }) => job.waitFor({ text: "up" })));
await Promise.all(jobs.map(({ job }) => job.write("\n")));

async function isRight(entry) {
  const expected = `up\n${`${entry.name}\n`.repeat(LINES)}`;
  let read = "";
  while (read.length < expected.length) {
    await entry.job.waitFor({ text: "\n" }, { cursor: read.length, maxBytes: 0 });
    read += (await entry.job.read({ cursor: read.length })).text;
  }
  return read === expected && entry.observed === expected;
}

const misrouted = (await Promise.all(jobs.map(isRight))).filter((right) => !right).length;
const hostPid = (await clients[0].run("echo $HAWSER_TREE")).output.text.split("-")[1];
const peakMiB = readFileSync(`/proc/${hostPid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1] / 1024;
await Promise.all(clients.map((client) => client.close()));
console.log(JSON.stringify({ misrouted, peakMiB }));
