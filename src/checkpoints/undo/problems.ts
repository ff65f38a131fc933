// The errors with which an undo refuses to start, and the warnings about what it could not do.
import { HawserError, type Warning } from "../../core/errors.js";
import { type ByteString, parentFolders, textOf } from "../../files/names.js";
import { realPath, statusOf } from "../../sandbox/paths.js";
import { lossWarnings, namedList, shownPath } from "../describe.js";
import { type Entry, entryAt, isSameVersion } from "../entry.js";
import type { Store } from "../store/store.js";
import type { UndoPlan } from "./plan.js";

const MAX_NAMED = 10;

/** A sentence about some paths. It is left unsaid if there are none. */
type Problem = [paths: Iterable<ByteString>, sentence: (names: string) => string];

function sentencesOf(problems: Problem[]): string[] {
  return problems.flatMap(([paths, sentence]) => {
    const names = [...paths].sort().map((path) => shownPath(path));
    return names.length > 0 ? sentence(namedList(names, MAX_NAMED)) : [];
  });
}

export function refuseReplacedProject({ project }: Store): void {
  if (realPath(project) === project && statusOf(project)?.isDirectory() !== false) return;
  const message = `Nothing was undone, because a file or a link now stands in the place of ${project}, or of a folder above it. Move that away.`;
  throw new HawserError("UNDO_CONFLICT", message, { paths: ["."] });
}

/** Names every problem at once, so that nobody uses `force` against one without knowing of the other. */
export function refuseConflicts({ conflicts, tooLarge, blocked }: UndoPlan, force: boolean): void {
  const forcible: Problem[] = [
    [
      conflicts,
      (names) => `Changed again since the command: ${names}. Use force to restore anyway, or name only other paths.`,
    ],
    [
      tooLarge,
      (names) => `No copy can be kept of what would be replaced: ${names}. Move it away, or use force to lose it.`,
    ],
  ];
  const problems: Problem[] = [
    [
      blocked,
      (names) => `A folder whose contents cannot be saved stands in the place of a file: ${names}. Move it away.`,
    ],
    ...(force ? [] : forcible),
  ];
  const paths = [...new Set(problems.flatMap(([found]) => [...found]))].sort().map((path) => textOf(path) || ".");
  if (paths.length > 0)
    throw new HawserError("UNDO_CONFLICT", ["Nothing was undone.", ...sentencesOf(problems)].join(" "), { paths });
}

/** `root` is the project after the undo. */
export function shortfallWarnings({ skipped, targets, tooLarge }: UndoPlan, root: Entry | undefined): Warning[] {
  const kept = skipped.filter(({ path, before }) => !before && entryAt(root, path)).map(({ path }) => path);
  const holdsKept = new Set(kept.flatMap(parentFolders));
  const differing = [...targets]
    .filter(([path, to]) => to !== "folder" && !isSameVersion(entryAt(root, path), to) && !holdsKept.has(path))
    .map(([path]) => path);
  const messages = sentencesOf([
    [
      kept,
      (names) => `The undo did not remove ${names}, which the command added, because checkpoints keep no copy of that.`,
    ],
    [
      differing,
      (names) => `Still not as before the command: ${names}. A folder stays if other files have been put in it.`,
    ],
    [
      tooLarge,
      (names) => `The undo replaced ${names} by force and kept no copy, so undoing it will not bring that back.`,
    ],
  ]);
  return [...lossWarnings(skipped), ...messages.map((message): Warning => ({ code: "NOT_RESTORABLE", message }))];
}
