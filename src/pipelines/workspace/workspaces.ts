import { HawserError, messageOf } from "../../core/errors.js";
import { warn } from "../../core/settings.js";
import { statusOf } from "../codes.js";
import { runAgentStep, runScript } from "../command.js";
import type { Context } from "../context.js";
import type { Job, Outcome, TreeState } from "../model.js";
import { unlessAborted } from "./snapshots.js";
import { firstState, missingOutputs, stateAfter, vanished } from "./state.js";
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
      this.#shared = workspace;
      return state;
    } catch (error) {
      const lost = !isCheckoutFailure(error) && !(await workspace.exists());
      await release(workspace);
      throw lost ? unlessAborted(error, "WORKSPACE_LOST", "The workspace vanished while it was being made") : error;
    }
  }

  /** `outcome` gets the state even of a step that fails, so that its work can be looked at. */
  async step(context: Context, { step, from, own }: Extract<Job, { kind: "step" }>, outcome: Outcome, first: boolean) {
    const workspace = (own ? undefined : await this.#reuse(from, first)) ?? (await rebuild(context, from));
    try {
      context.update({ phase: "run" });
      const place = { cwd: workspace.path, env: step.env, timeoutMs: step.timeoutMs };
      const work =
        "run" in step.work
          ? runScript(context, "step", step.work.run, place)
          : runAgentStep(context, step.work.agent, place);
      const failure = await work.then(
        () => undefined,
        (error: unknown) => error as Error,
      );
      if (context.signal.aborted && failure) throw failure;
      if (!(await workspace.exists())) throw vanished(workspace, failure);
      if (failure && !isVerdict(failure)) throw failure;

      outcome.state = await stateAfter(context, workspace, step, from).catch(async (error: unknown) => {
        if (!(await workspace.exists())) throw vanished(workspace, error);
        if (!failure)
          throw isCode(error, "SNAPSHOT_FAILED")
            ? error
            : unlessAborted(error, "SNAPSHOT_FAILED", "The workspace cannot be read");
        context.warn({ code: "SNAPSHOT_FAILED", message: messageOf(error) });
        return undefined;
      });
      if (failure) throw failure;
      const missing = await missingOutputs(workspace, step);
      if (missing.length > 0) context.warn({ code: "OUTPUT_MISSING", message: `There is no ${missing.join(", ")}.` });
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
    throw isCode(error, ...OWN_CAUSES)
      ? error
      : unlessAborted(error, "WORKSPACE_LOST", "The workspace could not be made again");
  }
  if (state.unsaved.length > 0) {
    const message = `This workspace is new, and lacks ignored files that earlier steps made: ${state.unsaved.join(", ")}. If it needs them, name them in outputs.`;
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

function isVerdict(error: unknown): boolean {
  return error instanceof HawserError && statusOf(error.code) === "failed";
}

/** Or a git that is not installed. */
function isCheckoutFailure(error: unknown): boolean {
  return isCode(error, "CHECKOUT_TRANSIENT", "CHECKOUT_PERMANENT", "COMMAND_NOT_FOUND");
}
