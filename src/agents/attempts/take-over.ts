// Updates the record of an attempt whose owner has died or whose folder has vanished. It never removes a folder.
import { HawserError, messageOf } from "../../core/errors.js";
import { presence, registration } from "../../git/registration.js";
import { type Claim, claimsOf } from "../../process/claims.js";
import { undoInterruptedCheck } from "./check/undo.js";
import { type AttemptRecord, isActive } from "./record.js";
import { deleteUnusedBranch } from "./remove-or-keep.js";
import { saveLostSharedState } from "./shared-state.js";
import { afterOwnerDied, MISSING_FOLDER } from "./status.js";
import type { StoredAttempt } from "./store.js";

/** Brings the attempt's record up to date, so that the caller can work on it. Throws if the attempt may be in use. */
export async function takeOver(attempt: StoredAttempt): Promise<void> {
  const { id, state, owner } = attempt.record;
  const [claim] = await claimsOf(attempt.store.home, isActive(state) ? [owner] : []);
  if (claim && claim.is !== "abandoned") {
    const why = claim.is === "held" ? `${claim.who} is working on it` : claim.why;
    const advice = claim.is === "held" ? "Wait until it ends." : "Try: hawser reconcile";
    throw new HawserError("ATTEMPT_BUSY", `Attempt ${id} is ${state}, and ${why}. ${advice}`);
  }
  if (!claim && state !== "kept" && state !== "lost") return;
  const done = await reconcileAttempt(attempt, claim, "take over");
  if (done?.action === "left") throw new HawserError("ATTEMPT_BUSY", `Attempt ${id} was not changed: ${done.reason}.`);
  // A failure, as on a full disk, must not keep the caller from discarding the attempt.
  await undoInterruptedCheck(attempt).catch((error: unknown) => {
    const message = `Could not undo the changes of an unfinished check, so they may count as work: ${messageOf(error)}`;
    attempt.warnCaller({ code: "CLEANUP_FAILED", message });
  });
}

/** `claim` is `undefined` for a kept or lost attempt. A lost folder may come back, as when its disk is mounted again. */
export async function reconcileAttempt(
  attempt: StoredAttempt,
  claim: Claim | undefined,
  purpose: "look" | "settle" | "take over",
): Promise<
  | {
      action: "kept" | "would keep" | "lost" | "would mark lost" | "dequeued" | "would dequeue" | "left";
      reason: string;
    }
  | undefined
> {
  if (claim?.is === "held") return undefined;
  if (claim?.is === "doubtful") return { action: "left", reason: claim.why };
  if (attempt.record.state === "queued") return dequeue(attempt, purpose === "look");
  const { worktree } = attempt;
  const folder = await presence(worktree.path);
  if (folder.is === "unknown") return { action: "left", reason: `could not tell if it exists: ${folder.reason}` };
  const { record } = attempt;
  const state = folder.is === "no" ? "lost" : "kept";
  if (!claim && state === record.state) return undefined;

  const { reasons: death, ...ending } = claim ? afterOwnerDied(record) : { reasons: [], error: record.error };
  const newReasons = state === "lost" ? [MISSING_FOLDER, ...death] : death;
  const reason = newReasons.map(({ message }) => message).join(", and ") || "the worktree's folder is back";
  if (purpose === "look") return { action: state === "lost" ? "would mark lost" : "would keep", reason };

  const earlierReasons = claim ? [] : record.reasons.filter(({ kind }) => kind !== MISSING_FOLDER.kind);
  const changes: Partial<AttemptRecord> = { state, reasons: [...newReasons, ...earlierReasons], ...ending };
  await (purpose === "take over" ? attempt.updateIfRoom(changes) : attempt.update(changes));
  if (claim) await saveLostSharedState(attempt);
  if (state === "lost" && (await registration(worktree.shared, worktree.path)).is === "no") {
    await deleteUnusedBranch(attempt);
  }
  const warnings = attempt.warnings.map(({ message }) => message.replace(/\.$/, ""));
  return { action: state, reason: [reason, ...warnings].join(". ") };
}

/** A queued attempt has no folder or branch to keep or to lose. */
async function dequeue(attempt: StoredAttempt, isDryRun: boolean) {
  if (!isDryRun) await attempt.update({ ...afterOwnerDied(attempt.record), state: "failed", reasons: [] });
  return { action: isDryRun ? "would dequeue" : "dequeued", reason: "its owner died before it started" } as const;
}
