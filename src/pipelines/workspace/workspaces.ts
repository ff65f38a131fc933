import { promises as fs } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { debug } from "../../core/debug.js";
import { failureAs, hasCode } from "../../core/errors.js";
import { bestEffort } from "../../core/settle.js";
import { strictestSandbox } from "../../git/sandbox/strictest.js";
import { RescueGuardian } from "../../process/rescue-guardian.js";
import { type TempFolder, tempFolder } from "../../process/temp-folder.js";
import { statusOf } from "../codes.js";
import type { TaskContext } from "../context.js";
import type { CheckoutDefaults, StepAction, TaskOutput, TreeState } from "../model.js";
import { stepNameOf } from "../rounds.js";
import { taskDigest } from "../run-folder.js";
import type { StepAttempt } from "../types.js";
import { buildFirst, type InstallOn, rebuild } from "./build.js";
import { NOBODY, WorkspaceFolder } from "./folder.js";
import { rescueWorkspaces } from "./rescue.js";
import { isVerdict, runStep } from "./step.js";
import { Workspace } from "./workspace.js";

const CHECKOUT_CODES = ["CHECKOUT_TRANSIENT", "CHECKOUT_PERMANENT"] as const;
const MACHINE_CODES = ["WORKSPACE_LOST", "WORKER_LOST", "STEP_STOPPED", "MACHINE_FAULT"] as const;
/** A retry would meet the same sandbox and the same limits. */
const CONFINEMENT_CODES = ["SANDBOX_UNAVAILABLE", "LIMIT_EXCEEDED", "INVALID_OPTION"] as const;

/** The shared workspace is kept under this name, which no step has. */
const SHARED = "";

/** The workspaces of one run in this process. A workspace is kept only if a later task continues in it. */
export class Workspaces implements AsyncDisposable {
  /** The shared workspace, and by its name that of each step of a group which is between two of its tasks. */
  readonly #kept = new Map<string, Workspace>();
  #guardian: RescueGuardian | undefined;
  /** The guardian then stays, and removes the workspace when this process ends. */
  #hasFailedRemoval = false;
  /** This folder holds the workspaces if the state folder cannot be written. */
  #fallback: Promise<TempFolder> | undefined;

  async prepare(context: TaskContext, commit: string): Promise<TreeState> {
    await this.#release(this.#take(SHARED));
    const workspace = await this.#make(context, "shared");
    try {
      const state = await buildFirst(context, workspace, commit);
      await context.snapshots.checkWritable(workspace.objects.with({ signal: context.signal }), commit);
      this.#kept.set(SHARED, workspace);
      return state;
    } catch (error) {
      await context.disks.checkByWriting();
      // `COMMAND_NOT_FOUND` means that git is not installed.
      const isLost =
        !hasCode(error, ...CHECKOUT_CODES, ...CONFINEMENT_CODES, "COMMAND_NOT_FOUND") && !workspace.isIntact;
      await this.#release(workspace);
      throw isLost ? failureAs(error, "WORKSPACE_LOST", "The workspace vanished while it was being built") : error;
    }
  }

