// Sorts the paths in a workspace into those that a snapshot saves and those that it leaves out.
import { type ByteString, parentFolders } from "../../../files/names.js";
import {
  entriesOf,
  isReadable,
  isSameStat,
  mayHoldAny,
  type Stat,
  statOf,
  yieldSometimes,
} from "../../../files/walk.js";
import { OutputPatterns } from "./outputs.js";

/** A folder's path ends in a slash, and the root's path is empty. */
export interface Listing {
  /** The files and links that are not ignored, or that git tracks despite an ignore rule. */
  files: Map<ByteString, Stat>;
  /** The ignored files and links that `outputs` names. */
  outputs: Map<ByteString, Stat>;
  /** The folders and named pipes that are saved. */
  others: Map<ByteString, Stat>;
  /** Each `.git`, without a slash: the checkout's own, and those of submodules and nested repositories. */
  gitFolders: ByteString[];
  /** The paths that are not saved. A folder here stands for all of its contents. */
  ignored: Map<ByteString, Stat>;
  /** The untracked paths that this user may not read, such as a container's data folder. They are in `ignored` too. */
  unreadable: ByteString[];
  /** Every path that was visited, except the git folders. */
  seen: Map<ByteString, Stat>;
}

interface ListingRules {
  /** These paths are saved, whatever the ignore rules say. */
  tracked: ReadonlySet<ByteString>;
  outputs: OutputPatterns;
  /** Resolves to those of these paths that are ignored. */
  findIgnored(paths: ByteString[]): Promise<Set<ByteString>>;
}

const GIT_FOLDER = /(^|\/)\.git\/?$/i;

export async function listWorkspace(root: string, rules: ListingRules): Promise<Listing> {
  const top = statOf(root, "");
  const atTop = (): Map<ByteString, Stat> => new Map(top && [["", top]]);
  const listing: Listing = {
    files: new Map(),
    outputs: new Map(),
    others: atTop(),
    gitFolders: [],
    ignored: new Map(),
    unreadable: [],
    seen: atTop(),
  };
  const trackedFolders = foldersHolding(rules.tracked);
  const folders: ByteString[] = [""];
  function accept(path: ByteString, stat: Stat): void {
    add(listing, "files", path, stat);
    if (stat.kind === "folder") folders.push(path);
  }
  /** Resolves to whether the path, or anything in it, is saved. Only the topmost unsaved path is listed as ignored. */
  async function addIgnored(path: ByteString, stat: Stat, mustSave: boolean): Promise<boolean> {
    const savesAll = mustSave || rules.outputs.covers(path);
    const mayHoldOutputs = stat.kind === "folder" && (savesAll || rules.outputs.reachesInto(path));
    const inside = mayHoldOutputs ? await entriesOf(root, path) : [];
    let isSaved = savesAll;
    for (const [inner, innerStat] of inside) {
      if (savesAll && GIT_FOLDER.test(inner)) listing.gitFolders.push(inner.replace(/\/$/, ""));
      else if (await addIgnored(inner, innerStat, savesAll)) isSaved = true;
    }
    listing.seen.set(path, stat);
    if (isSaved) add(listing, "outputs", path, stat);
    else {
      for (const [inner] of inside) listing.ignored.delete(inner);
      listing.ignored.set(path, stat);
    }
    return isSaved;
  }
  // Git is asked once for each level of new folders, and so never about the contents of an ignored folder.
  while (folders.length > 0) {
    const unknown: [ByteString, Stat][] = [];
    for (let folder = folders.pop(); folder !== undefined; folder = folders.pop()) {
      for (const [path, stat] of await entriesOf(root, folder)) {
        if (GIT_FOLDER.test(path)) listing.gitFolders.push(path.replace(/\/$/, ""));
        else if (rules.tracked.has(path) || trackedFolders.has(path)) accept(path, stat);
        else unknown.push([path, stat]);
      }
    }
    const ignored = await rules.findIgnored(unknown.map(([path]) => path));
    for (const [path, stat] of unknown) {
      if (ignored.has(path)) {
        // An ignored folder with no file in it costs nothing to save.
        const isEmpty = stat.kind === "folder" && !(await mayHoldAny(root, path, ({ kind }) => kind !== "folder"));
        await addIgnored(path, stat, isEmpty);
      } else if (isReadable(root, path, stat)) accept(path, stat);
      else {
        listing.unreadable.push(path);
        for (const map of [listing.ignored, listing.seen]) map.set(path, stat);
      }
    }
  }
  collapseSelfIgnored(listing);
  return listing;
}

/** Whether a new listing would be the same. A new or removed entry changes the ctime of its folder. */
export async function isUntouched(root: string, { seen }: Listing): Promise<boolean> {
  for (const [path, stat] of seen) {
    await yieldSometimes();
    if (!isSameStat(stat, statOf(root, path))) return false;
  }
  return true;
}

/** Returns the patterns in `outputs` that match no file. Such a pattern is usually a typo. */
export function missingOutputs(listing: Listing, outputs: readonly string[]): string[] {
  const paths = outputs.length > 0 ? [...listing.outputs.keys(), ...listing.files.keys()] : [];
  return outputs.filter((output) => {
    const pattern = new OutputPatterns([output]);
    return !paths.some((path) => pattern.covers(path));
  });
}

/** Returns every folder that holds one of these paths, at any depth. */
export function foldersHolding(paths: Iterable<ByteString>): Set<ByteString> {
  const folders = new Set<ByteString>();
  for (const path of paths) {
    if (folders.has(path.slice(0, path.lastIndexOf("/") + 1))) continue;
    for (const folder of parentFolders(path)) folders.add(`${folder}/`);
  }
  return folders;
}

function add(listing: Listing, tree: "files" | "outputs", path: ByteString, stat: Stat): void {
  if (stat.kind === "file" || stat.kind === "link") listing[tree].set(path, stat);
  else listing[stat.kind === "other" ? "ignored" : "others"].set(path, stat);
  listing.seen.set(path, stat);
}

/** Caches and virtual environments ignore themselves, with a `.gitignore` of `*`. Such a folder counts as ignored. */
function collapseSelfIgnored(listing: Listing): void {
  const candidates = [...listing.ignored.keys()].filter((path) => path.endsWith("/.gitignore"));
  if (candidates.length === 0) return;
  const holding = foldersHolding([...listing.files.keys(), ...listing.outputs.keys(), ...listing.gitFolders]);
  const folders = new Set(candidates.map((path) => path.slice(0, -".gitignore".length)));
  for (const folder of folders) if (holding.has(folder)) folders.delete(folder);
  const isInside = (path: ByteString) => parentFolders(path).some((folder) => folders.has(`${folder}/`));
  for (const map of [listing.others, listing.ignored]) {
    for (const path of map.keys()) if (isInside(path)) map.delete(path);
  }
  for (const folder of folders) listing.ignored.set(folder, listing.seen.get(folder) as Stat);
}
