// Writes a command's changes as a patch in git's format.
import { createHash } from "node:crypto";
import { isRestorable, kindOf, listedOf, namedList, shownPath } from "../../checkpoints/describe.js";
import type { Version } from "../../checkpoints/entry.js";
import type { Objects } from "../../checkpoints/store/objects.js";
import type { Difference } from "../../checkpoints/store/record.js";
import { type ByteString, bytesOf } from "../../files/names.js";
import { binaryHunk, textHunks } from "./hunks.js";

/** How long the search for a short diff may take, for one file and for all files together. */
const FILE_TIME_MS = 1000;
const TOTAL_TIME_MS = 10_000;
/** Git too takes a file for binary if it has a NUL this early. */
const SNIFFED_BYTES = 8000;
const MAX_NAMED = 10;
const ESCAPES: Record<string, string> = { "\t": "\\t", "\n": "\\n", "\r": "\\r", '"': '\\"', "\\": "\\\\" };

interface Side {
  mode: string;
  content: ByteString;
}

/** Yields the patch of one path at a time. With `binary`, it holds the contents of binary files too. */
export function* patchesOf(objects: Objects, differences: Difference[], binary: boolean): Generator<Buffer> {
  let timeLeftMs = TOTAL_TIME_MS;
  const sideOf = (version: Version | undefined): Side | undefined =>
    version && version.kind !== "folder"
      ? { mode: gitMode(version), content: Buffer.concat([...objects.read(version.content)]).toString("latin1") }
      : undefined;
  for (const { path, before, after } of differences.filter(isStored)) {
    const [old, now] = [sideOf(before), sideOf(after)];
    const startedAt = performance.now();
    const patch = (from?: Side, to?: Side) => filePatch(path, from, to, binary, Math.min(FILE_TIME_MS, timeLeftMs));
    const text = before?.kind === after?.kind ? patch(old, now) : patch(old, undefined) + patch(undefined, now);
    timeLeftMs -= performance.now() - startedAt;
    if (text) yield bytesOf(text);
  }
}

/** Says what changed that a patch cannot express. */
export function patchNotes(differences: Difference[]): string[] {
  const name = ({ path, before, after }: Difference) => shownPath(path, (after ?? before)?.kind === "folder");
  const stored = listedOf(differences).filter(isStored);
  const folders = stored.filter((one) => (one.after ?? one.before)?.kind === "folder" && kindOf(one) !== "modified");
  const modes = stored.flatMap((one) => {
    const { before, after } = one;
    if (!before || before.kind !== after?.kind || before.kind === "link" || before.mode === after.mode) return [];
    const isShown = before.kind === "file" && gitMode(before) !== gitMode(after);
    return isShown ? [] : `${name(one)} (${octal(before.mode)} to ${octal(after.mode)})`;
  });
  const groups = {
    "empty folders": folders.map((one) => `${name(one)} (${kindOf(one)})`),
    "changes of permissions": modes,
    "paths, whose contents were not saved": differences
      .filter((one) => !isStored(one) && !one.isHidden)
      .map((one) => `${name(one)} (${one.movedTo ? `moved to ${shownPath(one.movedTo)}` : kindOf(one)})`),
  };
  return Object.entries(groups).flatMap(([what, names]) =>
    names.length > 0 ? `The diff does not show these ${what}: ${namedList(names, MAX_NAMED)}.` : [],
  );
}

function isStored(one: Difference): boolean {
  return isRestorable(one) && !one.isHidden && !one.before?.leftOut && !one.after?.leftOut;
}

const octal = (mode: number): string => (mode & 0o7777).toString(8);
const gitMode = ({ kind, mode }: Version): string => (kind === "link" ? "120000" : mode & 0o100 ? "100755" : "100644");

function filePatch(path: ByteString, old: Side | undefined, now: Side | undefined, binary: boolean, timeoutMs: number) {
  if (old?.mode === now?.mode && old?.content === now?.content) return "";
  let header = `diff --git ${gitName(`a/${path}`)} ${gitName(`b/${path}`)}\n`;
  if (!old) header += `new file mode ${now?.mode}\n`;
  else if (!now) header += `deleted file mode ${old.mode}\n`;
  else if (old.mode !== now.mode) header += `old mode ${old.mode}\nnew mode ${now.mode}\n`;
  if (old?.content === now?.content) return header;
  // Git learns from this line that a changed path is a link, and checks a binary file against it.
  header += `index ${blobId(old)}..${blobId(now)}${old?.mode === now?.mode ? ` ${old?.mode}` : ""}\n`;

  const [before, after] = [old?.content ?? "", now?.content ?? ""];
  if (before === after) return header;
  const [from, to] = [old ? gitName(`a/${path}`) : "/dev/null", now ? gitName(`b/${path}`) : "/dev/null"];
  if ([before, after].some((content) => content.slice(0, SNIFFED_BYTES).includes("\0"))) {
    if (!binary) return `${header}Binary files ${from} and ${to} differ\n`;
    return `${header}GIT binary patch\n${binaryHunk(after)}${binaryHunk(before)}`;
  }
  // The tab tells `patch` where a name with a space ends.
  const label = (name: string) => (name.includes(" ") ? `${name}\t` : name);
  return `${header}--- ${label(from)}\n+++ ${label(to)}\n${textHunks(before, after, timeoutMs)}`;
}

function blobId(side: Side | undefined): string {
  if (!side) return "0".repeat(40);
  return createHash("sha1").update(`blob ${side.content.length}\0`).update(side.content, "latin1").digest("hex");
}

function gitName(name: ByteString): string {
  const escaped = name.replace(
    /[^ -~]|["\\]/g,
    (byte) => ESCAPES[byte] ?? `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`,
  );
  return escaped === name ? name : `"${escaped}"`;
}
