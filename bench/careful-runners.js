// Each runner with the options, and the calls of its own interface, that leave the fewest processes behind. The peers
// send SIGKILL at once, which no script can ignore. A runner rejects only if it could not run the command.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { loadPeer } from "../tools/peers/load.js";

const killSignal = "SIGKILL";
const GRACE_MS = 2000;

export const CAREFUL_RUNNERS = {
  async hawser() {
    return (await import("hawser")).run;
  },
  // The owner also has Bun's flag --no-orphans.
  async "Bun.spawn"() {
    return (argv, { timeoutMs, signal }) =>
      globalThis.Bun.spawn(argv, { stdin: "ignore", stderr: "pipe", timeout: timeoutMs, signal, killSignal }).exited;
  },
  async spawn() {
    return ([file, ...args], { timeoutMs, signal }) =>
      once(spawn(file, args, { timeout: timeoutMs, signal, killSignal }), "close").catch(unlessAborted);
  },
  async tinyexec() {
    const { x } = await loadPeer("tinyexec");
    return async ([file, ...args], { timeoutMs, signal }) =>
      await x(file, args, { timeout: timeoutMs, signal, nodeOptions: { killSignal } }).then(undefined, unlessAborted);
  },
  async execa() {
    const { execa } = await loadPeer("execa");
    return async ([file, ...args], { timeoutMs, signal }) => {
      const options = { timeout: timeoutMs, cancelSignal: signal, killDescendants: true, killSignal, reject: false };
      const subprocess = execa(file, args, options);
      await subprocess;
      // This reaches the processes that a finished command left in its group.
      subprocess.kill();
    };
  },
  async zx() {
    const { $ } = await loadPeer("zx/core");
    return async (argv, { timeoutMs, signal }) => {
      const options = { detached: true, timeout: timeoutMs, timeoutSignal: killSignal, quiet: true, nothrow: true };
      const command = $(options)`${argv}`;
      // zx's own `signal` option sends SIGTERM to the group, while `kill` also walks the tree.
      signal?.addEventListener("abort", () => command.stage === "running" && command.kill(killSignal));
      await command;
      await $.kill(command.pid, killSignal);
    };
  },
  // What a careful programmer would write: a process group that is stopped however the command ends.
  async "by hand"() {
    return ([file, ...args], { timeoutMs, signal }) => {
      const child = spawn(file, args, { detached: true });
      const stop = () => {
        signalGroup(child.pid, "SIGTERM");
        setTimeout(signalGroup, GRACE_MS, child.pid, "SIGKILL");
      };
      if (timeoutMs) setTimeout(stop, timeoutMs);
      signal?.addEventListener("abort", stop);
      child.on("exit", stop);
      process.on("exit", () => signalGroup(child.pid, "SIGKILL"));
      return once(child, "close");
    };
  },
};

function unlessAborted(error) {
  if (error.name !== "AbortError") throw error;
}

function signalGroup(leader, name) {
  try {
    if (leader > 1) process.kill(-leader, name);
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}
