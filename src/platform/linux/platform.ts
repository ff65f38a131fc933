import { readFileSync, readlinkSync } from "node:fs";
import type { Platform } from "../types.js";
import { hiding } from "./hidepid.js";
import { waitsForInput } from "./input-wait.js";
import { holderOfSocket, listeners, socketsOf } from "./listeners.js";
import { readProcessStatus, readStat, unlessUnreadable } from "./proc.js";
import { procTable } from "./table.js";
import { umask } from "./umask.js";

export const linuxPlatform: Platform = {
  processes: procTable,
  hasSubreaper: true,
  hasAbstractSockets: true,
  refusalProvesNoListener: true,
  ownIdentity: () => ({
    started: Number(orZero(() => readProcessStatus("self").started)),
    pidNamespace: orZero(() => readlinkSync("/proc/self/ns/pid").replace(/\D/g, "")),
    boot: orZero(() => readFileSync("/proc/sys/kernel/random/boot_id", "latin1").slice(0, 8)),
  }),
  ownGroup: () => readProcessStatus("self").group,
  inBackground() {
    // gVisor shows 0 for both the terminal and its foreground.
    const [, group, , terminal, foregroundGroup] = readStat("self").fields;
    return terminal !== "0" && foregroundGroup !== group && foregroundGroup !== "-1";
  },
  umask,
  descriptorPath: (descriptor) => `/proc/self/fd/${descriptor}`,
  inputOf: (pid) => unlessUnreadable(() => readlinkSync(`/proc/${pid}/fd/0`)),
  waitsForInput,
  listeners,
  socketsOf,
  holderOfSocket,
  hiding,
};

/** A container may leave out a file of /proc, forbid it, or mask it with an empty one. */
function orZero(read: () => string | number): string {
  try {
    return String(read() || 0);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "EACCES") return "0";
    throw error;
  }
}
