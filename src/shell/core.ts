import { execute } from "../commands/execute.js";
import { debugEnvironment } from "../core/debug.js";
import { HawserError } from "../core/errors.js";
import { lazyImport } from "../core/load.js";
import { callback, checkNames, oneOf, wholeNumber } from "../core/validate.js";
import { checkedCheckpoint } from "../exec/checkpoint-option.js";
import type { Execution } from "../exec/execution.js";
import { checkedEntries, resolveDirectory } from "../exec/inherit.js";
import { LocalJob } from "../exec/job.js";
import { checkedLimits } from "../exec/limits.js";
import { plan } from "../exec/plan.js";
import type { PlanContext, ShellContext } from "../exec/tree-request.js";
import type { Command, Result, RunOptions } from "../exec/types.js";
import { EMPTY_START } from "../process/full-state.js";
import { SandboxHandle } from "../sandbox/handle.js";
import { checkedPolicy } from "../sandbox/policy.js";
import type { FullShell, PlanInShell, PlannedVisit } from "./full/shell.js";
import { JobTable } from "./job-table.js";
import { NextBash } from "./next-bash.js";
import { GitSettings, quietEnv } from "./quiet.js";
import { ShellState } from "./state.js";
import { checkedStateOptions, type StateOptions } from "./state-options.js";
import type { ShellOptions } from "./types.js";
import { WayBack } from "./way-back.js";

const loadFullShell = lazyImport(() => import("./full/shell.js"), "the code for a shell's full state", "SPAWN_FAILED");

const DEFAULT_MAX_FINISHED_JOBS = 100;
const OPTION_NAMES = [
  "cwd",
  "env",
  "state",
  "profile",
  "maxFinishedJobs",
  "requireKeeper",
  "sandbox",
  "wrap",
  "limits",
  "checkpoint",
];

type OnAdopt = (job: LocalJob) => void;

