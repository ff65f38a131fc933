// Each runner starts a program, and resolves when it has ended and both of its pipes have been read. Each has its
// fastest options, and loads nothing until it is chosen. careful-runners.js has the options that leak least.
import { loadPeer } from "../tools/peers/load.js";

export const RUNNERS = {
  async hawser() {
    const { run } = await import("hawser");
    return async (argv) => {
      const result = await run(argv);
      if (result.containment !== "keeper") throw new Error("The keeper did not run the command.");
      return result;
    };
  },
  async "Bun.spawn"() {
    return (argv) => {
      const child = globalThis.Bun.spawn(argv, { stdin: "ignore", stdout: "pipe", stderr: "pipe" });
      return Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
    };
  },
  async spawn() {
    const { spawn } = await import("node:child_process");
    return ([file, ...args]) =>
      new Promise((resolve, reject) => {
        const child = spawn(file, args, { stdio: ["ignore", "pipe", "pipe"] });
        child.stdout.resume();
        child.stderr.resume();
        child.on("error", reject).on("close", resolve);
      });
  },
  async tinyexec() {
    const { x } = await loadPeer("tinyexec");
    const options = { nodePath: false, nodeOptions: { stdio: ["ignore", "pipe", "pipe"] } };
    return async ([file, ...args]) => await x(file, args, options);
  },
  async execa() {
    const { execa } = await loadPeer("execa");
    return ([file, ...args]) => execa(file, args, { stdin: "ignore", cleanup: false });
  },
  async zx() {
    const { $ } = await loadPeer("zx/core");
    return async (argv) => await $({ quiet: true, stdio: ["ignore", "pipe", "pipe"] })`${argv}`;
  },
};
