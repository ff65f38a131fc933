// Lists the differences between two trees of a project.
import type { ByteString } from "../files/names.js";
import { statOf } from "../files/walk.js";
import { childPath, type Entry, isAtOrUnder, isSameVersion, type Version, versionOf } from "./entry.js";
import { namesOf } from "./scan/folders.js";
import type { Difference } from "./store/record.js";

/** `sought` has the paths that both scans looked for, even in a partial folder. */
export function compareTrees(
  project: string,
  before: Entry | undefined,
  after: Entry | undefined,
  sought?: ReadonlySet<ByteString>,
): Difference[] {
  const differences: Difference[] = [];

  function compare(path: ByteString, old: Entry | undefined, now: Entry | undefined, isHidden?: true): void {
    if (old === now) return;
    const hasLostFiles = hasLostContents(project, path, old, now) || undefined;
    if (!isSameVersion(old, now) || hasLostFiles || hasOutgrown({ before: old, after: now }))
      differences.push({ path, before: old && versionOf(old), after: now && versionOf(now), hasLostFiles, isHidden });
    const hidesChildren = isHidden || (now?.kind === "folder" && now.leftOut === "unreadable") || undefined;
    for (const [name, child] of old?.children ?? []) {
      const other = now?.children?.get(name);
      // A name that is missing from a partial folder may only be unlisted.
      const isUnlisted = !other && now?.isPartial && !hidesChildren && statOf(project, childPath(path, name));
      if (child !== other && !isUnlisted) compare(childPath(path, name), child, other, hidesChildren);
    }
    // Nothing in a folder that was partial counts as added, because an undo would remove a file that was there all along.
    for (const [name, child] of now?.children ?? []) {
      const isAdded = !old?.children?.has(name) && (!old?.isPartial || sought?.has(childPath(path, name)));
      if (isAdded) compare(childPath(path, name), undefined, child);
    }
  }

  compare("", before, after);
  return withMoves(differences).sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** Whether a folder that is left out was replaced, or has fewer names in it. Nothing deeper in it is looked at. */
function hasLostContents(project: string, path: ByteString, before?: Version, after?: Version): boolean {
  if (before?.kind !== "folder" || !before.leftOut || after?.kind !== "folder") return false;
  if (before.ino !== after.ino || (after.leftOut === before.leftOut && after.size < before.size)) return true;
  if (after.leftOut === "unreadable" || after.leftOut === "depth") return false;
  // A new folder may get the old inode. But overlayfs gives an old folder a new birth when it is first written to.
  const isOlder = (name: ByteString) => (statOf(project, childPath(path, name))?.birthtimeMs ?? 0) < after.bornMs;
  const hasShrunk = !after.leftOut && before.leftOut === "ignored" && namesOf(project, path).length < before.size;
  const isReborn = before.bornMs > 0 && after.bornMs > before.bornMs;
  return hasShrunk || (isReborn && !namesOf(project, path).some(isOlder));
}

/** Whether a folder was recorded whole, and is now left out as a large ignored one. */
export function hasOutgrown({ before, after }: Pick<Difference, "before" | "after">): boolean {
  return before?.kind === "folder" && !before.leftOut && after?.leftOut === "ignored";
}

/** A path that was left out has no stored copy. If the command moved it, an undo must move it back and not remove it. */
function withMoves(differences: Difference[]): Difference[] {
  // The system reuses an inode at once, so only the time of birth tells a moved file from a new one.
  const identity = ({ kind, ino, bornMs, content }: Version) => `${kind} ${ino} ${bornMs} ${content}`;
  const gone = differences.filter(
    ({ before, after }) => before?.leftOut && before.bornMs > 0 && before.ino !== after?.ino,
  );
  if (gone.length === 0) return differences;
  const added = new Map(
    differences.flatMap(({ path, before, after }) => (after && !before ? [[identity(after), path]] : [])),
  );
  const covered: ByteString[] = [];
  for (const difference of gone) {
    const movedTo = added.get(identity(difference.before as Version));
    if (movedTo === undefined || covered.some((top) => isAtOrUnder(movedTo, top))) continue;
    difference.movedTo = movedTo;
    covered.push(movedTo, ...(difference.after ? [] : [difference.path]));
  }
  return differences.filter(({ path, movedTo }) => movedTo || !covered.some((top) => isAtOrUnder(path, top)));
}
