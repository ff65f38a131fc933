// Records the changes of the commands whose owners were killed. Whoever next takes the project's turn does this first.
import { unlinkSync } from "node:fs";
import { uptime } from "node:os";
import { polling } from "../core/async.js";
import { ignoreErrno } from "../core/errors.js";
import { ownerId, parseOwner } from "../core/identity.js";
import { HeldFolder } from "../files/held-folder.js";
import type { ByteString } from "../files/names.js";
import { statOf } from "../files/walk.js";
import { ownerLiveness } from "../process/liveness.js";
import { survey } from "../process/survey/survey.js";
import { compareTrees } from "./compare.js";
import { hasHeadMoved } from "./describe.js";
import { childPath, type Entry, entriesFrom } from "./entry.js";
import { type Scan, scanProject } from "./scan/scan.js";
import type { Beginning, CheckpointRecord, Difference } from "./store/record.js";
import { RunningCheckpoint } from "./store/running.js";
import type { Store } from "./store/store.js";
import { draftName } from "./undo/restore.js";

/** A dead owner's commands get their grace period before they are killed. */
const STOP_WAIT_MS = 10_000;
const STOP_PAUSE_MS = 25;

export async function recoverAbandoned(store: Store, signal: AbortSignal): Promise<void> {
  const all = RunningCheckpoint.all(store);
  const abandoned: RunningCheckpoint[] = [];
  const dead = new Set<string>();
  for (const running of all) {
    if (running.owner !== ownerId() && (await ownerLiveness(running.owner, store.home)) === "gone")
      dead.add(running.owner);
    if (dead.has(running.owner) || running.isGivenUp) abandoned.push(running);
  }
  if (abandoned.length === 0) return;
  const haveStopped = await awaitStop(store, dead, signal);
  const ends = abandoned.map((running) => (haveStopped ? (running.endedAt ?? bootAfter(running)) : undefined));
  let scan = await scanProject(store, { signal });
  for (const { beginning } of abandoned) {
    if (beginning?.undoes && removeDrafts(store, beginning.id, await scan.index.read()))
      scan = await scanProject(store, { signal });
  }
  for (const [at, running] of abandoned.entries()) {
    const { beginning, index } = running;
    if (beginning && index) {
      const record = await recordOf(store, beginning, await index.read(), scan);
      const endedAt = ends[at];
      record.interrupted = endedAt === undefined ? "undated" : "dated";
      record.isShared = all.length > 1;
      if (endedAt !== undefined) record.differences = withoutLater(store, record.differences, endedAt);
      if (record.differences.length > 0 || hasHeadMoved(record)) store.addRecord(record);
    }
    running.remove();
  }
}

export async function recordOf(
  store: Store,
  beginning: Beginning,
  before: Entry | undefined,
  scan: Scan,
  sought: readonly ByteString[] = [],
): Promise<CheckpointRecord> {
  const after = await scan.index.read();
  const differences = compareTrees(store.project, before, after, new Set(sought));
  const isIncomplete = after?.isPartial === true && !after.leftOut;
  return { ...beginning, headAfter: scan.head, differences, isShared: false, isIncomplete };
}

/** A power cut leaves no note of when a command stopped, but the command cannot have outlasted the next boot. */
function bootAfter({ beginning }: RunningCheckpoint): number | undefined {
  const bootedAt = Date.now() - uptime() * 1000;
  return beginning && beginning.startedAt < bootedAt ? bootedAt : undefined;
}

/** Resolves to whether the guardians of these owners have finished, and no command of theirs is left. */
async function awaitStop(store: Store, owners: ReadonlySet<string>, signal: AbortSignal): Promise<boolean> {
  if (owners.size === 0) return true;
  for await (const _ of polling(STOP_WAIT_MS, STOP_PAUSE_MS)) {
    signal.throwIfAborted();
    const { trees, guarded } = await survey(store.home);
    const left = trees.filter(({ marker, kept }) => !kept && owners.has(parseOwner(marker)?.id ?? ""));
    const isStopping = [...owners].some((owner) => guarded.has(owner));
    // A guardian that holds kept leftovers stays for as long as they do.
    if (left.length === 0 && (!isStopping || trees.some(({ kept }) => kept))) return true;
    if (!isStopping) return false;
  }
  return false;
}

/** Leaves out the paths that were made after the command had stopped, and marks those that were written again. */
function withoutLater({ project }: Store, differences: Difference[], endedAt: number): Difference[] {
  return differences.flatMap((difference): Difference[] => {
    const { path, before, after } = difference;
    if (!after) return [difference];
    if (!before && after.bornMs > endedAt) return [];
    const { ctimeMs = 0, mtimeMs = 0 } = statOf(project, path) ?? {};
    // A new name in a folder sets both of its times. Moving the folder, or changing its mode, sets only the ctime.
    const isLater = ctimeMs > endedAt && (after.kind !== "folder" || ctimeMs > mtimeMs);
    return [isLater ? { ...difference, isOverwritten: true } : difference];
  });
}

/** Removes the file that an undo was writing when it was killed. Returns whether there was one. */
function removeDrafts({ project }: Store, undoId: string, root: Entry | undefined): boolean {
  using held = new HeldFolder(project);
  const name = draftName(undoId);
  for (const [folder, { children, isPartial }] of entriesFrom(root, "")) {
    if (!isPartial && !children?.has(name)) continue;
    try {
      unlinkSync(held.reach(childPath(folder, name)));
      return true;
    } catch (error) {
      ignoreErrno("ENOENT", "EACCES", "EROFS", "ENAMETOOLONG")(error);
    }
  }
  return false;
}
