import { HawserError, messageOf } from "../../core/errors.js";
import { statusOf } from "../codes.js";
import { runAgentStep, runScript } from "../command.js";
import type { Context } from "../context.js";
import type { Job, Outcome } from "../model.js";
import { failureAs } from "./snapshots.js";
import { missingOutputs, outputPathsOf, stateAfter, vanished } from "./state.js";
import type { Workspace } from "./workspace.js";

export type StepJob = Extract<Job, { kind: "step" }>;

/** Runs a step in a workspace that is as it should be. Its failure is a verdict only if nothing else explains it. */
export async function runStep(context: Context, workspace: Workspace, job: StepJob, outcome: Outcome): Promise<void> {
  const { step, from } = job;
  if (job.workspace === "own" && step.outputs.length > 0) await workspace.scan(outputPathsOf(step, from));
  context.update({ phase: "run" });
  const place = { cwd: workspace.path, env: step.env, timeoutMs: step.timeoutMs };
  const { work } = step;
  const running =
    "run" in work ? runScript(context, "step", work.run, place) : runAgentStep(context, work.agent, place);
  const failure = await running.then(
    () => undefined,
    (error: unknown) => error as Error,
  );
  if (context.signal.aborted && failure) throw failure;
  if (!(await workspace.exists())) throw vanished(workspace, failure);
  if (failure && !(failure instanceof HawserError && statusOf(failure.code) === "failed")) throw failure;

  try {
    outcome.state = await stateAfter(context, workspace, step, from);
  } catch (error) {
    if (!(await workspace.exists())) throw vanished(workspace, error);
    if (failure) context.warn({ code: "SNAPSHOT_FAILED", message: messageOf(error) });
    else if (error instanceof HawserError && error.code === "SNAPSHOT_FAILED") throw error;
    else throw failureAs(error, "SNAPSHOT_FAILED", "The workspace cannot be read");
  }
  if (failure && job.workspace !== "own" && from.lacking?.length) {
    const message = `${failure.message} That is no verdict, because it may have needed what went with a lost workspace: ${from.lacking.join(", ")}. Name what later steps need in outputs, and start a new run.`;
    throw new HawserError("FILES_NOT_RESTORED", message, { cause: failure });
  }
  if (failure) throw failure;
  const missing = await missingOutputs(workspace, step);
  if (missing.length > 0) context.warn({ code: "OUTPUT_MISSING", message: `There is no ${missing.join(", ")}.` });
}
