// Reads the umask from /proc, because `process.umask()` clears it for a moment, in which another thread may create a file.
import { openSync, readSync } from "node:fs";
import { unlessUnreadable } from "./proc.js";

/** The mask is on the second line of the file. */
const start = Buffer.allocUnsafeSlow(128);
/** The file stays open, because to open it for each command would add 3% to a quick one. */
let status: number | undefined;

export function umask(): number {
  const mask = unlessUnreadable(readMask);
  return mask === undefined ? process.umask() : Number.parseInt(mask, 8);
}

function readMask(): string | undefined {
  status ??= openSync("/proc/self/status", "r");
  return /\nUmask:\s*(\d+)/.exec(start.toString("latin1", 0, readSync(status, start, 0, start.length, 0)))?.[1];
}
