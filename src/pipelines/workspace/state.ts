// From what is in a workspace after a step to the state that the next one starts from.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { sleep } from "../../core/deadline.js";
import { HawserError } from "../../core/errors.js";
import { type Raw, textOf } from "../../git/git.js";
import { changesBetween, foldersOf, isDeletion, isSubmodule } from "../../git/trees.js";
import type { Context } from "../context.js";
import type { PlannedStep, TreeState } from "../model.js";
import { emptyFoldersIn, type Scan } from "./scanner.js";
import type { Workspace } from "./workspace.js";

const MAX_EMPTY_FOLDERS = 100;
const MAX_UNSAVED_NAMED = 5;
/** Files that are gone may be the start of a removal that has yet to reach `.git`. */
const REMOVAL_WAIT_MS = 250;

export function vanished({ path }: Workspace, cause?: unknown): HawserError {
  return new HawserError("WORKSPACE_LOST", `The workspace ${path} has vanished.`, { cause, path });
}

/** After the first checkout and install. */
export async function firstState(context: Context, workspace: Workspace, commit: string, base: string) {
  const { files, outputs } = await workspace.scan([]);
  if (!(await workspace.exists())) throw vanished(workspace);
  const state: TreeState = {
    ...{ commit, base, work: base, files, outputs, snapshot: null },
    ...{ outputPaths: [], emptyFolders: [], unsaved: [] },
  };
  // Another install need not make the same files.
  return files === base ? state : save(context, workspace, state, "After the install");
}

/** What a step changed is found out, and is in the store before this resolves. */
export async function stateAfter(context: Context, workspace: Workspace, step: PlannedStep, from: TreeState) {
  const before = workspace.last;
  const outputPaths = [...new Set([...from.outputPaths, ...step.outputs])];
  const scan = await workspace.scan(outputPaths);
  const changes = await changesBetween(workspace.objects, from.files, scan.files);
  const others = new Set(scan.others);
  if ([...changes.values()].some(isDeletion) || before?.others.some((path) => !others.has(path)))
    await sleep(REMOVAL_WAIT_MS);
  if (!(await workspace.exists())) throw vanished(workspace);

  const { files, outputs } = scan;
  const state = { ...from, files, outputs, outputPaths, ...(await beyondGit(workspace, from, before, scan)) };
  if (files === from.files && outputs === from.outputs) return state;
  // A patch cannot change what is inside a submodule.
  const entries = changes.size > 0 ? await workspace.objects.fields("ls-tree", "-r", "-d", "-z", from.work) : [];
  const submodules = new Set(entries.filter(isSubmodule).map((entry) => entry.slice(entry.indexOf("\t") + 1)));
  for (const path of changes.keys()) if (foldersOf(path).some((folder) => submodules.has(folder))) changes.delete(path);
  const work = changes.size > 0 ? await workspace.scanner.asCommitted(from.work, changes) : from.work;
  return save(context, workspace, { ...state, work }, `After ${step.name}`);
}

/** A name in `outputs` that matches nothing is more often a slip than not. */
export async function missingOutputs({ path }: Workspace, { outputs }: PlannedStep): Promise<string[]> {
  const plain = outputs.filter((output) => !/[*?[]/.test(output));
  const found = await Promise.allSettled(plain.map((output) => fs.lstat(join(path, output))));
  return plain.filter((_, at) => found[at]?.status === "rejected");
}

function save(context: Context, workspace: Workspace, state: TreeState, note: string): Promise<TreeState> {
  context.update({ phase: "snapshot" });
  return context.snapshots.save(workspace.objects.with({ signal: context.signal }), state, note);
}

async function beyondGit(workspace: Workspace, from: TreeState, before: Scan | undefined, scan: Scan) {
  const [known, emptyFolders, unsaved] = [new Set(before?.others), [] as Raw[], new Set(from.unsaved)];
  const saved = new Set(scan.outputFiles.flatMap((path) => [path, ...foldersOf(path).map((folder) => `${folder}/`)]));
  for (const path of scan.others) {
    if (known.has(path) && !from.emptyFolders.some((folder) => folder.startsWith(path))) continue;
    const empty = path.endsWith("/") ? await emptyFoldersIn(workspace.path, path) : undefined;
    if (empty && emptyFolders.length + empty.length <= MAX_EMPTY_FOLDERS) emptyFolders.push(...empty);
    else if (!saved.has(path) && unsaved.size < MAX_UNSAVED_NAMED) unsaved.add(textOf(path));
  }
  const isSaved = (path: string) => saved.has(Buffer.from(path).toString("latin1"));
  return { emptyFolders, unsaved: [...unsaved].filter((path) => !isSaved(path)) };
}
