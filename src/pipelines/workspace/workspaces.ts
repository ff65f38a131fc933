import { HawserError, messageOf } from "../../core/errors.js";
import { warn } from "../../core/settings.js";
import { statusOf } from "../codes.js";
import type { Context } from "../context.js";
import type { Outcome, TreeState } from "../model.js";
import type { StepAttempt } from "../types.js";
import { failureAs } from "./snapshots.js";
import { firstState } from "./state.js";
import { runStep, type StepJob } from "./step.js";
import { Workspace } from "./workspace.js";

/** These are set where they arise. Anything else that goes wrong in a rebuild means that the workspace cannot be had. */
const OWN_CAUSES = ["CHECKOUT_TRANSIENT", "CHECKOUT_PERMANENT", "WORKSPACE_LOST", "WORKER_LOST", "STEP_STOPPED"];

/** The workspaces of one run in this process. An attempt takes one, and gives it back only if it passes. */
export class Workspaces implements AsyncDisposable {
  #shared: Workspace | undefined;

  async prepare(context: Context, commit: string): Promise<TreeState> {
    await this[Symbol.asyncDispose]();
    const workspace = await Workspace.make(context);
    try {
      const state = await firstState(context, workspace, commit, await workspace.build(context, commit));
      await context.snapshots.probeWriting(workspace.objects.with({ signal: context.signal }), commit);
      this.#shared = workspace;
      return state;
    } catch (error) {
      const lost = !isCheckoutFailure(error) && !(await workspace.exists());
      await release(workspace);
      throw lost ? failureAs(error, "WORKSPACE_LOST", "The workspace vanished while it was being made") : error;
    }
  }

  /** `outcome` gets the state even of a step that fails, so that its work can be looked at. */
  async step(context: Context, job: StepJob, outcome: Outcome, earlier: readonly StepAttempt[]): Promise<void> {
    const own = job.workspace === "own";
    const reused = own ? undefined : await this.#reuse(job.from, earlier.length === 0);
    const workspace = reused ?? (await rebuild(context, job.from));
    try {
      // A step that has failed with those files there owes its verdict to no loss.
      const byLoss = job.workspace === "shared" && !earlier.some(({ error }) => statusOf(error?.code) === "failed");
      const lacking = byLoss ? [...new Set([...(job.from.lacking ?? []), ...job.from.unsaved])] : undefined;
      const from = reused || own ? job.from : { ...job.from, unsaved: [], lacking };
      await runStep(context, workspace, { ...job, from }, outcome);
      if (!own) this.#shared = workspace;
    } finally {
      if (this.#shared !== workspace) await release(workspace);
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await release(this.#take());
  }

  /** A retry never reuses one: the attempt before it may have passed unheard, and changed ignored files. */
  async #reuse(state: TreeState, first: boolean): Promise<Workspace | undefined> {
    const workspace = this.#take();
    if (first && (await workspace?.holds(state))) return workspace;
    await release(workspace);
    return undefined;
  }

  #take(): Workspace | undefined {
    const workspace = this.#shared;
    this.#shared = undefined;
    return workspace;
  }
}

/** The install has passed once, so its failure now is no verdict. */
async function rebuild(context: Context, state: TreeState): Promise<Workspace> {
  const workspace = await Workspace.make(context);
  try {
    await workspace.build(context, state.commit, state);
    await workspace.restore(state);
  } catch (error) {
    await release(workspace);
    const changed = isCode(error, "INSTALL_FAILED") && state.work !== state.base;
    const doubt = changed ? ", and the earlier steps' changes may be why" : "";
    throw isCode(error, ...OWN_CAUSES)
      ? error
      : failureAs(error, "WORKSPACE_LOST", `The workspace could not be made again${doubt}`);
  }
  if (state.unsaved.length > 0) {
    const message = `This workspace is new, and lacks what earlier steps did to these ignored files: ${state.unsaved.join(", ")}. If that is needed, name them in outputs.`;
    context.warn({ code: "FILES_NOT_RESTORED", message });
  }
  return workspace;
}

async function release(workspace: Workspace | undefined): Promise<void> {
  try {
    await workspace?.[Symbol.asyncDispose]();
  } catch (error) {
    warn({ code: "CLEANUP_FAILED", message: `A workspace could not be removed: ${messageOf(error)}` });
  }
}

function isCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof HawserError && codes.includes(error.code);
}

/** Or a git that is not installed. */
function isCheckoutFailure(error: unknown): boolean {
  return isCode(error, "CHECKOUT_TRANSIENT", "CHECKOUT_PERMANENT", "COMMAND_NOT_FOUND");
}
