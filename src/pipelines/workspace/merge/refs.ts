// Merges the refs of a group's steps. No step's commit is rewritten. Histories that diverge get a merge commit.

import { type ByteString, textOf } from "../../../files/names.js";
import { listAllRefs, SYMBOLIC_PREFIX } from "../../../git/commits.js";
import type { Git } from "../../../git/git.js";
import { commitTree } from "../../../git/save.js";
import { emptyTree, withChanges } from "../../../git/trees.js";
import { deleteRefs } from "../checkout.js";
import { combine, conflict, editsBetween, mapSteps, type OfStep, readSteps } from "./combine.js";
import { LineMerger } from "./lines.js";

const REFLOG_MESSAGE = "hawser: merge a group's steps";

export interface Refs {
  /** The branch that HEAD is on. It is undefined if HEAD is detached. */
  branch: ByteString | undefined;
  head: string | undefined;
  /** The object id, or `ref: TARGET`, of each ref except the stash. */
  values: Map<ByteString, ByteString>;
}

export async function readRefs(git: Git): Promise<Refs> {
  const values = await listAllRefs(git);
  values.delete("refs/stash");
  const branch = (await git.try("symbolic-ref", "--quiet", "HEAD")).stdout.replace(/\n$/, "") || undefined;
  return { branch, head: await git.resolveCommit("HEAD"), values };
}

/** Changes the refs of `git` from `present` to the merge of the steps' refs. */
export async function mergeRefs(git: Git, start: Refs, present: Refs, steps: OfStep<Refs>[]): Promise<void> {
  /** Returns each new value once, with the first step that has it. */
  const changesOf = <T>(read: (refs: Refs) => T): OfStep<T>[] => {
    const changed = mapSteps(steps, read).filter(({ value }) => value !== read(start));
    return changed.filter(({ value }, at) => changed.findIndex((other) => other.value === value) === at);
  };
  const heads = changesOf(({ head }) => head).flatMap(({ name, value }) => (value ? { name, value } : []));
  const head = heads.length > 0 ? await mergeCommits(git, start.head, heads) : start.head;
  // Steps that went to different branches leave HEAD on neither.
  const movers = steps.filter(({ value }) => value.head !== start.head || value.branch !== start.branch);
  const branches = movers.length > 0 ? [...new Set(movers.map(({ value }) => value.branch))] : [start.branch];
  const branch = branches.length === 1 ? branches[0] : undefined;
  const isUnborn = branch !== undefined && steps.every(({ value }) => !value.values.has(branch));

  const wanted = new Map<ByteString, ByteString | undefined>();
  for (const name of new Set([start, ...steps.map(({ value }) => value)].flatMap(({ values }) => [...values.keys()]))) {
    const changes = changesOf(({ values }) => values.get(name));
    const base = start.values.get(name) ?? start.head;
    if (name === branch && !isUnborn) wanted.set(name, head);
    else if (changes.length > 0) wanted.set(name, await mergeRef(git, name, base, changes));
  }
  const differing = [...wanted].filter(([name, value]) => present.values.get(name) !== value);
  const deleted = differing.flatMap(([name, value]) => (value === undefined ? name : []));
  await deleteRefs(git, deleted);
  for (const [name, value] of differing) if (value !== undefined) await setRef(git, name, value);
  if (branch !== present.branch || (branch === undefined && head !== present.head)) {
    await setRef(git, "HEAD", branch === undefined ? (head ?? "") : SYMBOLIC_PREFIX + branch);
  }
}

async function mergeRef(git: Git, name: ByteString, base: string | undefined, changes: OfStep<string | undefined>[]) {
  // A remote-tracking branch that moved between two fetches holds no step's work.
  if (changes.length === 1 || name.startsWith("refs/remotes/")) return changes.at(-1)?.value;
  const tips = changes.flatMap(({ name, value }) =>
    value && !value.startsWith(SYMBOLIC_PREFIX) ? { name, value } : [],
  );
  const isNotes = name.startsWith("refs/notes/");
  if (tips.length === changes.length && (isNotes || name.startsWith("refs/heads/"))) {
    return mergeCommits(git, isNotes ? undefined : base, tips);
  }
  throw conflict(changes[0]?.name, changes[1]?.name, `the git ref ${textOf(name)}`);
}

/** Resolves to a commit that descends from all of the tips. Their changes count from `base`, or else the merge base. */
async function mergeCommits(git: Git, base: string | undefined, tips: OfStep<string>[]): Promise<string> {
  const independent = await git.lines("merge-base", "--independent", ...tips.map(({ value }) => value));
  const parents = tips.filter(({ value }) => independent.includes(value));
  const commits = parents.map(({ value }) => value);
  if (commits.length === 1) return commits[0] as string;
  const start = base ?? (await git.tryLine("merge-base", "--octopus", ...commits)) ?? (await emptyTree(git));
  const edits = await readSteps(parents, (tip) => editsBetween(git, start, tip));
  const { changes } = await combine(edits, { merger: new LineMerger(git), tree: start, where: " in their commits" });
  const tree = await withChanges(git, await git.line("rev-parse", `${start}^{tree}`), changes);
  return commitTree(git, tree, commits, `Merge the commits of the steps ${parents.map(({ name }) => name).join(", ")}`);
}

async function setRef(git: Git, name: ByteString, value: ByteString): Promise<void> {
  if (value.startsWith(SYMBOLIC_PREFIX)) {
    await git.output("symbolic-ref", "-m", REFLOG_MESSAGE, textOf(name), textOf(value.slice(SYMBOLIC_PREFIX.length)));
  } else {
    const update = git.withFields([`update ${name}`, value, ""]);
    await update.output("update-ref", "-m", REFLOG_MESSAGE, "--no-deref", "-z", "--stdin");
  }
}
