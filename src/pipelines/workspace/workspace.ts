import { existsSync, promises as fs } from "node:fs";
import { dirname, join } from "node:path";
import { run } from "../../commands/run.js";
import { debug } from "../../core/debug.js";
import { HawserError } from "../../core/errors.js";
import { removeFolder } from "../../core/remove.js";
import { bestEffort } from "../../core/settle.js";
import { pathIn } from "../../files/names.js";
import { type Git, NO_HOOKS } from "../../git/git.js";
import type { Checkout } from "../../git/sandbox/checkout.js";
import { type GitRights, GitSandbox } from "../../git/sandbox/git-sandbox.js";
import type { Changes } from "../../git/trees.js";
import { isDiskFull, releaseReserve } from "../../ledger/reserve.js";
import type { SandboxOptions } from "../../sandbox/types.js";
import type { GitAccess } from "../access.js";
import type { CheckoutDefaults, TreeState, WorkspaceSource } from "../model.js";
import { IgnoredChanges } from "./files/ignored.js";
import { isSameMetadata, loadMetadata, type Metadata, readMetadata } from "./files/metadata.js";
import { Scanner, type WorkspaceScan } from "./files/scanner.js";
import type { WorkspaceFolder } from "./folder.js";
import type { GitEntries } from "./git/entries.js";
import { GitFolders } from "./git/folders.js";
import { repackFolder } from "./git/objects.js";
import { sandboxIn } from "./sandbox.js";

/** This file tells hawser's checkout from a folder that a step has made in its place. */
export const MARKER_FILE = ".git/hawser-workspace";
const CHMOD_TIMEOUT_MS = 60_000;

/** A step's changes in the files and in the git folders, and the scan that found them. */
export interface StepChanges {
  scan: WorkspaceScan;
  onDisk: Changes;
  inGit: GitEntries;
}

/** One checkout, built from an empty folder. A workspace in a doubtful state is replaced, and never repaired. */
export class Workspace {
  readonly folder: WorkspaceFolder;
  readonly path: string;
  /** Runs in the checkout, and in a sandbox if any of the run's commands does. */
  readonly git: Git;
  /** The same without a sandbox. Use it only before the install or a step has run in the workspace. */
  readonly freshGit: Git;
  /** hawser's own git folder beside the checkout. Snapshots are made in it. */
  readonly objects: Git;
  readonly scanner: Scanner;
  readonly gitFolders: GitFolders;
  readonly checkout: CheckoutDefaults;
  /** The state that the install or the last step left, with the scan and the metadata that it was made from. */
  known: { state: TreeState; scan?: WorkspaceScan; metadata: Metadata } | undefined;
  ignoredChanges: IgnoredChanges | undefined;
  /** When the last step began. It is set only for a workspace that another process made. */
  #adoptedSinceMs: number | undefined;
  /** The changes in the git folders since the `known` state. */
  #gitChanges: GitEntries = new Map();
  readonly #source: WorkspaceSource;
  readonly #layout: Checkout;
  readonly #gitSandbox: GitSandbox | undefined;

  constructor(folder: WorkspaceFolder, access: GitAccess, source: WorkspaceSource, checkout: CheckoutDefaults) {
    const gitDir = join(folder.path, "hawser.git");
    this.folder = folder;
    this.path = join(folder.path, "checkout");
    this.checkout = checkout;
    // A workspace outlives the attempt that made it, so it must not use that attempt's signal.
    const options = { signal: undefined, config: [NO_HOOKS] };
    const GIT_DIR = join(this.path, ".git");
    this.#source = source;
    this.#layout = { tree: this.path, gitDir: GIT_DIR, ownPaths: () => [join(this.path, MARKER_FILE)] };
    this.#gitSandbox = source.gitSandbox && new GitSandbox(this.#layout, source.gitSandbox);
    this.freshGit = access.git(this.path, { GIT_DIR, GIT_NO_REPLACE_OBJECTS: "1" }).with(options);
    this.git = this.gitWith({});
    this.objects = access.git(gitDir, { GIT_DIR: gitDir }).with(options);
    // The scanner needs no sandbox. It has hawser's own git folder and no config, so it runs no filter.
    this.scanner = new Scanner(this.freshGit, gitDir);
    const writing = this.gitWith({ write: [this.path, repackFolder(this.objects)] });
    this.gitFolders = new GitFolders(writing, this.objects, () => this.scanner.tick());
  }

  get isSandboxed(): boolean {
    return this.#gitSandbox !== undefined;
  }

  /** Returns `git` with more rights in its sandbox. */
  gitWith(rights: GitRights): Git {
    return this.#gitSandbox?.confine(this.freshGit, rights) ?? this.freshGit;
  }

