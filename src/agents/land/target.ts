// Finds the branch to land on, and the checkout whose index and files must follow that branch.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { HawserError } from "../../core/errors.js";
import { textOf } from "../../files/names.js";
import { configKeysOf, filtersWith } from "../../git/filters.js";
import { Git, NO_HOOKS } from "../../git/git.js";
import { readPlainFile } from "../../git/sandbox/plain-file.js";
import { isWithin, realPath } from "../../sandbox/paths.js";
import { entriesOf } from "../../sandbox/repository.js";
import type { AttemptRecord } from "../attempts/record.js";
import type { StoredAttempt } from "../attempts/store.js";
import { notLanded } from "./refusal.js";

const HEADS = "refs/heads/";
const MAX_WORKTREES = 10_000;
const OPERATIONS = {
  MERGE_HEAD: "a merge",
  CHERRY_PICK_HEAD: "a cherry-pick",
  REVERT_HEAD: "a revert",
  sequencer: "a cherry-pick or revert",
  "rebase-merge": "a rebase",
  "rebase-apply": "a rebase or `git am`",
};
/** While git rebases or bisects a branch, HEAD is detached, and one of these files names the branch. */
const BRANCH_HOLDERS = {
  "rebase-merge/head-name": "a rebase",
  "rebase-apply/head-name": "a rebase",
  BISECT_START: "a bisection",
};

export interface UserCheckout {
  path: string;
  /** The git folder with this checkout's HEAD and index. */
  gitDir: string;
}

export interface LandTarget {
  branch: string;
  tip: string;
  checkout: UserCheckout | undefined;
}

export const refOfBranch = (branch: string): string => `${HEADS}${branch}`;

export async function chooseBranch({ repo, gitDir, branch: own }: AttemptRecord, onto: string | undefined) {
  const advice = "Name the branch to land on, with --onto BRANCH.";
  if (onto === undefined) {
    if (!existsSync(repo)) throw notLanded("LAND_REFUSED", `the checkout ${repo} is gone. ${advice}`, { path: repo });
    const git = new Git(repo);
    const head = await git.tryLine("symbolic-ref", "--quiet", "HEAD");
    if (head?.startsWith(HEADS)) return head.slice(HEADS.length);
    refuseOperation({ path: repo, gitDir: await git.line("rev-parse", "--absolute-git-dir") });
    throw notLanded("LAND_REFUSED", `HEAD is detached in ${repo}. ${advice}`, { path: repo });
  }
  const branch = onto.startsWith(HEADS) ? onto.slice(HEADS.length) : onto;
  if (branch !== own && (await new Git(gitDir).try("check-ref-format", refOfBranch(branch))).code === 0) return branch;
  throw new HawserError(
    "INVALID_OPTION",
    `--onto must name a local branch other than the attempt's, but got "${onto}".`,
  );
}

/** Returns the branch as it is now. Throws if it is not safe to move. */
export async function findTarget(attempt: StoredAttempt, branch: string): Promise<LandTarget> {
  const { gitDir } = attempt.record;
  const git = attempt.worktree.shared;
  const [tip, listing] = await Promise.all([
    git.resolveCommit(refOfBranch(branch)),
    new Git(gitDir, { env: { GIT_DIR: gitDir } }).outputWithRetry("worktree", "list", "--porcelain", "-z"),
    refuseHeldBranch(gitDir, branch),
  ]);
  if (!tip) {
    const message = `The repository has no branch "${branch}". Make it first, or name another with --onto BRANCH.`;
    throw new HawserError("INVALID_OPTION", message);
  }
  const paths = textOf(listing)
    .split("\0\0")
    .map((entry) => entry.split("\0"))
    .filter((fields) => fields.includes(`branch ${refOfBranch(branch)}`))
    .map(([first = ""]) => first.slice("worktree ".length));
  if (paths.length > 1) {
    const problem = `${branch} is checked out in several places: ${paths.join(", ")}. Switch all but one to another branch.`;
    throw notLanded("LAND_REFUSED", problem);
  }
  return { branch, tip, checkout: paths[0] === undefined ? undefined : await checkoutAt(attempt, paths[0], branch) };
}

async function checkoutAt({ record, store }: StoredAttempt, listed: string, branch: string): Promise<UserCheckout> {
  // Git lists the git folder in place of a main checkout that is apart from it, as that of a submodule is.
  const path = realPath(listed) === realPath(record.gitDir) ? record.repo : listed;
  const refusal = (why: string) => notLanded("LAND_REFUSED", `${branch} is checked out in ${path}, ${why}`, { path });
  if (!existsSync(path)) throw refusal("which is missing. Bring it back, or run: git worktree prune");
  if (path !== record.repo && isWithin(realPath(path), realPath(dirname(record.worktree)))) {
    throw refusal(`which is the worktree of an attempt in ${store.home}. Discard that attempt first.`);
  }
  // A sandboxed agent can write git's list of worktrees, so the folder must confirm that it belongs to the repository.
  const git = new Git(path);
  const [top, common, gitDir, head] = await Promise.all([
    git.tryLine("rev-parse", "--show-toplevel"),
    git.tryLine("rev-parse", "--path-format=absolute", "--git-common-dir"),
    git.tryLine("rev-parse", "--absolute-git-dir"),
    git.tryLine("symbolic-ref", "--quiet", "HEAD"),
  ]);
  const isSame = (found: string | undefined, wanted: string) => found && realPath(found) === realPath(wanted);
  if (!gitDir || !isSame(top, path) || !isSame(common, record.gitDir) || head !== refOfBranch(branch)) {
    throw refusal("but that folder does not agree. Land again, or run: git worktree repair");
  }
  const checkout = { path: realPath(path), gitDir };
  refuseOperation(checkout);
  return checkout;
}

function refuseOperation({ path, gitDir }: UserCheckout): void {
  const [, operation] = Object.entries(OPERATIONS).find(([name]) => existsSync(join(gitDir, name))) ?? [];
  if (!operation) return;
  throw notLanded("LAND_REFUSED", `${operation} is in progress in ${path}. Finish or abort it, and land again.`, {
    path,
  });
}

async function refuseHeldBranch(gitDir: string, branch: string): Promise<void> {
  const linked = entriesOf(join(gitDir, "worktrees"), MAX_WORKTREES).map(({ name }) => join(gitDir, "worktrees", name));
  for (const folder of [gitDir, ...linked]) {
    for (const [name, operation] of Object.entries(BRANCH_HOLDERS)) {
      const held = (await readPlainFile(join(folder, name), "utf8").catch(() => "")).trim();
      if (held !== branch && held !== refOfBranch(branch)) continue;
      throw notLanded("LAND_REFUSED", `${operation} of ${branch} is in progress. Finish or abort it, and land again.`);
    }
  }
}

/** Runs in the user's checkout, outside any sandbox, and so without hooks. */
export function gitIn({ path, gitDir }: UserCheckout): Git {
  return new Git(path, { env: { GIT_DIR: gitDir, GIT_WORK_TREE: path }, config: [NO_HOOKS] });
}

/** Use this where the attributes, or the program of a filter, may be the agent's work. Any write of an index can run a filter. */
export async function withoutFilters(git: Git): Promise<Git> {
  const filters = filtersWith(/./, await configKeysOf(git));
  const settings = filters.flatMap((name) =>
    Object.entries({ clean: "", smudge: "", process: "", required: "false" }).map(
      ([key, value]) => `filter.${name}.${key}=${value}`,
    ),
  );
  return git.with({ config: settings });
}
