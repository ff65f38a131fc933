import { HawserError } from "../../../core/errors.js";
import { type ByteString, parentFolders, textOf } from "../../../files/names.js";
import type { Git } from "../../../git/git.js";
import { type Changes, changesBetween, isDeletion } from "../../../git/trees.js";
import type { LineMerger, Merged } from "./lines.js";

const MAX_FILES_NAMED = 20;
const ADVICE = "Run them one after the other.";

/** A value that belongs to one step of a group, with the name of that step. */
export interface OfStep<T> {
  name: string;
  value: T;
}

const describe = (steps: string, subject: string) =>
  `The parallel steps ${steps} made different changes to ${subject}.`;

export function conflict(one: string | undefined, other: string | undefined, subject: string): HawserError {
  return new HawserError("MERGE_CONFLICT", `${describe(`${one} and ${other}`, subject)} ${ADVICE}`);
}

/** One step's changes, and a way to look up the entries that the step started from. */
export interface Edits {
  changes: Changes;
  before(): Promise<Changes>;
}

export interface CombineOptions {
  merger: LineMerger;
  /** The tree that the group started from. Its `.gitattributes` files say which files are binary. */
  tree: string;
  /** The words that follow the paths in the message of a conflict. */
  where?: string;
  /** Replaces `merger.merge`, for entries that are not of the form `MODE OID`. */
  merge?: LineMerger["merge"];
}

interface Version extends OfStep<string> {
  base: string | undefined;
}

interface Collision {
  path: ByteString;
  names: string[];
  problem: string;
}

export async function editsBetween(git: Git, from: string, to: string): Promise<Edits> {
  return { changes: await changesBetween(git, from, to), before: () => changesBetween(git, to, from) };
}

/** Combines the steps' changes. `merged` has the files that several steps changed, each in a different way. */
export async function combine(steps: readonly OfStep<Edits>[], options: CombineOptions) {
  const { merger, tree, where = "", merge = merger.merge.bind(merger) } = options;
  const changes: Changes = new Map();
  const contested = new Map<ByteString, Version[]>();
  for (const [path, entry] of steps.flatMap(({ value }) => [...value.changes])) {
    if ((changes.get(path) ?? entry) !== entry) contested.set(path, []);
    changes.set(path, entry);
  }
  const changersOf = (path: ByteString) => steps.filter(({ value }) => value.changes.has(path));
  for (const { name, value } of steps) {
    const own = [...contested].filter(([path]) => value.changes.has(path));
    const before: Changes = own.length > 0 ? await value.before() : new Map();
    for (const [path, versions] of own) {
      const base = before.get(path);
      versions.push({ name, value: value.changes.get(path) ?? "", base: base && !isDeletion(base) ? base : undefined });
    }
  }

  const merged: Changes = new Map();
  const collisions: Collision[] = [];
  const binary = contested.size > 0 ? await merger.markedBinary(tree, [...contested.keys()]) : new Set();
  for (const [path, versions] of contested) {
    const result = await mergeVersions(versions, (ours, { base, value }) => merge(base, ours, value, binary.has(path)));
    if ("entry" in result) merged.set(path, result.entry);
    else collisions.push({ path, ...result });
  }
  const isFile = (path: ByteString) => changes.has(path) && !isDeletion(changes.get(path) ?? "");
  for (const path of changes.keys()) {
    const inTheWay = isFile(path) ? parentFolders(path).find(isFile) : undefined;
    if (!inTheWay || collisions.some((known) => known.path === inTheWay)) continue;
    const names = new Set([...changersOf(inTheWay), ...changersOf(path)].map(({ name }) => name));
    collisions.push({ path: inTheWay, names: [...names], problem: "both a file and a folder" });
  }
  if (collisions.length > 0) throw conflictOf(collisions, where);
  return { changes: new Map([...changes, ...merged]), merged };
}

async function mergeVersions(versions: Version[], apply: (ours: string, theirs: Version) => Promise<Merged>) {
  let entry = versions[0]?.value ?? "";
  for (const [at, version] of versions.entries()) {
    const earlier = versions.slice(0, at);
    if (earlier.some(({ value }) => value === version.value)) continue;
    const result = await apply(entry, version);
    if ("entry" in result) {
      entry = result.entry;
      continue;
    }
    // A step that changed other lines of the file is not to blame.
    const rivals: Version[] = [];
    for (const other of earlier) if ("problem" in (await apply(other.value, version))) rivals.push(other);
    return { ...result, names: [...(rivals.length > 0 ? rivals : earlier), version].map(({ name }) => name) };
  }
  return { entry };
}

function conflictOf(collisions: Collision[], where: string): HawserError {
  const bySteps = new Map<string, string[]>();
  for (const { path, names, problem } of collisions.slice(0, MAX_FILES_NAMED)) {
    const steps = `${names.slice(0, -1).join(", ")} and ${names.at(-1)}`;
    bySteps.set(steps, [...(bySteps.get(steps) ?? []), `${textOf(path)} (${problem})`]);
  }
  const sentences = Array.from(bySteps, ([steps, files]) => describe(steps, files.join(", ") + where));
  if (collisions.length > MAX_FILES_NAMED) sentences.push(`In all, ${collisions.length} files conflict.`);
  return new HawserError("MERGE_CONFLICT", [...sentences, ADVICE].join(" "));
}

export function mapSteps<T, R>(steps: readonly OfStep<T>[], convert: (value: T) => R): OfStep<R>[] {
  return steps.map(({ name, value }) => ({ name, value: convert(value) }));
}

/** Works like `mapSteps`, and waits for each call of `read` before it makes the next. */
export async function readSteps<T, R>(steps: readonly OfStep<T>[], read: (value: T) => Promise<R>) {
  const results: OfStep<R>[] = [];
  for (const { name, value } of steps) results.push({ name, value: await read(value) });
  return results;
}
