// Stores files as `git add` would in the target repository, through its filters and line-ending rules.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { HawserError, messageOf } from "../../core/errors.js";
import { removeFolder } from "../../core/remove.js";
import { type ByteString, pathIn, textOf } from "../../files/names.js";
import { filtersOf } from "../../git/filters.js";
import type { Git } from "../../git/git.js";
import { disableAttributes } from "../../git/save.js";
import { addToIndex, type Changes, entriesIn, oidOf, setEntries } from "../../git/trees.js";
import { readBytes } from "../read-bytes.js";
import { checkOutBlobs } from "../workspace/git/blobs.js";
import type { BranchTarget } from "./target.js";

const GIT_CRYPT_HEADER = Buffer.from("\0GITCRYPT\0");

export interface StageRequest {
  tree: string;
  /** The entries that need no filter, such as deletions and links. */
  given: Changes;
  /** The regular files, which may still have to be filtered. */
  files: Changes;
  /** Writes `files` into this folder as a checkout would have them, with no filter applied. */
  write(folder: string): Promise<void>;
  /** Resolves to whether the files have already been through this filter. */
  wentThrough(filter: string): Promise<boolean>;
  /** Returns the file's entry as the workspace's filter stored it, if the workspace had this filter. */
  asInWorkspace?(path: ByteString, filter: string): string | undefined;
}

export class Stager {
  /** Maps each filter that the target has not set up to one changed file that needs it. */
  readonly missingFilters = new Map<string, string>();
  readonly #target: BranchTarget;
  readonly #scratch: Git;
  readonly #folder: string;

  constructor(target: BranchTarget, scratch: Git) {
    this.#target = target;
    this.#scratch = scratch;
    this.#folder = join(scratch.cwd, "files");
  }

  async stage(request: StageRequest): Promise<string> {
    const { tree, given, files } = request;
    await removeFolder(this.#folder);
    await fs.mkdir(this.#folder);
    const git = this.#inFolder("added", true);
    await git.output("read-tree", tree);
    await setEntries(git, given);
    if (files.size === 0) return git.line("write-tree");
    await request.write(this.#folder);
    const filtered = await this.#alreadyFiltered(git, request);
    await setEntries(git, filtered);
    const unfiltered = [...files.keys()].filter((path) => !filtered.has(path));
    await addToIndex(git, unfiltered).catch((cause: unknown) => Promise.reject(this.#refusal(messageOf(cause), cause)));
    return git.line("write-tree");
  }

  /** Writes these files of a commit as a checkout would, but through no filter. */
  async checkOut(commit: string, paths: ByteString[]): Promise<void> {
    const git = this.#inFolder("checked-out", false);
    await git.output("read-tree", commit);
    await git.withFields(paths).output("checkout-index", "-z", "--force", "--stdin");
  }

  /** Writes these blobs of the snapshot byte for byte. */
  async writeBytes(folder: string, files: Changes): Promise<void> {
    await disableAttributes(this.#scratch.cwd);
    await checkOutBlobs(this.#scratch, folder, files);
  }

  /** Finds the files that a second pass through their filter would spoil, such as an encrypted file that was moved. */
  async #alreadyFiltered(git: Git, { tree, files, wentThrough, asInWorkspace }: StageRequest): Promise<Changes> {
    const filters = await filtersOf(git, [...files.keys()]);
    const stored: Changes = new Map();
    if (filters.size === 0) return stored;
    // A blob that the starting tree has at any path was filtered if one of those paths has a filter.
    const blobs = new Set(Array.from(filters.keys(), (path) => oidOf(files.get(path) ?? "")));
    const sources = new Map([...(await entriesIn(git, tree))].filter(([, entry]) => blobs.has(oidOf(entry))));
    const before = this.#inFolder("before", false);
    await before.output("read-tree", tree);
    const sourceFilters = await filtersOf(before, [...sources.keys()], "--cached");
    const wasFiltered = new Map(Array.from(sources.values(), (entry) => [oidOf(entry), false]));
    for (const [path, entry] of sources) if (sourceFilters.has(path)) wasFiltered.set(oidOf(entry), true);

    for (const [path, filter] of filters) {
      const entry = files.get(path) ?? "";
      const isGitCrypt = filter.startsWith("git-crypt");
      // git-crypt's output has a header. git-lfs recognizes its own pointers, and passes them on unchanged.
      const isFiltered = isGitCrypt
        ? GIT_CRYPT_HEADER.equals(await readBytes(pathIn(this.#folder, path), GIT_CRYPT_HEADER.length))
        : filter !== "lfs" && (wasFiltered.get(oidOf(entry)) ?? (await wentThrough(filter)));
      if (isFiltered) stored.set(path, entry);
      if (isFiltered || this.#target.filters.has(filter)) continue;
      const substitute = asInWorkspace?.(path, filter) ?? entry;
      if (substitute !== entry) stored.set(path, substitute);
      else if (!isGitCrypt) this.missingFilters.set(filter, textOf(path));
      else throw this.#refusal(`It is locked, so ${textOf(path)} would be plain text. Run git-crypt unlock there.`);
    }
    return stored;
  }

  #refusal(reason: string, cause?: unknown): HawserError {
    const repo = this.#target.git.cwd;
    const message = `No branch was made, because the repository in ${repo} cannot take the run's files. ${reason}`;
    return new HawserError("GIT_FAILED", message, { cause, path: repo });
  }

  #inFolder(index: string, isFiltering: boolean): Git {
    const config = [...this.#target.filters].flatMap(([name, commands]) => [
      ...Array.from(commands, ([kind, command]) => `filter.${name}.${kind}=${isFiltering ? command : ""}`),
      // Otherwise git would store a file that its filter has refused.
      `filter.${name}.required=${isFiltering && (commands.has("clean") || commands.has("process"))}`,
    ]);
    const env = { GIT_WORK_TREE: this.#folder, GIT_INDEX_FILE: join(this.#scratch.cwd, index) };
    return this.#target.staging.in(this.#folder).with({ env, config });
  }
}
