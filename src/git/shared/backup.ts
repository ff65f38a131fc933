// Backs up the state that all worktrees of a repository share, because a command in any worktree can destroy it.
// The backup is a file, which outlives a killed owner, and a ref, which keeps git from collecting the file's commits.

import { existsSync, promises as fs } from "node:fs";
import { dirname, join } from "node:path";
import { HawserError, ignoreErrno } from "../../core/errors.js";
import * as is from "../../core/rules.js";
import { parseRecord } from "../../core/validate.js";
import type { ByteString } from "../../files/names.js";
import { listCommits, listRefs, readReflog, tipsOf } from "../commits.js";
import type { Git } from "../git.js";
import { linkOnTheWay, readPlainFile, refuseLinks, writeNewFile } from "../sandbox/plain-file.js";
import { commitTree } from "../save.js";

export const BACKUP_REFS = "refs/hawser/held";
/** This limit keeps the command line of one `git commit-tree` short. */
const MAX_PARENTS = 1000;
/** The stash is read separately. The other refs come back with a fetch, belong to one worktree, or are hawser's own. */
const SKIPPED_REFS = /^refs\/(stash$|(remotes|prefetch|bisect|worktree|rewritten)\/|hawser\/(?!discarded\/))/;
const FILES = ["config", "info/exclude", "info/attributes"];
const MAX_HOOK_BYTES = 1024 * 1024;

export interface SharedState {
  /** The name and the object id of each ref. */
  refs: [ByteString, string][];
  /** The commit and the message of each stash entry, newest first. */
  stash: [string, ByteString][];
  /** The path in the git folder and the contents of the config, of each hook, and of the files in `info`. */
  files: [string, ByteString][];
}

export interface SharedStateBackup extends SharedState {
  version: 1;
  /** When the backup was made, such as `20260131T120000123`. It is part of the name under which lost state is saved. */
  time: string;
  /** The output of `git cat-file --batch` for the tags, because no commit can keep a tag object alive. */
  tags: ByteString;
}

const pairs = is.listOf(is.listOf(is.string));
const isSharedFile = (path = "") => FILES.includes(path) || /^hooks\/[^/]+$/.test(path);
const FIELDS: is.Fields<SharedStateBackup> = {
  version: is.among([1]),
  time: is.matching("a name", /^\w+$/),
  tags: is.string,
  refs: pairs,
  stash: pairs,
  // hawser writes a file for each of these paths, and a command may have written the backup.
  files: is.listOf(is.rule("a shared file", (pair) => pairs.accepts([pair]) && isSharedFile((pair as string[])[0]))),
};

const fileOf = (git: Git, id: string): string => join(git.cwd, "hawser", "held", `${id}.json`);

/** `git` must run in the repository's git folder. */
export async function readSharedState(git: Git): Promise<SharedState> {
  const [refs, files] = await Promise.all([listRefs(git), readSharedFiles(git.cwd)]);
  const stash = refs.has("refs/stash") ? await readReflog(git, "refs/stash") : [];
  return {
    refs: [...refs].filter(([name]) => !SKIPPED_REFS.test(name)),
    stash: stash.reverse().map(({ id, message }) => [id, message]),
    files,
  };
}

export async function readSharedFiles(gitDir: string): Promise<SharedState["files"]> {
  const skipUnreadable = ignoreErrno("ENOENT", "ENOTDIR", "EACCES", "ELOOP");
  const hooks = (await fs.readdir(join(gitDir, "hooks")).catch(skipUnreadable)) ?? [];
  const paths = [...FILES, ...hooks.filter((name) => !name.endsWith(".sample")).map((name) => `hooks/${name}`)];
  const files: SharedState["files"] = [];
  for (const path of paths) {
    // A sandbox can write `info` and read the backup, so a link there could lead to a secret.
    if (path.startsWith("info/") && linkOnTheWay(gitDir, path)) continue;
    const stat = await fs.stat(join(gitDir, path)).catch(skipUnreadable);
    if (!stat?.isFile() || (stat.size > MAX_HOOK_BYTES && !FILES.includes(path))) continue;
    const text = await fs.readFile(join(gitDir, path), "latin1").catch(skipUnreadable);
    if (text !== undefined) files.push([path, text]);
  }
  return files;
}

/** Does nothing if an earlier backup with this id still exists. */
export async function backUpSharedState(git: Git, id: string, base: string): Promise<void> {
  const file = fileOf(git, id);
  refuseLinks(git.cwd, ["hawser/held"]);
  if (existsSync(file)) return;
  const state = await readSharedState(git);
  const tagIds = state.refs.filter(([name]) => name.startsWith("refs/tags/")).map(([, object]) => object);
  const objects = [...state.refs.map(([, object]) => object), ...state.stash.map(([commit]) => commit)];
  const [tags, commits] = await Promise.all([
    tagIds.length > 0 ? git.withLines(tagIds).output("cat-file", "--batch") : "",
    listCommits(git, objects, [base]),
  ]);
  const time = new Date().toISOString().replace(/[-:.Z]/g, "");
  const backup: SharedStateBackup = { version: 1, time, tags, ...state };
  await fs.mkdir(dirname(file), { recursive: true });
  // The file is private, because the config may hold credentials.
  await writeNewFile(`${file}.new`, JSON.stringify(backup), 0o600);
  await fs.rename(`${file}.new`, file);

  const tips = tipsOf(commits);
  const message = `Keeps the repository's commits while attempt ${id} runs`;
  let commit = base;
  for (let at = 0; at < tips.length; at += MAX_PARENTS) {
    commit = await commitTree(git, `${base}^{tree}`, [commit, ...tips.slice(at, at + MAX_PARENTS)], message);
  }
  await git.output("update-ref", `${BACKUP_REFS}/${id}`, commit);
}

export async function readBackup(git: Git, id: string): Promise<SharedStateBackup | undefined> {
  const path = fileOf(git, id);
  const json = await readPlainFile(path, "utf8").catch(ignoreErrno("ENOENT"));
  const backup = json === undefined ? undefined : parseRecord(json, FIELDS);
  if (typeof backup === "string") throw new HawserError("RECORD_INVALID", `${path} is invalid: ${backup}.`, { path });
  return backup;
}

export async function deleteBackup(git: Git, id: string): Promise<void> {
  await git.outputWithRetry("update-ref", "-d", `${BACKUP_REFS}/${id}`);
  await fs.rm(fileOf(git, id), { force: true });
}
