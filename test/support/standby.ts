// Finds, from outside, the bashes that shells have started ahead of their scripts.
import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { descendantsOf } from "./outside.js";

export const SOON = { interval: 5 };

export const waitingUnder = (pid = process.pid) =>
  descendantsOf(pid).filter(({ command, state }) => /^bash .*read -u 62/.test(command) && state === "S");

export async function waitingBash(owner = process.pid) {
  let found = [];
  await expect.poll(() => (found = waitingUnder(owner)), SOON).toHaveLength(1);
  return found[0];
}

/** In a sandbox, a bash that is still starting sleeps too, while its keeper answers a system call. */
export async function bashAtGate(owner = process.pid) {
  const bash = await waitingBash(owner);
  await expect.poll(() => readFileSync(`/proc/${bash.pid}/syscall`, "utf8"), SOON).toMatch(/^\d+ 0x3e /);
  return bash;
}
