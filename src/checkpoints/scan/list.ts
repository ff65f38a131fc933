// Builds the tree of a project from the tree before it. Only the folders in which something is stale are listed again.
import { type ByteString, parentFolders, textOf } from "../../files/names.js";
import { isReadable, type Stat, statOf, yieldSometimes } from "../../files/walk.js";
import { childPath, type Entry, type Totals, totalsOf } from "../entry.js";
import { MAX_FILE_BYTES, MAX_PROJECT_ENTRIES, maxProjectBytes } from "../limits.js";
import { garbledNames, isLarge, isTooDeep, namesOf, statAll, statNames, WantedNames } from "./folders.js";
import type { ProjectGit } from "./git.js";
import { changedUsOf, isCurrent } from "./stale.js";

/** A file system that counts in whole seconds may count in steps of two. */
const COARSE_TICK_MS = 2000;

export interface ListRequest {
  project: string;
  git: ProjectGit;
  signal: AbortSignal;
  previous: Entry | undefined;
  stale: readonly ByteString[];
  /** These paths are recorded even inside a folder that is left out. */
  include: readonly ByteString[];
  /** Whether every path of `previous` stays recorded, even if its folder is now left out. A comparison needs that. */
  keepsPrevious: boolean;
  /** Whether to look only at the paths of `previous` and `include`, because the project is past a limit. */
  onlyKnown: boolean;
  /** The path of hawser's state folder, if that is in the project. */
  stateFolder: ByteString | undefined;
  /** The file system's time before the scan. A file of that time or later may change again without a new ctime. */
  tickMs: number;
  /** Where the system does not tell a file's time of birth, Node gives the ctime in its place. */
  knowsBirths: boolean;
}

export interface Listed {
  root: Entry | undefined;
  /** The files and links whose contents have yet to be read. */
  unread: { path: ByteString; entry: Entry; folder: Entry }[];
}

/** The project is past a limit. `root` is the part of its tree that was listed until then. */
export class ProjectTooLarge extends Error {
  readonly root: Entry;
  readonly limit: keyof Totals;

  constructor(root: Entry, limit: keyof Totals) {
    super(`The project has too many ${limit}.`);
    this.root = root;
    this.limit = limit;
  }
}

interface Folder {
  path: ByteString;
  entry: Entry;
  old: Entry | undefined;
  /** Below an ignored folder, git is asked no more. */
  isInIgnored: boolean;
  /** Whether a `.gitignore` above has changed, so that the old answers do not hold. */
  hasNewRules: boolean;
}

