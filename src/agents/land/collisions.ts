// Finds the uncommitted work in the user's checkout that a landing would overwrite.
import { lstatSync, readdirSync } from "node:fs";
import { ignoreErrno } from "../../core/errors.js";
import { type ByteString, parentFolders, pathIn } from "../../files/names.js";
import type { Git } from "../../git/git.js";
import { changesBetween, isDeletion, isSubmodule, setEntries, withTemporaryIndex } from "../../git/trees.js";
import { collision, notLanded } from "./refusal.js";

/** A path that a landing changes. `before` and `after` are entries of the form `MODE OID`. */
export interface LandedPath {
  path: ByteString;
  before: string;
  after: string;
}

/** `stamp` is that of the user's file, and is empty if there is none. A sparse checkout has no file for a `sparse` path. */
export interface InspectedPath extends LandedPath {
  stamp: string;
  sparse: boolean;
}

export const isFileEntry = (entry: string): boolean => !isDeletion(entry) && !isSubmodule(entry);

export function statOf(path: Buffer) {
  try {
    return lstatSync(path, { bigint: true });
  } catch (error) {
    return ignoreErrno("ENOENT", "ENOTDIR")(error);
  }
}

/** Unlike the stamp of a baseline, this one survives a rename. It is empty for a folder, and for a missing file. */
export function lastingStamp(path: Buffer): string {
  const stat = statOf(path);
  return stat && !stat.isDirectory() ? `${stat.ino} ${stat.size} ${stat.mtimeNs} ${stat.mode}` : "";
}

export async function landedPaths(git: Git, tip: string, tree: string): Promise<LandedPath[]> {
  const [forward, backward] = await Promise.all([changesBetween(git, tip, tree), changesBetween(git, tree, tip)]);
  const invalid = [...forward.keys()].find((path) => /(^|\/)(\.{0,2}|\.git)(\/|$)/i.test(path));
  if (invalid !== undefined) throw notLanded("LAND_REFUSED", `the work has a path that git forbids: ${invalid}`);
  return Array.from(forward, ([path, after]) => ({ path, before: backward.get(path) ?? after, after }));
}

/** Throws if any path collides. `git` runs in the checkout, and `folder` gets a temporary index. */
export async function refuseCollisions(
  git: Git,
  folder: string,
  paths: readonly LandedPath[],
): Promise<InspectedPath[]> {
  const root = git.cwd;
  const index = await readIndex(git);
  const isBehindLink = (path: ByteString) =>
    parentFolders(path).some((up) => statOf(pathIn(root, up))?.isSymbolicLink());
  // The stamps are taken before the contents are compared, so that any later edit changes a stamp.
  const inspected = paths.map((change) => {
    const stamp = isBehindLink(change.path) ? "" : lastingStamp(pathIn(root, change.path));
    return { ...change, stamp, sparse: stamp === "" && index.get(change.path)?.isSkipped === true };
  });
  const tracked = inspected.filter(({ before, sparse }) => isFileEntry(before) && !sparse);
  const found = new Set(await editedAmong(git, folder, tracked));
  const replaced = new Set(paths.filter(({ before }) => !isDeletion(before)).map(({ path }) => path));
  const added = new Set(paths.filter(({ after }) => !isDeletion(after)).map(({ path }) => path));
  const addedFolders = new Set([...added].flatMap(parentFolders));

  for (const { path, before, after, stamp } of inspected) {
    if (index.get(path)?.entry !== (isDeletion(before) ? undefined : `${before} 0`)) found.add(path);
    if (stamp !== "" && !isFileEntry(before)) found.add(path);
    if (isFileEntry(after) && !isBehindLink(path)) {
      for (const inside of filesUnder(root, path)) if (!replaced.has(inside)) found.add(inside);
    }
  }
  for (const path of addedFolders) {
    if (!replaced.has(path) && !isBehindLink(path) && lastingStamp(pathIn(root, path))) found.add(path);
  }
  // A staged file cannot share its name with a folder, even if it is no longer on the disk.
  for (const path of index.keys()) {
    if (replaced.has(path)) continue;
    if (addedFolders.has(path) || parentFolders(path).some((up) => added.has(up))) found.add(path);
  }
  if (found.size > 0) throw collision(root, [...found].sort());
  return inspected;
}

async function readIndex(git: Git) {
  const entries = new Map<ByteString, { entry: string; isSkipped: boolean }>();
  for (const field of await git.fields("ls-files", "-z", "--stage", "-t")) {
    const tab = field.indexOf("\t");
    entries.set(field.slice(tab + 1), { entry: field.slice(2, tab), isSkipped: field.startsWith("S") });
  }
  return entries;
}

/** A new index has no cached times and no assume-unchanged flags, so git reads each file. */
async function editedAmong(git: Git, folder: string, paths: readonly LandedPath[]): Promise<ByteString[]> {
  if (paths.length === 0) return [];
  return withTemporaryIndex(git.with({ config: ["core.sparseCheckout=false"] }), folder, async (git) => {
    await setEntries(
      git,
      paths.map(({ path, before }) => [path, before]),
    );
    await git.try("update-index", "-q", "--refresh");
    return git.fields("diff-files", "-z", "--name-only");
  });
}

/** Lists the files at any depth, if `folder` is a folder. */
function filesUnder(root: string, folder: ByteString): ByteString[] {
  if (!statOf(pathIn(root, folder))?.isDirectory()) return [];
  return readdirSync(pathIn(root, folder), { withFileTypes: true, encoding: "latin1" }).flatMap((entry) =>
    entry.isDirectory() ? filesUnder(root, `${folder}/${entry.name}`) : [`${folder}/${entry.name}`],
  );
}
