// Prints the median times of `hawser agent --detach`, with no host and with a running one.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { waitForAttempt } from "../../dist/lib/agents.js";
import { connect } from "../../dist/lib/host.js";
import { CLI, median, timed } from "../measure.js";
import { makeRepository } from "./repository.js";

const ROUNDS = 7;
const repo = makeRepository(100);
const bin = join(process.env.HAWSER_HOME, "agent");
const result = JSON.stringify({ type: "result", subtype: "success", is_error: false, result: "done" });
writeFileSync(bin, `#!/bin/sh\necho '${result}'\n`, { mode: 0o755 });

async function detach() {
  const args = [CLI, "agent", "--detach", "--with", "claude", "--bin", bin, "go"];
  let id;
  const ms = await timed(async () => {
    id = (await promisify(execFile)(process.execPath, args, { cwd: repo })).stdout.trim();
  });
  if (!(await waitForAttempt(id)).ok) throw new Error("The attempt failed.");
  return ms;
}

/** The host is this benchmark's own, because it has a state folder of its own. */
async function endHost() {
  const shell = await connect();
  const pid = Number((await shell.run("echo $HAWSER_TREE")).output.text.split(":").at(-1).split("-")[1]);
  shell.disconnect();
  if (!(pid > 1)) throw new Error("The host did not tell its pid.");
  process.kill(pid, "SIGTERM");
  await setTimeout(200);
}

const samples = { cold: [], warm: [] };
for (let round = 0; round < ROUNDS; round++) {
  samples.cold.push(await detach());
  samples.warm.push(await detach());
  await endHost();
}
console.log(JSON.stringify({ cold: median(samples.cold), warm: median(samples.warm) }));
