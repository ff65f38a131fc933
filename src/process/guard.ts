import { errnoOf } from "../core/errors.js";
import type { ProcessIdentity } from "../core/identity.js";
import { processTable } from "./table.js";

const MAX_PID = 2 ** 31 - 1;

/**
 * The only place in TypeScript that sends a signal. It passes over a number that is not one process's
 * pid, a member of our own group, and a pid whose start time has changed. Resolves to the pids that it reached.
 */
export async function signalProcesses(
  targets: readonly ProcessIdentity[],
  signals: readonly NodeJS.Signals[],
  table = processTable,
): Promise<number[]> {
  const plausible = targets.filter(({ pid }) => Number.isInteger(pid) && pid > 1 && pid <= MAX_PID);
  const statuses = await table.read([process.pid, ...plausible.map(({ pid }) => pid)]);
  const now = new Map(statuses.map((status) => [status.pid, status]));
  const ownGroup = now.get(process.pid)?.group;
  const reached: number[] = [];
  for (const { pid, started } of plausible) {
    const status = now.get(pid);
    if (!status || status.started !== started || ownGroup === undefined || status.group === ownGroup) continue;
    try {
      for (const signal of signals) process.kill(pid, signal);
      reached.push(pid);
    } catch (error) {
      // Gone, or not ours to signal, in which case it shows as a survivor.
      if (errnoOf(error) !== "ESRCH" && errnoOf(error) !== "EPERM") throw error;
    }
  }
  return reached;
}

/** For a process that is known by its parent. Resolves to whether it was reached. */
export async function signalChild(parent: number, pid: number, signal: NodeJS.Signals): Promise<boolean> {
  try {
    const children = (await processTable.read([pid])).filter((status) => status.parent === parent);
    return (await signalProcesses(children, [signal])).length > 0;
  } catch {
    return false;
  }
}

/** Ends this process by a signal, which its parent can tell from an exit code. */
export function dieOf(signal: NodeJS.Signals): void {
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
}
