// Withdraws a check's verdict if somebody has changed the work since, as a user may do in a kept worktree.
import { createHash } from "node:crypto";
import { messageOf } from "../../../core/errors.js";
import { bytesOf, pathIn } from "../../../files/names.js";
import { stampOf } from "../../../git/contents.js";
import { isGone } from "../../../git/registration.js";
import { readWork } from "../../../git/save.js";
import type { Worktree } from "../../../git/worktree.js";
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
  const { worktree } = attempt;
  if (await isGone(worktree.path)) {
    // Uncommitted work is lost with the folder, unless hawser removed the folder itself.
    return attempt.record.state === "removed" && ((await attempt.branchTip()) ?? checked.tip) === checked.tip;
  }
  return (await stampOfWork(worktree)) === checked.stamp || (await readWork(worktree)).files === checked.files;
}

/** Returns a string that differs after any write to a file that git does not ignore. It reads no file. */
export async function stampOfWork({ git, path: folder }: Worktree): Promise<string> {
  const hash = createHash("sha256");
  for (const path of (await git.fields("ls-files", "-z", "--cached", "--others", "--exclude-standard")).sort()) {
    hash.update(bytesOf(`${path}\0${await stampOf(pathIn(folder, path))}\0`));
  }
  return hash.digest("hex");
}
