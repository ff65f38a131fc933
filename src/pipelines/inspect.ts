import { stateFolder } from "../core/state.js";
import { checkNames } from "../core/validate.js";
import { connect, FoundRun } from "./found.js";
import { logPath, readLogTail } from "./log.js";
import { runOf } from "./report.js";
import { RunStore, summaryOf } from "./store.js";
import type { Run, RunSummary, Where } from "./types.js";

export interface InvalidRun {
  id: string;
  status: "invalid";
  problem: string;
}

/** Oldest first. Without `temporal`, a run on Temporal is listed as it was last seen from here. */
export async function listRuns(options: Where = {}): Promise<(RunSummary | InvalidRun)[]> {
  checkNames("option", options, ["temporal"]);
  if (options.temporal) {
    await using server = await connect(options.temporal);
    return await server.list();
  }
  const store = await RunStore.openIfPresent(stateFolder());
  const runs = (await store?.list()) ?? [];
  return Promise.all(
    runs.map(({ id, run }) =>
      typeof run === "string" ? ({ id, status: "invalid", problem: run } as const) : summaryOf(run),
    ),
  );
}

export async function getRun(id: string, options: Where = {}): Promise<Run> {
  checkNames("option", options, ["temporal"]);
  await using found = await FoundRun.find(id, options);
  const data = await found.read();
  const run = runOf(data);
  // The ledger is not written for mere output or time.
  for (const { name, attempts, status } of found.temporal ? [] : [...run.setup, ...run.steps]) {
    const last = attempts.at(-1);
    if (!last || last.phase === "done") continue;
    last.output = await readLogTail(logPath(found.home, data.plan.source.runKey, name, last.number));
    if (status === "running") last.durationMs = Math.max(Date.now() - Date.parse(last.startedAt), 0);
  }
  return run;
}
