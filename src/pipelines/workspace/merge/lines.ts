// Merges the versions of one file line by line. `git merge-file` does the work, because it runs no merge driver.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { HawserError } from "../../../core/errors.js";
import { type ByteString, bytesOf } from "../../../files/names.js";
import { ALLOW_ANY_NAME, type Git, NO_USER_CONFIG } from "../../../git/git.js";
import { isRegularFile, modeOf, oidOf, withTemporaryIndex, writeBlob } from "../../../git/trees.js";

const MAX_MERGED_BYTES = 64 * 1024 * 1024;
/** Git takes a file for binary if it has a NUL among this many first bytes. */
const SNIFFED_BYTES = 8000;
/** `git merge-file` exits with the number of conflicts, up to this one. A higher code is an error. */
const MAX_CONFLICTS = 127;

/** The merged entry, or the reason why there is none. */
export type Merged = { entry: string } | { problem: string };

export class LineMerger {
  readonly #git: Git;
  /** Several trees of a state hold the same versions of a file, and these are merged only once. */
  readonly #results = new Map<string, Promise<Merged>>();

  constructor(git: Git) {
    this.#git = git.with({ env: { ...NO_USER_CONFIG, GIT_NO_REPLACE_OBJECTS: "1" }, config: ALLOW_ANY_NAME });
  }

  /** Resolves to those of the paths that the `.gitattributes` files of `tree` mark as not to be merged. */
  async markedBinary(tree: string, paths: ByteString[]): Promise<Set<ByteString>> {
    const fields = await withTemporaryIndex(this.#git, this.#git.cwd, async (git) => {
      await git.output("read-tree", tree);
      return git.withFields(paths).fields("check-attr", "--cached", "-z", "--stdin", "merge");
    });
    return new Set(paths.filter((_, at) => ["unset", "binary"].includes(fields[3 * at + 2] ?? "")));
  }

  /** Applies to `ours` the change from `base` to `theirs`. `base` is undefined for a new file. */
  async merge(base: string | undefined, ours: string, theirs: string, isBinary: boolean): Promise<Merged> {
    if (ours === theirs) return { entry: ours };
    if (base === undefined) return { problem: "a new file" };
    if (![base, ours, theirs].every(isRegularFile)) return { problem: "deleted, or not a regular file" };
    const mode = modeOf(modeOf(theirs) === modeOf(base) ? ours : theirs);
    const [old, one, other] = [oidOf(base), oidOf(ours), oidOf(theirs)];
    if (other === old || other === one) return { entry: `${mode} ${one}` };
    if (one === old) return { entry: `${mode} ${other}` };
    if (isBinary) return { problem: "binary" };
    const key = [mode, one, old, other].join();
    const result = this.#results.get(key) ?? this.#mergeBlobs(mode, [one, old, other]);
    this.#results.set(key, result);
    return result;
  }

  async #mergeBlobs(mode: string, blobs: string[]): Promise<Merged> {
    const git = this.#git;
    const sizes = await git.withLines(blobs).lines("cat-file", "--batch-check=%(objectsize)");
    if (sizes.some((size) => Number(size) > MAX_MERGED_BYTES)) return { problem: "larger than 64 MiB" };
    const texts = await Promise.all(blobs.map((blob) => git.output("cat-file", "blob", blob)));
    if (texts.some((text) => text.slice(0, SNIFFED_BYTES).includes("\0"))) return { problem: "binary" };
    const files = texts.map((text, at) => ({ text, path: join(git.cwd, `hawser-merged-${at}`) }));
    try {
      for (const { path, text } of files) await fs.writeFile(path, bytesOf(text));
      const { code, outcome, stdout, stderr } = await git.try("merge-file", "-p", ...files.map(({ path }) => path));
      if (code === 0) return { entry: `${mode} ${await writeBlob(git, bytesOf(stdout))}` };
      if (code !== undefined && code <= MAX_CONFLICTS) return { problem: "overlapping lines" };
      throw new HawserError("GIT_FAILED", `git merge-file failed: ${stderr}`, { cause: outcome });
    } finally {
      for (const { path } of files) await fs.rm(path, { force: true });
    }
  }
}
