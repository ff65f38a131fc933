// Merges the commits, refs, stashes and indexes of a group's steps. The merge runs in a checkout without files, which
// is given each step's git state in turn.
import { promises as fs } from "node:fs";
import { dirname, join } from "node:path";
import { type ByteString, pathIn, textOf } from "../../../files/names.js";
import { readReflog } from "../../../git/commits.js";
import { type Git, NO_HOOKS, NO_USER_CONFIG } from "../../../git/git.js";
import { HAWSER_AS_AUTHOR } from "../../../git/save.js";
import { type Changes, deletionEntry, emptyTree, updateIndex } from "../../../git/trees.js";
import type { TaskContext } from "../../context.js";
import type { TreeState } from "../../model.js";
import { deleteRefs, fetchedRefs, fetchInto, markIntentToAdd, withCheckoutTimeout } from "../checkout.js";
import {
  entriesChanged,
  entriesWhere,
  type GitEntries,
  isOwnObject,
  isRefState,
  removalsOf,
  withoutOutwardLinks,
  writeEntries,
} from "../git/entries.js";
import { FolderReader } from "../git/folder-reader.js";
import { type IndexFileEntry, readIndex } from "../git/index-file.js";
import { combine, type Edits, mapSteps, type OfStep, readSteps } from "./combine.js";
import { LineMerger, type Merged } from "./lines.js";
import { mergeRefs, type Refs, readRefs } from "./refs.js";

/** Git never puts such a path into an index, but it lists one that a step has written there. */
const FORGED_PATH = /(^|\/)(\.\.|\.git)(\/|$)/i;

interface Repository {
  refs: Refs;
  /** The stash entries as `OID MESSAGE`, oldest first. */
  stashes: ByteString[];
  /** The index entries of each path, as JSON. */
  index: Changes;
}

export async function emptyCheckout(context: TaskContext, scratch: Git, { commit, checkout }: TreeState) {
  const root = join(scratch.cwd, "checkout");
  await fs.mkdir(root);
  const git = context.access.git(root).with({ config: [NO_HOOKS] });
  await withCheckoutTimeout(context, (signal) => fetchInto(git.with({ signal }), commit, checkout?.time ?? 0, context));
  return git.with({ env: { ...NO_USER_CONFIG, ...HAWSER_AS_AUTHOR, GIT_DIR: join(root, ".git") } });
}

/** Resolves to the merged HEAD, and to the entries of the merged refs, the merged index and any new objects. */
export async function mergeRepositories(
  git: Git,
  scratch: Git,
  from: TreeState,
  before: GitEntries,
  steps: OfStep<GitEntries>[],
) {
  // Each read has a new reader, so that no file is mistaken for unchanged.
  const readFolder = (reader = new FolderReader(git.cwd, scratch)) => reader.read([".git"]);
  async function switchTo(entries: GitEntries): Promise<Repository> {
    const removals = removalsOf([...(await readFolder()).keys()].filter(isRefState));
    const refState = withoutOutwardLinks(entriesWhere(entries, isRefState));
    await writeEntries(scratch, git.cwd, new Map([...removals, ...refState]));
    return readRepository(git);
  }
  if (!from.git) await deleteRefs(git, await fetchedRefs(git));
  const start = from.git ? await switchTo(before) : await readRepository(git);
  // The last step's state stays in the checkout, and the other steps' changes are applied to it.
  const repositories = await readSteps(steps, switchTo);
  const last = repositories.at(-1)?.value ?? start;
  const unmerged = await readFolder();

  const refs = mapSteps(repositories, ({ refs }) => refs);
  await mergeRefs(git, start.refs, last.refs, refs);
  await mergeStashes(git, start, last, repositories);
  await mergeIndexes(git, start, last, repositories, deletionEntry(from.commit));

  const reader = new FolderReader(git.cwd, scratch);
  const merged = await readFolder(reader);
  const added = entriesWhere(entriesChanged(unmerged, merged), isOwnObject);
  const entries = await reader.withBlobs(new Map([...entriesWhere(merged, isRefState), ...added]));
  const { head, values } = await readRefs(git);
  for (const [name, value] of values) {
    // A ref that one step alone has moved keeps that step's reflog.
    const [mover, other] = refs.filter((step) => step.value.values.get(name) !== start.refs.values.get(name));
    const log = steps.find((step) => step.name === mover?.name)?.value.get(`.git/logs/${name}`);
    if (log && !other && mover?.value.values.get(name) === value) entries.set(`.git/logs/${name}`, log);
  }
  return { head, entries };
}