/** The state and jobs of a shell. Both `createShell` and the host's shared shells are built on this class. */
export class ShellCore {
  readonly jobs: JobTable;
  /** Whoever closes the shell must close this. */
  readonly nextBash = new NextBash((options, context) => this.#planNow(":", options, context).planned);
  readonly #gitSettings = new GitSettings();
  readonly #state: ShellState;
  readonly #wayBack: WayBack;
  readonly #stateOptions: StateOptions | undefined;
  #full: FullShell | undefined;
  /** Whoever closes the shell must close this, once the commands have stopped. */
  readonly sandbox: SandboxHandle | undefined;
  readonly #forAll: Pick<ShellContext, "requireKeeper" | "sandbox" | "wrap" | "limits" | "checkpoint">;

  /** `ownersEnv` says where the home folder and its secrets are. A host passes its client's. */
  constructor(options: ShellOptions, onForget?: (job: LocalJob) => void, ownersEnv: NodeJS.ProcessEnv = process.env) {
    checkNames("option", options, OPTION_NAMES);
    this.#stateOptions = checkedStateOptions(options);
    const { cwd, env, maxFinishedJobs = DEFAULT_MAX_FINISHED_JOBS } = options;
    this.#state = new ShellState(resolveDirectory(cwd), { ...quietEnv(), ...Object.fromEntries(checkedEntries(env)) });
    this.#wayBack = new WayBack(this.#state);
    const policy =
      options.sandbox === undefined ? undefined : checkedPolicy(options.sandbox, this.#state.cwd, ownersEnv.HOME);
    this.sandbox = policy && new SandboxHandle(policy, { ...ownersEnv }, false);
    this.#forAll = {
      requireKeeper: oneOf("requireKeeper", options.requireKeeper, [false, true]),
      sandbox: this.sandbox,
      wrap: callback("wrap", options.wrap),
      limits: checkedLimits(options.limits),
      checkpoint: checkedCheckpoint(options.checkpoint),
    };
    this.jobs = new JobTable(wholeNumber("maxFinishedJobs", maxFinishedJobs, 0, Infinity), onForget);
  }

  execute(command: Command, options: RunOptions, context: PlanContext, onAdopt?: OnAdopt): Execution {
    if (typeof command !== "string") return this.#execute(command, options, context, onAdopt);
    const jobId = context.client?.jobId ?? this.nextBash.jobId;
    return this.nextBash.take(jobId, () => this.#execute(command, options, { ...context, jobId }, onAdopt));
  }

  #execute(command: Command, options: RunOptions, context: PlanContext, onAdopt: OnAdopt | undefined): Execution {
    const state = this.#state;
    const stateOptions = this.#stateOptions;
    const isReady = !stateOptions || this.#full?.isReady;
    const current = this.#planNow(command, options, context);
    const { planned } = current;
    return execute(planned, {
      prepare: isReady ? undefined : this.#preparation(stateOptions, current, command, options, context),
      adopt: (successor, commands) => {
        const job = this.jobs.add(new LocalJob(successor, commands.join("; ")));
        onAdopt?.(job);
        return job.id;
      },
      onResult: (result, dump) => {
        if (result.checkpoint) this.#wayBack.noteCheckpoint(planned.tree.cwd, options.cwd === undefined);
        carryState(state, current, result, dump);
        this.#full?.finish(planned, result);
        if (context.jobId && !planned.confinement?.isNarrower) this.nextBash.noteEnd(options, context);
      },
      onFailure: (reason) => {
        if (!(reason instanceof HawserError) || options.cwd !== undefined) return reason;
        if (reason.code === "CHECKPOINT_FAILED")
          return planned.tree.cwd === state.cwd ? this.#wayBack.leave(reason) : reason;
        return reason.path === state.cwd ? state.leaveDirectory(reason) : reason;
      },
    });
  }

  #planNow(command: Command, options: RunOptions, context: PlanContext): PlannedVisit {
    if (this.#full?.isReady) return this.#full.plan(command, options, context);
    // Until the shell is ready, the plan serves to check the call.
    const placeholder = this.#stateOptions?.state === "full" ? () => EMPTY_START : undefined;
    return { planned: this.#plan(command, options, context, placeholder) };
  }

  readonly #plan: PlanInShell = (command, options, context, fullStart) => {
    const { cwd, originals } = this.#state;
    const env = { ...this.#state.env, ...this.#gitSettings.envFor(command, context.client?.env ?? process.env) };
    return plan(command, options, { ...context, shell: { cwd, env, originals, fullStart, ...this.#forAll } });
  };

  /** Returns a hook that loads the code for `stateOptions`, waits for the profile, and then plans the command again. */
  #preparation(stateOptions: StateOptions, current: PlannedVisit, ...call: [Command, RunOptions, PlanContext]) {
    // The caller may change its objects, or the owner's environment, as soon as the call has returned.
    const command = typeof call[0] === "string" ? call[0] : ([...call[0]] as Command);
    const options = { ...call[1], cwd: call[1].cwd && current.planned.tree.cwd, env: { ...call[1].env } };
    const { tree, confinement } = current.planned;
    const client = call[2].client ?? {
      jobId: undefined,
      env: { ...process.env, ...debugEnvironment() },
      umask: tree.umask,
      observers: undefined,
    };
    const context = { ...call[2], client };
    return async (stopped: AbortSignal) => {
      const { FullShell } = await loadFullShell();
      this.#full ??= new FullShell(this.#state, stateOptions, this.#plan);
      await this.#full.getReady(context, stopped);
      if (stopped.aborted) return;
      const { planned, visit } = this.#full.plan(command, options, { ...context, marker: tree.marker });
      Object.assign(tree, planned.tree);
      if (confinement && planned.confinement) confinement.originals = planned.confinement.originals;
      current.visit = visit;
    };
  }
}

export function closedError(): HawserError {
  return new HawserError("SHELL_CLOSED", "The shell is closed. Create a new shell to run more commands.");
}

function carryState(
  state: ShellState,
  { planned, visit }: PlannedVisit,
  result: Result,
  dump: Buffer | undefined,
): void {
  const reason = planned.tree.captureState ? state.takeOver(planned, result.outcome, dump, visit?.parse) : undefined;
  result.shell = { cwd: state.cwd, stateCaptured: reason === undefined };
  if (reason === undefined) return;
  const message = `The shell keeps its earlier directory and variables, because ${reason}.`;
  result.warnings.push({ code: "STATE_NOT_CAPTURED", message });
}
