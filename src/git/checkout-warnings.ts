// Warns of the things that a new worktree lacks, although the user may expect them there.
import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import type { Warning } from "../core/errors.js";
import { countedList } from "../files/names.js";
import type { Contents } from "./contents.js";
import { configKeysOf, filtersOf, filtersWith } from "./filters.js";
import { Git } from "./git.js";
import { isSubmodule } from "./trees.js";

/** `git` runs in the worktree, and `checkout` is the folder of the user's own checkout. */
export async function checkoutWarnings(git: Git, contents: Contents, checkout: string): Promise<Warning[]> {
  const [filters, hooks] = await Promise.all([missingFilters(git), missingHooks(new Git(git.cwd), checkout)]);
  return [...missingFileWarnings(contents), ...filters, ...hooks];
}

export function missingFileWarnings({ index, present, submodules }: Contents): Warning[] {
  const warnings: Warning[] = [];
  const expected = index.filter(({ info, unwatched }) => isSubmodule(info) && !unwatched).map(({ path }) => path);
  const empty = expected.filter((path) => !submodules.includes(path));
  if (empty.length > 0) {
    const message = `The worktree was made with ${countedList("empty submodule(s)", empty)}. To check them out: --setup 'git submodule update --init --recursive'`;
    warnings.push({ code: "SUBMODULE_MISSING", message });
  }
  const skipped = index.filter(({ optional, unwatched }) => optional && unwatched).map(({ path }) => path);
  const absent = skipped.filter((path) => !present.has(path));
  if (absent.length > 0) {
    const message = `The worktree was made as a sparse checkout, without ${countedList("file(s)", absent)}. To have every file: --setup 'git sparse-checkout disable'`;
    warnings.push({ code: "SPARSE_CHECKOUT", message });
  }
  return warnings;
}

/** If a file's filter is not in the config, git silently writes the file as it is stored. */
async function missingFilters(git: Git): Promise<Warning[]> {
  const paths = await git.fields("ls-files", "-z", "--", ":(exclude,attr:!filter)");
  if (paths.length === 0) return [];
  const configured = filtersWith(/^(clean|smudge|process)$/, await configKeysOf(git));
  const filters = await filtersOf(git, paths);
  const missing = [...new Set(filters.values())].filter((name) => !configured.includes(name));
  return missing.map((name) => {
    const files = [...filters.keys()].filter((path) => filters.get(path) === name);
    const message = `The filter ${name} is not set up in this repository, so the worktree has ${countedList("file(s) as git stores them", files)}. Install or unlock the filter in your checkout.`;
    return { code: "FILTER_FAILED", message };
  });
}

/** Tools such as Husky keep the hooks in a folder that git ignores, so a new worktree does not have that folder. */
async function missingHooks(git: Git, checkout: string): Promise<Warning[]> {
  const folder = await git.line("config", "--type=path", "--default=", "core.hooksPath");
  if (folder === "" || isAbsolute(folder)) return [];
  if (existsSync(join(git.cwd, folder)) || !existsSync(join(checkout, folder))) return [];
  const message = `No git hook runs in the worktree, because it lacks ${folder}, which core.hooksPath names. Name that folder in .worktreeinclude, or make it with --setup.`;
  return [{ code: "HOOK_FAILED", message }];
}
