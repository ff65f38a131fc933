// Works out what an undo has to do, and what stands in its way. It touches nothing.
import { type ByteString, parentFolders } from "../../files/names.js";
import { isRestorable } from "../describe.js";
import { childPath, type Entry, entriesFrom, entryAt, isSameVersion, type Version, versionOf } from "../entry.js";
import type { Difference } from "../store/record.js";

export const OWNER_ACCESS = 0o700;

export interface UndoPlan {
  /** The version that each path must get. `undefined` removes the path. `folder` is any folder. */
  targets: Map<ByteString, Version | "folder" | undefined>;
  /** Paths that were left out, each with the place that the command moved it to. */
  moves: Map<ByteString, ByteString>;
  /** The paths that have changed again since the command. */
  conflicts: Set<ByteString>;
  /** The files that the undo would replace, and of which it can keep no copy. */
  tooLarge: Set<ByteString>;
  /** The folders that stand in a file's place, and hold something that is left out. Not even `force` removes them. */
  blocked: Set<ByteString>;
  /** The paths that the command made unreadable. */
  locked: ByteString[];
  /** The differences that the undo leaves as they are. */
  skipped: Difference[];
}

/** `unlocked` has the paths that this undo has made readable, and whose state after the command nobody saw. */
export function planUndo(
  differences: Difference[],
  now: Entry | undefined,
  unlocked: ReadonlySet<ByteString>,
): UndoPlan {
  const plan: UndoPlan = {
    targets: new Map(),
    moves: new Map(),
    conflicts: new Set(),
    tooLarge: new Set(),
    blocked: new Set(),
    locked: [],
    skipped: [],
  };
  const unseen = new Set(unlocked);
  for (const difference of differences) {
    const { path, before, after, movedTo } = difference;
    const current = entryAt(now, path);
    if (movedTo && !current && entryAt(now, movedTo)?.ino === before?.ino) plan.moves.set(path, movedTo);
    else if (movedTo && current?.ino === before?.ino) continue;
    else if (!isRestorable(difference))
      plan.skipped.push(movedTo && !after ? { ...difference, movedTo: undefined } : difference);
    else if (!isSameVersion(current, before)) {
      const canUnlock = current?.leftOut === "unreadable" && current.uid === process.geteuid?.();
      if (canUnlock && (after?.leftOut === "unreadable" || difference.isHidden)) {
        plan.locked.push(path);
        unseen.add(path);
      }
      const wasUnseen = unseen.size > 0 && ["", ...parentFolders(path), path].some((top) => unseen.has(top));
      const isAsLeft = isSameVersion(current, after) && !difference.isOverwritten && !difference.isHidden;
      if (!isAsLeft && !wasUnseen && !isHalfRestored(difference, current)) plan.conflicts.add(path);
      if (current?.leftOut && current.kind !== "folder" && !canUnlock) plan.tooLarge.add(path);
      plan.targets.set(path, before);
    }
  }
  for (const [path, target] of [...plan.targets]) if (target) makeRoom(plan, now, path, target);
  for (const path of plan.moves.keys()) makeRoom(plan, now, path, "folder");
  return plan;
}

/** Adds what the command put into the folders that it made unreadable. `differences` must be all of a record's. */
export function withUnseenAdditions(
  differences: Difference[],
  now: Entry | undefined,
  unlocked: ReadonlySet<ByteString>,
): Difference[] {
  if (unlocked.size === 0) return differences;
  const all = new Map(differences.map((one) => [one.path, one]));
  const visit = (folder: ByteString, entry: Entry | undefined) => {
    if (entry?.isPartial || all.get(folder)?.before?.leftOut) return;
    for (const [name, child] of entry?.children ?? []) {
      const path = childPath(folder, name);
      if (!all.has(path)) all.set(path, { path, after: versionOf(child) });
      visit(path, child);
    }
  };
  for (const path of unlocked) if (all.has(path)) visit(path, entryAt(now, path));
  return [...all.values()];
}

/** An undo makes read-only folders writable while it works. `left` is what an interrupted undo changed. */
export function closeOpenedFolders({ targets }: UndoPlan, now: Entry | undefined, left: Difference[]): void {
  for (const { path, before, after } of left) {
    if (before?.kind !== "folder" || after?.mode !== (before.mode | OWNER_ACCESS)) continue;
    if (before.mode !== after.mode && !targets.has(path) && isSameVersion(entryAt(now, path), after))
      targets.set(path, before);
  }
}

/** Whether an interrupted undo may have left the path like this. */
function isHalfRestored({ before, after }: Difference, current: Entry | undefined): boolean {
  if (!current) return !!before && !!after && (before.kind === "folder") !== (after.kind === "folder");
  const isOpenedFolder = (version: Version | undefined) =>
    version?.kind === "folder" && (version.mode | OWNER_ACCESS) === current.mode;
  return current.kind === "folder" && (isOpenedFolder(before) || isOpenedFolder(after));
}

/** Adds the folders that `path` needs, and the removal of whatever has been put in its way since the command. */
function makeRoom(plan: UndoPlan, now: Entry | undefined, path: ByteString, target: Version | "folder"): void {
  for (const folder of path ? ["", ...parentFolders(path)] : []) {
    if (plan.targets.has(folder)) continue;
    const current = entryAt(now, folder);
    if (current?.kind === "folder") continue;
    if (current) plan.conflicts.add(folder);
    if (current?.leftOut) plan.tooLarge.add(folder);
    plan.targets.set(folder, "folder");
  }
  if (target === "folder" || target.kind === "folder") return;
  for (const [inner, entry] of entriesFrom(entryAt(now, path), path)) {
    if (entry.kind === "folder" && entry.isPartial && !plan.locked.includes(inner)) plan.blocked.add(path);
    if (plan.targets.has(inner)) continue;
    (entry.leftOut ? plan.tooLarge : plan.conflicts).add(inner);
    plan.targets.set(inner, undefined);
  }
}
