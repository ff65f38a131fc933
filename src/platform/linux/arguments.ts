// Overwrites this process's arguments in its own memory, which is where /proc/PID/cmdline reads them.
import { closeSync, openSync, readFileSync, writeSync } from "node:fs";
import { readStat } from "./proc.js";

/** In /proc/PID/stat, counted from the field after the state: the address at which the arguments end. */
const ARGUMENTS_END_FIELD = 45;

/** Erases the last `count` arguments. Those before them stay, because the runtime may read its own flags again. */
export function eraseLastArguments(count: number): void {
  if (count <= 0) return;
  const all = readFileSync("/proc/self/cmdline", "latin1").split("\0").slice(0, -1);
  const size = all.slice(1).slice(-count).join("\0").length + 1;
  const end = Number(readStat("self").fields[ARGUMENTS_END_FIELD]);
  // Some kernels, such as gVisor, give no address.
  if (!Number.isSafeInteger(end) || end <= size) return;
  const memory = openSync("/proc/self/mem", "r+");
  try {
    writeSync(memory, Buffer.alloc(size), 0, size, end - size);
  } finally {
    closeSync(memory);
  }
}
