import { ownerId, parseOwner } from "../core/identity.js";
import { processTable } from "./table.js";

/** Whether the owner with this id, or of the tree with this marker, still runs. */
export async function ownerLiveness(idOrMarker: string): Promise<"alive" | "gone" | "unknown"> {
  const [owner, own] = [parseOwner(idOrMarker), parseOwner(ownerId())];
  if (!owner || !own) return "unknown";
  if (owner.boot !== own.boot) return "gone";
  if (owner.pidNamespace !== own.pidNamespace) return "unknown";
  try {
    const [status] = await processTable.read([owner.pid]);
    // Where there is no /proc, an id has no start time.
    return status && !status.ended && (owner.started === 0 || status.started === owner.started) ? "alive" : "gone";
  } catch {
    return "unknown";
  }
}
