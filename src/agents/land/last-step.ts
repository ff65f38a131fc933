// The only part of a landing that changes the user's branch, index and files. The move of the branch decides: until
// then `settleLastStep` puts the old files back, and from then on it puts the new index in place.
import { constants, existsSync, promises as fs } from "node:fs";
import { join } from "node:path";
import { polling } from "../../core/async.js";
import { ignoreErrno } from "../../core/errors.js";
import { removeFolder } from "../../core/remove.js";
import { isAncestor } from "../../git/commits.js";
import type { Git } from "../../git/git.js";
import { readPlainFile } from "../../git/sandbox/plain-file.js";
import { HAWSER_AS_AUTHOR } from "../../git/save.js";
import { isDeletion, setEntries, updateIndex } from "../../git/trees.js";
import type { StoredAttempt } from "../attempts/store.js";
import { type InspectedPath, type LandedPath, refuseCollisions } from "./collisions.js";
import { IndexLock } from "./index-lock.js";
import type { LandJournal, LastStep } from "./journal.js";
import { prepareSwap, swapBack, swapFiles, swapFolder } from "./swap.js";
import { findTarget, gitIn, refOfBranch, type UserCheckout, withoutFilters } from "./target.js";

/** A living git holds the lock of a ref for far less than this. */
const REF_LOCK_WAIT_MS = 1000;
const PAUSE_MS = 25;

const nextIndex = (journal: LandJournal, { gitDir }: UserCheckout): string => join(gitDir, `${journal.name}.index`);

/** The user's own filters may run on the user's own files. Any other checkout may be one that a sandboxed agent made. */
export async function inspectCheckout(
  { record }: StoredAttempt,
  journal: LandJournal,
  checkout: UserCheckout,
  paths: readonly LandedPath[],
): Promise<InspectedPath[]> {
  const isTrusted = !journal.record.sandbox || checkout.path === record.repo;
  return refuseCollisions(isTrusted ? gitIn(checkout) : await withoutFilters(gitIn(checkout)), journal.folder, paths);
}

/** Returns early if the branch or its checkout is no longer the same. Always call `settleLastStep` afterwards. */
export async function takeLastStep(
  attempt: StoredAttempt,
  journal: LandJournal,
  planned: LastStep,
  paths: LandedPath[],
) {
  const { branch, previous, commit, checkout } = planned;
  let step = planned;
  await journal.write(step);
  if (checkout) await new IndexLock(journal, checkout).take();
  const now = await findTarget(attempt, branch);
  if (now.tip !== previous || now.checkout?.path !== checkout?.path) return;
  if (checkout) {
    const git = await withoutFilters(gitIn(checkout));
    step = {
      ...step,
      paths: await prepareSwap(journal, git, await inspectCheckout(attempt, journal, checkout, paths)),
    };
    await journal.write(step);
    swapFiles(checkout.path, swapFolder(journal, checkout.path), step.paths);
    await writeNextIndex(journal, git, checkout, step.paths);
  }
  await journal.write({ ...step, movingAtMs: Date.now() });
  const git = attempt.worktree.shared.with({ env: HAWSER_AS_AUTHOR });
  const reason = `hawser agent land ${attempt.record.id}`;
  try {
    await git.output(
      "update-ref",
      "--create-reflog",
      "--no-deref",
      "-m",
      reason,
      refOfBranch(branch),
      commit,
      previous,
    );
  } catch (error) {
    if ((await git.resolveCommit(refOfBranch(branch))) === previous) throw error;
  }
}

/** Git writes the index in the journal's folder, because a sandboxed command could put a link in the git folder. */
async function writeNextIndex(journal: LandJournal, git: Git, checkout: UserCheckout, paths: readonly InspectedPath[]) {
  const [current, draft] = [join(checkout.gitDir, "index"), join(journal.folder, "index")];
  await fs.rm(draft, { force: true });
  if (existsSync(current)) await copyIndex(current, draft);
  await setLandedEntries(git.with({ env: { GIT_INDEX_FILE: draft } }), paths);
  await copyIndex(draft, nextIndex(journal, checkout));
}

/** Git tells by the time of an index which of its cached file times it cannot trust, so the copy must not be newer. */
async function copyIndex(from: string, to: string): Promise<void> {
  const { atime, mtimeMs } = await fs.stat(from);
  await fs.copyFile(from, to, constants.COPYFILE_EXCL);
  await fs.lutimes(to, atime, new Date(Math.floor(mtimeMs)));
}

async function setLandedEntries(git: Git, paths: readonly InspectedPath[]): Promise<void> {
  const deletionsFirst = paths.toSorted((a, b) => Number(isDeletion(b.after)) - Number(isDeletion(a.after)));
  await setEntries(
    git,
    deletionsFirst.map(({ path, after }) => [path, after]),
  );
  const sparse = paths.filter(({ sparse, after }) => sparse && !isDeletion(after)).map(({ path }) => path);
  await updateIndex(git, sparse, "--skip-worktree", "--stdin");
  await git.try("update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh");
}

/** Ends the last step, wherever it stopped, and returns whether the work has landed. It can be repeated after a kill. */
export async function settleLastStep(journal: LandJournal): Promise<boolean> {
  const { step, gitDir } = journal.record;
  if (!step || !existsSync(gitDir)) return false;
  const { branch, commit, checkout, paths, movingAtMs } = step;
  const git = journal.trial.shared;
  if (movingAtMs !== undefined) await removeRefLocks(gitDir, step, movingAtMs);
  const tip = movingAtMs === undefined ? undefined : await git.resolveCommit(refOfBranch(branch));
  const hasLanded = tip !== undefined && (tip === commit || (await isAncestor(git, commit, tip)));
  if (!checkout) return hasLanded;

  const lock = new IndexLock(journal, checkout);
  const [index, folder] = [nextIndex(journal, checkout), swapFolder(journal, checkout.path)];
  if (!hasLanded) swapBack(checkout.path, folder, paths);
  else if (await lock.isOurs()) await fs.rename(index, join(checkout.gitDir, "index")).catch(ignoreErrno("ENOENT"));
  else if (existsSync(index) && (await gitIn(checkout).resolveCommit("HEAD")) === commit) {
    // Somebody has removed the lock by hand, and may have staged more since.
    await setLandedEntries(await withoutFilters(gitIn(checkout)), paths);
  }
  await fs.rm(index, { force: true });
  await removeFolder(folder);
  await lock.release();
  return hasLanded;
}

/** Removes the locks of a `git update-ref` that was killed. It locks HEAD too, to write the reflog of HEAD. */
async function removeRefLocks(gitDir: string, { branch, commit }: LastStep, sinceMs: number): Promise<void> {
  for (const name of [refOfBranch(branch), "HEAD"]) {
    const lock = join(gitDir, `${name}.lock`);
    const stat = () => fs.lstat(lock).catch(ignoreErrno("ENOENT", "ENOTDIR"));
    const first = await stat();
    // A file system's clock may be coarse, or lag behind the system's.
    if (!first?.isFile() || first.mtimeMs < sinceMs - REF_LOCK_WAIT_MS) continue;
    for await (const _ of polling(REF_LOCK_WAIT_MS, PAUSE_MS)) if (!existsSync(lock)) break;
    const text = await readPlainFile(lock, "utf8").catch(ignoreErrno("ENOENT"));
    const isOurs = text !== undefined && `${commit}\n`.startsWith(text) && (await stat())?.ctimeMs === first.ctimeMs;
    if (isOurs) await fs.rm(lock, { force: true });
  }
}
