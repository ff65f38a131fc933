// Tracks what steps have done with git, as the difference between the workspace's git folders and a new workspace's.
// The files that the install put there, such as keys and submodules' objects, are left for the next install to make.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { type ByteString, pathIn } from "../../../files/names.js";
import type { Git } from "../../../git/git.js";
import {
  entriesChanged,
  entriesWhere,
  type GitEntries,
  HEAD_FILE,
  isOwnObject,
  isRefOrObject,
  isRefState,
  REMOVED,
  removalsOf,
  writeEntries,
} from "./entries.js";
import { FolderReader } from "./folder-reader.js";
import { ownObjects } from "./objects.js";

export class GitFolders {
  readonly #git: Git;
  readonly #objects: Git;
  readonly #tick: () => Promise<unknown>;
  readonly #reader: FolderReader;
  #installed: GitEntries = new Map();
  readonly #installedConfigs = new Map<ByteString, ByteString>();
  /** The entries at the last scan. */
  #current: GitEntries = new Map();

  /** `git` runs in the workspace, and `objects` is hawser's own git folder beside it. */
  constructor(git: Git, objects: Git, tick: () => Promise<unknown>) {
    this.#git = git;
    this.#objects = objects;
    this.#tick = tick;
    this.#reader = new FolderReader(git.cwd, objects);
  }

  /** Resolves to the changes since the last scan. With `sinceMs`, only the files written since that time count. */
  async scan(gitFolders: readonly ByteString[], secrets: string[], sinceMs?: number): Promise<GitEntries> {
    const before = this.#current;
    this.#current = await this.#reader.read(gitFolders, secrets, this.#tick);
    const changes = entriesChanged(before, this.#current);
    if (sinceMs === undefined) return changes;
    return entriesWhere(changes, (path) => !path.endsWith("/") && this.#reader.changedAtMs(path) >= sinceMs);
  }

  /** Records the last scan as the state of a new workspace, which the steps' changes are compared with. */
  async recordInstalled(): Promise<void> {
    this.#installed = this.#current;
    for (const [path, { kind }] of this.#current) {
      const isConfig = kind === "file" && path.endsWith("/config");
      if (isConfig) this.#installedConfigs.set(path, await this.#reader.textOf(path));
    }
  }

  /** Resolves to the entries of the next snapshot: those of the previous snapshot, with `changes` applied. */
  async nextEntries(saved: GitEntries, changes: GitEntries, commit: string): Promise<GitEntries> {
    const next = entriesWhere(saved, (path) => !isRefOrObject(path));
    for (const [path, entry] of changes) {
      if (isRefOrObject(path)) continue;
      const installed = saved.get(path)?.installed ?? this.#installedConfigs.get(path);
      if (entry.identity === (this.#installed.get(path) ?? REMOVED).identity) next.delete(path);
      else next.set(path, installed === undefined ? entry : { ...entry, installed });
    }
    for (const [path, entry] of this.#current) if (isRefState(path)) next.set(path, entry);
    const objects = await ownObjects(this.#git, this.#objects, entriesWhere(this.#current, isOwnObject), commit);
    return this.#reader.withBlobs(new Map([...next, ...objects]));
  }

  /** Call `scan` first, so that the refs which the snapshot lacks can be removed. */
  async restore(saved: GitEntries): Promise<void> {
    const oldRefs = saved.has(HEAD_FILE) ? [...this.#current.keys()].filter(isRefState) : [];
    await writeEntries(this.#objects, this.#git.cwd, new Map([...removalsOf(oldRefs), ...saved]));
  }

  /** Lets each repository in the workspace see its files as unchanged again, although their inodes are new. */
  async refreshIndexes(gitFolders: readonly ByteString[], checkoutTime: number): Promise<void> {
    // Git trusts the cached times of a file that is older than the index. Those times are from another workspace.
    for (const path of this.#current.keys()) {
      if (path.endsWith("/index")) await fs.lutimes(pathIn(this.#git.cwd, path), checkoutTime, checkoutTime);
    }
    // A step may have left a repository broken or locked, and the next step must find it the same way.
    for (const git of repositoriesOf(this.#git, gitFolders).values()) {
      await git.try("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh");
    }
  }
}

/** Returns a git for the repository in a folder of the workspace. The folder's path is empty or ends in a slash. */
export function repositoryAt(git: Git, folder: ByteString): Git {
  const top = pathIn(git.cwd, folder).toString();
  return git.with({ env: { GIT_DIR: join(top, ".git"), GIT_WORK_TREE: top } });
}

export function repositoriesOf(git: Git, gitFolders: readonly ByteString[]): Map<ByteString, Git> {
  const folders = gitFolders.map((gitFolder) => gitFolder.slice(0, -".git".length));
  return new Map(folders.map((folder) => [folder, repositoryAt(git, folder)]));
}
