import { HawserError } from "../core/errors.js";
import { Scope, throwFailures } from "../core/scope.js";
import { checkNames, wholeNumber } from "../core/validate.js";
import { Execution } from "../exec/execution.js";
import { checkedEntries, directory } from "../exec/inherit.js";
import { LocalJob } from "../exec/job.js";
import { type Plan, plan } from "../exec/plan.js";
import type { Command, Result, RunOptions } from "../exec/types.js";
import { JobTable } from "./job-table.js";
import { QUIET_ENV } from "./quiet.js";
import { ShellState } from "./state.js";
import type { Shell, ShellOptions } from "./types.js";

const DEFAULT_MAX_FINISHED_JOBS = 100;

/** Each command gets a fresh bash and its own tree, so none can wedge the shell. */
export function createShell(options: ShellOptions = {}): Shell {
  checkNames("option", options, ["cwd", "env", "maxFinishedJobs"]);
  const state = new ShellState(directory(options.cwd), {
    ...QUIET_ENV,
    ...Object.fromEntries(checkedEntries(options.env)),
  });
  const jobs = new JobTable(
    wholeNumber("maxFinishedJobs", options.maxFinishedJobs ?? DEFAULT_MAX_FINISHED_JOBS, 0, Infinity),
  );
  const running = new Set<Execution>();
  const spills = new Scope();
  let closed = false;

  function execute(command: Command, runOptions: RunOptions, job: boolean): Execution {
    if (closed) throw new HawserError("SHELL_CLOSED", "The shell is closed. Create another.");
    const planned = plan(command, runOptions, { job, shell: state });
    return new Execution(planned, {
      adopt: (successor, commands) => jobs.add(new LocalJob(successor, commands.join("; "))).id,
      onResult: (result, dump) => carryState(state, planned, result, dump),
      onFailure: (reason) =>
        reason instanceof HawserError && reason.path === state.cwd && runOptions.cwd === undefined
          ? state.leaveDirectory(reason)
          : reason,
    });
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

function carryState(state: ShellState, { tree }: Plan, result: Result, dump: Buffer | undefined): void {
  const reason = tree.captureState ? state.absorb(tree, result.outcome, dump) : undefined;
  result.shell = { cwd: state.cwd, stateCaptured: reason === undefined };
  if (reason === undefined) return;
  const message = `The shell keeps its earlier directory and variables, not this command's: ${reason}.`;
  result.warnings.push({ code: "STATE_NOT_CAPTURED", message });
}
