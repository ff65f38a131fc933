import { readFileSync, readlinkSync } from "node:fs";
import { readProcessStatus } from "../core/identity.js";

/** For a service that a launcher started: whether the process at the door is in one of that launcher's trees. */
export function descendsFrom(caller: number, launcher: number): boolean {
  for (let pid = caller; pid > 1; pid = readProcessStatus(pid).parent) if (pid === launcher) return true;
  return false;
}

/** Whether a process is confined in a way that we are not. A service runs its scripts, which would be a way out. */
export function isSandboxed(caller: number): boolean {
  const confinement = (pid: number) =>
    [
      ...["user", "mnt", "net", "pid"].map((kind) => readlinkSync(`/proc/${pid}/ns/${kind}`)),
      ...(readFileSync(`/proc/${pid}/status`, "latin1").match(/^(NoNewPrivs|Seccomp\w*|CapBnd):.*/gm) ?? []),
    ].join();
  return confinement(caller) !== confinement(process.pid);
}