  /** Returns the `sandbox` option for the install, or for a step that may have a sandbox of its `own`. */
  sandboxFor(own?: SandboxOptions): SandboxOptions | undefined {
    return sandboxIn(this.#layout, this.#source.sandbox, own);
  }

  /** Call this after the install or a step, before the workspace is read. */
  async afterCommand(): Promise<void> {
    this.#gitSandbox?.expectPipes();
    await this.#gitSandbox?.removePipes();
  }

  /** Whether anything is left to save, even if a step has removed `.git`. */
  get hasFiles(): boolean {
    return existsSync(this.path) && existsSync(join(this.objects.cwd, "index"));
  }

  get isIntact(): boolean {
    return existsSync(join(this.path, MARKER_FILE)) && this.hasFiles;
  }

  lostError(cause?: unknown): HawserError {
    return new HawserError("WORKSPACE_LOST", `The workspace ${this.path} has vanished.`, { cause, path: this.path });
  }

  /** Takes over from a process that died during a step. That step began in the state `from`. */
  async adopt(from: TreeState, sinceMs: number): Promise<void> {
    for (const name of await fs.readdir(this.objects.cwd)) {
      if (name.endsWith(".lock")) await fs.rm(join(this.objects.cwd, name));
    }
    await this.afterCommand();
    await this.scanner.adopt(from);
    this.known = { state: from, metadata: await loadMetadata(this.objects, from.metadata) };
    this.#adoptedSinceMs = sinceMs;
  }

  /** Resolves to all of this step's changes in the git folders. A `.git` that a step has replaced is not read. */
  async gitChanges({ listing }: WorkspaceScan, secrets: string[]): Promise<GitEntries> {
    const changes = this.isIntact ? await this.gitFolders.scan(listing.gitFolders, secrets, this.#adoptedSinceMs) : [];
    for (const [path, entry] of changes) this.#gitChanges.set(path, entry);
    return this.#gitChanges;
  }

  async recordBuilt(state: TreeState, scan: WorkspaceScan, metadata: Metadata): Promise<void> {
    this.known = { state, scan, metadata };
    this.ignoredChanges = new IgnoredChanges(this.path, scan, await this.scanner.tick());
  }

  async recordSaved(saved: Workspace["known"]): Promise<void> {
    this.known = saved;
    this.#gitChanges = new Map();
    await this.folder.removeNote();
  }

  async metadataOf(scan: WorkspaceScan, before = this.known?.metadata): Promise<Metadata> {
    if (this.known?.scan === scan) return this.known.metadata;
    return readMetadata(this.path, scan.listing, this.checkout, before);
  }

  /** Whether the workspace is exactly in this state, and still has all of its ignored files, such as the install's. */
  async matches(state: TreeState, secrets: string[]): Promise<boolean> {
    const { known } = this;
    if (!known?.scan || known.state.snapshot !== state.snapshot || !this.isIntact) return false;
    try {
      const scan = await this.scanner.scan(state.outputPaths);
      return (
        scan.files === state.files &&
        scan.outputs === state.outputs &&
        [...known.scan.listing.ignored.keys()].every((path) => scan.listing.seen.has(path)) &&
        isSameMetadata(known.metadata, await this.metadataOf(scan)) &&
        (await this.gitFolders.scan(scan.listing.gitFolders, secrets)).size === 0
      );
    } catch (error) {
      debug("workspace cannot be read", { path: this.path, error });
      return false;
    }
  }

  /**
   * Calls `save`, and once more if that fails. Before the second try, it frees space on a full disk, and otherwise
   * makes every file readable. Both change the workspace, so no step may use it afterwards.
   */
  async saveByForce<T>(outputPaths: readonly string[], save: () => Promise<T>): Promise<T> {
    try {
      return await save();
    } catch (error) {
      debug("saving a workspace is retried", { path: this.path, error });
      if (isDiskFull(this.folder.path)) await this.#freeSpace(outputPaths);
      else await run(["chmod", "-R", "u+rX", this.path], { timeoutMs: CHMOD_TIMEOUT_MS, maxSpillBytes: 0 });
      return await save().finally(() => this.#removePartialObjects());
    }
  }

  async #freeSpace(outputPaths: readonly string[]): Promise<void> {
    releaseReserve(dirname(dirname(this.folder.path)));
    const ignored = await this.scanner.ignoredPaths(outputPaths);
    const removals = ignored.map((path) => removeFolder(pathIn(this.path, path)));
    await bestEffort("remove a workspace's ignored files", removals);
    await this.#removePartialObjects();
  }

  async #removePartialObjects(): Promise<void> {
    const store = join(this.objects.cwd, "objects");
    for (const name of await fs.readdir(store, { recursive: true })) {
      if (/(^|\/)tmp_\w+$/.test(name)) await fs.rm(join(store, name), { force: true });
    }
  }
}