export async function listProject(request: ListRequest): Promise<Listed> {
  const { project, git, signal, previous, keepsPrevious, onlyKnown } = request;
  const top = statOf(project, "");
  if (top?.kind !== "folder") return { root: undefined, unread: [] };
  const root = entryOf(top, request);
  const unread: Listed["unread"] = [];
  const touched = new Set([...request.stale, ...request.include].flatMap((path) => [path, ...parentFolders(path)]));
  const wanted = new WantedNames(request.include);
  const [sum, most] = [
    { entries: 0, bytes: 0 },
    { entries: MAX_PROJECT_ENTRIES, bytes: maxProjectBytes() },
  ];
  const queue: Folder[] = [];
  const unsorted: Folder[] = [];

  function count({ entries, bytes }: Totals): void {
    sum.entries += entries;
    sum.bytes += bytes;
    if (!onlyKnown && (sum.entries > most.entries || sum.bytes > most.bytes))
      throw new ProjectTooLarge(root, sum.entries > most.entries ? "entries" : "bytes");
  }

  function add(folder: Folder, name: ByteString, stat: Stat): void {
    const path = childPath(folder.path, name);
    if ((stat.kind !== "file" && stat.kind !== "link" && stat.kind !== "folder") || path === request.stateFolder)
      return;
    const old = folder.old?.children?.get(name);
    const mayDiffer =
      stat.kind === "folder" && (touched.has(path) || folder.hasNewRules || (old?.isPartial && !old.leftOut));
    const isKept = isCurrent(old, stat) && !mayDiffer && old.bornMs === birthOf(stat, request);
    const entry = isKept ? old : entryOf(stat, request);
    folder.entry.children?.set(name, entry);
    if (entry !== old) classify(folder, path, entry, old, stat);
    count(entry === old ? totalsOf(old) : { entries: 1, bytes: entry.leftOut ? 0 : entry.size });
  }

  /** Leaves a new entry out, or queues it to be read or listed. */
  function classify(folder: Folder, path: ByteString, entry: Entry, old: Entry | undefined, stat: Stat): void {
    if (stat.kind === "folder" && /(^|\/)\.git$/.test(path))
      Object.assign(entry, { leftOut: "git", changedUs: -1, isPartial: true });
    else if (!isReadable(project, path, stat))
      Object.assign(entry, { leftOut: "unreadable", isPartial: stat.kind === "folder" });
    else if (stat.kind === "folder" && isTooDeep(project, path))
      Object.assign(entry, { leftOut: "depth", isPartial: true });
    else if (entry.size > MAX_FILE_BYTES) entry.leftOut = "size";
    else if (stat.kind !== "folder") unread.push({ path, entry, folder: folder.entry });
    else {
      const { hasNewRules } = folder;
      const isInIgnored = folder.isInIgnored || folder.entry.isIgnored === true;
      // A folder that was not ignored stays so, until the rules change or another folder takes its place.
      const isPlain = old?.ino === entry.ino && old.kind === "folder" && !old.isIgnored && !old.leftOut && !hasNewRules;
      entry.isPartial = onlyKnown || folder.entry.isPartial;
      (isInIgnored || isPlain || onlyKnown ? queue : unsorted).push({ path, entry, old, isInIgnored, hasNewRules });
    }
    if (entry.leftOut && stat.kind !== "folder") entry.content = String(stat.mtimeMs);
  }

  async function list(folder: Folder): Promise<void> {
    const { path, entry, old } = folder;
    const found = entry.isPartial
      ? await statNames(project, path, [...wanted.in(path), ...(keepsPrevious ? (old?.children?.keys() ?? []) : [])])
      : await statAll(project, path);
    const [rules, oldRules] = [found.get(".gitignore"), old?.children?.get(".gitignore")];
    if ((rules || oldRules) && !isCurrent(oldRules, rules)) folder.hasNewRules = true;
    for (const [name, stat] of found) {
      await yieldSometimes();
      add(folder, name, stat);
    }
    for (const name of entry.isPartial ? [] : garbledNames(project, path, found)) {
      const shown = JSON.stringify(textOf(childPath(path, name)));
      if (!keepsPrevious)
        throw new Error(`Deno cannot open ${shown}, whose name is not UTF-8. Rename it, or use Node or Bun.`);
      entry.children?.set(name, { ...entry, kind: "file", ino: 0, leftOut: "name", children: undefined });
    }
  }

  /** Finds the ignored folders, and leaves out the large ones, except for their tracked files. */
  async function sort(folders: Folder[]): Promise<void> {
    const ignored = await git.findIgnored(folders.map(({ path }) => path));
    const large: ByteString[] = [];
    for (const { path, entry } of folders) {
      const isPackages = /(^|\/)node_modules$/.test(path);
      entry.isIgnored = isPackages || ignored.has(path);
      if (!isPackages && !(entry.isIgnored && (await isLarge(project, path)))) continue;
      Object.assign(entry, { leftOut: "ignored", isPartial: true, size: namesOf(project, path).length });
      large.push(path);
    }
    wanted.add(await git.findTracked(large));
    for (const folder of folders) queue.push(folder);
  }

  root.isPartial = onlyKnown;
  if (!isReadable(project, "", top)) return { root: { ...root, leftOut: "unreadable", isPartial: true }, unread };
  queue.push({ path: "", entry: root, old: previous, isInIgnored: false, hasNewRules: false });
  // Git is asked once for each level of new folders, and so never about the contents of an ignored folder.
  while (queue.length > 0) {
    for (let folder = queue.pop(); folder; folder = queue.pop()) {
      signal.throwIfAborted();
      await list(folder);
    }
    await sort(unsorted.splice(0));
  }
  return { root, unread };
}

const birthOf = (stat: Stat, { knowsBirths }: ListRequest): number => (knowsBirths ? Math.floor(stat.birthtimeMs) : 0);

function entryOf(stat: Stat, request: ListRequest): Entry {
  const { mode, uid, gid, ino, ctimeMs } = stat;
  const kind = stat.kind as Entry["kind"];
  const mayChangeUnseen = ctimeMs >= request.tickMs - (ctimeMs % 1000 === 0 ? COARSE_TICK_MS : 0);
  return {
    kind,
    mode,
    uid,
    gid,
    size: kind === "folder" ? 0 : stat.size,
    content: "",
    leftOut: undefined,
    ino,
    bornMs: birthOf(stat, request),
    changedUs: mayChangeUnseen ? 0 : changedUsOf(stat),
    children: kind === "folder" ? new Map() : undefined,
    isPartial: false,
    isIgnored: false,
  };
}
