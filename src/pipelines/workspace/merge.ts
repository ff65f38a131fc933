import { HawserError } from "../../core/errors.js";
import { type Git, type Raw, textOf } from "../../git/git.js";
import { initBare } from "../../git/repository.js";
import { type Changes, changesBetween, foldersOf, isDeletion, withChanges } from "../../git/trees.js";
import { tempFolder } from "../../process/temp-folder.js";
import type { Access } from "../access.js";
import type { Context } from "../context.js";
import type { Job, TreeState } from "../model.js";

type Merge = Extract<Job, { kind: "merge" }>;

/** An empty git folder, for work on snapshots alone. */
export async function scratchRepository(access: Access, oid: string): Promise<AsyncDisposable & { git: Git }> {
  const folder = await tempFolder("snapshots");
  try {
    await initBare(access.git(folder.path), folder.path, oid);
    return { ...folder, git: access.git(folder.path, { GIT_DIR: folder.path }) };
  } catch (error) {
    await folder[Symbol.asyncDispose]();
    throw error;
  }
}

/** Puts the changes of a group's steps together, file by file. */
export async function merge({ access, snapshots }: Context, job: Merge): Promise<TreeState> {
  const { from, branches } = job;
  const states = branches.map(({ state }) => state);
  const union = (name: "outputPaths" | "emptyFolders" | "unsaved") => [
    ...new Set(states.flatMap((state) => state[name])),
  ];
  const lists = { outputPaths: union("outputPaths"), emptyFolders: union("emptyFolders"), unsaved: union("unsaved") };
  const saved = states.flatMap(({ snapshot }) => (snapshot && snapshot !== from.snapshot ? [snapshot] : []));
  if (saved.length === 0) return { ...from, ...lists };

  await using scratch = await scratchRepository(access, from.commit);
  await snapshots.fetch(scratch.git, saved);
  // What the install made below new output paths is no step's change.
  const found = await Promise.all(
    states.map((state) => changesBetween(scratch.git, from.outputs, state.found ?? from.outputs)),
  );
  const merged = async (name: "files" | "outputs" | "work") => {
    const changes = [...(name === "outputs" ? found : []), await changesOfAll(scratch.git, job, name)];
    return withChanges(scratch.git, from[name], new Map(changes.flatMap((some) => [...some])));
  };
  const trees = { files: await merged("files"), outputs: await merged("outputs"), work: await merged("work") };
  return await snapshots.save(
    scratch.git,
    { ...from, ...lists, ...trees, found: undefined, snapshot: saved[0] ?? null },
    "After a group",
  );
}

async function changesOfAll(git: Git, { from, branches }: Merge, tree: "files" | "outputs" | "work"): Promise<Changes> {
  const all: Changes = new Map();
  const authors = new Map<Raw, string>();
  const conflict = (path: Raw, other: Raw, name = authors.get(other)) =>
    new HawserError(
      "MERGE_CONFLICT",
      `Both ${authors.get(path)} and ${name} changed ${textOf(path)}, each in its own way.`,
    );
  for (const { name, state } of branches) {
    for (const [path, entry] of await changesBetween(
      git,
      (tree === "outputs" && state.found) || from[tree],
      state[tree],
    )) {
      if ((all.get(path) ?? entry) !== entry) throw conflict(path, path, name);
      all.set(path, entry);
      authors.set(path, name);
    }
  }
  const isFile = (path: Raw) => all.has(path) && !isDeletion(all.get(path) ?? "");
  for (const path of all.keys()) {
    const inTheWay = isFile(path) ? foldersOf(path).find(isFile) : undefined;
    if (inTheWay) throw conflict(inTheWay, path);
  }
  return all;
}
