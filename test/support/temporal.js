// Temporal's real dev server, and workers in processes of their own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CLI } from "./owner.js";
import { ROOT } from "./programs.js";
import { findProgram, freePort, stopServer, until } from "./servers.js";

const CONDA = [`${ROOT}node_modules/.cache/conda`];
export const TEMPORAL = findProgram("temporal", "temporalio-cli", CONDA, "micromamba install -c conda-forge");
/** By default, the server makes each timer wait at least a second, even a retry's backoff of 10 ms. */
const QUICK_TIMERS = ["--dynamic-config-value", 'history.timerProcessorMaxTimeShift="20ms"'];
/** By default, the server puts off deleting an ended workflow for half a minute or more. */
const QUICK_DELETES = ["transfer", "visibility"].flatMap((queue) => [
  "--dynamic-config-value",
  `history.${queue}ProcessorUpdateAckInterval="200ms"`,
]);

export async function startTemporal() {
  const [port, folder] = [await freePort(), mkdtempSync(join(tmpdir(), "hawser-server-"))];
  const args = ["server", "start-dev", "--ip", "127.0.0.1", "--headless", "--port", `${port}`, ...QUICK_TIMERS];
  const child = spawn(TEMPORAL, [...args, ...QUICK_DELETES], { stdio: "ignore", cwd: folder, env: { HOME: folder } });
  await until(async () => {
    const socket = connect(port, "127.0.0.1");
    return once(socket, "connect").finally(() => socket.destroy());
  });
  return { address: `127.0.0.1:${port}`, stop: () => stopServer(child, "SIGKILL", folder) };
}

/** With a state folder that it shares with nobody. */
export async function startWorker({ address, taskQueue }, env = {}) {
  const home = mkdtempSync(join(tmpdir(), "hawser-worker-"));
  const args = [CLI, "pipeline", "worker", "--temporal", address, "--task-queue", taskQueue, "--concurrency", "16"];
  const child = spawn(process.execPath, args, { env: { ...process.env, HAWSER_HOME: home, ...env }, stdio: "pipe" });
  const ended = once(child, "exit");
  let log = "";
  await new Promise((resolve, reject) => {
    child.stderr.on("data", (chunk) => {
      log += chunk;
      if (log.includes("is ready")) resolve();
    });
    ended.then(() => reject(new Error(`the worker ended: ${log}`)));
  }).catch(async (error) => {
    await stop();
    throw error;
  });
  async function stop(signal = "SIGTERM") {
    child.kill(signal);
    await ended;
    // A killed worker's guardian may be writing here. Unlike `rm`, `rmSync` does not list a folder again when it retries.
    await rm(home, { recursive: true, force: true, maxRetries: 10 });
  }
  return {
    pid: child.pid,
    home,
    stop,
    log: () => log,
    hasEnded: () => child.exitCode !== null || child.signalCode !== null,
  };
}
