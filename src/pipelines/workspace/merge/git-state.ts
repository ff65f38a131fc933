// Merges what the steps of a group did in their git folders.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { type ByteString, bytesOf, textOf } from "../../../files/names.js";
import { type Git, NO_USER_CONFIG } from "../../../git/git.js";
import { writeBlob } from "../../../git/trees.js";
import type { TaskContext } from "../../context.js";
import type { TreeState } from "../../model.js";
import {
  entriesChanged,
  entriesWhere,
  type GitEntries,
  type GitEntry,
  isOwnObject,
  isRefOrObject,
  loadEntries,
  ROOT_MARK,
  storeEntries,
  withoutOutwardLinks,
  writeEntries,
} from "../git/entries.js";
import { conflict, type OfStep, readSteps } from "./combine.js";
import { emptyCheckout, mergeRepositories } from "./repositories.js";

/** hawser does not merge hooks, nor the refs and index of a submodule or a nested repository. */
const UNMERGEABLE = /\/(hooks\/.+|HEAD|index|packed-refs|refs\/(heads|tags|stash).*)$/s;
const LIST_OF_LINES = /\/info\/(exclude|attributes)$|\/logs\//;
/** Replaces `ROOT_MARK` while git reads a config file, because git would stop at a NUL. */
const READABLE_MARK = "/hawser-workspace-root";

export async function mergeGitState(context: TaskContext, scratch: Git, from: TreeState, steps: OfStep<TreeState>[]) {
  const changers = steps.filter(({ value }) => value.git !== from.git);
  if (changers.length < 2) {
    const { git, head, filters } = changers[0]?.value ?? from;
    return { git, head, filters };
  }
  const before = await loadEntries(scratch, from.git);
  const all = await readSteps(changers, ({ git }) => loadEntries(scratch, git));
  // The merge keeps the last step's reflogs, so the steps that have moved HEAD come last.
  const hasMoved = (name: string) => Number(changers.find((step) => step.name === name)?.value.head !== from.head);
  const ordered = all.toSorted((a, b) => hasMoved(a.name) - hasMoved(b.name));
  const objects: GitEntries = new Map(all.flatMap(({ value }) => [...entriesWhere(value, isOwnObject)]));
  const git = await emptyCheckout(context, scratch, from);
  await writeEntries(scratch, git.cwd, withoutOutwardLinks(objects));
  const { head, entries } = await mergeRepositories(git, scratch, from, before, ordered);
  const others = await mergeOtherFiles(scratch, before, all);
  const filters = Object.assign({}, ...changers.toReversed().map(({ value }) => value.filters)) as TreeState["filters"];
  return { git: await storeEntries(scratch, new Map([...others, ...objects, ...entries])), head, filters };
}

/** If two steps wrote a file that git does not read again, such as COMMIT_EDITMSG, the later step wins. */
async function mergeOtherFiles(scratch: Git, before: GitEntries, steps: OfStep<GitEntries>[]): Promise<GitEntries> {
  const isOther = (path: ByteString) => !isRefOrObject(path);
  const merged = entriesWhere(before, isOther);
  const authors = new Map<ByteString, string>();
  for (const { name, value } of steps) {
    for (const path of entriesChanged(entriesWhere(before, isOther), entriesWhere(value, isOther)).keys()) {
      const earlier = merged.get(path);
      let entry = value.get(path);
      if (authors.has(path) && earlier?.identity !== entry?.identity) {
        if (UNMERGEABLE.test(path) && !LIST_OF_LINES.test(path)) throw conflict(authors.get(path), name, textOf(path));
        if (earlier && entry) entry = await mergeTexts(scratch, path, before.get(path), earlier, entry);
      }
      // A step has no entry for a file that it has changed back to what the install makes.
      if (entry) merged.set(path, entry);
      else merged.delete(path);
      authors.set(path, name);
    }
  }
  return merged;
}

async function mergeTexts(git: Git, path: ByteString, old: GitEntry | undefined, earlier: GitEntry, later: GitEntry) {
  const isConfig = path.endsWith("/config");
  if (!earlier.blob || !later.blob || !(isConfig || LIST_OF_LINES.test(path))) return later;
  const read = (blob: string) => git.output("cat-file", "blob", blob);
  const [first, second] = [await read(earlier.blob), await read(later.blob)];
  const base = old?.blob ? await read(old.blob) : (later.installed ?? "");
  const known = new Set(first.split("\n"));
  const text = isConfig
    ? await mergeConfigs(git, base, first, second)
    : [first.replace(/\n$/, ""), ...second.split("\n").filter((line) => !known.has(line)), ""].join("\n");
  const blob = await writeBlob(git, bytesOf(text));
  const merged: GitEntry = { ...later, blob, identity: blob };
  if (text.includes(ROOT_MARK)) merged.marked = true;
  return merged;
}

/** Applies to `first` each key that `second` has changed since `base`. */
async function mergeConfigs(scratch: Git, base: ByteString, first: ByteString, second: ByteString) {
  const file = join(scratch.cwd, "merged-config");
  const git = scratch.with({ env: NO_USER_CONFIG });
  async function load(text: ByteString): Promise<Map<string, string[]>> {
    await fs.writeFile(file, text.replaceAll(ROOT_MARK, READABLE_MARK), "latin1");
    const values = new Map<string, string[]>();
    for (const field of await git.fields("config", "--file", file, "--list", "-z")) {
      const [, key = "", value = "true"] = /^([^\n]*)(?:\n(.*))?$/s.exec(textOf(field)) ?? [];
      values.set(key, [...(values.get(key) ?? []), value]);
    }
    return values;
  }
  // `first` is loaded last, because the edits below change the file that `load` has written.
  const [old, wanted, present] = [await load(base), await load(second), await load(first)];
  for (const key of new Set([...old.keys(), ...wanted.keys()])) {
    if (JSON.stringify(old.get(key)) === JSON.stringify(wanted.get(key))) continue;
    if (present.has(key)) await git.output("config", "--file", file, "--unset-all", "--", key);
    for (const value of wanted.get(key) ?? []) await git.output("config", "--file", file, "--add", "--", key, value);
  }
  return (await fs.readFile(file, "latin1")).replaceAll(READABLE_MARK, ROOT_MARK);
}
