import { removeFolder } from "../../core/remove.js";
import { checkNames, oneOf } from "../../core/validate.js";
import { isGone, presence, registration } from "../../git/registration.js";
import { deleteBranch } from "../../git/repository.js";
import { whileOwning } from "../../ledger/owners.js";
import { forgetLandings } from "../land/refs.js";
import { forgetSavedChanges } from "./check/save.js";
import { removeTranscript } from "./log/files.js";
import { saveMakingRoom } from "./make-room.js";
import { publicPart } from "./record.js";
import { notDiscarded } from "./save-work.js";
import { forgetSetupEdits } from "./setup-edits.js";
import { saveLostSharedState } from "./shared-state.js";
import { missingRepository } from "./status.js";
import { findAttempt, type StoredAttempt } from "./store.js";
import { takeOver } from "./take-over.js";
import type { Attempt } from "./types.js";

/** Saves all of an attempt's work under the git ref `savedRef`, and then removes the worktree and the branch. */
export async function discardAttempt(
  id: string,
  options: {
    /** Drops any work that cannot be saved, with a warning, instead of rejecting with `WOULD_LOSE_WORK`. Default: `false`. */
    force?: boolean | undefined;
  } = {},
): Promise<Attempt> {
  checkNames("option", options, ["force"]);
  const force = oneOf("force", options.force, [false, true]);
  await using _owning = whileOwning();
  const attempt = await findAttempt(id);
  await takeOver(attempt);
  const { record } = attempt;
  if (record.state !== "discarded") {
    // Without the repository, the commits are already gone and there is no place to save the files.
    if (!(await isGone(record.gitDir))) await saveAndRemove(attempt, force);
    else if (force) await removeWithoutSaving(attempt, "the repository is gone");
    else if (!(await isGone(record.worktree))) throw notDiscarded(attempt, missingRepository(record).message);
    await attempt.update({ state: "discarded", reasons: [] });
  }
  await removeTranscript(attempt.store.home, record.id);
  return { ...publicPart(attempt.record), warnings: attempt.warnings };
}

async function saveAndRemove(attempt: StoredAttempt, force: boolean): Promise<void> {
  const { worktree, record } = attempt;
  await attempt.updateIfRoom({ state: "discarding" });
  let reasonsIfFailed = record.reasons;
  try {
    if (force && (await registration(worktree.shared, worktree.path)).is === "no") {
      await removeWithoutSaving(attempt, "git no longer lists that folder as a worktree");
    }
    const tip = await attempt.branchTip();
    await saveMakingRoom(attempt, tip, force);
    if (record.state === "kept") reasonsIfFailed = [{ kind: "incomplete", message: "a discard did not finish" }];
    await worktree.remove();
    // There is now room for the updates that a full disk refused. The branch must stay until they are recorded.
    await attempt.update({});
    await saveLostSharedState(attempt);
    await forgetSetupEdits(attempt);
    await forgetSavedChanges(attempt);
    if (record.landed) await forgetLandings(worktree.shared, record.id);
    if (tip) await deleteBranch(worktree.shared, record.branch, tip);
  } catch (error) {
    const wasRemoved = record.state === "kept" && (await isGone(worktree.path));
    if (wasRemoved) await attempt.updateOrWarn({ state: "removed", reasons: [] });
    else await attempt.updateOrWarn({ state: record.state, reasons: reasonsIfFailed });
    throw error;
  }
}

async function removeWithoutSaving(attempt: StoredAttempt, why: string): Promise<void> {
  const { worktree } = attempt;
  const folder = await presence(worktree.path);
  if (folder.is === "unknown") throw worktree.couldNotTell(folder.reason);
  if (folder.is === "no") return;
  await removeFolder(worktree.path);
  const message = `The files in ${worktree.path} were not saved, because ${why}.`;
  await attempt.warn({ code: "WORK_NOT_SAVED", message });
}
