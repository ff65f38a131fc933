// A snapshot is a commit that holds a `TreeState` and its trees. It has no part of the repository's history, so any
// repository can store it.
import { existsSync, promises as fs } from "node:fs";
import { join } from "node:path";
import { sleep } from "../../core/async.js";
import { backoff } from "../../core/backoff.js";
import { debug } from "../../core/debug.js";
import { failureAs, hasCode } from "../../core/errors.js";
import { newJobId } from "../../core/identity.js";
import { removeFolder } from "../../core/remove.js";
import { bestEffort } from "../../core/settle.js";
import { FETCH } from "../../git/fetch.js";
import type { Git } from "../../git/git.js";
import { GitRemote } from "../../git/remote.js";
import { initBare } from "../../git/repository.js";
import { commitTree } from "../../git/save.js";
import { writeBlob } from "../../git/trees.js";
import type { GitAccess } from "../access.js";
import type { AttemptKey, TreeState } from "../model.js";
import { makeRunFolder, runFolder, taskDigest } from "../run-folder.js";

const PUSH_FLAGS = ["--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no"];
/** A push is retried, so that a short outage of the store does not cost a finished step. */
const PUSH_TRIES = 4;
const FIRST_PAUSE_MS = 1000;
/** How long a cancellation waits for a shared store to take the step's work. */
const QUICK_PUSH_MS = 15_000;

/** The file `state.json` in a snapshot. It makes the snapshot usable even if no record of the run names it. */
export interface SnapshotInfo {
  state: TreeState;
  attempt: number;
  /** Whether the attempt changed files, outputs or git state. */
  changed: boolean;
}

const refspecOf = ({ snapshot, ref }: TreeState): string => `${snapshot}:${ref}`;

/** One run's snapshots. The run's store is the shared one that the pipeline names, or else the local one. */
export class Snapshots {
  readonly #access: GitAccess;
  readonly #local: GitRemote;
  readonly #home: string;
  readonly #runKey: string;

  constructor(home: string, runKey: string, access: GitAccess) {
    this.#access = access;
    this.#home = home;
    this.#runKey = runKey;
    this.#local = new GitRemote(join(runFolder(home, runKey), "snapshots.git"));
  }

  /** Makes the snapshot in `objects`, which has the state's trees. Resolves to the state that names the snapshot. */
  async make(objects: Git, state: TreeState, { task, attempt }: AttemptKey, changed: boolean): Promise<TreeState> {
    const { base, files, work, outputs, found, git, metadata, failure } = state;
    // A checkout gives the pinned commit's files, so a snapshot that changes none of them leaves them out.
    const isUnchanged = files === base && work === base;
    const trees = isUnchanged ? { outputs, found, git } : { base, files, work, outputs, found, git };
    const info: SnapshotInfo = { state: { ...state, version: 2, snapshot: null, ref: undefined }, attempt, changed };
    const blobs = { metadata, failure, "state.json": await writeBlob(objects, JSON.stringify(info)) };
    const entries = [
      ...Object.entries(trees).flatMap(([name, oid]) => (oid ? `040000 tree ${oid}\t${name}` : [])),
      ...Object.entries(blobs).flatMap(([name, oid]) => (oid ? `100644 blob ${oid}\t${name}` : [])),
    ];
    const tree = await objects.withFields(entries).line("mktree", "-z");
    // The previous snapshot is the parent, so that a push sends only the difference.
    const snapshot = await commitTree(objects, tree, state.snapshot ? [state.snapshot] : [], `After ${task}`);
    return { ...info.state, snapshot, ref: `${this.#refPrefix(2)}/${taskDigest(task)}/${attempt}/${snapshot}` };
  }

