// A baseline lists the files that set-up put into a worktree. They are not work until somebody changes them, because
// set-up can make them again.

import { createHash } from "node:crypto";
import { existsSync, promises as fs } from "node:fs";
import { join } from "node:path";
import { sleep } from "../core/async.js";
import { errnoOf } from "../core/errors.js";
import { type ByteString, byteStringOf, bytesOf, parentFolders, pathIn } from "../files/names.js";
import { type Contents, readContents, stampOf } from "./contents.js";
import { toleratingFilters } from "./filters.js";
import { readPlainFile, writeNewFile } from "./sandbox/plain-file.js";
import { BASELINE_FILE, type Worktree } from "./worktree.js";

/** These pauses add up to more than one tick of the coarsest clock that a file system has. */
const TICK_PAUSES_MS = [1, 2, 4, 8, 16, 100, 900, 1100];

interface Baseline {
  /** The path and the stamp of each file that is not in the index. */
  stamps: [ByteString, string][];
  /** The files that are not work while they are untouched, even though git does not ignore them. */
  copied: ByteString[];
  /** The tracked files that set-up changed. */
  edited?: EditedFile[] | undefined;
  /** The stamp of the submodules that set-up checked out. */
  submodules?: string | undefined;
}

/** A tracked file that differs from HEAD. Its `state` differs after any further change, on the disk or in the index. */
interface EditedFile {
  path: ByteString;
  state: string;
}

/** Records the ignored files of `contents`, and the other results of set-up that `fromSetup` names. */
export async function recordBaseline(worktree: Worktree, contents: Contents, fromSetup: Omit<Baseline, "stamps">) {
  const files = [...contents.otherFiles];
  const hasEdits = Boolean(fromSetup.edited?.length || fromSetup.submodules);
  if (files.length === 0 && !hasEdits) return;
  const file = join(worktree.ownGitDir, BASELINE_FILE);
  const draft = `${file}.new`;
  const stamps = files.map(([path, { stamp }]) => [path, stamp]);
  await writeNewFile(draft, JSON.stringify({ version: 1, stamps, ...fromSetup }));
  const draftTimeNs = async () => (await fs.stat(draft, { bigint: true })).ctimeNs;
  const timesNs = files.map(([, { changedNs }]) => changedNs);
  if (hasEdits) timesNs.push(await draftTimeNs());
  // A write in the same clock tick as set-up's last write would not change the stamp, so this waits for the next tick.
  for (const pauseMs of TICK_PAUSES_MS) {
    const nowNs = await draftTimeNs();
    if (timesNs.every((changedNs) => changedNs < nowNs)) return fs.rename(draft, file);
    await sleep(pauseMs);
    await fs.appendFile(draft, " ");
  }
}

/** Records everything in the worktree as something that a script can make again, except the paths in `work`. */
export async function recordAllBut(worktree: Worktree, work: ReadonlySet<ByteString>, submodulesAreWork: boolean) {
  const contents = await readContents(worktree.git);
  const [edits, listed] = await Promise.all([
    editsSince(worktree, []),
    worktree.git.fields("ls-files", "-z", "--others", "--exclude-standard"),
  ]);
  const notIgnored = new Set(listed);
  const otherFiles = new Map([...contents.otherFiles].filter(([path]) => !work.has(path)));
  const copied = [...otherFiles.keys()].filter((path) => isListed(notIgnored, path));
  const edited = edits.filter(({ path }) => !work.has(path));
  const submodules = submodulesAreWork ? undefined : await stampOfSubmodules(worktree, contents);
  await recordBaseline(worktree, { ...contents, otherFiles }, { copied, edited, submodules });
}

/** Git lists only the folder of a nested repository, with a slash at the end. */
function isListed(listed: ReadonlySet<ByteString>, path: ByteString): boolean {
  return listed.has(path) || parentFolders(path).some((folder) => listed.has(`${folder}/`));
}

/** Returns an empty baseline if none was recorded. Every file then counts as work. */
export async function readBaseline({ ownGitDir }: Worktree): Promise<Baseline> {
  try {
    const stored = JSON.parse(await readPlainFile(join(ownGitDir, BASELINE_FILE), "utf8")) as Baseline & {
      version: number;
    };
    if (stored.version === 1) return stored;
  } catch (error) {
    if (errnoOf(error) !== "ENOENT" && !(error instanceof SyntaxError)) throw error;
  }
  return { stamps: [], copied: [] };
}

