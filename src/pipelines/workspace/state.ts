// From what is in a workspace after a step to the state that the next one starts from.

import { sleep } from "../../core/deadline.js";
import { HawserError } from "../../core/errors.js";
import { pathIn, type Raw, textOf } from "../../git/git.js";
import { changesBetween, foldersOf, isDeletion, isSubmodule } from "../../git/trees.js";
import type { Context } from "../context.js";
import type { PlannedStep, TreeState } from "../model.js";
import { emptyFoldersIn, type Scan } from "./scanner.js";
import { statOf } from "./stamps.js";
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

export function outputPathsOf(step: PlannedStep, from: TreeState): string[] {
  return [...new Set([...from.outputPaths, ...step.outputs])];
}

/** What a step changed is found out, and is in the store before this resolves. */
export async function stateAfter(context: Context, workspace: Workspace, step: PlannedStep, from: TreeState) {
  const before = workspace.last;
  const outputPaths = outputPathsOf(step, from);
  const scan = await workspace.scan(outputPaths);
  const changes = await changesBetween(workspace.objects, from.files, scan.files);
  const others = new Set(scan.others);
  if ([...changes.values()].some(isDeletion) || before?.others.some((path) => !others.has(path)))
    await sleep(REMOVAL_WAIT_MS);
  if (!(await workspace.exists())) throw vanished(workspace);

  const { files, outputs } = scan;
  const found = before?.outputs === from.outputs ? undefined : before?.outputs;
  const beyond = await beyondGit(workspace, { ...from, outputPaths }, before, scan);
  const state = { ...from, files, outputs, outputPaths, found, ...beyond };
  if (files === from.files && outputs === from.outputs && !found) return state;
  // A patch cannot change what is inside a submodule.
  const entries = changes.size > 0 ? await workspace.objects.fields("ls-tree", "-r", "-d", "-z", from.work) : [];
  const submodules = new Set(entries.filter(isSubmodule).map((entry) => entry.slice(entry.indexOf("\t") + 1)));
  for (const path of changes.keys()) if (foldersOf(path).some((folder) => submodules.has(folder))) changes.delete(path);
  const work = changes.size > 0 ? await workspace.scanner.asCommitted(from.work, changes) : from.work;
  return save(context, workspace, { ...state, work }, `After ${step.name}`);
}

/** A name in `outputs` that matches nothing is more often a slip than not. */
export async function missingOutputs({ scanner }: Workspace, { outputs }: PlannedStep): Promise<string[]> {
  const found = await Promise.all(outputs.map((output) => scanner.filesAt([output])));
  return outputs.filter((_, at) => found[at]?.length === 0);
}

function save(context: Context, workspace: Workspace, state: TreeState, note: string): Promise<TreeState> {
  context.update({ phase: "snapshot" });
  return context.snapshots.save(workspace.objects.with({ signal: context.signal }), state, note);
}

/** What a snapshot's trees do not hold. Of what was there before the step, only the top is looked at. */
async function beyondGit(workspace: Workspace, from: TreeState, before: Scan | undefined, scan: Scan) {
  const [known, now] = [new Set(before?.others), new Set(scan.others)];
  const [emptyFolders, unsaved] = [[] as Raw[], new Set(from.unsaved)];
  const wasEmpty = (path: Raw) => from.emptyFolders.some((folder) => folder.startsWith(path));
  for (const path of scan.others) {
    if (known.has(path) && !wasEmpty(path) && scan.otherTimes.get(path) === before?.otherTimes.get(path)) continue;
    const empty = path.endsWith("/") ? await emptyFoldersIn(workspace.path, path) : undefined;
    if (empty && emptyFolders.length + empty.length <= MAX_EMPTY_FOLDERS) emptyFolders.push(...empty);
    else unsaved.add(textOf(path));
  }
  // A rebuild would bring back what the install made and a step removed.
  for (const path of known) {
    if (now.has(path) || wasEmpty(path) || statOf(pathIn(workspace.path, path))) continue;
    if (!unsaved.delete(textOf(path)) && !isNamed(textOf(path), from.outputPaths)) unsaved.add(textOf(path));
  }
  const saved = new Set(scan.outputFiles.map(textOf));
  const holding = new Set([...saved].flatMap((path) => foldersOf(path).map((folder) => `${folder}/`)));
  for (const path of unsaved) {
    const files = holding.has(path) ? (await workspace.scanner.filesAt([path])).map(textOf) : [path];
    if (files.every((file) => saved.has(file))) unsaved.delete(path);
  }
  return { emptyFolders, unsaved: [...unsaved].slice(0, MAX_UNSAVED_NAMED) };
}

function isNamed(path: string, outputPaths: readonly string[]): boolean {
  return outputPaths.some((output) => `${path}/`.startsWith(`${output.replace(/\/+$/, "")}/`));
}