  async store(objects: Git, state: TreeState): Promise<void> {
    try {
      if (this.#access.store) await this.#push(this.#access.store, objects, PUSH_TRIES, refspecOf(state));
      else await this.storeLocally(objects, state);
    } catch (cause) {
      // A run that has changed nothing continues even if the state folder cannot be written.
      if (state.dispensable && !this.#access.store) return;
      throw failureAs(cause, "SNAPSHOT_FAILED", "The snapshot could not be saved");
    }
  }

  /** Stores interrupted work. A shared store gets one short try, and otherwise the local store keeps the snapshot. */
  async storeAnywhere(objects: Git, state: TreeState): Promise<void> {
    const signal = AbortSignal.timeout(QUICK_PUSH_MS);
    const shared = this.#access.withSignal(signal).store;
    const pushing = shared && this.#push(shared, objects.with({ signal }), 1, refspecOf(state));
    if (!pushing || !(await bestEffort("push interrupted work", pushing))) await this.storeLocally(objects, state);
  }

  async storeLocally(objects: Git, state: TreeState): Promise<void> {
    if (!existsSync(this.#local.url)) await this.#makeLocalStore(objects, state.commit);
    await this.#push(this.#local, objects, 1, refspecOf(state));
  }

  async fetch(objects: Git, states: readonly TreeState[]): Promise<void> {
    const refspecs = states.flatMap(({ snapshot, ref = `${this.#refPrefix(1)}/${snapshot}` }) =>
      snapshot ? `${ref}:refs/snapshots/${snapshot}` : [],
    );
    if (refspecs.length === 0) return;
    const store = this.#access.store ?? this.#local;
    const fetchFrom = ({ url }: GitRemote) => [...FETCH, "--no-tags", url, ...new Set(refspecs)];
    const mayHaveLocalCopy = store !== this.#local && existsSync(this.#local.url);
    if (mayHaveLocalCopy && (await this.#local.try(objects, ...fetchFrom(this.#local))).code === 0) return;
    await store.output(objects, ...fetchFrom(store)).catch((cause: unknown) => {
      if (hasCode(cause, "CHECKOUT_TRANSIENT") && !store.isLocal) throw cause;
      const hint = this.#access.store ? "" : ". Only the machine that made the snapshot has it";
      throw failureAs(cause, "WORKSPACE_LOST", `The snapshot of the earlier steps' work cannot be fetched${hint}`);
    });
  }

  /** Fetches the snapshots of all of a task's attempts. The latest attempt comes first. */
  async fetchAllOf(objects: Git, task: string): Promise<SnapshotInfo[]> {
    const refs = `${this.#refPrefix(2)}/${taskDigest(task)}`;
    for (const store of [existsSync(this.#local.url) ? this.#local : undefined, this.#access.store]) {
      await store?.output(objects, ...FETCH, "--no-tags", store.url, `${refs}/*:${refs}/*`);
    }
    const all: SnapshotInfo[] = [];
    for (const line of await objects.lines("for-each-ref", refs)) {
      const [snapshot = "", , ref] = line.split(/\s/);
      const info = JSON.parse(await objects.line("cat-file", "blob", `${snapshot}:state.json`)) as SnapshotInfo;
      all.push({ ...info, state: { ...info.state, snapshot, ref } });
    }
    return all.sort((a, b) => b.attempt - a.attempt);
  }

  /** Checks a shared store before any step's work depends on it. It fails with the codes of a checkout. */
  async checkReadable(git: Git): Promise<void> {
    const { store } = this.#access;
    await store?.output(git, "ls-remote", store.url, "HEAD");
  }

  /** Checks the right to push to a shared store. `git` must have `commit`. */
  async checkWritable(git: Git, commit: string): Promise<void> {
    const { store } = this.#access;
    await store?.output(git, "push", "--dry-run", ...PUSH_FLAGS, store.url, `${commit}:${this.#refPrefix(2)}/probe`);
  }

  /** Removes the run's snapshots from a shared store. The local store is removed with the run's folder. */
  async remove(git: Git): Promise<void> {
    const { store } = this.#access;
    if (!store) return;
    const prefixes = [`${this.#refPrefix(1)}/`, `${this.#refPrefix(2)}/`];
    const listed = await store.output(git, "ls-remote", store.url, ...prefixes.map((prefix) => `${prefix}*`));
    const refs = listed.match(/(?<=\t)\S+/g)?.filter((ref) => prefixes.some((prefix) => ref.startsWith(prefix))) ?? [];
    if (refs.length > 0) await this.#push(store, git, PUSH_TRIES, ...refs.map((ref) => `:${ref}`));
  }

  #refPrefix(version: 1 | 2): string {
    return `refs/hawser/snapshots/v${version}/${this.#runKey}`;
  }

  async #push(store: GitRemote, git: Git, maxTries: number, ...refspecs: string[]): Promise<void> {
    for (let tries = 1; ; tries++) {
      const result = await store.try(git, "push", ...PUSH_FLAGS, store.url, ...refspecs);
      if (result.code === 0) return;
      const error = await store.errorFor(git, result);
      debug("snapshot push failed", { runKey: this.#runKey, tries, maxTries, error });
      if (error.code === "CHECKOUT_PERMANENT" || tries === maxTries) throw error;
      await sleep(backoff(tries, FIRST_PAUSE_MS, Infinity));
    }
  }

  /** The steps of a group may all get here at once. Each step makes a store under a temporary name, and one rename wins. */
  async #makeLocalStore(git: Git, oid: string): Promise<void> {
    const draft = join(await makeRunFolder(this.#home, this.#runKey), newJobId());
    try {
      await initBare(git, draft, oid);
      await bestEffort("move a new snapshot store into place", fs.rename(draft, this.#local.url));
    } finally {
      await removeFolder(draft);
    }
  }
}
