// Copies the steps' commits into the target repository. A commit keeps its id unless that repository's filters or
// line-ending rules change one of its files, or a parent has changed.

import { type ByteString, bytesOf } from "../../files/names.js";
import { isAncestor } from "../../git/commits.js";
import type { Git } from "../../git/git.js";
import { type Changes, changesBetween, emptyTree, entriesIn, isRegularFile } from "../../git/trees.js";
import type { Stager } from "./stager.js";

const isAttributesFile = (path: ByteString): boolean => /(^|\/)\.gitattributes$/.test(path);

export class CommitCopier {
  readonly #git: Git;
  readonly #stager: Stager;
  readonly #filtersSince: Record<string, string>;
  readonly #foreign: readonly string[];
  readonly #copies = new Map<string, string>();

  /** `filtersSince` is the state's `filters`. No step made the `foreign` commits, or those of the target. */
  constructor(git: Git, stager: Stager, filtersSince: Record<string, string>, foreign: readonly string[]) {
    this.#git = git;
    this.#stager = stager;
    this.#filtersSince = filtersSince;
    this.#foreign = foreign;
  }

  /** Whether `tip` has commits that a step made and that `other` lacks. A missing tip has none. */
  async hasOwnCommits(tip: string, other: string): Promise<boolean> {
    return (await this.#ownCommits(tip, other)).length > 0;
  }

  async copy(tip: string, isStash = false): Promise<string> {
    for (const [commit = "", ...parents] of await this.#ownCommits(tip)) {
      // A stash keeps untracked files in a commit without a parent, which lacks the attributes that name their filters.
      const attributesFrom = isStash && parents.length === 0 ? tip : undefined;
      if (!this.#copies.has(commit)) this.#copies.set(commit, await this.#copyOne(commit, parents, attributesFrom));
    }
    return this.#copies.get(tip) ?? tip;
  }

  /** Lists each commit followed by its parents. Parents come before their children. */
  async #ownCommits(tip: string, ...others: string[]): Promise<string[][]> {
    const revisions = [tip, ...[...others, ...this.#foreign].map((commit) => `^${commit}`)];
    const flags = ["--ignore-missing", "--reverse", "--topo-order", "--parents", "--stdin", "--not", "--all"];
    return (await this.#git.withLines(revisions).lines("rev-list", ...flags)).map((line) => line.split(" "));
  }

  async #copyOne(commit: string, parents: string[], attributesFrom: string | undefined): Promise<string> {
    const [git, stager] = [this.#git, this.#stager];
    const copyOf = (parent: string) => this.#copies.get(parent) ?? parent;
    const [first = await emptyTree(git), ...others] = parents;
    const given = await changesBetween(git, first, commit);
    const own: Changes = new Map([...given].filter(([, entry]) => isRegularFile(entry)));
    for (const parent of others) {
      // A file that a merge takes from another parent is taken from that parent's copy.
      const differing = await changesBetween(git, parent, commit);
      const filtered = await changesBetween(git, parent, copyOf(parent));
      for (const path of own.keys()) {
        if (differing.has(path)) continue;
        own.delete(path);
        given.set(path, filtered.get(path) ?? given.get(path) ?? "");
      }
    }
    for (const path of own.keys()) given.delete(path);
    async function write(): Promise<void> {
      if (attributesFrom) {
        const paths = [...(await entriesIn(git, attributesFrom)).keys()];
        await stager.checkOut(attributesFrom, paths.filter(isAttributesFile));
      }
      await stager.checkOut(commit, [...own.keys()]);
    }
    const answers = new Map<string, boolean>();
    const wentThrough = async (filter: string) => {
      const since = this.#filtersSince[filter];
      if (since && !answers.has(filter)) answers.set(filter, !(await isAncestor(git, commit, since)));
      return answers.get(filter) === true;
    };
    const tree = await stager.stage({ tree: copyOf(first), given, files: own, write, wentThrough });

    const text = await git.output("cat-file", "commit", commit);
    const start = [`tree ${tree}`, ...parents.map((parent) => `parent ${copyOf(parent)}`), ""].join("\n");
    if (text.startsWith(start)) return commit;
    return git.with({ stdin: bytesOf(start + unsigned(text)) }).line("hash-object", "-w", "-t", "commit", "--stdin");
  }
}

/** Removes the tree, the parents and the signature from a commit's text. The signature would not match a copy. */
function unsigned(text: ByteString): ByteString {
  const end = text.includes("\n\n") ? text.indexOf("\n\n") + 1 : text.length;
  return text.slice(0, end).replace(/^(tree|parent|gpgsig\S*) [^\n]*\n( [^\n]*\n)*/gm, "") + text.slice(end);
}
