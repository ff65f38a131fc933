// Merges what the steps of a group did, each in a workspace of its own.
import type { Git } from "../../../git/git.js";
import { type Changes, changesBetween, entriesIn, withChanges } from "../../../git/trees.js";
import type { TaskContext } from "../../context.js";
import type { MergeAction, TreeState } from "../../model.js";
import { loadMetadata, mergeMetadata } from "../files/metadata.js";
import { writeJsonLines } from "../git/blobs.js";
import { hasChanges } from "../state.js";
import { combine, editsBetween, type OfStep, readSteps } from "./combine.js";
import { mergeGitState } from "./git-state.js";
import { LineMerger } from "./lines.js";
import { stampMerged } from "./merged-times.js";

type ListName = "outputPaths" | "emptyFolders" | "unsaved";

export async function merge(context: TaskContext, { from, branches }: MergeAction): Promise<TreeState> {
  const { access, snapshots } = context;
  const union = (list: ListName) => [...new Set(branches.flatMap(({ state }) => state[list]))];
  const lists = { outputPaths: union("outputPaths"), emptyFolders: union("emptyFolders"), unsaved: union("unsaved") };
  const steps = branches.flatMap(({ name, state }) => (state.snapshot === from.snapshot ? [] : { name, value: state }));
  const states = steps.map(({ value }) => value);
  if (states.length === 0) return { ...from, ...lists };

  await using scratch = await access.scratchRepository(from.commit);
  const { git } = scratch;
  await snapshots.fetch(git, states);
  const merger = new LineMerger(git);
  const files = await mergeTree(git, merger, from, steps, "files");
  const outputs = await mergeTree(git, merger, from, steps, "outputs");
  const merged: TreeState = {
    ...from,
    ...lists,
    files: files.tree,
    outputs: outputs.tree,
    work: (await mergeTree(git, merger, from, steps, "work")).tree,
    ...(await mergeGitState(context, git, from, steps)),
    checkout: from.checkout ?? states.find(({ checkout }) => checkout)?.checkout,
    dispensable: states.every(({ dispensable }) => dispensable),
    leftOut: mergedLeftOut(states),
    found: undefined,
    snapshot: states[0]?.snapshot ?? null,
  };
  merged.metadata = await mergedMetadata(git, from, states, merged, files.merged, outputs.merged);
  const state = await snapshots.make(git, merged, context.author, hasChanges(from, merged));
  await snapshots.store(git, state);
  return state;
}

function mergedLeftOut(states: TreeState[]): TreeState["leftOut"] {
  const all = states.flatMap(({ leftOut }) => leftOut ?? []);
  const submodules = [...new Set(all.flatMap((one) => one.submodules))];
  const staged = all.some((one) => one.staged);
  return all.length > 0 ? { commits: all.some(({ commits }) => commits), submodules, staged } : undefined;
}

async function mergeTree(
  git: Git,
  merger: LineMerger,
  from: TreeState,
  steps: OfStep<TreeState>[],
  tree: "files" | "outputs" | "work",
) {
  const startOf = (state: TreeState) => (tree === "outputs" && state.found) || from[tree];
  // The install's files below new output paths do not count as a step's change, so they cannot conflict.
  const installed = await readSteps(steps, (state) => changesBetween(git, from[tree], startOf(state)));
  const edits = await readSteps(steps, (state) => editsBetween(git, startOf(state), state[tree]));
  const { changes, merged } = await combine(edits, { merger, tree: from[tree] });
  const all = new Map([...installed.flatMap(({ value }) => [...value]), ...changes]);
  return { tree: await withChanges(git, from[tree], all), merged };
}

async function mergedMetadata(
  git: Git,
  from: TreeState,
  states: TreeState[],
  merged: TreeState,
  files: Changes,
  outputs: Changes,
): Promise<string> {
  const all = await Promise.all(states.flatMap(({ metadata }) => (metadata ? loadMetadata(git, metadata) : [])));
  const before = await loadMetadata(git, from.metadata);
  const metadata = mergeMetadata(before, all);
  stampMerged(metadata, before, all, files, outputs);
  const links = [...metadata].filter(([, { sameAs }]) => sameAs !== undefined);
  if (links.length > 0 && merged.files !== merged.base) {
    // One step may have changed a file to which another step made a hard link.
    const entries = new Map([...(await entriesIn(git, merged.files)), ...(await entriesIn(git, merged.outputs))]);
    for (const [path, { sameAs = "", ...rest }] of links) {
      if (entries.get(path) !== entries.get(sameAs)) metadata.set(path, rest);
    }
  }
  return writeJsonLines(git, metadata);
}
