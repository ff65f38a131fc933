import { readlinkSync } from "node:fs";
import { type Owner, ownerId, type ProcessStatus, parseOwner } from "../../core/identity.js";

const MAX_PID = 2 ** 31 - 1;

export type Fate =
  | { is: "alive"; owner: Owner }
  /** `how` and `why` finish a sentence about something that the owner had. */
  | { is: "gone"; owner: Owner; how: string; earlierBoot: boolean }
  | { is: "unknown"; why: string };

export function isPid(value: unknown): value is number {
  return typeof value === "number" && Number.isInteger(value) && value > 0 && value <= MAX_PID;
}

/** What became of the owner with this id, or of the tree with this marker. */
export function fateOf(idOrMarker: string, living: ReadonlyMap<number, ProcessStatus>): Fate {
  const [owner, own] = [parseOwner(idOrMarker), parseOwner(ownerId())];
  if (!owner || !own) return { is: "unknown", why: "its name is not that of an owner" };
  if (!isPid(owner.pid)) return { is: "unknown", why: `its owner's pid, ${owner.pid}, cannot be one` };
  if (owner.boot !== own.boot) {
    if (owner.boot === "0" || own.boot === "0") return { is: "unknown", why: "its owner's boot cannot be told" };
    return { is: "gone", owner, how: "it is from another boot", earlierBoot: true };
  }
  if (owner.pidNamespace !== own.pidNamespace) return { is: "unknown", why: "its owner is in another pid namespace" };
  const holder = living.get(owner.pid);
  // Where there is no /proc, an id has no start time.
  if (holder && (owner.started === 0 || holder.started === owner.started)) return { is: "alive", owner };
  if (holder && hasOtherClock(holder.pid)) return { is: "unknown", why: "its owner may be in another time namespace" };
  const how = `its owner, ${owner.pid}, is dead${holder ? ", and another process has that pid now" : ""}`;
  return { is: "gone", owner, how, earlierBoot: false };
}

/** Start times are shifted by the reader's time namespace, so that process's own reading would differ from ours. */
function hasOtherClock(pid: number): boolean {
  try {
    return readlinkSync(`/proc/${pid}/ns/time`) !== readlinkSync("/proc/self/ns/time");
  } catch {
    return false;
  }
}
