import { HawserError } from "../../core/errors.js";
import { stateFolder } from "../../core/state.js";
import { checkNames, oneOf, systemText } from "../../core/validate.js";
import { directory } from "../../exec/inherit.js";
import { additions } from "../../git/baseline.js";
import { readContents } from "../../git/contents.js";
import { bytesOf, Git } from "../../git/git.js";
import { patchBetween } from "../../git/patch.js";
import { presence, type Registration, registration } from "../../git/registration.js";
import { writeTrees } from "../../git/save.js";
import { publicPart } from "./record.js";
import { Entry, Store } from "./store.js";
import type { Attempt, InvalidAttempt } from "./types.js";

/** Oldest first. */
export async function listAttempts(): Promise<(Attempt | InvalidAttempt)[]> {
  const store = await Store.open(stateFolder());
  return (await store.list()).map((entry) => (entry instanceof Entry ? publicPart(entry.record) : entry));
}

export async function getAttempt(id: string): Promise<Attempt> {
  const store = await Store.open(stateFolder());
  return publicPart((await store.find(id)).record);
}

/** All that it has changed since its base, committed or not, as a patch for `git apply`. Ignored files are left out. */
export async function diffAttempt(id: string, options: { stat?: boolean | undefined } = {}): Promise<Buffer> {
  checkNames("option", options, ["stat"]);
  const stat = oneOf("stat", options.stat, [false, true]);
  const store = await Store.open(stateFolder());
  const entry = await store.find(id);
  return bytesOf(await patchBetween(entry.worktree.shared, entry.record.base, await latestTree(entry), stat));
}

/** Whether the repository has a worktree at `path`: yes, no, or could not tell. */
export async function isWorktreeRegistered(repo: string, path: string): Promise<Registration> {
  return registration(new Git(directory(systemText("repo", repo))), directory(systemText("path", path)));
}

async function latestTree({ worktree, record }: Entry): Promise<string> {
  const there = await presence(worktree.path);
  if (there.is === "unknown") throw new HawserError("GIT_FAILED", `Cannot read the worktree: ${there.reason}.`);
  const torn = record.reasons.some(({ kind }) => kind === "incomplete");
  if (there.is === "yes" && torn && !record.savedRef) {
    const message = `Attempt ${record.id} has an incomplete worktree, whose missing files would show as deleted. See its branch, ${record.branch}, and ${record.worktree}.`;
    throw new HawserError("ATTEMPT_ENDED", message);
  }
  if (there.is === "yes" && !torn && record.state !== "discarded") {
    const contents = await readContents(worktree.git);
    return (await writeTrees(worktree, contents, (await additions(worktree, contents)).untracked)).files;
  }
  // The first parent of what was saved has the same files, less the ignored ones.
  const name = record.savedRef ? `${record.savedRef}^` : `refs/heads/${record.branch}`;
  const commit = await worktree.shared.commit(name);
  if (commit) return commit;
  throw new HawserError("ATTEMPT_ENDED", `Attempt ${record.id} has neither a worktree nor a branch any more.`);
}
