// Puts a record into the terms of a result: its changes, their summary, and its warnings.
import type { Warning } from "../core/errors.js";
import { sizeText } from "../core/units.js";
import { counted, shorten } from "../core/words.js";
import type { Change } from "../exec/types.js";
import { type ByteString, textOf } from "../files/names.js";
import { hasOutgrown } from "./compare.js";
import { isAtOrUnder, type LeftOut, parentPath } from "./entry.js";
import { MAX_FILE_BYTES } from "./limits.js";
import type { Head } from "./scan/git.js";
import type { CheckpointRecord, Difference } from "./store/record.js";

const MAX_NAMED = 3;
const MAX_LOSSES_NAMED = 5;
const MAX_PATH_SHOWN = 120;
const WHY_LEFT_OUT: Record<LeftOut, string> = {
  size: `a file above ${sizeText(MAX_FILE_BYTES)}`,
  ignored: "a large ignored folder",
  git: "a git repository",
  unreadable: "not readable",
  depth: "nested too deeply",
  name: "a name that Deno cannot open",
};

/** Whether the store can put the path back as it was. */
export function isRestorable({ before, after, hasLostFiles }: Difference): boolean {
  if (!before) return !after?.leftOut || (after.leftOut === "unreadable" && after.uid === process.geteuid?.());
  return !before.leftOut || (before.kind === "folder" && after?.kind === "folder" && !hasLostFiles);
}

export const kindOf = ({ before, after }: Difference): Change["kind"] =>
  !before ? "added" : after ? "modified" : "deleted";

/** The differences that a list shows. A folder that came or went with its files is not listed beside them. */
export function listedOf(differences: readonly Difference[]): Difference[] {
  const parents = new Set(differences.map(({ path }) => (path ? parentPath(path) : undefined)));
  const isImplied = (one: Difference) => kindOf(one) !== "modified" && parents.has(one.path);
  return differences.filter((one) => isRestorable(one) && !one.isHidden && !isImplied(one));
}

export function changesOf(differences: readonly Difference[]): Change[] {
  return listedOf(differences).map((one) => ({ path: textOf(one.path) || ".", kind: kindOf(one) }));
}

/** Returns a path for a message. It is quoted if it has a character that could hide text or fake a line. */
export function shownPath(path: ByteString, isFolder = false): string {
  const text = shorten(textOf(path) || ".", MAX_PATH_SHOWN) + (isFolder ? "/" : "");
  const escaped = (character: string) => `\\u{${character.codePointAt(0)?.toString(16)}}`;
  return /\p{C}/u.test(text) ? JSON.stringify(text).replace(/\p{C}/gu, escaped) : text;
}

export function namedList(names: readonly string[], most: number): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}

const isFolder = ({ before, after }: Difference): boolean => (after ?? before)?.kind === "folder";
const nameOf = (one: Difference): string => shownPath(one.path, isFolder(one));

/** Returns a phrase such as `Deleted 214 files under src/; modified a.txt`, or `undefined` if no file changed. */
export function summaryOf(differences: readonly Difference[]): string | undefined {
  const listed = listedOf(differences);
  const others = differences.filter((one) => !isRestorable(one) && !one.isHidden);
  const phrases = (["deleted", "modified", "added"] as const).flatMap((kind) => {
    const leftOut = others.filter((one) => kindOf(one) === kind && !one.movedTo).map(nameOf);
    const own = listed.filter((one) => kindOf(one) === kind);
    const parts = [
      own.length > 0 && describeGroup(own),
      leftOut.length > 0 && `${namedList(leftOut, MAX_NAMED)} (not saved)`,
    ];
    return parts.some(Boolean) ? [`${kind} ${parts.filter(Boolean).join(", and ")}`] : [];
  });
  const moves = others.flatMap(({ path, movedTo }) => (movedTo ? `${shownPath(path)} to ${shownPath(movedTo)}` : []));
  if (moves.length > 0) phrases.push(`moved ${namedList(moves, MAX_NAMED)}`);
  return phrases.join("; ").replace(/^./, (first) => first.toUpperCase()) || undefined;
}

function describeGroup(group: Difference[]): string {
  if (group.length <= MAX_NAMED) return group.map(nameOf).join(", ");
  const folders = group.filter(isFolder).length;
  const counts = [
    group.length > folders && counted(group.length - folders, "file"),
    folders > 0 && counted(folders, "folder"),
  ];
  const what = counts.filter(Boolean).join(" and ");
  let top = parentPath(group[0]?.path ?? "");
  for (const { path } of group) while (!isAtOrUnder(parentPath(path), top)) top = parentPath(top);
  if (top) return `${what} under ${shownPath(top, true)}`;
  const places = new Set(
    group.map((one) => (one.path.includes("/") ? shownPath(one.path.replace(/\/.*/s, ""), true) : nameOf(one))),
  );
  return `${what} (${namedList([...places], MAX_NAMED)})`;
}

/** The warning for the paths that were left out, and that are gone or have changed. */
export function lossWarnings(differences: readonly Difference[]): Warning[] {
  const lost = differences.flatMap((one) => {
    const { path, before, after, movedTo } = one;
    if (!before?.leftOut || isRestorable(one) || one.isHidden || (movedTo && !after)) return [];
    const fate = movedTo
      ? `was moved to ${shownPath(movedTo)}`
      : !after
        ? "was deleted"
        : before.kind === "folder"
          ? "lost files"
          : "changed";
    return `${shownPath(path, before.kind === "folder")} (${WHY_LEFT_OUT[before.leftOut]}) ${fate}`;
  });
  if (lost.length === 0) return [];
  const them =
    lost.length === 1
      ? "It cannot be restored, because checkpoints leave it out"
      : "They cannot be restored, because checkpoints leave them out";
  return [{ code: "NOT_RESTORABLE", message: `${namedList(lost, MAX_LOSSES_NAMED)}. ${them}.` }];
}

export function hasHeadMoved({
  headBefore: from,
  headAfter: to,
}: Pick<CheckpointRecord, "headBefore" | "headAfter">): boolean {
  return !!from && !!to && (from.commit !== to.commit || from.branch !== to.branch);
}

/** The warnings that hold for a record as a whole. */
export function recordWarnings(record: CheckpointRecord): Warning[] {
  const warnings: Warning[] = [];
  const uncertain = (message: string) => warnings.push({ code: "CHANGES_UNCERTAIN", message });
  if (hasHeadMoved(record)) {
    const [from, to] = [record.headBefore, record.headAfter].map((head) => describeHead(head as Head));
    warnings.push({
      code: "HEAD_MOVED",
      message: `The command moved HEAD from ${from} to ${to}. An undo does not move it back.`,
    });
  }
  if (record.isShared && record.differences.length > 0)
    uncertain("Other commands or jobs ran in this project at the same time, so some of the changes may be theirs.");
  if (record.interrupted === "undated")
    uncertain("The command's owner was killed, and nothing tells when. Some of the changes may have been made later.");
  const outgrown = record.differences.filter(hasOutgrown).map(nameOf);
  if (outgrown.length > 0)
    uncertain(
      `Checkpoints now leave out ${namedList(outgrown, MAX_NAMED)} as large and ignored. Files added there are not listed, and an undo leaves them.`,
    );
  if (record.isIncomplete)
    uncertain(
      "The project has grown past the limits of a checkpoint. Added files are not listed, and an undo leaves them.",
    );
  return warnings;
}

function describeHead({ commit, branch }: Head): string {
  return `${commit || "no commit"} (${branch || "detached"})`;
}
