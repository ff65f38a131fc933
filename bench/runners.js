// Each runner starts a program and resolves when it has ended, with its output captured, as its docs show.
import { spawn } from "node:child_process";

export const RUNNERS = {
  async spawn() {
    return ([file, ...args], { timeoutMs, signal } = {}) =>
      new Promise((resolve, reject) => {
        const child = spawn(file, args, { stdio: ["ignore", "pipe", "pipe"], timeout: timeoutMs, signal });
        child.stdout.resume();
        child.stderr.resume();
        child.on("error", reject).on("close", resolve);
      });
  },
  async hawser() {
    const { run } = await import("hawser");
    return (argv, options) => run(argv, options);
  },
  async execa() {
    const { execa } = await import("execa");
    return ([file, ...args], { timeoutMs, signal } = {}) =>
      execa(file, args, { stdin: "ignore", timeout: timeoutMs, cancelSignal: signal });
  },
  async tinyexec() {
    const { x } = await import("tinyexec");
    return async ([file, ...args], { timeoutMs, signal } = {}) => await x(file, args, { timeout: timeoutMs, signal });
  },
  async zx() {
    const { $ } = await import("zx/core");
    return async (argv, { timeoutMs, signal } = {}) =>
      await $({ quiet: true, ...(timeoutMs && { timeout: timeoutMs }), ...(signal && { signal }) })`${argv}`;
  },
};

export async function loadRunners(names = Object.keys(RUNNERS)) {
  return Object.fromEntries(await Promise.all(names.map(async (name) => [name, await RUNNERS[name]()])));
}
