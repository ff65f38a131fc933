// An attempt shares the stash, the refs and the config with the user's checkout. This saves the parts that a run lost.
import { join } from "node:path";
import { debug } from "../../core/debug.js";
import { messageOf, type Warning } from "../../core/errors.js";
import { type ByteString, countedList, textOf } from "../../files/names.js";
import { readReflog } from "../../git/commits.js";
import { BACKUP_REFS, deleteBackup, readBackup, readSharedState, type SharedState } from "../../git/shared/backup.js";
import { saveLostFiles } from "../../git/shared/files.js";
import { saveLostRefs } from "../../git/shared/refs.js";
import { commitsMadeIn } from "../../git/work/authorship.js";
import { recordSideCommits } from "./own-work.js";
import { branchOf } from "./record.js";
import type { StoredAttempt } from "./store.js";

const ATTEMPT_BRANCH = new RegExp(`^refs/heads/${branchOf("[0-9a-z]{8}")}$`);

/** Saves the lost state, with warnings. After a failure, the backup stays for another try. Never rejects. */
export async function saveLostSharedState(attempt: StoredAttempt): Promise<void> {
  const { id, gitDir } = attempt.record;
  const git = attempt.worktree.shared;
  try {
    const backup = await readBackup(git, id);
    if (!backup) return;
    const place = `hawser/saved/${id}/${backup.time}`;
    await attempt.warn(...(await saveLostFiles(gitDir, backup, join(gitDir, place))));
    const now = await readSharedState(git);
    await attempt.warn(...(await saveLostRefs(git, backup, now, `refs/${place}`, (ref) => attemptUseOf(attempt, ref))));
    await recordSideCommits(attempt, newBranches(backup, now));
    await attempt.warn(...(await workLeftOutside(attempt, backup, now)));
    await deleteBackup(git, id);
  } catch (error) {
    debug("could not compare the shared state with its backup", { id, error });
    const message = `Could not check the repository's stash and refs: ${messageOf(error)}\nTheir earlier commits are kept at ${BACKUP_REFS}/${id} until the attempt is resumed or discarded.`;
    await attempt.warn({ code: "CLEANUP_FAILED", message });
  }
}

function newBranches(before: SharedState, now: SharedState): string[] {
  const earlier = new Map(before.refs);
  const isNew = (ref: ByteString) => ref.startsWith("refs/heads/") && !earlier.has(ref) && !ATTEMPT_BRANCH.test(ref);
  return now.refs.flatMap(([ref]) => (isNew(ref) ? [textOf(ref)] : []));
}

async function attemptUseOf({ worktree, branchRef }: StoredAttempt, ref: ByteString) {
  if (!ATTEMPT_BRANCH.test(ref)) return undefined;
  if (ref === branchRef) return "in use";
  return (await worktree.shared.line("for-each-ref", "--format=%(worktreepath)", ref)) ? "in use" : "idle";
}

/** Warns of work in the stash, on another branch or under a tag. That work is safe, but the user would not find it. */
async function workLeftOutside(attempt: StoredAttempt, before: SharedState, now: SharedState): Promise<Warning[]> {
  const { worktree, record, branchRef } = attempt;
  const earlierRefs = new Map(before.refs);
  const earlierStash = new Map(before.stash);
  const stashed = now.stash.filter(([commit]) => !earlierStash.has(commit));
  const moved = now.refs.filter(([ref, id]) => earlierRefs.get(ref) !== id && ref !== branchRef);
  if (stashed.length === 0 && moved.length === 0) return [];

  const reflog = await readReflog(worktree.history, "HEAD").catch(() => []);
  const visited = reflog.flatMap(({ message }) => /^checkout: moving from \S+ to (.+)/.exec(message)?.[1] ?? []);
  const names = [record.branch, ...visited, ...(visited.length > 0 ? ["(no branch)"] : [])];
  // Git records a stash entry's branch only in the message, as `WIP on BRANCH: ` or `On BRANCH: `.
  const places = stashed
    .filter(([, message]) => names.includes(/^(?:WIP on|On) ([^:]+): /.exec(message)?.[1] ?? ""))
    .map(([commit, message]) => `a stash entry, "${textOf(message)}" (${commit.slice(0, 12)})`);
  const movedTo = (commits: readonly string[], prefix: string) =>
    moved.flatMap(([ref, id]) => (ref.startsWith(prefix) && commits.includes(id) ? [ref.slice(prefix.length)] : []));
  // Attempts at one task can make the very same commit, so another attempt's branch counts only if the agent was on it.
  const mayBeOwn = (branch: string) => visited.includes(branch) || !ATTEMPT_BRANCH.test(`refs/heads/${branch}`);
  const branches = movedTo(commitsMadeIn(reflog), "refs/heads/").filter(mayBeOwn);
  if (branches.length > 0) places.push(countedList("other branch(es)", branches, Infinity));
  const tags = movedTo(commitsMadeIn(reflog), "refs/tags/");
  if (tags.length > 0) places.push(countedList("tag(s)", tags, Infinity));
  const messages = places.map((place) => `The attempt left work in ${place}.`);

  const side = movedTo(record.made ?? [], "refs/heads/").filter(
    (branch) => mayBeOwn(branch) && !branches.includes(branch),
  );
  const sideList = countedList("branch(es)", side, Infinity);
  if (side.length > 0) messages.push(`While the attempt ran, commits were made in another worktree, on ${sideList}.`);
  return messages.map((message) => ({ code: "SHARED_STATE_CHANGED", message }));
}
