// Finds the work that removing a worktree would lose. `git worktree remove` checks only for changed and untracked files.

import { existsSync, promises as fs } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../core/errors.js";
import { type ByteString, countedList } from "../files/names.js";
import { addedFiles, editedFiles, submodulesWithWork } from "./baseline.js";
import { listCommits, tipsOf } from "./commits.js";
import { readContents } from "./contents.js";
import { Git } from "./git.js";
import { readPlainFile } from "./sandbox/plain-file.js";
import { BACKUP_REFS } from "./shared/backup.js";
import type { Worktree } from "./worktree.js";

const PER_WORKTREE_REFS = ["refs/worktree", "refs/bisect", "refs/rewritten"];
/** The files that show that an operation is unfinished, each with the name of that operation. */
const OPERATION_FILES = {
  MERGE_HEAD: "merge",
  "rebase-merge": "rebase",
  "rebase-apply": "rebase",
  sequencer: "cherry-pick",
  BISECT_LOG: "bisect",
};
/** These refs show an unfinished operation too. They are files unless the repository uses the reftable format. */
const OPERATION_REFS = { CHERRY_PICK_HEAD: "cherry-pick", REVERT_HEAD: "revert" };
/** Each of these files names the commit with the changes that a rebase has stashed. */
const AUTOSTASHES = ["rebase-merge/autostash", "rebase-apply/autostash"];

/** Something that removing a worktree would lose. */
export interface Loss {
  /** The kind of loss. `unwatched` files are marked assume-unchanged or skip-worktree. `unknown`: a check failed. */
  kind:
    | "changed"
    | "untracked"
    | "ignored"
    | "unwatched"
    | "commits"
    | "submodule"
    | "operation"
    | "locked"
    | "unknown";
  /** A phrase for a person, such as `1 changed file: a.txt`. */
  message: string;
}

/** Returns an empty list only if the removal is proved to lose nothing. Never rejects. */
export async function lossesOf(worktree: Worktree): Promise<Loss[]> {
  try {
    const { registered } = await worktree.locate((reason) => new Error(reason));
    if (!registered) throw new Error("git does not list the folder as a worktree");
    const checks = [fileLosses, editLosses, commitLosses, unfinishedOperation, checkGitFile];
    const losses = (await Promise.all(checks.map((check) => check(worktree).catch(unknownLoss)))).flat();
    return registered.locked ? [{ kind: "locked", message: "the worktree is locked" }, ...losses] : losses;
  } catch (error) {
    return unknownLoss(error);
  }
}

/** Returns the tips of the commits that only the worktree's HEAD, reflog or own refs reach. */
export async function unreferencedCommits({ history, shared, ownGitDir }: Worktree): Promise<string[]> {
  // A worktree's own refs are never packed, so git is asked only if their files exist.
  const mayHave = (refs: string[]) => ["reftable", ...refs].some((name) => existsSync(join(ownGitDir, name)));
  const texts = await Promise.all([
    // Git will not walk the reflog of a HEAD that is on a branch with no commit, so the file is tried first.
    readPlainFile(join(ownGitDir, "logs/HEAD"), "latin1").then(
      (log) => log.replace(/^\w+ (\w+).*/gm, "$1"),
      () => history.output("rev-list", "--walk-reflogs", "--ignore-missing", "HEAD", "--"),
    ),
    history.resolveCommit("HEAD"),
    mayHave(["MERGE_AUTOSTASH"]) ? history.resolveCommit("MERGE_AUTOSTASH") : "",
    mayHave(PER_WORKTREE_REFS) ? history.output("for-each-ref", "--format=%(objectname)", ...PER_WORKTREE_REFS) : "",
    ...AUTOSTASHES.map((name) => readPlainFile(join(ownGitDir, name), "latin1").catch(() => "")),
  ]);
  const commits = texts.join("\n").match(/^(?!0+$)[0-9a-f]{40,64}$/gm) ?? [];
  const temporaryRefs = [...PER_WORKTREE_REFS, BACKUP_REFS].map((refs) => `--exclude=${refs}/*`);
  return tipsOf(await listCommits(shared, commits, [], "--not", ...temporaryRefs, "--glob=refs/*"));
}

function loss(kind: Loss["kind"], noun: string, names: readonly ByteString[]): Loss[] {
  return names.length > 0 ? [{ kind, message: countedList(noun, names) }] : [];
}

function unknownLoss(error: unknown): Loss[] {
  return [{ kind: "unknown", message: `could not tell what the worktree holds: ${messageOf(error)}` }];
}

async function editLosses(worktree: Worktree): Promise<Loss[]> {
  const paths = (await editedFiles(worktree)).map(({ path }) => path);
  return loss("changed", "changed file(s)", paths);
}

async function fileLosses(worktree: Worktree): Promise<Loss[]> {
  const contents = await readContents(worktree.git);
  const { untracked, ignored } = await addedFiles(worktree, contents);
  const unwatched = contents.index
    .filter(({ path, unwatched, optional }) => unwatched && (contents.present.has(path) || !optional))
    .map(({ path }) => path);
  return [
    ...loss("untracked", "untracked file(s)", untracked),
    ...loss("ignored", "ignored file(s), new or changed since set-up", ignored),
    ...loss("unwatched", "file(s) that git was told not to look at", unwatched),
    ...loss("submodule", "submodule(s) with contents", await submodulesWithWork(worktree, contents)),
  ];
}

async function commitLosses(worktree: Worktree): Promise<Loss[]> {
  const tips = (await unreferencedCommits(worktree)).map((commit) => commit.slice(0, 12));
  return loss("commits", "commit(s) on no branch", tips);
}

async function unfinishedOperation({ ownGitDir, history }: Worktree): Promise<Loss[]> {
  const names = await fs.readdir(ownGitDir);
  if (names.includes("reftable")) {
    for (const ref of Object.keys(OPERATION_REFS)) if (await history.resolveCommit(ref)) names.push(ref);
  }
  const operations = Object.entries({ ...OPERATION_FILES, ...OPERATION_REFS });
  const [, operation] = operations.find(([name]) => names.includes(name)) ?? [];
  return operation ? [{ kind: "operation", message: `a ${operation} is unfinished` }] : [];
}

/** The other checks read `ownGitDir`, so they prove nothing if the worktree's `.git` leads to another git folder. */
async function checkGitFile({ path, ownGitDir }: Worktree): Promise<Loss[]> {
  const used = await new Git(path).line("rev-parse", "--absolute-git-dir");
  if ((await fs.realpath(used)) === (await fs.realpath(ownGitDir))) return [];
  throw new Error(`its .git file leads to another git folder, ${used}`);
}
