// Removes or keeps an attempt's worktree at the end of a run.
import { messageOf } from "../../core/errors.js";
import { settled } from "../../core/settle.js";
import { lossesOf } from "../../git/losses.js";
import { refreshIndex } from "../../git/quick-tree.js";
import { isGone, presence } from "../../git/registration.js";
import { deleteBranch } from "../../git/repository.js";
import { forgetSetupEdits } from "./setup-edits.js";
import { MISSING_FOLDER } from "./status.js";
import type { StoredAttempt } from "./store.js";
import type { Reason } from "./types.js";

/** Removes the worktree if that loses nothing, and there is no other reason to keep it. Never rejects. */
export async function removeOrKeep(attempt: StoredAttempt, otherReasons: Reason[], isSetupUnfinished: boolean) {
  const { worktree } = attempt;
  await attempt.updateOrWarn({ state: "checking" });
  if (await isGone(worktree.path)) return attempt.updateOrWarn({ state: "lost", reasons: [MISSING_FOLDER] });
  const reasons = [otherReasons, ...(await Promise.all([lossesOf(worktree), otherBranchReasons(attempt)]))].flat();
  if (reasons.length > 0) {
    if (isSetupUnfinished) reasons.push({ kind: "unprepared", message: "the set-up did not finish" });
    // A fleet is about to be compared, which is several times as fast with a fresh index.
    if (attempt.record.fleet) await settled(refreshIndex(worktree));
    return attempt.updateOrWarn({ state: "kept", reasons });
  }
  try {
    await attempt.update({ state: "removing" });
    await worktree.remove();
  } catch (error) {
    const kind = attempt.record.state === "removing" ? "incomplete" : "unknown";
    return attempt.updateOrWarn({ state: "kept", reasons: [{ kind, message: messageOf(error) }] });
  }
  await recordRemoval(attempt);
}

/** The removal of a half-made worktree may have failed too, and then the worktree is kept. */
export async function recordFailedCreation(attempt: StoredAttempt): Promise<void> {
  if ((await presence(attempt.worktree.path)).is !== "yes") return recordRemoval(attempt);
  const message = "the worktree could be neither made nor removed";
  await attempt.updateOrWarn({ state: "kept", reasons: [{ kind: "incomplete", message }] });
}

/** Deletes the branch of an attempt whose agent never ran, and returns whether the branch is gone. */
export async function deleteUnusedBranch(attempt: StoredAttempt): Promise<boolean> {
  const { record, worktree } = attempt;
  if (record.runs > 0) return false;
  try {
    const deleted = await deleteBranch(worktree.shared, record.branch, record.base);
    if (deleted) await forgetSetupEdits(attempt);
    return deleted;
  } catch (error) {
    attempt.warnCaller({ code: "CLEANUP_FAILED", message: messageOf(error) });
    return false;
  }
}

/** Work on another branch would survive the removal, but the attempt's record would no longer lead to that work. */
async function otherBranchReasons({ worktree, branchRef }: StoredAttempt): Promise<Reason[]> {
  const head = await worktree.history.line("symbolic-ref", "--quiet", "HEAD").catch(() => undefined);
  if (head === undefined || head === branchRef) return [];
  return [{ kind: "elsewhere", message: `the worktree is on the branch ${head.replace(/^refs\/heads\//, "")}` }];
}

async function recordRemoval(attempt: StoredAttempt): Promise<void> {
  await attempt.updateOrWarn({ state: (await deleteUnusedBranch(attempt)) ? "failed" : "removed", reasons: [] });
}
