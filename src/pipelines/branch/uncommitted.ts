// Builds trees from the files that the steps left uncommitted, using the exact bytes that the workspace had.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import type { ByteString } from "../../files/names.js";
import type { Git } from "../../git/git.js";
import { type Changes, changesBetween, emptyTree, entriesIn, isDeletion, isRegularFile } from "../../git/trees.js";
import type { TreeState } from "../model.js";
import type { StageRequest, Stager } from "./stager.js";

/**
 * `tip` is the target's copy of the steps' HEAD. `excluded` in the result lists the new files that the tree lacks,
 * because `git add -A` would skip them in the target or in the steps' repository.
 */
export async function withUncommitted(stager: Stager, state: TreeState, tip: string, git: Git, stepGit?: Git) {
  const given = await changesBetween(git, state.head ?? state.commit, state.work);
  const [onDisk, tracked] = [await entriesIn(git, state.files), await entriesIn(git, tip)];
  const added = [...given].flatMap(([path, entry]) => (isDeletion(entry) || tracked.has(path) ? [] : path));
  const excluded = await excludedAmong(stager, stepGit ? [git, stepGit] : [git], added, onDisk);
  for (const path of excluded) given.delete(path);
  const inWork = new Map(given);
  // A snapshot of version 1 does not say which filters its workspace had.
  const hadFilter = (filter: string) => state.filters?.[filter] || !state.version;
  const asInWorkspace = (path: ByteString, filter: string) => (hadFilter(filter) ? inWork.get(path) : undefined);
  const files: Changes = new Map();
  for (const [path, entry] of given) {
    const bytes = onDisk.get(path);
    if (bytes && isRegularFile(entry) && isRegularFile(bytes) && given.delete(path)) files.set(path, bytes);
  }
  return { tree: await stageBytes(stager, { tree: tip, given, files, asInWorkspace }), excluded };
}

/** Resolves to a tree of the files in this folder of the workspace, such as a submodule's. */
export async function treeOfFolder(stager: Stager, git: Git, state: TreeState, folder: ByteString): Promise<string> {
  const [given, files]: [Changes, Changes] = [new Map(), new Map()];
  for (const [path, entry] of await entriesIn(git, state.files)) {
    if (path.startsWith(`${folder}/`)) (isRegularFile(entry) ? files : given).set(path.slice(folder.length + 1), entry);
  }
  return stageBytes(stager, { tree: await emptyTree(git), given, files });
}

function stageBytes(stager: Stager, request: Omit<StageRequest, "write" | "wentThrough">): Promise<string> {
  const write = (folder: string) => stager.writeBytes(folder, request.files);
  return stager.stage({ ...request, write, wentThrough: async () => false });
}

/** A file that a `.gitignore` covers is here only because a step added it by force, so only the other rules count. */
async function excludedAmong(stager: Stager, repositories: [Git, ...Git[]], paths: ByteString[], onDisk: Changes) {
  if (paths.length === 0) return [];
  const folder = join(repositories[0].cwd, "rules");
  const rules = new Map([...onDisk].filter(([path]) => /(^|\/)\.gitignore$/.test(path)));
  await fs.mkdir(folder);
  await stager.writeBytes(folder, rules);
  const excluded = new Set<ByteString>();
  for (const git of repositories) {
    const check = git.in(folder).with({ env: { GIT_WORK_TREE: folder } });
    const asked = paths.map((path) => `./${path}`);
    const fields = await check.withFields(asked).matches("check-ignore", "-z", "--verbose", "--no-index", "--stdin");
    for (let at = 0; at < fields.length; at += 4) {
      const [source = "", , pattern = "", path = ""] = fields.slice(at, at + 4);
      if (!rules.has(source) && !pattern.startsWith("!")) excluded.add(path.slice("./".length));
    }
  }
  return [...excluded];
}
