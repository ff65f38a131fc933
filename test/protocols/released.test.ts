// A service outlives an upgrade, so old and new processes must understand each other. The files in `released` are the
// output of record.js with the build of hawser 0.1.0, in which only the state folder's path was replaced. Never change them.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { connectToService, socketName } from "../../src/process/service/address.js";
import { processes, signal } from "../support/outside.js";
import { startProcess } from "../support/owner.js";
import { ROOT } from "../support/programs.js";

/** These fields differ from run to run, or hold wording or an environment, which may change. */
const VARYING =
  /^(pid|since|root|secret|client|marker|trees|forget|umask|message|(age|cpu|duration)Ms|peakMemoryBytes)$/;

function released(name) {
  const text = readFileSync(`${import.meta.dirname}/released/${name}.txt`, "utf8");
  return text.replaceAll("/STATE", process.env.HAWSER_HOME).trimEnd().split("\n");
}

/** Replaces each varying value by its type. The names and the order of all fields stay. */
function masked(json) {
  expect(json).toBe(JSON.stringify(JSON.parse(json)));
  return JSON.stringify(JSON.parse(json), (name, value) => {
    const isRandomId = typeof value === "string" && (name === "id" || name === "jobId");
    return isRandomId || VARYING.test(name) ? typeof value : value;
  });
}

/** Writes the released client's lines to `socket`, and expects the lines that the released service wrote. */
async function replay(socket, transcript) {
  const received = createInterface({ input: socket })[Symbol.asyncIterator]();
  for (const line of transcript) {
    const json = line.slice("> ".length);
    if (line.startsWith(">")) socket.write(`${json}\n`);
    else expect(masked((await received.next()).value)).toBe(masked(json));
  }
}

test.each(["host", "supervisor"])("the %s answers the released client as the release did", async (service) => {
  const [startRequest, startAnswer, ...conversation] = released(service);
  const { stdout } = startProcess([process.execPath, `${ROOT}dist/lib/service.js`]);
  await replay(stdout, [startRequest, startAnswer]);
  const socket = await connectToService(process.env.HAWSER_HOME, socketName(service));
  onTestFinished(() => void socket.destroy());
  await replay(socket, conversation);
});

test.each([
  ["host", "keeper"],
  ["supervisor", "keeper"],
  ["watchdog", "portable"],
])("a client of the %s writes the same messages as the release", async (name, backEnd) => {
  const env = { PATH: "/usr/bin:/bin", HAWSER_HOME: process.env.HAWSER_HOME, HAWSER_CONTAINMENT: backEnd };
  const argv = [process.execPath, `${import.meta.dirname}/record.js`, `${ROOT}dist/lib`, name];
  const { stdout, stderr } = await startProcess(argv, { env }).ended;
  const hostPid = Number(/"protocol":1,"pid":(\d+)/.exec(stdout)?.[1]);
  if (processes().some(({ pid, command }) => pid === hostPid && command === "hawser-host")) signal(hostPid, "SIGKILL");
  const sent = (lines) => lines.filter((line) => line.startsWith(">")).map((line) => masked(line.slice("> ".length)));
  // A client now asks for raw output. The released host only tests that field for truth, and answers as it always did.
  const asReleased = stdout.replaceAll('"observe":"raw"', '"observe":true');
  expect([stderr, sent(asReleased.split("\n"))]).toEqual(["", sent(released(name))]);
});
