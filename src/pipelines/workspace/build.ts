// Builds a workspace: either the run's first, or an exact copy of an earlier workspace from its snapshot.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { HawserError, hasCode, messageOf } from "../../core/errors.js";
import { type ByteString, pathIn, textOf } from "../../files/names.js";
import { type Git, NO_USER_CONFIG } from "../../git/git.js";
import { initBare } from "../../git/repository.js";
import { runScript } from "../command.js";
import type { TaskContext } from "../context.js";
import type { TreeState } from "../model.js";
import { deleteRefs, fetchedRefs, fetchInto, markIntentToAdd, withCheckoutTimeout } from "./checkout.js";
import { applyMetadata } from "./files/apply-metadata.js";
import { checkoutMetadata, isSameMetadata, loadMetadata, type Metadata } from "./files/metadata.js";
import { notRestored } from "./files/scanner.js";
import { writeJsonLines } from "./git/blobs.js";
import { isRefOrObject, loadEntries, storeEntries } from "./git/entries.js";
import { repositoriesOf } from "./git/folders.js";
import { borrowCheckout, packFetchedRefs } from "./git/objects.js";
import { headOf, scanWithTracked } from "./state.js";
import { MARKER_FILE, type Workspace } from "./workspace.js";

const MAX_MOVED_SHOWN = 5;

export type InstallOn = "work" | "base";

/** Checks out the commit and runs the install. Resolves to the state that the first step starts from. */
export async function buildFirst(context: TaskContext, workspace: Workspace, commit: string): Promise<TreeState> {
  const { git, freshGit, objects, gitFolders, checkout } = workspace;
  const { secrets } = context.access;
  const { base, hasTags } = await withCheckoutTimeout(context, async (signal) => {
    await makeRepository(context, workspace, commit, signal);
    const hasTags = (await fetchedRefs(freshGit)).length > 0;
    if (hasTags) await packFetchedRefs(freshGit.with({ signal }), commit);
    const base = await freshGit.line("rev-parse", `${commit}^{tree}`);
    await checkOut(workspace, base);
    return { base, hasTags };
  });
  await gitFolders.scan([".git"], secrets);
  await install(context, workspace);

  const scan = await scanWithTracked(workspace, await workspace.scanner.scan([]));
  const { files, outputs, listing } = scan;
  const installChanges = await gitFolders.scan(listing.gitFolders, secrets);
  await gitFolders.recordInstalled();
  if (!workspace.isIntact) throw workspace.lostError();
  const metadata = await workspace.metadataOf(scan);
  const lists = { outputPaths: [], emptyFolders: [], unsaved: [] };
  let state: TreeState = { version: 2, commit, base, work: base, files, outputs, snapshot: null, ...lists, checkout };
  // A later install may make other files, and a later fetch may find other refs, so the snapshot saves both.
  if (hasTags || [...installChanges.keys()].some(isRefOrObject)) {
    state.git = await storeEntries(objects, await gitFolders.nextEntries(new Map(), new Map(), commit));
    state.head = await headOf(git);
  }
  if (listing.gitFolders.length > 1) state.installed = await installedHeads(git, listing.gitFolders);
  state.dispensable = files === base;
  if (files !== base || state.git || !isSameMetadata(metadata, checkoutMetadata(listing))) {
    context.update({ phase: "snapshot" });
    state.metadata = await writeJsonLines(objects, metadata);
    state = await context.snapshots.make(objects, state, context.author, false);
    await context.snapshots.store(objects.with({ signal: context.signal }), state);
  }
  await workspace.recordBuilt(state, scan, metadata);
  return state;
}

/** Brings an empty workspace into the state `wanted`. The install runs on the tree that `installOn` names. */
export async function rebuild(context: TaskContext, workspace: Workspace, wanted: TreeState, installOn: InstallOn) {
  const { git, freshGit, objects, scanner, gitFolders, checkout, path } = workspace;
  const { secrets } = context.access;
  const state = await withCheckoutTimeout(context, async (signal) => {
    await makeRepository(context, workspace, wanted.commit, signal);
    const fetched = await fetchSnapshot(context, workspace, wanted, signal);
    // A snapshot without git state means that the run's first checkout had no tags.
    if (fetched.version === 2 && fetched === wanted && !fetched.git)
      await deleteRefs(freshGit, await fetchedRefs(freshGit));
    await checkOut(workspace, fetched[installOn]);
    return fetched;
  });
  await install(context, workspace);
  const installed = (await scanner.scan([])).listing.gitFolders;
  const writing = workspace.gitWith({ write: [path] }).with({ signal: context.signal });
  await matchFirstInstall(context, repositoriesOf(writing, installed), state);
  await gitFolders.scan(installed, secrets);
  await gitFolders.recordInstalled();

  await scanner.restore(state, state.outputPaths);
  await gitFolders.restore(await loadEntries(objects, state.git));
  if (state.version === undefined) {
    // A snapshot of version 1 has no index, so git must be told of the files that earlier steps added.
    const { base, work } = state;
    const added = await objects.fields("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", base, work);
    await markIntentToAdd(git.with({ env: NO_USER_CONFIG }), added);
  }
  const metadata = await loadMetadata(objects, state.metadata);
  if (state.metadata) {
    await applyMetadata(path, (await scanner.scan(state.outputPaths)).listing, checkout, metadata);
    await scanner.trustContents(state.outputPaths);
  }
  for (const folder of state.emptyFolders) await fs.mkdir(pathIn(path, folder), { recursive: true });
  const scan = await scanner.scan(state.outputPaths);
  if (scan.files !== state.files || scan.outputs !== state.outputs) throw notRestored();
  await gitFolders.scan(scan.listing.gitFolders, secrets);
  await gitFolders.refreshIndexes(scan.listing.gitFolders, checkout.time);
  await gitFolders.scan(scan.listing.gitFolders, secrets);

  await workspace.recordBuilt(state, scan, await workspace.metadataOf(scan, metadata));
  warnIfMoved(context, workspace, metadata);
}

