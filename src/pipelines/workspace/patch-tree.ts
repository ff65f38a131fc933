// Builds the tree behind a run's patch: the pinned commit with the steps' changes, as `git add -A` would store them.
// The changes that only the install made are left out.

import { debug } from "../../core/debug.js";
import { hasCode } from "../../core/errors.js";
import type { ByteString } from "../../files/names.js";
import { parentFolders } from "../../files/names.js";
import { ALLOW_ANY_NAME, type Git, NO_USER_CONFIG, quotedPath } from "../../git/git.js";
import * as trees from "../../git/trees.js";
import type { TreeState } from "../model.js";
import { isRefOrObject } from "./git/entries.js";
import { type IndexFileEntry, readIndex } from "./git/index-file.js";
import { borrowedFolder } from "./git/objects.js";
import { copyObjects, writeTreeFrom } from "./git/quarantine.js";
import type { StepChanges, Workspace } from "./workspace.js";

/** Resolves to the field `work` of the state after a step. That state must already have its `head`. */
export async function patchTreeAfter(workspace: Workspace, from: TreeState, { head }: TreeState, step: StepChanges) {
  const { scan, onDisk, inGit } = step;
  const { files, gitFolders } = scan.listing;
  const before = await trees.entriesIn(workspace.objects, from.work);
  const indexEntries = workspace.isIntact ? await readIndex(workspace.git) : undefined;
  // If a step has broken the index, the tree before the step stands in for it.
  const index = new Map<ByteString, { entry: string } & Partial<IndexFileEntry>>(
    indexEntries?.map((entry) => [entry.path, entry]) ?? Array.from(before, ([path, entry]) => [path, { entry }]),
  );
  const submodules = new Set([...index].flatMap(([path, { entry }]) => (trees.isSubmodule(entry) ? path : [])));
  const committed = indexEntries && head && head !== from.head ? await committedPaths(workspace, from, head) : [];
  const touched = new Set([...onDisk.keys(), ...committed]);
  const untracked = [...new Set([...before.keys(), ...touched])].filter((path) => !index.has(path));
  const ignored = await workspace.scanner.findIgnored(untracked.filter((path) => files.has(path)));

  const changes: trees.Changes = new Map();
  const toRead: ByteString[] = [];
  for (const path of new Set([...touched, ...untracked])) {
    if (submodules.has(path)) continue;
    const staged = index.get(path);
    const isInSubmodule = parentFolders(path).some((folder) => submodules.has(folder));
    if (files.has(path) && !ignored.has(path) && !isInSubmodule) {
      if (touched.has(path)) toRead.push(path);
    } else if (staged?.skipWorktree) {
      // A sparse checkout has not deleted the files that it leaves out.
      changes.set(path, staged.entry);
    } else if (before.has(path)) changes.set(path, trees.deletionEntry(from.work));
  }
  const newEntries = [...changes].filter(([path, entry]) => !trees.isDeletion(entry) && before.get(path) !== entry);
  const newBlobs = newEntries.map(([, entry]) => trees.oidOf(entry));
  await copyObjects(workspace, newBlobs);
  // A submodule's entry that has moved without the index stays, until the submodule or the index changes again.
  const mayHaveMoved = inGit.has(".git/index") || [...inGit.keys()].some((path) => !isRefOrObject(path));
  for (const path of mayHaveMoved ? submodules : []) {
    changes.set(path, index.get(path)?.entry ?? "");
    if (gitFolders.includes(`${path}/.git`)) toRead.push(path);
  }

  const filtered = indexEntries && (await addThroughFilters(workspace, from.work, changes, toRead));
  if (filtered) return filtered;
  const unfiltered = await trees.entriesIn(workspace.objects, scan.files);
  for (const path of toRead) if (unfiltered.has(path)) changes.set(path, unfiltered.get(path) as string);
  return trees.withChanges(workspace.objects, from.work, changes);
}

/** Finds no paths if a step has broken its repository. The patch then relies on the changes on the disk. */
async function committedPaths(workspace: Workspace, { commit }: TreeState, head: string): Promise<ByteString[]> {
  const { objects } = workspace;
  const git = workspace.gitWith({ read: [borrowedFolder(objects)] });
  // A step may have pruned the pinned commit from its own repository.
  const withPinned = git.with({ env: { GIT_ALTERNATE_OBJECT_DIRECTORIES: quotedPath(borrowedFolder(objects)) } });
  const { stdout } = await withPinned.try("diff-tree", "-r", "-z", "--no-renames", "--name-only", commit, head, "--");
  return stdout.split("\0").slice(0, -1);
}

/** Reads the files through the repository's filters and line-ending rules. Resolves to `undefined` if git fails. */
async function addThroughFilters(workspace: Workspace, tree: string, changes: trees.Changes, files: ByteString[]) {
  if (changes.size + files.length === 0) return tree;
  const config = [...ALLOW_ANY_NAME, "core.safecrlf=false", "core.sparseCheckout=false", "index.sparse=false"];
  const build = (git: Git) => trees.buildTree(git.with({ env: NO_USER_CONFIG, config }), tree, changes, files);
  return writeTreeFrom(workspace, tree, build).catch((error: unknown) => {
    // A filter that a step has broken must not cost the step's work. A branch filters these files again in any case.
    if (!hasCode(error, "GIT_FAILED")) throw error;
    debug("patch falls back to unfiltered files", { path: workspace.path, error });
  });
}
