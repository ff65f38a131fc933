// Records the details that a git tree cannot hold: times, modes, owners, hard links, empty folders and named pipes.
import { promises as fs, lstatSync } from "node:fs";
import { type ByteString, byteStringOf, pathIn } from "../../../files/names.js";
import { type Stat, yieldSometimes } from "../../../files/walk.js";
import type { Git } from "../../../git/git.js";
import type { CheckoutDefaults } from "../../model.js";
import { readBytes } from "../../read-bytes.js";
import { readJsonLines } from "../git/blobs.js";
import { foldersHolding, type Listing } from "./listing.js";

/** Only a file's start is searched for the workspace's path, because scripts and build files have the path there. */
const SEARCHED_BYTES = 64 * 1024;

/** How one path differs from a file of a new checkout. It is stored as JSON. */
interface PathDetails {
  mode?: number;
  /** The mtime, in microseconds. */
  time?: number;
  /** The user and group, as `UID:GID`. */
  owner?: string;
  /** The path is a folder with no saved file below it, so no tree implies it. */
  empty?: true;
  pipe?: true;
  /** The path is a hard link to this other path. */
  sameAs?: ByteString;
  /** For a link with an absolute target in the workspace, the part of the target after the workspace's path. */
  target?: ByteString;
  /** The file's text holds this absolute path of a workspace. */
  mentions?: string;
}

/** The details of paths in a workspace. A path with no details to record has no entry. */
export type Metadata = Map<ByteString, PathDetails>;

export const microseconds = ({ mtimeMs }: Stat): number => Math.round(mtimeMs * 1000);

export function defaultMode({ kind, mode }: Stat, { umask }: CheckoutDefaults): number {
  return (kind === "folder" || mode & 0o100 ? 0o777 : 0o666) & ~umask;
}

export function savedEntries({ files, outputs, others }: Listing): [ByteString, Stat][] {
  return [...files, ...outputs, ...others];
}

/** Returns the folders that exist because they hold a saved file or a git folder. */
export function impliedFolders({ files, outputs, gitFolders }: Listing): Set<ByteString> {
  return foldersHolding([...files.keys(), ...outputs.keys(), ...gitFolders]).add("");
}

/** Returns the metadata of a new checkout, which has only the empty folders of submodules. */
export function checkoutMetadata(listing: Listing): Metadata {
  const implied = impliedFolders(listing);
  return new Map([...listing.others.keys()].flatMap((path) => (implied.has(path) ? [] : [[path, { empty: true }]])));
}

/** A file is searched for the workspace's path only if it has been written since `before` was taken. */
export async function readMetadata(root: string, listing: Listing, defaults: CheckoutDefaults, before?: Metadata) {
  const metadata: Metadata = new Map();
  const implied = impliedFolders(listing);
  const top = listing.others.get("");
  const firstNames = new Map<number, ByteString>();
  for (const [path, stat] of savedEntries(listing).sort(([a], [b]) => (a < b ? -1 : 1))) {
    await yieldSometimes();
    const details: PathDetails = {};
    if (stat.kind !== "link" && stat.mode !== defaultMode(stat, defaults)) details.mode = stat.mode;
    if (microseconds(stat) !== defaults.time * 1e6) details.time = exactMicroseconds(root, path);
    if (stat.uid !== top?.uid || stat.gid !== top.gid) details.owner = `${stat.uid}:${stat.gid}`;
    if (stat.kind === "folder" && !implied.has(path)) details.empty = true;
    if (stat.kind === "pipe") details.pipe = true;
    if (stat.kind === "file" && stat.nlink > 1) {
      const first = firstNames.get(stat.ino);
      if (first === undefined) firstNames.set(stat.ino, path);
      else details.sameAs = first;
    }
    if (stat.kind === "link" && details.time !== undefined) {
      const target = await fs.readlink(pathIn(root, path), "latin1");
      if (`${target}/`.startsWith(`${byteStringOf(root)}/`)) details.target = target.slice(byteStringOf(root).length);
    }
    if (stat.kind === "file" && details.time !== undefined) {
      const known = before?.get(path);
      const mentions = known?.time === details.time ? known.mentions : await mentionIn(root, path);
      if (mentions) details.mentions = mentions;
    }
    if (Object.keys(details).length > 0) metadata.set(path, details);
  }
  return metadata;
}

/** Ignores the times of folders, because every temporary or ignored file changes them. */
export function isSameMetadata(one: Metadata, other: Metadata): boolean {
  const text = (metadata: Metadata, path: ByteString) => {
    const isFolder = path === "" || path.endsWith("/");
    const { mode, time, owner, empty, pipe, sameAs, target } = metadata.get(path) ?? {};
    return JSON.stringify([mode, isFolder ? undefined : time, owner, empty, pipe, sameAs, target]);
  };
  return [...one.keys(), ...other.keys()].every((path) => text(one, path) === text(other, path));
}

/** Merges the steps' changes field by field. If two steps changed the same field, the later step wins. */
export function mergeMetadata(from: Metadata, branches: Metadata[]): Metadata {
  const merged = new Map(from);
  for (const branch of branches) {
    for (const path of new Set([...from.keys(), ...branch.keys()])) {
      const [old, own] = [from.get(path) ?? {}, branch.get(path) ?? {}];
      const fields = Object.keys({ ...old, ...own }) as (keyof PathDetails)[];
      const changed = fields.filter((field) => old[field] !== own[field]).map((field) => [field, own[field]]);
      if (changed.length > 0) merged.set(path, { ...merged.get(path), ...Object.fromEntries(changed) });
    }
  }
  return merged;
}

export const loadMetadata = (objects: Git, blob: string | undefined) => readJsonLines<PathDetails>(objects, blob);

/** `mtimeMs` is a float, and is too coarse to be truncated to microseconds. */
function exactMicroseconds(root: string, path: ByteString): number {
  return Number(lstatSync(pathIn(root, path), { bigint: true }).mtimeNs / 1000n);
}

async function mentionIn(root: string, path: ByteString): Promise<string | undefined> {
  return (await readBytes(pathIn(root, path), SEARCHED_BYTES)).includes(root) ? root : undefined;
}
