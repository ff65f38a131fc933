// Runs one attempt at a step, and saves its work however the attempt ends.
import { failureAs, HawserError, hasCode, messageOf } from "../../core/errors.js";
import { textOf } from "../../files/names.js";
import { writeBlob } from "../../git/trees.js";
import { statusOf } from "../codes.js";
import type { TaskContext } from "../context.js";
import type { StepAction, TaskOutput, TreeState } from "../model.js";
import { missingOutputs } from "./files/listing.js";
import { hasChanges, needsSnapshot, stateAfter } from "./state.js";
import { failureNote, runWork } from "./work.js";
import type { Workspace } from "./workspace.js";

const MAX_UNREADABLE_SHOWN = 5;

/** The part of the state after a step that is known before the step runs. */
interface StepStart extends Pick<TreeState, "outputPaths" | "found"> {
  from: TreeState;
  /** What the repair is told, if the step has failed and a repair follows. */
  note: string | undefined;
}

interface StepJob extends StepAction {
  /** Whether the step has failed with a verdict before, in an earlier attempt or round. */
  hasFailed: boolean;
}

export const isVerdict = (error: unknown): error is HawserError =>
  error instanceof HawserError && statusOf(error.code) === "failed";

/** `result` gets the state that the step left, even if it fails. The step's note stays until that state is saved. */
export async function runStep(context: TaskContext, workspace: Workspace, job: StepJob, result: TaskOutput) {
  const { step, from } = job;
  const { source, author, disks, signal } = context;
  const outputPaths = [...new Set([...from.outputPaths, ...step.outputs])];
  // The merge after a group must not count the install's files below new output paths as a step's change.
  const isFirst = job.workspace === "own" && !job.round;
  const before = isFirst && step.outputs.length > 0 ? await workspace.scanner.scan(outputPaths) : from;
  let found = before.outputs === from.outputs ? undefined : before.outputs;
  if (job.round) found = from.found;
  const sandbox = workspace.sandboxFor(step.sandbox);
  const version = workspace.isSandboxed ? 2 : 1;
  await workspace.folder.writeNote({ version, source, author, from, outputPaths, checkout: workspace.checkout });

  context.update({ phase: "run" });
  // A repair gets only the step's own output, and not that of the install before it.
  const outputFrom = context.log.totalBytes;
  let failure: unknown;
  try {
    await runWork(context, workspace, job, sandbox);
  } catch (error) {
    failure = isVerdict(error) ? withLostFiles(job, error) : error;
  }
  await (failure ? disks.checkByWriting() : disks.check());

  const wasIntact = workspace.isIntact;
  const note =
    job.onFailure === "repair" && isVerdict(failure)
      ? failureNote(step, failure, context.log.tailFrom(outputFrom))
      : undefined;
  const { state, saveError } = await saveStep(context, workspace, { from, outputPaths, found, note }, !failure);
  // A save by force may have changed the workspace, so no later task may reuse it.
  if (saveError) workspace.known = undefined;
  result.state = state;
  const error = failure ?? saveError;
  if (error && signal.aborted) throw error;
  if (hasCode(failure, "LIMIT_EXCEEDED", "SANDBOX_UNAVAILABLE")) throw failure;
  if (!wasIntact || !workspace.isIntact) throw workspace.lostError(failure);
  if (error) throw error;
  const listing = workspace.known?.scan?.listing;
  const missing = listing && !job.isRepair ? missingOutputs(listing, step.outputs) : [];
  const message = `No file matches these outputs of the step: ${missing.join(", ")}.`;
  if (missing.length > 0) context.warn({ code: "OUTPUT_MISSING", message });
}

/** A step that has failed before keeps its verdict, but its repair and the user still learn of the loss. */
function withLostFiles({ workspace, from, hasFailed, isRepair }: StepJob, failure: HawserError): HawserError {
  if (workspace === "own" || isRepair || !from.lacking?.length || failure.code === "LIMIT_EXCEEDED") return failure;
  const message = `${failure.message} The code may not be at fault, because these ignored files were lost with an earlier workspace: ${from.lacking.join(", ")}. List the files that later steps need in outputs, and start a new run.`;
  return new HawserError(hasFailed ? failure.code : "FILES_NOT_RESTORED", message, { cause: failure });
}

/** `state` is set if any store has the work. `saveError` is set if the run's own store lacks it. */
async function saveStep(context: TaskContext, workspace: Workspace, start: StepStart, hasPassed: boolean) {
  const { snapshots, signal } = context;
  const { objects } = workspace;
  const saveWith = (store: (state: TreeState) => Promise<void>) => takeSnapshot(context, workspace, start, store);
  let saveError: unknown;
  if (hasPassed || !signal.aborted) {
    try {
      return { state: await saveWith((state) => snapshots.store(objects.with({ signal }), state)) };
    } catch (error) {
      await context.disks.checkByWriting();
      const isFromStore = hasCode(error, "SNAPSHOT_FAILED");
      saveError = isFromStore ? error : failureAs(error, "SNAPSHOT_FAILED", "The workspace cannot be read");
    }
  }
  const store = (state: TreeState) =>
    signal.aborted ? snapshots.storeAnywhere(objects, state) : snapshots.storeLocally(objects, state);
  try {
    const state = await workspace.saveByForce(start.outputPaths, () => saveWith(store));
    const message = `${messageOf(saveError)} The step's work is saved on this machine.`;
    if (saveError && !hasPassed && !signal.aborted) context.warn({ code: "SNAPSHOT_FAILED", message });
    return { state, saveError };
  } catch (error) {
    const message = `The step's work could not be saved, so it stays in ${workspace.path} until the run is pruned. ${messageOf(error)}`;
    if (workspace.hasFiles) context.warn({ code: "WORK_NOT_SAVED", message });
    return { saveError };
  }
}

async function takeSnapshot(
  context: TaskContext,
  workspace: Workspace,
  { from, outputPaths, found, note }: StepStart,
  store: (state: TreeState) => Promise<void>,
): Promise<TreeState | undefined> {
  if (!workspace.hasFiles) return undefined;
  await workspace.afterCommand();
  const after = await stateAfter(workspace, from, outputPaths, context.access.secrets);
  let state: TreeState = { ...after.state, found };
  if (note) state.failure = await writeBlob(workspace.objects, note);
  if (needsSnapshot(from, state)) {
    context.update({ phase: "snapshot" });
    state = await context.snapshots.make(workspace.objects, state, context.author, hasChanges(from, state));
    await store(state);
  }
  const reported = new Set(workspace.known?.scan?.listing.unreadable);
  const unreadable = after.scan.listing.unreadable.filter((path) => !reported.has(path)).slice(0, MAX_UNREADABLE_SHOWN);
  const message = `These paths are not saved, because this user may not read them: ${unreadable.map(textOf).join(", ")}.`;
  if (unreadable.length > 0) context.warn({ code: "WORK_NOT_SAVED", message });
  await workspace.recordSaved({ ...after, state });
  return state;
}
