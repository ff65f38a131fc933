// Turns the contents of a workspace after a step into the state that the next step starts from.
import { sleep } from "../../core/async.js";
import { type ByteString, textOf } from "../../files/names.js";
import { statOf } from "../../files/walk.js";
import type { Git } from "../../git/git.js";
import { changesBetween, entriesIn, isDeletion, isSubmodule, oidOf } from "../../git/trees.js";
import type { TreeState } from "../model.js";
import { isSameMetadata } from "./files/metadata.js";
import type { WorkspaceScan } from "./files/scanner.js";
import { writeJsonLines } from "./git/blobs.js";
import { loadEntries, storeEntries } from "./git/entries.js";
import { repositoriesOf, repositoryAt } from "./git/folders.js";
import { patchTreeAfter } from "./patch-tree.js";
import type { StepChanges, Workspace } from "./workspace.js";

const MAX_UNSAVED_SHOWN = 5;
/** Missing files may mean that the workspace is being removed, and that the removal has yet to reach `.git`. */
const REMOVAL_WAIT_MS = 250;
/** As a glob, this matches the stash if there is one. Git would add `/*` to a pattern without a wildcard. */
const STASH = "--glob=refs/stas[h]";
const FILTER_KEYS = "^filter\\..*\\.(clean|process)$";

/** Whether files, outputs or git state differ. Times and modes alone do not count. */
export function hasChanges(from: TreeState, to: TreeState): boolean {
  return from.files !== to.files || from.outputs !== to.outputs || from.git !== to.git;
}

export function needsSnapshot(from: TreeState, to: TreeState): boolean {
  if (to.failure !== undefined) return true;
  return hasChanges(from, to) || from.metadata !== to.metadata || (to.found !== undefined && to.found !== from.found);
}

/** Finds out what a step has changed. The new state still names the snapshot of `from`. */
export async function stateAfter(workspace: Workspace, from: TreeState, outputPaths: string[], secrets: string[]) {
  const { objects, gitFolders, known } = workspace;
  let scan = await workspace.scanner.scan(outputPaths);
  const inGit = await workspace.gitChanges(scan, secrets);
  if (inGit.size > 0) scan = await scanWithTracked(workspace, scan);
  const onDisk = await changesBetween(objects, from.files, scan.files);
  const lostIgnored = [...(known?.scan?.listing.ignored.keys() ?? [])].some((path) => !scan.listing.seen.has(path));
  if (known?.scan && (lostIgnored || [...onDisk.values()].some(isDeletion))) await sleep(REMOVAL_WAIT_MS);

  const changedIgnored = (await workspace.ignoredChanges?.find(scan, MAX_UNSAVED_SHOWN)) ?? [];
  const unsaved = [...new Set([...from.unsaved, ...changedIgnored])].slice(0, MAX_UNSAVED_SHOWN);
  const state: TreeState = {
    ...from,
    files: scan.files,
    outputs: scan.outputs,
    outputPaths,
    unsaved,
    failure: undefined,
  };
  if (onDisk.size > 0 || inGit.size > 0) {
    if (workspace.isIntact) Object.assign(state, await historyAfter(workspace.git, from));
    state.work = await patchTreeAfter(workspace, from, state, { scan, onDisk, inGit });
    state.leftOut = await leftOutAfter(workspace, state, { scan, onDisk, inGit });
    // A filter such as git-lfs may just have written into the git folder. This call adds those files to `inGit`.
    await workspace.gitChanges(scan, secrets);
  }
  const metadata = await workspace.metadataOf(scan);
  if (hasChanges(from, state) || inGit.size > 0 || !isSameMetadata(known?.metadata ?? new Map(), metadata)) {
    state.metadata = await writeJsonLines(objects, metadata);
    state.checkout = workspace.checkout;
    state.emptyFolders = [];
    // A snapshot of version 1 lacks the index that this workspace was given.
    if (workspace.isIntact && (inGit.size > 0 || from.version === undefined)) {
      const saved = await loadEntries(objects, from.git);
      state.git = await storeEntries(objects, await gitFolders.nextEntries(saved, inGit, from.commit));
    }
    state.dispensable = from.dispensable === true && !hasChanges(from, state);
  }
  return { state, scan, metadata };
}

