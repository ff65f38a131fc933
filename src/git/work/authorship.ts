// Tells the commits that were made in a worktree from those that came from elsewhere. Refs alone cannot tell, because
// other refs reach a commit that was pushed or merged, and no ref reaches a commit that was pulled from a URL.

import type { ByteString } from "../../files/names.js";
import { type Commit, independentCommits, listCommits, type ReflogEntry, tipsOf } from "../commits.js";
import type { Git } from "../git.js";

// These patterns match the messages of a reflog, which git does not translate.
const WRITTEN = /^(commit( \((initial|merge|cherry-pick)\))?|cherry-pick|revert|am): (?!fast-forward$)/;
const AMENDED = /^commit \(amend\): /;
const REPLAYED = /^(rebase|pull)\b.*\((pick|reword|edit|squash|fixup|continue|merge)\): /;
const MERGED = /^(merge|pull)\b.*: Merge made by /;
const PULLED = /^pull\b.*: Merge made by /;
const MOVED = /^checkout: |^(rebase|pull)\b.*\(start\): |^pull\b.*: Fast-forward/;

export interface AuthorshipEvidence {
  /** The commit at which the worktree began. */
  base: string;
  reflog: readonly ReflogEntry[];
  /** Commits that are known to be made in the worktree, besides those that the reflog shows. */
  made: readonly string[];
  /** The tips of other people's history. Their ancestors count as foreign, unless known to be made in the worktree. */
  others: readonly string[];
}

export interface Authorship {
  /** The commits that were made in the worktree, parents first. Plain copies of other people's commits are left out. */
  own: Commit[];
  /** The tips of the history on which the `own` commits were built. */
  upstream: string[];
  /** Other people's commits of which the history has only copies, after a rebase or an amend. */
  copied: Commit[];
  /** Whether the history no longer contains the base. */
  leftBase: boolean;
}

export function commitsMadeIn(reflog: readonly ReflogEntry[]): string[] {
  return commitsLoggedAs(reflog, WRITTEN, AMENDED, REPLAYED, MERGED);
}

/** Returns the commits that `git commit --amend` has replaced. */
export function commitsAmendedIn(reflog: readonly ReflogEntry[]): string[] {
  return reflog.filter(({ message }) => AMENDED.test(message)).flatMap(({ previous }) => previous ?? []);
}

function commitsLoggedAs(reflog: readonly ReflogEntry[], ...patterns: RegExp[]): string[] {
  return reflog.filter(({ message }) => patterns.some((pattern) => pattern.test(message))).map(({ id }) => id);
}

/** Classifies the history of `heads`. A commit of unknown origin counts as the worktree's, so that no work is hidden. */
export async function authorshipOf(git: Git, heads: string[], evidence: AuthorshipEvidence): Promise<Authorship> {
  const { base, reflog } = evidence;
  const visited = [...heads, ...reflog.map(({ id }) => id)];
  const [added, everVisited, dropped] = await Promise.all([
    listCommits(git, heads, [base]),
    listCommits(git, visited, [base]),
    listCommits(git, [base], heads),
  ]);
  const movedTo = reflog
    .filter(({ id, previous, message }) => id !== previous && MOVED.test(message))
    .map(({ id }) => id);
  const pullMerges = new Set(commitsLoggedAs(reflog, PULLED));
  const pulled = everVisited.filter(({ id }) => pullMerges.has(id)).flatMap(({ parents }) => parents.slice(1));
  const unknownOrigin = await listCommits(git, visited, [base, ...evidence.others, ...movedTo, ...pulled]);
  const made = new Set([...evidence.made, ...commitsMadeIn(reflog), ...unknownOrigin.map(({ id }) => id)]);

  const foreignTips = tipsOf(added.filter(({ id }) => !made.has(id)));
  const inHistory = new Set(added.map(({ id }) => id));
  const forkPoints = [...heads, ...added.flatMap(({ parents }) => parents)].filter((id) => !inHistory.has(id));
  const upstream = await independentCommits(git, [...forkPoints, ...foreignTips]);
  const candidates = foreignTips.length > 0 ? await listCommits(git, heads, [base, ...upstream]) : added;

  // A rebase or an amend leaves the original commit behind, and puts a copy with its signature into the history.
  const leftBehind = [...dropped, ...everVisited.filter(({ id }) => !made.has(id) && !inHistory.has(id))];
  const { originals, amended } = findCopies(reflog, leftBehind, [...dropped, ...everVisited]);
  const written = new Set(commitsLoggedAs(reflog, WRITTEN));
  const originalOf = ({ id, signature }: Commit) => (written.has(id) ? undefined : originals.get(signature));
  return {
    own: candidates.filter((commit) => !originalOf(commit) || amended.has(commit.signature)),
    upstream,
    copied: candidates.flatMap((commit) => originalOf(commit) ?? []),
    leftBase: dropped.length > 0,
  };
}

/** `originals` maps the signature of a copy to its original. `amended` has the signatures of the amended copies. */
function findCopies(reflog: readonly ReflogEntry[], leftBehind: readonly Commit[], all: readonly Commit[]) {
  const signatures = new Map(all.map(({ id, signature }) => [id, signature]));
  const originals = new Map(leftBehind.map((commit) => [commit.signature, commit]));
  const amended = new Set<ByteString>();
  for (const { id, previous = "", message } of reflog) {
    const original = originals.get(signatures.get(previous) ?? "");
    const signature = signatures.get(id);
    if (!AMENDED.test(message) || !original || signature === undefined) continue;
    originals.set(signature, original);
    amended.add(signature);
  }
  return { originals, amended };
}
