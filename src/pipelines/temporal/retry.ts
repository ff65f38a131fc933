// Runs the failed steps of a run on Temporal again. A workflow that has ended cannot continue, so a new workflow with the
// same id takes over the old one's records.
import { HawserError, hasCode } from "../../core/errors.js";
import { stateFolder } from "../../core/state.js";
import type { RunNotifier } from "../events.js";
import { reopen } from "../reopen.js";
import { byName, type RunData, runOf } from "../report.js";
import { connect } from "../run-handle.js";
import { RunStore } from "../store.js";
import type { TemporalOptions } from "../types.js";
import { checkBeforeStart, Follower } from "./follow.js";
import { fitPayload } from "./payload.js";

/** The plan, of up to 1 MB, is in the same payload. */
const MAX_RECORDS_BYTES = 500_000;

export async function retryOnTemporal(id: string, temporal: TemporalOptions, events: RunNotifier): Promise<RunData> {
  await using server = await connect(temporal);
  const store = await RunStore.openIfPresent(stateFolder());
  // The server is asked first, because another machine may have retried the run since this one copied its result.
  async function read(): Promise<RunData> {
    try {
      return await new Follower(server, await server.plan(id)).poll();
    } catch (error) {
      const run = hasCode(error, "RUN_NOT_FOUND") ? await store?.get(id) : undefined;
      const copy = run?.temporal?.address === server.location.address ? await store?.read(run) : undefined;
      if (!copy || copy.lifecycle === "running") throw error;
      return copy;
    }
  }
  let data = await read();
  const { runKey } = data.plan.source;
  async function localRun() {
    const run = await store?.get(id);
    return run?.runKey === runKey ? run : undefined;
  }
  async function markRunning(): Promise<void> {
    const run = await localRun();
    if (run) await store?.change(run, { state: "running", cutOff: false, terminated: undefined });
  }

  if (runOf(data).status !== "passed" && data.lifecycle !== "running") {
    await checkBeforeStart(server, data.plan, events.signal);
    data = await read();
  }
  if (data.lifecycle === "running")
    throw new HawserError("RUN_BUSY", `Run ${id} is still running. To follow it, resume it without --retry-failed.`);
  if (runOf(data).status !== "passed") {
    const { plan, reopened } = reopen(data.plan, data.records, true);
    const earlier = fitPayload([...byName([...data.records.values(), ...reopened]).values()], MAX_RECORDS_BYTES);
    // The first mark covers a kill. The second covers a reader that copied the old result in between.
    await markRunning();
    await server.restart(plan, earlier);
    await markRunning();
    data = await new Follower(server, plan, earlier).follow(events);
  }
  const run = await localRun();
  if (run) await store?.copyResult(run, data);
  return data;
}
