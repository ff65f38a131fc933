// Reads commits, reflogs and refs.

import type { ByteString } from "../files/names.js";
import type { Git } from "./git.js";

/** The start of the value that `listAllRefs` gives to a symbolic ref. The target's name follows it. */
export const SYMBOLIC_PREFIX = "ref: ";

export interface Commit {
  id: string;
  parents: string[];
  /** The author's date and email address, and the subject. A rebase keeps these, so they identify a commit's copies. */
  signature: ByteString;
}

export interface ReflogEntry {
  id: string;
  previous: string | undefined;
  message: ByteString;
}

/** Lists the commits that `included` reach and `excluded` do not, parents first. Missing commits are skipped. */
export async function listCommits(
  git: Git,
  included: Iterable<string>,
  excluded: Iterable<string>,
  ...moreArguments: string[]
): Promise<Commit[]> {
  const wanted = [...new Set(included)];
  const unwanted = new Set(excluded);
  if (wanted.every((id) => unwanted.has(id))) return [];
  const revisions = [...wanted, ...Array.from(unwanted, (id) => `^${id}`)];
  const flags = ["--ignore-missing", "--topo-order", "--reverse", "--no-commit-header", "--format=%H %P%x09%at %ae %s"];
  return (await git.withLines(revisions).lines("rev-list", ...flags, "--stdin", ...moreArguments)).map((line) => {
    const tab = line.indexOf("\t");
    const [id = "", ...parents] = line.slice(0, tab).trim().split(" ");
    return { id, parents, signature: line.slice(tab + 1) };
  });
}

/** Returns the commits that are not the parent of another commit in the list. */
export function tipsOf(commits: readonly Commit[]): string[] {
  const parents = new Set(commits.flatMap(({ parents }) => parents));
  return commits.map(({ id }) => id).filter((id) => !parents.has(id));
}

/** Returns the commits that are not an ancestor of another commit in the list. */
export async function independentCommits(git: Git, commits: readonly string[]): Promise<string[]> {
  const distinct = [...new Set(commits)];
  return distinct.length < 2 ? distinct : git.lines("merge-base", "--independent", ...distinct);
}

/** Returns false also if git cannot tell, as for a missing commit. */
export async function isAncestor(git: Git, ancestor: string, commit: string): Promise<boolean> {
  return (await git.try("merge-base", "--is-ancestor", ancestor, commit)).code === 0;
}

/** Returns a ref's reflog, oldest entry first. The list is empty if the ref does not exist. */
export async function readReflog(git: Git, ref: string): Promise<ReflogEntry[]> {
  // `git rev-list` does not print a reflog's messages.
  const flags = ["--walk-reflogs", "--ignore-missing", "--no-show-signature", "--no-color", "--format=%H %gs"];
  const entries: ReflogEntry[] = [];
  for (const line of (await git.lines("log", ...flags, ref, "--")).reverse()) {
    const space = line.indexOf(" ");
    entries.push({ id: line.slice(0, space), previous: entries.at(-1)?.id, message: line.slice(space + 1) });
  }
  return entries;
}

/** Maps the name of each ref to its object id, or for a symbolic ref to `SYMBOLIC_PREFIX` and its target. */
export async function listAllRefs(git: Git): Promise<Map<ByteString, ByteString>> {
  const lines = await git.lines("for-each-ref", "--format=%(refname) %(objectname) %(symref)");
  const rows = lines.map((line) => line.split(" "));
  return new Map(rows.map(([name = "", id = "", target]) => [name, target ? SYMBOLIC_PREFIX + target : id]));
}

/** Maps the name of each ref that is not symbolic to its object id. */
export async function listRefs(git: Git): Promise<Map<ByteString, string>> {
  return new Map([...(await listAllRefs(git))].filter(([, value]) => !value.startsWith(SYMBOLIC_PREFIX)));
}
