// Saves the work in the workspaces that dead owners have left, and then removes those workspaces.
import { polling } from "../../core/async.js";
import { debug } from "../../core/debug.js";
import { messageOf } from "../../core/errors.js";
import { claimsOf } from "../../process/claims.js";
import { GitAccess } from "../access.js";
import { stepNameOf } from "../rounds.js";
import { NOBODY, type StepNote, WorkspaceFolder } from "./folder.js";
import { Snapshots } from "./snapshots.js";
import { hasChanges, stateAfter } from "./state.js";
import { Workspace } from "./workspace.js";

const OTHER_RESCUE_WAIT_MS = 120_000;
const POLL_MS = 50;

interface RescueOptions {
  /** The run whose workspaces are rescued. Default: all runs. */
  runKey?: string | undefined;
  /** Also removes the folders that dead owners left half made or half removed, whose names have no run key. */
  withUnnamed?: boolean | undefined;
  /** Removes the workspaces without saving their work. */
  discard?: boolean | undefined;
  /** A step that has ended, but whose worker may still be saving its work. The rescue waits for that worker. */
  endedStep?: string | undefined;
}

/** A workspace that stays, although its owner no longer uses it. `runKey` and `task` are known if a save was tried. */
export interface Unrescued {
  path: string;
  reason: string;
  runKey?: string | undefined;
  task?: string | undefined;
}

/** Leaves alone the workspaces that live owners use, and waits for any rescue that another process has begun. */
export async function rescueWorkspaces(home: string, options: RescueOptions = {}): Promise<Unrescued[]> {
  const left = new Map<string, Unrescued>();
  let busy: string[] = [];
  for await (const _ of polling(OTHER_RESCUE_WAIT_MS, POLL_MS)) {
    busy = [];
    const listed = await WorkspaceFolder.list(home, options.runKey, options.withUnnamed);
    const folders = listed.filter(({ path }) => !left.has(path));
    const holders = [...new Set(folders.map(({ holder }) => holder))].filter((holder) => holder !== NOBODY);
    const claims = await claimsOf(home, holders);
    for (const folder of folders) {
      const { path, holder } = folder;
      const claim = claims[holders.indexOf(holder)];
      if (claim?.is === "doubtful") left.set(path, { path, reason: claim.why });
      else if (claim?.is === "held") {
        if (await isBeingSaved(folder, options.endedStep)) busy.push(path);
      } else if (await folder.take(home)) {
        const problem = await rescue(home, folder, options.discard === true);
        if (problem) left.set(path, problem);
      } else busy.push(path);
    }
    if (busy.length === 0) break;
  }
  return [...left.values(), ...busy.map((path) => ({ path, reason: "another process is still saving its work" }))];
}

async function isBeingSaved(folder: WorkspaceFolder, task: string | undefined): Promise<boolean> {
  if (folder.isBeingRescued) return true;
  // The holder removes the note once the work is saved, which may happen during this read.
  const note = task === undefined ? undefined : await folder.readNote().catch(() => undefined);
  return note !== undefined && stepNameOf(note.author.task) === task;
}

async function rescue(home: string, folder: WorkspaceFolder, discard: boolean): Promise<Unrescued | undefined> {
  let note: Awaited<ReturnType<WorkspaceFolder["readNote"]>>;
  try {
    note = discard ? undefined : await folder.readNote();
    if (note) await saveWork(home, folder, note, note.startedMs);
    await folder.remove();
    debug("abandoned workspace removed", { path: folder.path, workSaved: note !== undefined });
    return undefined;
  } catch (error) {
    debug("abandoned workspace kept", { path: folder.path, error });
    await folder.handTo(NOBODY);
    return { path: folder.path, reason: messageOf(error), runKey: note?.source.runKey, task: note?.author.task };
  }
}

async function saveWork(home: string, folder: WorkspaceFolder, note: StepNote, startedMs: number): Promise<void> {
  const { source, author, from, outputPaths } = note;
  const access = new GitAccess(source);
  const workspace = new Workspace(folder, access, source, note.checkout);
  if (!workspace.hasFiles) return;
  const snapshots = new Snapshots(home, source.runKey, access);
  await workspace.saveByForce(outputPaths, async () => {
    await workspace.adopt(from, startedMs);
    const { state } = await stateAfter(workspace, from, outputPaths, access.secrets);
    const saved = await snapshots.make(workspace.objects, state, author, hasChanges(from, state));
    await snapshots.storeAnywhere(workspace.objects, saved);
  });
}