/** Scans again if a repository in the workspace tracks a file that an ignore rule covers, as after `git add -f`. */
export async function scanWithTracked(workspace: Workspace, scan: WorkspaceScan): Promise<WorkspaceScan> {
  const { files, gitFolders } = scan.listing;
  const tracked: ByteString[] = [];
  for (const [folder, git] of repositoriesOf(workspace.git, gitFolders)) {
    const paths = (await git.try("ls-files", "-z", "--full-name", ":/")).stdout.split("\0").slice(0, -1);
    for (const path of paths.map((inner) => folder + inner)) {
      const kind = files.has(path) ? undefined : statOf(workspace.path, path)?.kind;
      if (kind === "file" || kind === "link") tracked.push(path);
    }
  }
  return tracked.length > 0 ? workspace.scanner.scan(scan.outputPaths, tracked) : scan;
}

/** Resolves to `undefined` on a branch that has no commit yet, and in a repository that a step has broken. */
export function headOf(git: Git): Promise<string | undefined> {
  return git.tryLine("rev-parse", "--quiet", "--verify", "HEAD^{commit}");
}

/** Resolves to the fields `head` and `filters` of the state after a step. */
async function historyAfter(git: Git, from: TreeState) {
  const head = await headOf(git);
  const keys = await git.try("config", "-z", "--name-only", "--get-regexp", FILTER_KEYS);
  const names = textOf(keys.stdout).match(/(?<=(^|\0)filter\.)[^\0]*(?=\.\w+\0)/g) ?? [];
  const since = Object.fromEntries(names.map((name) => [name, from.head ?? from.commit]));
  const filters = names.length > 0 ? { ...since, ...from.filters } : from.filters;
  return { head: head === from.commit ? undefined : head, filters };
}

async function leftOutAfter({ git, objects, isIntact }: Workspace, state: TreeState, step: StepChanges) {
  const { scan, onDisk, inGit } = step;
  const { commit, head = commit, leftOut } = state;
  const otherBranches = ["--branches", "--tags", STASH, "--not", head, commit, "--remotes"];
  const commits = inGit.size > 0 ? await hasCommits(git, otherBranches) : leftOut?.commits === true;
  const submodules = new Set(leftOut?.submodules);
  const hasNestedRepositories = scan.listing.gitFolders.some((path) => path !== ".git");
  const hasNestedChanges = [...inGit.keys()].some((path) => path.startsWith(".git/modules/"));
  for (const [path, entry] of hasNestedRepositories ? await entriesIn(objects, state.base) : []) {
    if (!isSubmodule(entry)) continue;
    if (!hasNestedChanges && ![...onDisk.keys()].some((changed) => changed.startsWith(`${path}/`))) continue;
    if (await hasOwnWork(repositoryAt(git, `${path}/`), oidOf(entry))) submodules.add(textOf(path));
    else submodules.delete(textOf(path));
  }
  const hasUsedGit = inGit.size > 0 || state.git !== undefined;
  const staged = isIntact && hasUsedGit ? await hasContentOnlyInIndex(git) : leftOut?.staged === true;
  return commits || staged || submodules.size > 0 ? { commits, submodules: [...submodules], staged } : undefined;
}

/** Whether a file was staged, and then changed or deleted on the disk. */
async function hasContentOnlyInIndex(git: Git): Promise<boolean> {
  const flags = ["--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all"];
  return /(^|\0)[AMT][MTD] /.test((await git.try("status", ...flags)).stdout);
}

/** A submodule has no work of its own if it was only fetched, or moved to a commit that its git remote has. */
async function hasOwnWork(submodule: Git, pinned: string): Promise<boolean> {
  const status = await submodule.try("status", "--porcelain", "--untracked-files=normal");
  return status.stdout !== "" || hasCommits(submodule, ["HEAD", "--not", "--remotes", "--tags", pinned]);
}

async function hasCommits(git: Git, revisions: string[]): Promise<boolean> {
  return (await git.try("rev-list", "--ignore-missing", "-1", ...revisions)).stdout !== "";
}
