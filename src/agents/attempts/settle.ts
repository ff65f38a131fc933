// The end of an owner's work on an attempt.
import { messageOf } from "../../core/errors.js";
import { lossesOf } from "../../git/losses.js";
import { presence } from "../../git/registration.js";
import { deleteBranch } from "../../git/repository.js";
import type { Entry } from "./store.js";
import type { Reason } from "./types.js";

export const MISSING: Reason = { kind: "missing", message: "its folder is missing" };

/** Removes the worktree if that loses nothing, and there is no other reason to keep it. Never rejects. */
export async function settle(entry: Entry, otherReasons: Reason[]): Promise<void> {
  const { worktree } = entry;
  await entry.note({ state: "checking" });
  if ((await presence(worktree.path)).is === "no") return entry.note({ state: "lost", reasons: [MISSING] });
  const reasons = [...otherReasons, ...(await lossesOf(worktree))];
  if (reasons.length > 0) return entry.note({ state: "kept", reasons });
  try {
    await entry.change({ state: "removing" });
    await worktree.remove();
  } catch (error) {
    return entry.note({ state: "kept", reasons: [{ kind: "not-removed", message: messageOf(error) }] });
  }
  await settleWithoutFolder(entry);
}

/** After a creation that failed, and that may have failed to undo itself. */
export async function settleCreation(entry: Entry): Promise<void> {
  if ((await presence(entry.worktree.path)).is !== "yes") return settleWithoutFolder(entry);
  await entry.note({ state: "kept", reasons: [{ kind: "not-removed", message: "it could not be made or removed" }] });
}

/** An attempt whose agent never ran leaves no branch. */
export async function dropUnusedBranch({ record, worktree, warnings }: Entry): Promise<boolean> {
  if (record.runs > 0) return false;
  return deleteBranch(worktree.shared, record.branch, record.base).catch((error: unknown) => {
    warnings.push({ code: "CLEANUP_FAILED", message: messageOf(error) });
    return false;
  });
}

async function settleWithoutFolder(entry: Entry): Promise<void> {
  await entry.note({ state: (await dropUnusedBranch(entry)) ? "failed" : "removed", reasons: [] });
}
