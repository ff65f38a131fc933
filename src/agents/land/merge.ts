// Merges the agent's work into the branch's files with git's own merge, and makes the commit. No ref moves here.

import { existsSync } from "node:fs";
import { HawserError } from "../../core/errors.js";
import { shorten } from "../../core/words.js";
import type { ByteString } from "../../files/names.js";
import { textOf } from "../../files/names.js";
import { listCommits } from "../../git/commits.js";
import { Git } from "../../git/git.js";
import { commitTree, HAWSER_AS_AUTHOR } from "../../git/save.js";
import { commitsOfAttempt } from "../attempts/own-work.js";
import { gitSandboxOf } from "../attempts/record.js";
import type { StoredAttempt } from "../attempts/store.js";
import type { LandWork } from "./work.js";

const USAGE_ERROR = 129;
const MAX_SUBJECT_CHARACTERS = 72;
const MAX_LISTED_COMMITS = 50;

export interface MergedWork {
  /** After a conflict, the files in this tree have markers. */
  tree: string;
  isClean: boolean;
  conflicts: ByteString[];
  /** What git says about the conflicts. */
  messages: string[];
}

/** `git` runs in a checkout of `tip`, so that the attributes and merge drivers are those of the branch. */
export async function mergeWork(git: Git, tip: string, { from, to }: LandWork): Promise<MergedWork> {
  // Before git 2.40, `merge-tree` takes no merge base, so both sides get the base as their only parent.
  const base = await commitTree(git, from, [], "base");
  const sides = await Promise.all([`${tip}^{tree}`, to].map((tree, at) => commitTree(git, tree, [base], `side ${at}`)));
  const { code, stdout, stderr } = await git.try("merge-tree", "--write-tree", "--name-only", "-z", ...sides);
  const [tree = "", ...fields] = stdout.split("\0");
  if ((code !== 0 && code !== 1) || !/^[0-9a-f]{40,64}$/.test(tree)) {
    const problem =
      code === USAGE_ERROR ? "Landing needs git 2.38 or later." : `git could not merge the work: ${stderr}`;
    throw new HawserError("GIT_FAILED", problem);
  }
  const end = fields.indexOf("");
  const messages = fields
    .slice(end)
    .filter((field) => field.startsWith("CONFLICT") && field.endsWith("\n"))
    .map((field) => withNames(textOf(field).trim(), sides));
  return {
    tree,
    isClean: code === 0,
    conflicts: fields.slice(0, end).map((path) => withoutSide(path, sides)),
    messages,
  };
}

function withNames(message: string, [ours = "", theirs = ""]: readonly string[]): string {
  return message.replaceAll(`in ${ours}`, "in the branch").replaceAll(`in ${theirs}`, "in the attempt");
}

/** Git adds the name of a side to a file that a folder has displaced. */
function withoutSide(path: ByteString, sides: readonly string[]): ByteString {
  return sides.reduce((name, side) => name.replace(`~${side}`, ""), path);
}

/** The commit is the user's, as that of `git merge --squash` is. It is hawser's if git does not know who the user is. */
export async function commitMerged(attempt: StoredAttempt, tree: string, tip: string, message: string | undefined) {
  const { repo, gitDir, settings, id } = attempt.record;
  // A sandbox may hide the user's settings, so they are read outside it.
  const user = new Git(existsSync(repo) ? repo : gitDir);
  const [author, committer, sign] = await Promise.all([
    identityOf(user, "AUTHOR"),
    identityOf(user, "COMMITTER"),
    user.tryLine("config", "--type=bool", "commit.gpgSign"),
  ]);
  const text = `${(message ?? (await defaultMessage(attempt))).trim()}\n\nHawser-Attempt: ${id}\n`;
  const isSigned = sign === "true" && !gitSandboxOf(settings);
  if (sign === "true" && !isSigned) {
    const note =
      "The commit is not signed, because git ran in the attempt's sandbox. To sign it: git commit --amend --only --no-edit";
    attempt.warnCaller({ code: "SETTING_WITHOUT_EFFECT", message: note });
  }
  const git = attempt.worktree.shared.with({
    env: { ...HAWSER_AS_AUTHOR, ...author, ...committer },
    stdin: Buffer.from(text),
  });
  return git.line("commit-tree", isSigned ? "--gpg-sign" : "--no-gpg-sign", "-p", tip, tree);
}

async function identityOf(git: Git, role: "AUTHOR" | "COMMITTER"): Promise<Record<string, string>> {
  const [, name, email] = /^(.+) <(.*)> /.exec((await git.tryLine("var", `GIT_${role}_IDENT`)) ?? "") ?? [];
  return name && email ? { [`GIT_${role}_NAME`]: name, [`GIT_${role}_EMAIL`]: email } : {};
}

async function defaultMessage(attempt: StoredAttempt): Promise<string> {
  const { base, prompt, setupCommits = [], id } = attempt.record;
  const git = attempt.worktree.shared;
  const [made, tip] = await Promise.all([commitsOfAttempt(attempt), attempt.branchTip()]);
  const own = (await listCommits(git, tip ? [tip] : [], [base], "--no-merges")).filter(
    (commit) => made.includes(commit.id) && !setupCommits.includes(commit.signature),
  );
  const [only] = own;
  if (only && own.length === 1) return git.line("rev-list", "-1", "--no-commit-header", "--format=%B", only.id);
  const subject = shorten(prompt.trim().split("\n", 1)[0] || `Land attempt ${id}`, MAX_SUBJECT_CHARACTERS);
  const subjects = own
    .slice(0, MAX_LISTED_COMMITS)
    .map(({ signature }) => textOf(signature).replace(/^\S* \S* /, "- "));
  return [subject, "", ...subjects].join("\n");
}
