import { traced } from "../core/diagnostics.js";
import { hasCode } from "../core/errors.js";
import { lazyImport } from "../core/load.js";
import * as is from "../core/rules.js";
import { stateFolder } from "../core/state.js";
import { checked, checkNames } from "../core/validate.js";
import { whileOwning } from "../ledger/owners.js";
import { cancelEmbedded, takeRun } from "./embedded/control.js";
import { runEmbedded } from "./embedded/engine.js";
import { RunNotifier } from "./events.js";
import type { RunPlan } from "./model.js";
import { runOf } from "./report.js";
import { connect, RunHandle } from "./run-handle.js";
import { RunStore } from "./store.js";
import { checkBeforeStart, Follower, warningsFor } from "./temporal/follow.js";
import { retryOnTemporal } from "./temporal/retry.js";
import type { Pipeline, ResumePipelineOptions, Run, RunPipelineOptions, TemporalOptions, Where } from "./types.js";

const loadPlanner = lazyImport(() => import("./definition/plan.js"), "the planner", "ENGINE_UNAVAILABLE");
const WATCH_OPTIONS = ["temporal", "signal", "onEvent"];

/**
 * Runs a pipeline, given as a definition or as the path of its file. Resolves however the run ends, and rejects only if
 * the run could not be started or followed.
 */
export async function runPipeline(pipeline: Pipeline | string, options: RunPipelineOptions = {}): Promise<Run> {
  checkNames("option", options, ["id", "inputs", ...WATCH_OPTIONS]);
  await using _owning = whileOwning();
  const events = new RunNotifier(options);
  return await events.run(async () => {
    const plan = await (await loadPlanner()).planRun(pipeline, options.id, options.inputs);
    const store = await RunStore.open(stateFolder());
    const { temporal } = options;
    const describe = () => ({ id: plan.id, repo: plan.source.repo });
    if (temporal) return traced("pipeline", describe, () => runOnTemporal(temporal, plan, store, events));
    return await runEmbedded(store, await store.add(plan, null), events);
  });
}

/**
 * Continues a run that neither passed nor failed, and repeats no finished step. A run on Temporal is only followed.
 * With `retryFailed`, any run that did not pass continues from the step that stopped it, on either engine.
 */
export async function resumePipeline(id: string, options: ResumePipelineOptions = {}): Promise<Run> {
  checkNames("option", options, ["retryFailed", ...WATCH_OPTIONS]);
  const retryFailed = checked("retryFailed", options.retryFailed ?? false, is.boolean);
  await using _owning = whileOwning();
  const events = new RunNotifier(options);
  return await events.run(async () => {
    await using handle = await RunHandle.open(id, options);
    if (retryFailed && handle.temporal) return runOf(await retryOnTemporal(id, handle.temporal, events));
    if (handle.needsServer || !handle.local) return runOf(await handle.follow(events));
    const { store, run } = handle.local;
    const hasVerdict = run.state === "passed" || (run.state === "failed" && !retryFailed);
    if (run.temporal || hasVerdict) return runOf(await handle.read());
    return await runEmbedded(store, await takeRun(store, run), events, retryFailed);
  });
}

/** Cancels a run, and resolves once its steps' processes are gone. A run that has already ended stays as it is. */
export async function cancelRun(id: string, options: Where = {}): Promise<Run> {
  checkNames("option", options, ["temporal"]);
  await using _owning = whileOwning();
  await using handle = await RunHandle.open(id, options);
  if (handle.needsServer) return runOf(await handle.follow(new RunNotifier({ signal: AbortSignal.abort() })));
  if (handle.local && !handle.temporal) await cancelEmbedded(handle.local.store, id);
  return runOf(await handle.read());
}

async function runOnTemporal(temporal: TemporalOptions, plan: RunPlan, store: RunStore, events: RunNotifier) {
  await using server = await connect(temporal);
  await checkBeforeStart(server, plan, events.signal);
  const warnings = warningsFor(plan);
  const run = await store.add(plan, server.location, warnings);
  await server.start(plan).catch(async (error: unknown) => {
    // After any other failure the workflow may have started all the same, so the record stays.
    if (hasCode(error, "RUN_EXISTS")) await store.remove(run);
    throw error;
  });
  for (const warning of warnings) events.emit({ type: "warning", warning });
  const data = await new Follower(server, plan).follow(events);
  await store.copyResult(run, data);
  return runOf(data);
}
