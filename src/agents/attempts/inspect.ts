import { HawserError } from "../../core/errors.js";
import { stateFolder } from "../../core/state.js";
import { checkNames, oneOf, systemText } from "../../core/validate.js";
import { resolveDirectory } from "../../exec/inherit.js";
import { bytesOf } from "../../files/names.js";
import { Git } from "../../git/git.js";
import { isGone, presence, type Registration, registration } from "../../git/registration.js";
import { readWork } from "../../git/save.js";
import { patchBetween } from "../../git/trees.js";
import type { Worktree } from "../../git/worktree.js";
import { writingObjects } from "./full-disk.js";
import { noDiff, ownChanges } from "./own-work.js";
import { isIncomplete } from "./record.js";
import { missingRepository, statusOf } from "./status.js";
import { AttemptStore, findAttempt, StoredAttempt } from "./store.js";
import type { Attempt, InvalidAttempt } from "./types.js";

/** Lists all attempts, oldest first, including those that were discarded. */
export async function listAttempts(): Promise<(Attempt | InvalidAttempt)[]> {
  const store = await AttemptStore.open(stateFolder());
  const attempts: (Attempt | InvalidAttempt)[] = [];
  for (const found of await store.list()) attempts.push(found instanceof StoredAttempt ? await statusOf(found) : found);
  return attempts;
}

/** Returns the attempt with this id, or with this unique prefix of an id. Otherwise rejects with `ATTEMPT_NOT_FOUND`. */
export async function getAttempt(id: string): Promise<Attempt> {
  return statusOf(await findAttempt(id));
}

/** Returns the agent's own changes, committed or not, as a patch for `git apply`. Ignored files are left out. */
export async function diffAttempt(
  id: string,
  options: {
    /** Returns a summary of the changed files, as `git diff --stat` prints it, instead of a patch. Default: `false`. */
    stat?: boolean | undefined;
  } = {},
): Promise<Buffer> {
  checkNames("option", options, ["stat"]);
  const stat = oneOf("stat", options.stat, [false, true]);
  const attempt = await findAttempt(id);
  const status = await statusOf(attempt);
  const { from, to } = await writingObjects(attempt.record.gitDir, () => sidesOfDiff(attempt, status));
  return bytesOf(await patchBetween(attempt.worktree.shared, from, to, stat));
}

/** Tells whether the git repository at `repo` has a worktree at `path`. The answer is yes, no or unknown. */
export async function isWorktreeRegistered(repo: string, path: string): Promise<Registration> {
  return registration(new Git(resolveDirectory(systemText("repo", repo))), resolveDirectory(systemText("path", path)));
}

/** Returns the two trees or commits whose diff is the agent's work. `readTree` is called if the worktree is whole. */
export async function sidesOfDiff(
  attempt: StoredAttempt,
  status: Attempt,
  readTree = async (worktree: Worktree) => (await readWork(worktree)).files,
): Promise<{ from: string; to: string }> {
  const { worktree, record } = attempt;
  const { id, state, gitDir, savedRef, savedWork } = record;
  if (await isGone(gitDir)) {
    throw noDiff(id, state === "discarded" ? "its repository is gone." : missingRepository(record).message, gitDir);
  }
  const folder = await presence(worktree.path);
  if (folder.is === "unknown") throw new HawserError("GIT_FAILED", `Cannot read the worktree: ${folder.reason}.`);
  if (folder.is === "yes" && isIncomplete(status) && !savedRef) {
    const advice = `Look at the branch ${record.branch} and the folder ${worktree.path} instead.`;
    throw noDiff(id, `its worktree is incomplete, so missing files would show as deleted. ${advice}`);
  }
  if (folder.is === "yes" && !isIncomplete(status) && state !== "discarded") {
    return ownChanges(attempt, record.beforeCheck ?? (await readTree(worktree)));
  }
  if (!savedRef) return ownChanges(attempt, undefined);
  // The first parent of the saved commit has the same files, without the ignored files.
  const saved = await worktree.shared.resolveCommit(`${savedRef}^`);
  if (!saved) throw noDiff(id, `its saved work, ${savedRef}, has been deleted.`);
  return savedWork ? { from: `${savedWork}^`, to: savedWork } : { from: record.base, to: saved };
}
