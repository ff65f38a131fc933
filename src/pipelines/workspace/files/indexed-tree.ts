import { promises as fs } from "node:fs";
import { type ByteString, pathIn } from "../../../files/names.js";
import { isSameStat, linkOnTheWay, type Stat, statOf } from "../../../files/walk.js";
import type { Git } from "../../../git/git.js";
import { addToIndex, changesBetween, isDeletion, updateIndex } from "../../../git/trees.js";
import { foldersHolding } from "./listing.js";

/** Turns files into a git tree, with an index of its own. A file is read again only when its inode or ctime changes. */
export class IndexedTree {
  readonly #git: Git;
  /** The stat that each path in the index had when it was read. It is `undefined` if the file has yet to be read. */
  #read = new Map<ByteString, Stat | undefined>();
  #tree: string | undefined;

  /** `git` runs in the top folder of the files, with the index that this object owns. */
  constructor(git: Git) {
    this.#git = git;
  }

  get paths(): Iterable<ByteString> {
    return this.#read.keys();
  }

  /** Fills the index from `tree`. The next update reads every file. */
  async load(tree: string): Promise<void> {
    await this.#git.output("read-tree", tree);
    this.#read = new Map((await this.#git.fields("ls-files", "-z")).map((path) => [path, undefined]));
    this.#tree = undefined;
  }

  /** Takes these files to match the index without reading them, because hawser has just written them. */
  trust(files: ReadonlyMap<ByteString, Stat>): void {
    for (const [path, stat] of files) if (this.#read.has(path)) this.#read.set(path, stat);
  }

  async update(files: ReadonlyMap<ByteString, Stat>): Promise<string> {
    const stale = [...this.#read].flatMap(([path, stat]) => (isSameStat(stat, files.get(path)) ? [] : [path]));
    const unread = [...files].flatMap(([path, stat]) => (isSameStat(stat, this.#read.get(path)) ? [] : [path]));
    if (stale.length > 0 || unread.length > 0) this.#tree = undefined;
    for (const path of [...stale, ...unread]) this.#read.set(path, undefined);
    // Git would skip a file whose size and times it knows, so the old entry is removed first.
    await updateIndex(this.#git, stale, "--force-remove", "--stdin");
    await addToIndex(this.#git, unread);
    this.#read = new Map(files);
    this.#tree ??= await this.#git.line("write-tree");
    return this.#tree;
  }

  async change(from: string, to: string): Promise<void> {
    const written: ByteString[] = [];
    const changes = await changesBetween(this.#git, from, to);
    // An install may leave a folder read-only, as Go does. Its mode is restored later, with the rest of the metadata.
    for (const folder of foldersHolding(changes.keys()).add("")) {
      const stat = statOf(this.#git.cwd, folder);
      if (!stat || stat.mode & 0o200 || linkOnTheWay(this.#git.cwd, folder)) continue;
      await fs.chmod(pathIn(this.#git.cwd, folder), stat.mode | 0o200);
    }
    for (const [path, entry] of changes) {
      if (isDeletion(entry)) await fs.rm(pathIn(this.#git.cwd, path), { force: true });
      else written.push(path);
      this.#read.delete(path);
    }
    for (const path of written) this.#read.set(path, undefined);
    this.#tree = undefined;
    await this.#git.output("read-tree", to);
    await this.#git.withFields(written).output("checkout-index", "-z", "--force", "--stdin");
  }
}
