// Reads, compares and builds git trees. An "entry" is a string of the form `MODE OID`.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { newJobId } from "../core/identity.js";
import type { ByteString } from "../files/names.js";
import { ALLOW_ANY_NAME, type Git, quotedPath } from "./git.js";

const ABSENT_MODE = "000000";

/** The new entry of each path that changes. */
export type Changes = Map<ByteString, string>;

export const modeOf = (entry: string): string => entry.slice(0, entry.indexOf(" "));
export const oidOf = (entry: string): string => entry.slice(entry.indexOf(" ") + 1);
export const isDeletion = (entry: string): boolean => entry.startsWith(ABSENT_MODE);
export const isSubmodule = (entry: string): boolean => entry.startsWith("160000");
export const isRegularFile = (entry: string): boolean => entry.startsWith("100");

/** Returns the entry that removes a path. `oid` is any object id of the repository, and gives the length of an id. */
export const deletionEntry = (oid: string): string => `${ABSENT_MODE} ${"0".repeat(oid.length)}`;

export async function changesBetween(git: Git, from: string, to: string): Promise<Changes> {
  return from === to ? new Map() : changesIn(await git.fields("diff-tree", "-r", "-z", "--no-renames", from, to, "--"));
}

/** Resolves to the changes that are staged on top of a commit. Paths in a merge conflict are left out. */
export async function stagedChanges(git: Git, commit: string): Promise<Changes> {
  const flags = ["--cached", "-z", "--no-renames", "--ita-invisible-in-index", "--diff-filter=ADMT"];
  return changesIn(await git.fields("diff-index", ...flags, commit, "--"));
}

function changesIn(fields: readonly ByteString[]): Changes {
  const changes: Changes = new Map();
  for (let at = 0; at < fields.length; at += 2) {
    const [, mode, , oid] = (fields[at] as ByteString).split(" ");
    changes.set(fields[at + 1] as ByteString, `${mode} ${oid}`);
  }
  return changes;
}

/** Uses `diff-tree`, because a user's settings can make `git diff` print a patch that cannot be applied. */
export function patchBetween(git: Git, from: string, to: string, stat = false): Promise<ByteString> {
  const form = stat ? ["--stat"] : ["--patch", "--binary"];
  return git.output("-c", "core.quotePath=false", "diff-tree", "-r", "--find-renames", ...form, from, to, "--");
}

/** Returns the entry of each path in a tree, at any depth. Folders are left out. */
export async function entriesIn(git: Git, tree: string): Promise<Changes> {
  const entries: Changes = new Map();
  for (const field of await git.fields("ls-tree", "-r", "-z", "--full-tree", tree)) {
    const tab = field.indexOf("\t");
    const [mode, , oid] = field.slice(0, tab).split(" ");
    entries.set(field.slice(tab + 1), `${mode} ${oid}`);
  }
  return entries;
}

/** Runs `git update-index` with these flags and gives it `fields` on stdin. It runs nothing if there are no fields. */
export async function updateIndex(git: Git, fields: readonly ByteString[], ...flags: string[]): Promise<void> {
  if (fields.length > 0) await git.withFields(fields).output("update-index", "-z", ...flags);
}

/** Puts entries into the index, without reading any file. */
export function setEntries(git: Git, entries: Iterable<[ByteString, string]>): Promise<void> {
  const fields = Array.from(entries, ([path, entry]) => `${entry}\t${path}`);
  return updateIndex(git, fields, "--index-info");
}

/** Reads files from the disk into the index, even if they are ignored. */
export function addToIndex(git: Git, paths: readonly ByteString[]): Promise<void> {
  return updateIndex(git, paths, "--add", "--replace", "--stdin");
}

/** Returns `tree` with `changes` applied, and with `files` as they are on the disk. It overwrites the index of `git`. */
export async function buildTree(git: Git, tree: string, changes: Changes, files: readonly ByteString[] = []) {
  await git.output("read-tree", tree);
  await setEntries(git, changes);
  await addToIndex(git, files);
  return git.line("write-tree");
}

/** Gives `work` a `Git` that has a new, empty index in `folder`, and removes that index afterwards. */
export async function withTemporaryIndex<T>(git: Git, folder: string, work: (git: Git) => Promise<T>): Promise<T> {
  const file = join(folder, `hawser-index-${newJobId()}`);
  try {
    return await work(git.with({ env: { GIT_INDEX_FILE: file } }));
  } finally {
    await fs.rm(file, { force: true });
  }
}

/** Returns `tree` with `changes` applied. `git.cwd` must be writable, because it gets a temporary index. */
export async function withChanges(git: Git, tree: string, changes: Changes): Promise<string> {
  if (changes.size === 0) return tree;
  return withTemporaryIndex(git.with({ config: ALLOW_ANY_NAME }), git.cwd, (git) => buildTree(git, tree, changes));
}

export function emptyTree(git: Git): Promise<string> {
  return git.withFields([]).line("mktree");
}

export function writeBlob(git: Git, content: string | Uint8Array): Promise<string> {
  return git.with({ stdin: Buffer.from(content) }).line("hash-object", "-w", "--stdin");
}

/** Stores files byte for byte, without any filter, and returns the ids of their blobs. */
export function writeFileBlobs(git: Git, paths: readonly ByteString[]): Promise<string[]> {
  return git.withLines(paths.map(quotedPath)).lines("hash-object", "-w", "--no-filters", "--stdin-paths");
}
