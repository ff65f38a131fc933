import { turns } from "../../core/deadline.js";
import { fateOf } from "../survey/owner.js";
import { survey } from "../survey/survey.js";

/** A keeper needs its grace period, and then the wait after SIGKILL. */
const WAIT_MS = 8000;
const LOOK_PAUSE_MS = 50;

/** `held`: its owner lives. `doubtful`: nothing of its owner's may be touched yet. */
export type Claim = { is: "held"; pid: number } | { is: "doubtful"; why: string } | { is: "abandoned"; how: string };

/** Whether each of these owners is dead, with no process left. Waits for those that are being stopped. */
export async function claimsOf(home: string, owners: readonly string[], waitMs = WAIT_MS): Promise<Claim[]> {
  let claims: Claim[] = [];
  if (owners.length === 0) return claims;
  for await (const _ of turns(waitMs, LOOK_PAUSE_MS)) {
    const { living, trees, guarded } = await survey(home);
    let stopping = false;
    claims = owners.map((owner): Claim => {
      const fate = fateOf(owner, living);
      if (fate.is === "alive") return { is: "held", pid: fate.owner.pid };
      if (fate.is === "unknown") return { is: "doubtful", why: fate.why };
      const left = trees.filter(({ marker, kept }) => marker.startsWith(`${owner}.`) && !kept);
      if (left.length === 0) return { is: "abandoned", how: fate.how };
      stopping ||= guarded.has(owner) || left.some(({ keeper }) => keeper);
      return { is: "doubtful", why: `its owner is dead, and job ${left[0]?.id} still runs` };
    });
    if (!stopping) break;
  }
  return claims;
}
