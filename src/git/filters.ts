// Checks files out in a repository that has filters, such as git-crypt or Git LFS.
import { existsSync, promises as fs } from "node:fs";
import { join } from "node:path";
import { debug } from "../core/debug.js";
import { HawserError, ignoreErrno, type Warning } from "../core/errors.js";
import { type ByteString, textOf } from "../files/names.js";
import type { Contents } from "./contents.js";
import type { Git } from "./git.js";

const RESET = ["-c", "core.logAllRefUpdates=true", "reset", "--quiet", "--hard", "--no-recurse-submodules"];
const GIT_CRYPT_KEYS = "git-crypt/keys";

/** Writes the files of HEAD. A file whose filter fails is written as git stores it, with a warning. */
export async function checkOutFiles(git: Git, configKeys: readonly ByteString[]): Promise<Warning[]> {
  const filters = filtersWith(/^(smudge|process)$/, configKeys);
  try {
    // Git ignores the failure of a filter that is not required, and still exits with 0.
    await withSettings(git, filters, "required=true").output(...RESET);
    return [];
  } catch (error) {
    if (filters.length === 0 || !(error instanceof HawserError) || error.code !== "GIT_FAILED") throw error;
    debug("a git filter failed, so the checkout is repeated without it", { path: git.cwd, filters: filters.length });
    const tolerant = await toleratingFilters(git);
    // A filter that runs as one process for all files, as Git LFS does, fails the checkout even when it is not required.
    if ((await tolerant.try(...RESET)).code !== 0) {
      await withSettings(tolerant, filters, "process=", "smudge=").output(...RESET);
    }
    const message = `A filter failed, so some of the worktree's files are as git stores them, such as encrypted files or LFS pointers. ${error.message}`;
    return [{ code: "FILTER_FAILED", message }];
  }
}

/** Returns a `Git` that leaves a file unfiltered if its filter fails, instead of stopping. */
export async function toleratingFilters(git: Git): Promise<Git> {
  return withSettings(git, filtersWith(/^required$/, await configKeysOf(git)), "required=false");
}

export function configKeysOf(git: Git): Promise<ByteString[]> {
  return git.fields("config", "-z", "--list", "--name-only");
}

/** Returns the names of the filters for which the config has a setting whose name matches `settings`. */
export function filtersWith(settings: RegExp, configKeys: readonly ByteString[]): string[] {
  const parts = configKeys.map((key) => /^filter\.(.+)\.(\w+)$/.exec(key) ?? []);
  return [...new Set(parts.flatMap(([, name, setting = ""]) => (name && settings.test(setting) ? textOf(name) : [])))];
}

/** Returns whether the repository has an attributes file, which may name a filter or a rule for line endings. */
export function hasAttributes(gitDir: string, { index }: Contents): boolean {
  return existsSync(join(gitDir, "info/attributes")) || index.some(({ path }) => path.endsWith(".gitattributes"));
}

/** Maps each path that has a `filter` attribute to the name of its filter. `flags` go to `git check-attr`. */
export async function filtersOf(git: Git, paths: readonly ByteString[], ...flags: string[]) {
  const filters = new Map<ByteString, string>();
  if (paths.length === 0) return filters;
  const fields = await git.withFields(paths).fields("check-attr", "-z", "--stdin", ...flags, "filter");
  for (let at = 0; at < fields.length; at += 3) {
    const [path = "", , name = ""] = fields.slice(at, at + 3);
    if (!["set", "unset", "unspecified", ""].includes(name)) filters.set(path, textOf(name));
  }
  return filters;
}

/** Drops the paths that a filter encrypts. The filters of git-crypt and transcrypt both have "crypt" in their names. */
export async function withoutEncrypted(git: Git, paths: readonly ByteString[]): Promise<ByteString[]> {
  const filters = await filtersOf(git, paths);
  return paths.filter((path) => !filters.get(path)?.includes("crypt"));
}

/**
 * git-crypt looks for its keys in the worktree's own git folder. The keys are copied and not linked, because
 * `git-crypt lock` would delete the user's keys through a link.
 */
export async function copyGitCryptKeys(fromGitDir: string, toGitDir: string): Promise<void> {
  const options = { recursive: true, dereference: true, force: false };
  await fs.cp(join(fromGitDir, GIT_CRYPT_KEYS), join(toGitDir, GIT_CRYPT_KEYS), options).catch(ignoreErrno("ENOENT"));
}

function withSettings(git: Git, filters: readonly string[], ...settings: string[]): Git {
  return git.with({ config: filters.flatMap((name) => settings.map((setting) => `filter.${name}.${setting}`)) });
}
