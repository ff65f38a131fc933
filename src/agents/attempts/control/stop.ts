import { HawserError } from "../../../core/errors.js";
import { isActive } from "../record.js";
import { statusOf } from "../status.js";
import { findAttempt } from "../store.js";
import { removeStopRequest, requestStop } from "./stop-request.js";
import type { AttemptWaitOptions, StoppedAttempt } from "./types.js";
import { checkedWait, waitedOf, waitForAttempt } from "./wait.js";

export const DEFAULT_STOP_WAIT_MS = 60_000;

/**
 * Stops an attempt, whichever process runs it, and resolves once its processes are gone. Its work is kept, its error is
 * `ATTEMPT_STOPPED`, and it can be resumed. Rejects with `ATTEMPT_BUSY` if it has not ended in time.
 */
export async function stopAttempt(id: string, options: AttemptWaitOptions = {}): Promise<StoppedAttempt> {
  const wait = checkedWait(options, DEFAULT_STOP_WAIT_MS);
  const attempt = await findAttempt(id);
  const before = await statusOf(attempt);
  if (!isActive(before.state)) return { ...waitedOf(attempt, before), stopped: false };
  await requestStop(attempt);
  const after = await waitForAttempt(before.id, wait);
  if (!after.ended) {
    const problem = `Attempt ${after.id} was asked to stop, but is still ${after.state}. The request stands.`;
    const causes =
      "Its owner may be in a grace period, suspended, or from an older hawser. To see the owner: hawser ps";
    throw new HawserError("ATTEMPT_BUSY", `${problem} ${causes}`);
  }
  await removeStopRequest(attempt);
  return { ...after, stopped: after.error?.code === "ATTEMPT_STOPPED" };
}
