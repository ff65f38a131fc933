import { Scope, throwFailures } from "../core/scope.js";
import type { Execution } from "../exec/execution.js";
import { LocalJob } from "../exec/job.js";
import type { Command, Result, RunOptions } from "../exec/types.js";
import { closedError, ShellCore } from "./core.js";
import type { Shell, ShellOptions } from "./types.js";

/** Each command gets a fresh bash and its own tree, so none can wedge the shell. */
export function createShell(options: ShellOptions = {}): Shell {
  const core = new ShellCore(options);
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
      const result = await execution.result;
      if (!execution.plan.output.keepSpill) execution.output.giveFilesTo(spills);
      return result;
    } finally {
      running.delete(execution);
    }
  }

  async function close(): Promise<void> {
    closed = true;
    for (const execution of running) execution.stop("stopped");
    const disposals = Promise.allSettled(jobs.list().map((job) => job.dispose()));
    await Promise.allSettled([...running].map(({ result }) => result));
    const failures = (await disposals).flatMap((done) => (done.status === "rejected" ? [done.reason] : []));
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
