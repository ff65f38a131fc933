// Withdraws a check's verdict if somebody has changed the work since, as a user may do in a kept worktree.
import { messageOf } from "../../../core/errors.js";
import { quickTree } from "../../../git/quick-tree.js";
import { isGone } from "../../../git/registration.js";
import { readWork } from "../../../git/save.js";
import type { AttemptRecord } from "../record.js";
import type { StoredAttempt } from "../store.js";
import type { CheckResult } from "../types.js";
import { withoutVerdict } from "./script.js";

/** Returns the recorded check, without its verdict if that may not hold for the present work. Never rejects. */
export async function currentCheck(attempt: StoredAttempt): Promise<CheckResult | null> {
  const { check = null, checked, state } = attempt.record;
  if (!check || check.ok === null || !checked || state === "discarded") return check;
  try {
    if (await isUnchanged(attempt, checked)) return check;
    return withoutVerdict(
      check.script,
      "stale",
      `the work has changed since the check ${check.ok ? "passed" : "failed"}`,
    );
  } catch (error) {
    return withoutVerdict(check.script, "stale", `could not tell whether the work has changed: ${messageOf(error)}`);
  }
}

async function isUnchanged(attempt: StoredAttempt, checked: NonNullable<AttemptRecord["checked"]>): Promise<boolean> {
  const { worktree, record } = attempt;
  if (await isGone(worktree.path)) {
    // Uncommitted work is lost with the folder, unless hawser removed the folder itself.
    return record.state === "removed" && ((await attempt.branchTip()) ?? checked.tip) === checked.tip;
  }
  return (await quickTree(worktree)) === checked.files || (await readWork(worktree)).files === checked.files;
}
