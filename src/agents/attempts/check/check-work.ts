// Runs an attempt's check, and leaves the agent's work as the check found it.
import { messageOf } from "../../../core/errors.js";
import { redactText } from "../../../output/redact.js";
import type { StoredAttempt } from "../store.js";
import type { CheckResult } from "../types.js";
import { type CheckRunOptions, runCheck, withoutVerdict } from "./script.js";
import { type BeforeCheck, readBeforeCheck, undoCheck } from "./undo.js";

/** Records the result, and returns it. Never rejects. */
export async function checkWork(attempt: StoredAttempt, script: string, options: CheckRunOptions) {
  const { worktree } = attempt;
  let before: BeforeCheck;
  try {
    before = await readBeforeCheck(attempt);
    await attempt.update({ state: "checking", beforeCheck: before.files });
  } catch (error) {
    const check = withoutVerdict(redactText(script, options.redact ?? []), "error", messageOf(error));
    await attempt.updateOrWarn({ check });
    return check;
  }
  const check: CheckResult = await runCheck(script, worktree, attempt.record.settings, options);
  const checked = { files: before.files, tip: before.tip };
  try {
    await undoCheck(attempt, before);
    await attempt.updateOrWarn({ check, checked, beforeCheck: undefined });
  } catch (error) {
    // `beforeCheck` stays, so that the diff still leaves the check's files out, and the next owner tries again.
    await attempt.updateOrWarn({ check, checked });
    const message = `Could not undo the check's changes to the worktree: ${messageOf(error)}`;
    await attempt.warn({ code: "CLEANUP_FAILED", message });
  }
  return check;
}