async function makeRepository(context: TaskContext, workspace: Workspace, commit: string, signal: AbortSignal) {
  const { freshGit: git, objects, path, checkout } = workspace;
  context.update({ phase: "checkout", rebuilt: true });
  await fs.mkdir(path);
  await fetchInto(git.with({ signal, env: { GIT_DIR: undefined } }), commit, checkout.time, context);
  await fs.writeFile(join(path, MARKER_FILE), "");
  await initBare(git, objects.cwd, commit);
  await borrowCheckout(git, objects, workspace.isSandboxed ? "copy" : "link");
}

/** Resolves to `state`, or to the state without its snapshot if that is missing and the step can do without it. */
async function fetchSnapshot(context: TaskContext, { objects }: Workspace, state: TreeState, signal: AbortSignal) {
  try {
    await context.snapshots.fetch(objects.with({ signal }), [state]);
    return state;
  } catch (error) {
    if (!state.dispensable || !hasCode(error, "WORKSPACE_LOST")) throw error;
    const message = `${messageOf(error)} The snapshot held no step's changes, so the step continues. File times, modes, empty folders and git refs may differ from before.`;
    context.warn({ code: "FILES_NOT_RESTORED", message });
    return { ...state, snapshot: null, ref: undefined, metadata: undefined, git: undefined, head: undefined };
  }
}

async function checkOut({ scanner, freshGit: git, path, checkout }: Workspace, tree: string): Promise<void> {
  await scanner.checkOut(tree, (listing) => applyMetadata(path, listing, checkout, checkoutMetadata(listing)));
  await git.with({ env: NO_USER_CONFIG }).output("update-index", "-q", "--refresh");
}

async function install(context: TaskContext, workspace: Workspace): Promise<void> {
  const { install: script, installTimeoutMs: timeoutMs, limits } = context.source;
  if (script === undefined) return;
  context.update({ phase: "install" });
  const settings = { cwd: workspace.path, env: {}, timeoutMs, limits, sandbox: workspace.sandboxFor() };
  await runScript(context, "install", script, settings);
  await workspace.afterCommand();
}

/** Resolves to the field `installed` of a state. A repository that has no commit gets an empty string. */
async function installedHeads(git: Git, gitFolders: ByteString[]): Promise<TreeState["installed"]> {
  const heads: Record<ByteString, string> = {};
  for (const [folder, inner] of repositoriesOf(git, gitFolders)) {
    if (folder !== "") heads[folder] = (await headOf(inner)) ?? "";
  }
  return heads;
}

/**
 * A snapshot has only the steps' changes to the submodules and nested repositories that the install made. Their git
 * remotes may have moved on, so each is reset to the commit that the first install gave it.
 */
async function matchFirstInstall({ warn }: TaskContext, repositories: Map<ByteString, Git>, state: TreeState) {
  for (const [folder, head] of Object.entries(state.installed ?? {})) {
    const inner = repositories.get(folder);
    const name = `the repository ${textOf(folder)}`;
    if (!inner) throw new HawserError("INSTALL_FAILED", `The install did not make ${name} again.`);
    if (head === "" || (await headOf(inner)) === head) continue;
    const isMissing = !(await inner.resolveCommit(head));
    if (isMissing) await inner.try("fetch", "--quiet", "--no-write-fetch-head", "origin", head);
    const message = `The install put ${name} on another commit than the first time, and the first commit cannot be fetched.`;
    if (await inner.resolveCommit(head)) await inner.output("reset", "--quiet", "--hard", head);
    // If the install itself commits to a repository, the commits have new ids each time.
    else warn({ code: "FILES_NOT_RESTORED", message });
  }
}

function warnIfMoved(context: TaskContext, workspace: Workspace, metadata: Metadata): void {
  const stale = [...metadata].filter(([, { mentions }]) => mentions !== undefined && mentions !== workspace.path);
  const shown = stale.slice(0, MAX_MOVED_SHOWN).map(([path]) => textOf(path));
  const message = `This workspace is in a new folder, but these files hold the path of the old one: ${shown.join(", ")}. If that makes a step fail, write relative paths there, or make the files in the step that uses them.`;
  if (stale.length > 0) context.warn({ code: "WORKSPACE_MOVED", message });
}
