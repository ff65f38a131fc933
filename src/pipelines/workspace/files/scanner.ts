// Reads a workspace's files into git trees. The scanner has its own git folder and indexes, so nothing that a step does
// with git can hide a change, and an unchanged file costs one `lstat`.
import { join } from "node:path";
import { HawserError } from "../../../core/errors.js";
import type { ByteString } from "../../../files/names.js";
import { nextTick } from "../../../files/walk.js";
import { ALLOW_ANY_NAME, type Git, NO_USER_CONFIG } from "../../../git/git.js";
import { disableAttributes } from "../../../git/save.js";
import { IndexedTree } from "./indexed-tree.js";
import { isUntouched, type Listing, listWorkspace } from "./listing.js";
import { OutputPatterns } from "./outputs.js";

/** Restoring a `.gitignore` can uncover files that the install made, which takes another round. */
const RESTORE_ROUNDS = 4;

interface ScannedTrees {
  files: string;
  outputs: string;
}

export interface WorkspaceScan extends ScannedTrees {
  listing: Listing;
  outputPaths: readonly string[];
}

export const notRestored = () => new HawserError("WORKSPACE_LOST", "The restored files differ from the snapshot.");

export class Scanner {
  readonly #git: Git;
  readonly #gitDir: string;
  readonly #trees: Record<keyof ScannedTrees, IndexedTree>;
  #last: WorkspaceScan | undefined;

  /** `git` runs in the workspace, and `gitDir` is the scanner's own git folder. */
  constructor(git: Git, gitDir: string) {
    this.#gitDir = gitDir;
    const env = { ...NO_USER_CONFIG, GIT_DIR: gitDir, GIT_WORK_TREE: git.cwd };
    this.#git = git.with({ env, config: ALLOW_ANY_NAME });
    const outputs = this.#git.with({ env: { GIT_INDEX_FILE: join(gitDir, "outputs") } });
    this.#trees = { files: new IndexedTree(this.#git), outputs: new IndexedTree(outputs) };
  }

  /** Writes `tree` into the empty workspace. `adjust` may then change times and modes, but not contents. */
  async checkOut(tree: string, adjust: (listing: Listing) => Promise<void>): Promise<void> {
    await this.#git.output("read-tree", "--reset", "-u", tree);
    await this.#trees.files.load(tree);
    // From here on, git reads files byte for byte, so that new line endings count as a change.
    await disableAttributes(this.#gitDir);
    await adjust(await this.#list([], []));
    const mayBeConverted = [...this.#trees.files.paths].some((path) => path.endsWith(".gitattributes"));
    if (!mayBeConverted) await this.trustContents([]);
  }

  /** Takes over a workspace that another process made. The next scan reads every file. */
  async adopt(trees: ScannedTrees): Promise<void> {
    await this.#trees.files.load(trees.files);
    await this.#trees.outputs.load(trees.outputs);
  }

  /** `tracked` lists the ignored files that are saved because a repository in the workspace tracks them. */
  async scan(outputPaths: readonly string[], tracked: readonly ByteString[] = []): Promise<WorkspaceScan> {
    const last = this.#last;
    const sameRules = tracked.length === 0 && last?.outputPaths.join("\0") === outputPaths.join("\0");
    if (last && sameRules && (await isUntouched(this.#git.cwd, last.listing))) return last;
    this.#last = undefined;
    await this.tick();
    const listing = await this.#list(outputPaths, tracked);
    const files = await this.#trees.files.update(listing.files);
    const outputs = await this.#trees.outputs.update(listing.outputs);
    this.#last = { files, outputs, listing, outputPaths };
    return this.#last;
  }

  /** Gives the workspace exactly these files and outputs. */
  async restore(wanted: ScannedTrees, outputPaths: readonly string[]): Promise<void> {
    for (let round = 0; round < RESTORE_ROUNDS; round++) {
      const scan = await this.scan(outputPaths);
      const wrong = (["files", "outputs"] as const).find((name) => scan[name] !== wanted[name]);
      if (!wrong) return;
      this.#last = undefined;
      await this.#trees[wrong].change(scan[wrong], wanted[wrong]);
    }
    throw notRestored();
  }

  /** Keeps the next scan from reading files again after hawser has changed only their times and modes. */
  async trustContents(outputPaths: readonly string[]): Promise<void> {
    await this.tick();
    const listing = await this.#list(outputPaths, []);
    this.#trees.files.trust(listing.files);
    this.#trees.outputs.trust(listing.outputs);
    this.#last = undefined;
  }

  /** Lists the topmost paths that no snapshot would have. It writes nothing, so it works on a full disk. */
  async ignoredPaths(outputPaths: readonly string[]): Promise<ByteString[]> {
    const { ignored, unreadable } = await this.#list(outputPaths, []);
    return [...ignored.keys()].filter((path) => !unreadable.includes(path));
  }

  /** Resolves to the file system's time, which is later than that of every write so far. */
  tick(): Promise<number> {
    return nextTick(join(this.#gitDir, "clock"));
  }

  /** Resolves to those of these paths that a `.gitignore` covers. */
  async findIgnored(paths: readonly ByteString[]): Promise<Set<ByteString>> {
    if (paths.length === 0) return new Set();
    // The prefix "./" keeps git from reading the start of a name as pathspec magic.
    const asked = new Map(paths.map((path) => [`./${path.replace(/\/$/, "")}`, path]));
    const found = await this.#git.withFields([...asked.keys()]).matches("check-ignore", "-z", "--no-index", "--stdin");
    return new Set(found.flatMap((path) => asked.get(path) ?? []));
  }

  #list(outputPaths: readonly string[], tracked: readonly ByteString[]): Promise<Listing> {
    return listWorkspace(this.#git.cwd, {
      tracked: new Set([...this.#trees.files.paths, ...tracked]),
      outputs: new OutputPatterns(outputPaths),
      findIgnored: (paths) => this.findIgnored(paths),
    });
  }
}
