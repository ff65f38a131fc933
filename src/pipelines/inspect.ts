import { stateFolder } from "../core/state.js";
import { checkNames } from "../core/validate.js";
import { logPath, readLogTail } from "./log.js";
import { locatedAttempts, runOf } from "./report.js";
import { connect, RunHandle } from "./run-handle.js";
import { RunStore, summaryOf } from "./store.js";
import type { Run, RunSummary, Where } from "./types.js";

/** A run whose record in the ledger cannot be read. */
export interface InvalidRun {
  /** The run's id. */
  id: string;
  /** The status that tells this entry from a `RunSummary`. */
  status: "invalid";
  /** What is wrong with the record. */
  problem: string;
}

/** Lists the runs, oldest first. Without `temporal`, a run on Temporal is listed as this state folder last saw it. */
export async function listRuns(options: Where = {}): Promise<(RunSummary | InvalidRun)[]> {
  checkNames("option", options, ["temporal"]);
  if (options.temporal) {
    await using server = await connect(options.temporal);
    return await server.list();
  }
  const rows = (await (await RunStore.openIfPresent(stateFolder()))?.list()) ?? [];
  const invalid = (id: string, problem: string): InvalidRun => ({ id, status: "invalid", problem });
  return Promise.all(rows.map(({ id, run }) => (typeof run === "string" ? invalid(id, run) : summaryOf(run))));
}

/** Resolves to the current progress or the result of a run. Rejects with `RUN_NOT_FOUND` for an unknown id. */
export async function getRun(id: string, options: Where = {}): Promise<Run> {
  checkNames("option", options, ["temporal"]);
  await using handle = await RunHandle.open(id, options);
  const data = await handle.read();
  const run = runOf(data);
  if (handle.temporal) return run;
  // The ledger is not updated when only an attempt's output or duration has changed.
  const attemptsOf = locatedAttempts(data);
  for (const { name, attempts, repairs, status } of [...run.setup, ...run.steps]) {
    const stored = attemptsOf(name).at(-1);
    const last = (stored?.repair ? repairs?.at(-1)?.attempts : attempts)?.at(-1);
    if (!stored || !last || last.phase === "done") continue;
    last.output = await readLogTail(logPath(handle.home, data.plan.source.runKey, stored.task, stored.numberInTask));
    if (status === "running") last.durationMs = Math.max(Date.now() - Date.parse(last.startedAt), 0);
  }
  return run;
}
