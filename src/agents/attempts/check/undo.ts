// Undoes what a check did to a worktree. Git writes the files, so that a sandbox confines those writes too. The ignored
// files that a check makes stay, because they speed up the next build, but they are recorded as not being work.
import type { ByteString } from "../../../files/names.js";
import { editedFiles, readBaseline, recordAllBut, submodulesWithWork } from "../../../git/baseline.js";
import { readReflog } from "../../../git/commits.js";
import type { Contents } from "../../../git/contents.js";
import { toleratingFilters } from "../../../git/filters.js";
import { commitTree, readWork, withExactFiles } from "../../../git/save.js";
import {
  changesBetween,
  emptyTree,
  isDeletion,
  isSubmodule,
  setEntries,
  withTemporaryIndex,
} from "../../../git/trees.js";
import type { Worktree } from "../../../git/worktree.js";
import type { StoredAttempt } from "../store.js";
import { looseIgnoredFiles, saveChanges } from "./save.js";

export type BeforeCheck = Awaited<ReturnType<typeof readBeforeCheck>>;

export async function readBeforeCheck(attempt: StoredAttempt) {
  const { worktree, record } = attempt;
  const [{ contents, added, staged, files }, edited, head, tip] = await Promise.all([
    readWork(worktree),
    editedFiles(worktree),
    readHead(worktree),
    attempt.branchTip(),
  ]);
  return {
    staged,
    files,
    head,
    tip: tip ?? record.base,
    otherFiles: new Set(contents.otherFiles.keys()),
    work: new Set([...added.untracked, ...added.ignored, ...edited.map(({ path }) => path)]),
    submodulesAreWork: (await submodulesWithWork(worktree, contents)).length > 0,
  };
}

export async function undoCheck(attempt: StoredAttempt, before: BeforeCheck): Promise<void> {
  const { worktree } = attempt;
  const [after, head] = await Promise.all([readWork(worktree), readHead(worktree)]);
  const hasMoved = head.branch !== before.head.branch || head.commit !== before.head.commit;
  const commits = hasMoved ? [...head.reflog.slice(before.head.reflog.length), head.commit ?? []].flat() : [];
  const isStaged = after.staged !== before.staged;
  if (isStaged) commits.push(await commitTree(worktree.shared, after.staged, [], "The index after the check"));
  const save = async (tree: string, others?: string[]) => {
    const advice = await saveChanges(attempt, before.files, tree, others);
    const message = `The changes to the worktree during the check, whether the check's or yours, were saved and taken out of the work. ${advice}`;
    await attempt.warn({ code: "CHECK_UNDONE", message });
  };
  const withIgnored = await withExactFiles(worktree, after.files, looseIgnoredFiles(after, before.work));
  if (withIgnored !== before.files || commits.length > 0) await save(withIgnored, commits);

  if (hasMoved) await restoreHead(worktree, before.head);
  if (isStaged) await worktree.git.output("read-tree", "--reset", before.staged);
  if (after.files !== before.files || isStaged) {
    await restoreFiles(worktree, before.files, after.files, before.otherFiles);
    // A `.gitignore` of the check's may have hidden some of its files.
    const { files } = await readWork(worktree);
    if (files !== before.files && files !== withIgnored) await save(files);
    await restoreFiles(worktree, before.files, files, before.otherFiles);
  }
  await recordAllBut(
    worktree,
    before.work,
    before.submodulesAreWork || (await hasEditedSubmodule(worktree, after.contents)),
  );
}

/** No ref can hold the edits inside a submodule, so they stay, and keep the worktree. */
async function hasEditedSubmodule(worktree: Worktree, contents: Contents): Promise<boolean> {
  if (contents.submodules.length === 0 || (await submodulesWithWork(worktree, contents)).length === 0) return false;
  const flags = ["-z", "--porcelain=v2", "--no-renames", "--untracked-files=normal", "--ignore-submodules=none"];
  const entries = await (await toleratingFilters(worktree.git)).fields("status", ...flags);
  return entries.some((entry) => /^1 .. S(?!\.{3})/.test(entry));
}

/** Does nothing unless an owner died during a check. The user may have worked in the folder since, so all is saved first. */
export async function undoInterruptedCheck(attempt: StoredAttempt): Promise<void> {
  const { worktree, record } = attempt;
  if (!record.beforeCheck || record.state !== "kept") return;
  const { hasFolder, registered } = await worktree.locate().catch(() => ({ hasFolder: false, registered: undefined }));
  if (!hasFolder || !registered) return;
  const { files } = await readWork(worktree);
  if (files !== record.beforeCheck) {
    const advice = await saveChanges(attempt, record.beforeCheck, files);
    const fromSetup = new Set((await readBaseline(worktree)).stamps.map(([path]) => path));
    await restoreFiles(worktree, record.beforeCheck, files, fromSetup);
    const message = `The check did not finish, so the changes to the worktree since it began were undone. ${advice}`;
    await attempt.warn({ code: "CHECK_UNDONE", message });
  }
  await attempt.updateIfRoom({ beforeCheck: undefined });
}

/** Changes the files from the tree `now` back to the tree `wanted`, but deletes none of the paths in `spared`. */
async function restoreFiles(worktree: Worktree, wanted: string, now: string, spared: ReadonlySet<ByteString>) {
  const back = await changesBetween(worktree.shared, now, wanted);
  if (back.size === 0) return;
  const isNew = (path: ByteString) => isDeletion(back.get(path) ?? "") && !spared.has(path);
  const made = [...(await changesBetween(worktree.shared, wanted, now))].filter(([path]) => isNew(path));
  const changed = [...back].filter(([, entry]) => !isDeletion(entry) && !isSubmodule(entry));
  const writer = (await toleratingFilters(worktree.writer)).with({ config: ["core.sparseCheckout=false"] });
  await withTemporaryIndex(writer, worktree.ownGitDir, async (git) => {
    await setEntries(git, made);
    if (made.length > 0)
      await git.output("read-tree", "--reset", "-u", "--no-recurse-submodules", await emptyTree(git));
    await setEntries(git, changed);
    if (changed.length > 0) await git.output("checkout-index", "--force", "--all");
  });
}

async function readHead({ history }: Worktree) {
  const [branch, commit, reflog] = await Promise.all([
    history.tryLine("symbolic-ref", "--quiet", "HEAD"),
    history.resolveCommit("HEAD"),
    readReflog(history, "HEAD").catch(() => []),
  ]);
  return { branch, commit, reflog: reflog.map(({ id }) => id) };
}

/** A check's commits leave the reflog too, because commits that only the reflog has would keep the worktree. */
async function restoreHead(worktree: Worktree, before: Awaited<ReturnType<typeof readHead>>): Promise<void> {
  const { history } = worktree;
  if (!before.commit) return;
  if (before.branch) await history.output("symbolic-ref", "HEAD", before.branch);
  await history.output("update-ref", ...(before.branch ? [] : ["--no-deref"]), "HEAD", before.commit);
  const added = (await readHead(worktree)).reflog.length - before.reflog.length;
  if (added > 0) await history.output("reflog", "delete", ...Array<string>(added).fill("HEAD@{0}"));
}