async function readRepository(git: Git): Promise<Repository> {
  const stashes = (await readReflog(git, "refs/stash")).map(({ id, message }) => `${id} ${message}`);
  const byPath = new Map<ByteString, IndexFileEntry[]>();
  for (const entry of (await readIndex(git)) ?? []) byPath.set(entry.path, [...(byPath.get(entry.path) ?? []), entry]);
  const index = new Map(Array.from(byPath, ([path, entries]) => [path, JSON.stringify(entries)]));
  return { refs: await readRefs(git), stashes, index };
}

async function mergeStashes(git: Git, start: Repository, last: Repository, steps: OfStep<Repository>[]): Promise<void> {
  const kept = start.stashes.filter((stash) => steps.every(({ value }) => value.stashes.includes(stash)));
  const added = steps.flatMap(({ value }) => value.stashes.filter((stash) => !start.stashes.includes(stash)));
  const stashes = [...new Set([...kept, ...added])];
  if (stashes.join("\0") === last.stashes.join("\0")) return;
  await deleteRefs(git, ["refs/stash"]);
  for (const stash of stashes) {
    const [oid = "", ...words] = textOf(stash).split(" ");
    await git.output("update-ref", "--create-reflog", "-m", words.join(" "), "refs/stash", oid);
  }
}

/** `gone` is the entry that removes a path. */
async function mergeIndexes(git: Git, start: Repository, last: Repository, steps: OfStep<Repository>[], gone: string) {
  function editsOf({ index }: Repository): Edits {
    const paths = [...start.index.keys(), ...index.keys()].filter((path) => start.index.get(path) !== index.get(path));
    return { changes: new Map(paths.map((path) => [path, index.get(path) ?? gone])), before: async () => start.index };
  }
  const merger = new LineMerger(git);
  const { changes: all } = await combine(mapSteps(steps, editsOf), {
    merger,
    tree: start.refs.head ?? (await emptyTree(git)),
    where: " in git's index",
    merge: (base, ours, theirs, isBinary) => mergeStaged(merger, [base, ours, theirs], isBinary),
  });
  const changes = [...all].filter(
    ([path, entries]) => !FORGED_PATH.test(path) && (last.index.get(path) ?? gone) !== entries,
  );
  const entries = changes.flatMap(([, json]) => (json === gone ? [] : (JSON.parse(json) as IndexFileEntry[])));
  const lines = [
    ...changes.map(([path]) => `${gone}\t${path}`),
    ...entries.flatMap(({ entry, stage, path, intentToAdd }) => (intentToAdd ? [] : `${entry} ${stage}\t${path}`)),
  ];
  await updateIndex(git, lines, "--index-info");
  const pathsWith = (flag: keyof IndexFileEntry) => entries.filter((entry) => entry[flag]).map(({ path }) => path);
  // Git marks only a file that exists.
  for (const path of pathsWith("intentToAdd")) {
    await fs.mkdir(pathIn(git.cwd, dirname(path)), { recursive: true });
    await fs.writeFile(pathIn(git.cwd, path), "");
  }
  await markIntentToAdd(git, pathsWith("intentToAdd"));
  await updateIndex(git, pathsWith("assumeUnchanged"), "--assume-unchanged", "--stdin");
  await updateIndex(git, pathsWith("skipWorktree"), "--skip-worktree", "--stdin");
}

/** Merges the index entries of one path. Each version is a list of entries as JSON, or else the path is absent. */
async function mergeStaged(merger: LineMerger, versions: (string | undefined)[], isBinary: boolean): Promise<Merged> {
  if (versions[1] && versions[1] === versions[2]) return { entry: versions[1] };
  const [base, ours, theirs] = versions.map((json) =>
    json?.startsWith("[") ? (JSON.parse(json) as IndexFileEntry[]).find(({ stage }) => stage === 0) : undefined,
  );
  if (!ours || !theirs) return { problem: "deleted, or in an unfinished merge" };
  const result = await merger.merge(base?.entry, ours.entry, theirs.entry, isBinary);
  if ("problem" in result) return result;
  const flags = (["assumeUnchanged", "intentToAdd", "skipWorktree"] as const).map((flag) => [
    flag,
    theirs[flag] === (base?.[flag] ?? false) ? ours[flag] : theirs[flag],
  ]);
  return { entry: JSON.stringify([{ ...ours, ...result, ...Object.fromEntries(flags) }]) };
}
