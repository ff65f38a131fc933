// A snapshot is a commit with the trees of a `TreeState` in it. It has no part of the repository's
// history, so any repository can be its store.

import { promises as fs } from "node:fs";
import { join } from "node:path";
import { backoff } from "../../core/backoff.js";
import { sleep } from "../../core/deadline.js";
import { HawserError, messageOf } from "../../core/errors.js";
import { newJobId } from "../../core/identity.js";
import { privateFolder } from "../../core/state.js";
import { FETCH } from "../../git/fetch.js";
import type { Git } from "../../git/git.js";
import { Remote } from "../../git/remote.js";
import { initBare } from "../../git/repository.js";
import { commitTree } from "../../git/save.js";
import type { Access } from "../access.js";
import { RUNS_FOLDER, runFolder } from "../log.js";
import type { TreeState } from "../model.js";

const PUSH_FLAGS = ["--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no"];
const TREES = ["base", "files", "outputs", "work", "found"] as const;
/** A step that has done its work is not run again for a store that was away for a moment. */
const PUSH_TRIES = 4;
const FIRST_PAUSE_MS = 1000;

export class Snapshots {
  readonly #access: Access;
  readonly #remote: Remote;
  readonly #home: string;
  readonly #runKey: string;
  /** `v1` is the version of the format. */
  readonly #refs: string;

  constructor(home: string, runKey: string, access: Access) {
    this.#access = access;
    this.#home = home;
    this.#runKey = runKey;
    this.#remote = access.store ?? new Remote(join(runFolder(home, runKey), "snapshots.git"));
    this.#refs = `refs/hawser/snapshots/v1/${runKey}`;
  }

  /** Resolves to the state with its snapshot, once the store has that. `git` is in a git folder with the trees. */
  async save(git: Git, state: TreeState, note: string): Promise<TreeState> {
    try {
      const entries = TREES.flatMap((name) => (state[name] ? [`040000 tree ${state[name]}\t${name}`] : []));
      const tree = await git.fed(entries).line("mktree", "-z");
      // With the one before as its parent, only the difference is sent.
      const snapshot = await commitTree(git, tree, state.snapshot ? [state.snapshot] : [], note);
      if (!this.#access.store) await this.#makeLocalStore(git, snapshot);
      await this.#push(git, `${snapshot}:${this.#refs}/${snapshot}`);
      return { ...state, snapshot };
    } catch (cause) {
      throw failureAs(cause, "SNAPSHOT_FAILED", "The snapshot could not be saved");
    }
  }

  async fetch(git: Git, snapshots: readonly string[]): Promise<void> {
    const refs = snapshots.map((snapshot) => `${this.#refs}/${snapshot}:refs/snapshots/${snapshot}`);
    await this.#remote
      .output(git, ...FETCH, "--no-tags", this.#remote.url, ...new Set(refs))
      .catch((cause: unknown) => {
        if (cause instanceof HawserError && cause.code === "CHECKOUT_TRANSIENT" && !this.#remote.isLocal) throw cause;
        const hint = this.#access.store ? "" : ", which only the machine that made it has,";
        throw failureAs(cause, "WORKSPACE_LOST", `The snapshot of the earlier steps' work${hint} cannot be had`);
      });
  }

  /** Fails as a checkout does, before any step's work depends on the store. */
  async probe(git: Git): Promise<void> {
    await this.#access.store?.output(git, "ls-remote", this.#remote.url, "HEAD");
  }

  /** The same, for the right to write there. `git` has the commit. */
  async probeWriting(git: Git, commit: string): Promise<void> {
    await this.#access.store?.output(
      git,
      "push",
      "--dry-run",
      ...PUSH_FLAGS,
      this.#remote.url,
      `${commit}:${this.#refs}/probe`,
    );
  }

  /** The local store goes with the run's folder. */
  async remove(git: Git): Promise<void> {
    const listed = await this.#access.store?.output(git, "ls-remote", this.#remote.url, `${this.#refs}/*`);
    const refs = listed?.match(/(?<=\t)\S+/g)?.filter((ref) => ref.startsWith(`${this.#refs}/`)) ?? [];
    if (refs.length > 0) await this.#push(git, ...refs.map((ref) => `:${ref}`));
  }

  async #push(git: Git, ...refs: string[]): Promise<void> {
    for (let tries = 1; ; tries++) {
      const end = await this.#remote.try(git, "push", ...PUSH_FLAGS, this.#remote.url, ...refs);
      if (end.code === 0) return;
      const failure = await this.#remote.failure(git, end);
      if (failure.code === "CHECKOUT_PERMANENT" || tries === PUSH_TRIES) throw failure;
      await sleep(backoff(tries, FIRST_PAUSE_MS, Infinity));
    }
  }

  /** Under another name first, because the steps of a group may all be here at once. */
  async #makeLocalStore(git: Git, oid: string): Promise<void> {
    const path = this.#remote.url;
    if ((await Promise.allSettled([fs.access(path)]))[0].status === "fulfilled") return;
    const draft = join(await privateFolder(this.#home, RUNS_FOLDER, this.#runKey), newJobId());
    await initBare(git, draft, oid);
    await fs.rename(draft, path).catch(() => fs.rm(draft, { recursive: true }));
  }
}

/** An abort stays an abort. */
export function failureAs(cause: unknown, code: HawserError["code"], what: string): HawserError {
  if (cause instanceof HawserError && cause.code === "ABORTED") return cause;
  return new HawserError(code, `${what}. ${messageOf(cause)}`, { cause });
}