  async step(context: TaskContext, job: StepAction, result: TaskOutput, earlier: readonly StepAttempt[]) {
    const isShared = job.workspace !== "own";
    const key = isShared ? SHARED : job.step.name;
    const reused = await this.#reuse(context, key, job.from, earlier.length > (job.inherited ?? 0));
    debug("step gets a workspace", { step: job.step.name, kind: job.workspace, reused: reused !== undefined });
    const workspace = reused ?? (await this.#rebuild(context, job));
    try {
      // Even a reused workspace lacks the changes that the steps of a group made to ignored files.
      const missing = job.from.unsaved.filter((path) => !reused?.known?.state.unsaved.includes(path));
      const message = `This workspace lacks what earlier steps did to these ignored files: ${missing.join(", ")}. If later steps need the files, list them in outputs.`;
      if (missing.length > 0) context.warn({ code: "FILES_NOT_RESTORED", message });
      let from = reused ? job.from : (workspace.known?.state ?? job.from);
      if (isShared) from = { ...from, unsaved: [], lacking: reused ? from.lacking : lostFiles(job) };
      const hasFailed = job.round !== undefined || earlier.some(({ error }) => statusOf(error?.code) === "failed");
      await runStep(context, workspace, { ...job, from, hasFailed }, result);
      if (isShared || job.isRepair) this.#kept.set(key, workspace);
    } catch (error) {
      if (job.onFailure && isVerdict(error) && workspace.known && result.state) this.#kept.set(key, workspace);
      throw error;
    } finally {
      if (this.#kept.get(key) !== workspace) await this.#release(workspace);
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const [guardian, fallback] = [this.#guardian, this.#fallback];
    this.#guardian = this.#fallback = undefined;
    for (const key of [...this.#kept.keys()]) await this.#release(this.#take(key));
    const removing = fallback?.then((folder) => folder[Symbol.asyncDispose]());
    const dismissing = this.#hasFailedRemoval ? undefined : guardian?.[Symbol.asyncDispose]();
    await bestEffort("clean up after a run's workspaces", [dismissing, removing]);
  }

  /** A retry reuses no workspace. The previous attempt may have changed ignored files, and then lost its result. */
  async #reuse(
    { access }: TaskContext,
    key: string,
    state: TreeState,
    isRetry: boolean,
  ): Promise<Workspace | undefined> {
    const workspace = this.#take(key);
    if (!isRetry && (await workspace?.matches(state, access.secrets))) return workspace;
    await this.#release(workspace);
    return undefined;
  }

  /**
   * The install first sees the earlier steps' changes, so that it gets any dependency that they added. Some installs
   * refuse a changed tree, as `git-crypt unlock` does. Those then run on the pinned commit, as they did the first time.
   */
  async #rebuild(context: TaskContext, job: StepAction, installOn = firstInstallOn(context)): Promise<Workspace> {
    const { from } = job;
    const workspace = await this.#make(context, job.workspace, from.checkout);
    try {
      await rebuild(context, workspace, from, installOn);
      return workspace;
    } catch (error) {
      await context.disks.checkByWriting();
      await this.#release(workspace);
      if (hasCode(error, "INSTALL_FAILED") && installOn === "work" && from.work !== from.base) {
        context.log.notice("The install failed with the earlier steps' changes, so it runs again without them.");
        return this.#rebuild(context, job, "base");
      }
      if (hasCode(error, ...CHECKOUT_CODES, ...MACHINE_CODES, ...CONFINEMENT_CODES)) throw error;
      // This includes a failed install. The install has passed once, so the code under test is not at fault.
      throw failureAs(error, "WORKSPACE_LOST", "The workspace could not be rebuilt");
    }
  }

  /** The shared workspace has the same path each time, so that the files which hold that path stay valid. */
  async #make(context: TaskContext, kind: StepAction["workspace"], checkout?: CheckoutDefaults): Promise<Workspace> {
    const { home, source, author, access } = context;
    const { runKey } = source;
    this.#guardian ??= new RescueGuardian(home, "rescue", runKey);
    // The rescue frees the name that a dead owner's workspace has. `hawser reconcile` reports a rescue that fails.
    if (kind !== "own") await bestEffort("rescue a run's old workspaces", rescueWorkspaces(home, { runKey }));
    const name = kind === "own" ? `${runKey}.${taskDigest(stepNameOf(author.task))}` : runKey;
    const folder = await WorkspaceFolder.make(home, name).catch(async (error: unknown) => {
      debug("workspace falls back to a temporary folder", { runKey, error });
      this.#fallback ??= tempFolder("workspaces");
      return WorkspaceFolder.make((await this.#fallback).path, name);
    });
    return new Workspace(folder, access, source, checkout ?? (await checkoutDefaultsIn(folder)));
  }

  async #release(workspace: Workspace | undefined): Promise<void> {
    if (workspace && !(await bestEffort("remove a workspace", removeUnlessUnsaved(workspace), "CLEANUP_FAILED")))
      this.#hasFailedRemoval = true;
  }

  #take(key: string): Workspace | undefined {
    const workspace = this.#kept.get(key);
    this.#kept.delete(key);
    return workspace;
  }
}

/** An install that has more rights than a step must not run what that step wrote, such as a script in `package.json`. */
function firstInstallOn({ source }: TaskContext): InstallOn {
  return source.gitSandbox && !isDeepStrictEqual(source.gitSandbox, strictestSandbox([source.sandbox]))
    ? "base"
    : "work";
}

/** Returns the ignored files whose loss could explain a failure of this step, or of a later one, in a rebuilt workspace. */
function lostFiles({ workspace, from }: StepAction): string[] | undefined {
  return workspace === "shared" ? [...new Set([...(from.lacking ?? []), ...from.unsaved])] : undefined;
}

/** Finds the umask by making a folder. Node can read the umask only by setting it, which races with other threads. */
async function checkoutDefaultsIn({ path }: WorkspaceFolder): Promise<CheckoutDefaults> {
  const probe = join(path, "umask");
  await fs.mkdir(probe);
  const { mode } = await fs.stat(probe);
  await fs.rmdir(probe);
  return { time: Math.floor(Date.now() / 1000), umask: 0o777 & ~mode };
}

async function removeUnlessUnsaved({ folder, hasFiles }: Workspace): Promise<void> {
  const isUnsaved = hasFiles && folder.hasNote;
  debug("workspace released", { path: folder.path, kept: isUnsaved });
  await (isUnsaved ? folder.handTo(NOBODY) : folder.remove());
}
