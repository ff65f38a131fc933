import { Scope, throwFailures } from "../core/scope.js";
import { settled } from "../core/settle.js";
import type { Execution } from "../exec/execution.js";
import { resultForCaller } from "../exec/failure.js";
import { LocalJob } from "../exec/job.js";
import type { Command, Result, RunOptions } from "../exec/types.js";
import { closedError, type ShellCore } from "./core.js";
import type { Shell } from "./types.js";

/** The shell whose commands run in this process, through `core`. */
export function shellOn(core: ShellCore): Shell {
  const { jobs } = core;
  const running = new Set<Execution>();
  const spills = new Scope();
  let closed = false;

  function execute(command: Command, runOptions: RunOptions, job: boolean): Execution {
    if (closed) throw closedError();
    return core.execute(command, runOptions, { job });
  }

  async function run(command: Command, runOptions: RunOptions = {}): Promise<Result> {
    const execution = execute(command, runOptions, false);
    running.add(execution);
    try {
      await execution.result;
      if (!execution.plan.output.keepSpill) execution.output.giveFilesTo(spills);
      return await resultForCaller(execution.result, execution.plan);
    } finally {
      running.delete(execution);
    }
  }

  async function close(): Promise<void> {
    closed = true;
    for (const execution of running) execution.stop("stopped");
    const failures: unknown[] = [];
    const disposals = jobs.list().map((job) => job.dispose().catch((error: unknown) => failures.push(error)));
    await settled(core.nextBash.close(), ...disposals, ...[...running].map(({ result }) => result));
    await core.sandbox?.close().catch((error: unknown) => failures.push(error));
    throwFailures([...failures, ...(await spills.release())]);
  }

  return {
    run,
    start: (command, runOptions = {}) => jobs.add(new LocalJob(execute(command, runOptions, true), command)),
    jobs: async () => jobs.list(),
    close,
    [Symbol.asyncDispose]: close,
  };
}