/** Lists the tracked files that differ from HEAD, except those that are still as set-up left them. */
export async function editedFiles(worktree: Worktree): Promise<EditedFile[]> {
  return editsSince(worktree, (await readBaseline(worktree)).edited ?? []);
}

async function editsSince(worktree: Worktree, known: readonly EditedFile[]): Promise<EditedFile[]> {
  const flags = ["-z", "--porcelain=v2", "--no-renames", "--untracked-files=no", "--ignore-submodules=dirty"];
  const entries = await (await toleratingFilters(worktree.git)).fields("status", ...flags);
  const afterSetup = new Map(known.map(({ path, state }) => [path, state]));
  const edited: EditedFile[] = [];
  for (const entry of entries) {
    // The path follows eight fields, or ten for a file with a conflict.
    const [status] = /^1 (?:\S+ ){7}|^u (?:\S+ ){9}/.exec(entry) ?? [];
    if (!status) continue;
    const path = entry.slice(status.length);
    const state = `${status}${await stampOf(pathIn(worktree.path, path))}`;
    if (afterSetup.get(path) !== state) edited.push({ path, state });
  }
  return edited;
}

/** Lists the files that are not in the index, except those that are still as set-up left them. */
export async function addedFiles(worktree: Worktree, { otherFiles }: Contents) {
  const added: Record<"untracked" | "ignored", ByteString[]> = { untracked: [], ignored: [] };
  if (otherFiles.size === 0) return added;
  const [baseline, listed] = await Promise.all([
    readBaseline(worktree),
    worktree.git.fields("ls-files", "-z", "--others", "--exclude-standard"),
  ]);
  const stamps = new Map(baseline.stamps);
  const copied = new Set(baseline.copied);
  const notIgnored = new Set(listed);
  for (const [path, { stamp }] of otherFiles) {
    const isUntracked = isListed(notIgnored, path);
    if (stamps.get(path) === stamp && (!isUntracked || copied.has(path))) continue;
    added[isUntracked ? "untracked" : "ignored"].push(path);
  }
  return { untracked: added.untracked.sort(), ignored: added.ignored.sort() };
}

/**
 * Lists the submodules that may hold work, unless all are still as set-up left them. The worktree has its own repository
 * for each submodule, which stays in the git folder after the submodule's files are gone.
 */
export async function submodulesWithWork(worktree: Worktree, contents?: Contents): Promise<ByteString[]> {
  const { submodules } = await readBaseline(worktree);
  if (submodules && contents && submodules === (await stampOfSubmodules(worktree, contents))) return [];
  if (contents?.submodules.length) return contents.submodules;
  const { ownGitDir } = worktree;
  return (await fs.readdir(ownGitDir)).includes("modules") ? fs.readdir(join(ownGitDir, "modules"), "latin1") : [];
}

/** Returns one stamp for the files and repositories of all submodules, or `undefined` if none is checked out. */
export async function stampOfSubmodules(worktree: Worktree, { submodules }: Contents): Promise<string | undefined> {
  const repositories = byteStringOf(join(worktree.ownGitDir, "modules"));
  if (submodules.length === 0 || !existsSync(bytesOf(repositories))) return undefined;
  // An index is skipped, because `git status` rewrites it. Staging a change also writes an object, which is noticed.
  const isIndex = (path: ByteString) => path.startsWith(`${repositories}/`) && /(?<!\/refs\/.*)\/index$/.test(path);
  const hash = createHash("sha256");
  async function visit(folder: ByteString): Promise<void> {
    for (const entry of await fs.readdir(bytesOf(folder), { withFileTypes: true, encoding: "latin1" })) {
      const path = `${folder}/${entry.name}`;
      if (entry.isDirectory()) await visit(path);
      else if (!isIndex(path)) hash.update(bytesOf(path)).update(await stampOf(bytesOf(path)));
    }
  }
  await visit(repositories);
  for (const submodule of submodules.toSorted()) await visit(`${byteStringOf(worktree.path)}/${submodule}`);
  return hash.digest("hex");
}
