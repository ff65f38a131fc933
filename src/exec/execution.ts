import { deferred, onAbort } from "../core/async.js";
import { debug } from "../core/debug.js";
import { traced } from "../core/diagnostics.js";
import { HawserError } from "../core/errors.js";
import { FirstCause } from "../core/first-cause.js";
import { ADOPTED_SUFFIX, jobIdOf } from "../core/identity.js";
import { Scope, throwFailures } from "../core/scope.js";
import { StateMachine, type Transitions } from "../core/state-machine.js";
import { Output } from "../output/output.js";
import {
  type Backend,
  neverStarted,
  type OutputSink,
  type Tree,
  type TreeEnd,
  type TreeRequest,
} from "../process/backend.js";
import { insistOnKeeper, selectBackend } from "../process/select.js";
import type { Stay } from "../sandbox/handle.js";
import { CommandCheckpoint, type LoadCheckpoints } from "./command-checkpoint.js";
import { CommandLeases, type LeaseReport, type LoadLeaseSupport } from "./command-leases.js";
import { enterSandbox, wrapRequest } from "./confine.js";
import { awaitGitUpkeep } from "./git-upkeep.js";
import { adoptedEnd, confirmEnd, keepLeftovers, stopLeftovers } from "./leftovers.js";
import { noteRunning } from "./neighbours.js";
import { type CommandPlan, planForAdopted, shownCommand } from "./plan.js";
import { addDenials, buildResult, nameLeftovers, type StopReason } from "./result.js";
import { Input } from "./stdin.js";
import type { Result } from "./types.js";

/** The hooks through which a shell takes part in its commands. */
export interface ExecutionHooks {
  /** Runs before all else, and may bring the plan up to date. It must end soon after `stopped` aborts. */
  prepare?: ((stopped: AbortSignal) => Promise<void>) | undefined;
  /** Makes a job of the execution that holds a command's leftovers, and returns the job's id. */
  adopt?(successor: Execution, commands: string[]): string;
  /** Receives the result, and the state that the script reported, before the caller does. */
  onResult(result: Result, state: Buffer | undefined): void;
  /** Returns the error with which `result` rejects. */
  onFailure?(reason: unknown): unknown;
}

/** Loads the code that only some commands need. A program of hawser's own has no `loadCheckpoints`. */
export interface Loaders {
  loadLeaseSupport: LoadLeaseSupport;
  loadCheckpoints?: LoadCheckpoints;
}

interface Launched {
  backend: Backend;
  tree: Tree;
  stay: Stay | undefined;
}

type State = "preparing" | "running" | "holding" | "collecting" | "releasing" | "completed" | "failed";

const TRANSITIONS: Transitions<State> = {
  preparing: ["running", "collecting", "releasing"], // The back end is selected, and leases are taken.
  running: ["holding", "collecting", "releasing"],
  holding: ["collecting", "releasing"], // The command has exited, and the back end keeps its leftovers alive.
  collecting: ["releasing"], // The output, the leftovers and the leases are gathered into a result.
  releasing: ["completed", "failed"],
  completed: [], // `result` resolves, whatever the command's outcome.
  failed: [], // `result` rejects.
};

/** Runs one command from its plan to its result, or the leftovers of a command from their adoption on. */
export class Execution {
  /** The id of the job that runs this command. */
  readonly id: string;
  readonly plan: CommandPlan;
  readonly result: Promise<Result>;
  readonly output: Output;
  readonly input: Input;
  readonly leases: CommandLeases;
  readonly #loaders: Loaders;
  readonly #checkpoint: CommandCheckpoint | undefined;
  readonly #hooks: ExecutionHooks | undefined;
  readonly #state: StateMachine<State>;
  /** A stop is an outcome, while a failure rejects `result`, even if it comes after a stop. */
  readonly #stopped = new FirstCause<StopReason>();
  readonly #failure = new FirstCause();
  readonly #scope = new Scope();
  readonly #tree = deferred<Tree | undefined>();
  #launched: Launched | undefined;
  /** The stay in a sandbox, unless it has passed to leftovers that live on. */
  #stay: Stay | undefined;
  /** Why the tree ended. It stays `undefined` if the command never started. */
  #endCause: TreeEnd["cause"] | undefined;
  /** The execution that receives the output of held leftovers, until a shell adopts it as a job. */
  #successor: Execution | undefined;

  constructor(plan: CommandPlan, loaders: Loaders, hooks?: ExecutionHooks, inherited?: Launched) {
    this.id = jobIdOf(plan.tree.marker) + (plan.adopted ? ADOPTED_SUFFIX : "");
    this.plan = plan;
    this.leases = new CommandLeases(plan, loaders.loadLeaseSupport);
    this.#loaders = loaders;
    this.#checkpoint =
      plan.checkpoint && loaders.loadCheckpoints && new CommandCheckpoint(plan, loaders.loadCheckpoints);
    this.#hooks = hooks;
    this.#state = new StateMachine(`command ${this.id}`, TRANSITIONS, "preparing");
    this.#launched = inherited;
    this.#stay = inherited?.stay;
    this.output = new Output(plan.output, {
      guardFolder: (path) => this.#launched?.backend.guardFolder(path),
      setPaused: (paused) => this.#isActive && this.#launched?.tree.setPaused(paused),
      keepOnlyTail: (stream, tailBytes) =>
        plan.leftovers !== "adopt" && this.#launched?.tree.keepOnlyTail?.(stream, tailBytes),
      onObserverFailure: (reason) => this.#fail(reason),
      onTerminalReply: (text) => this.input.reply(text),
    });
    this.input = new Input(this.#tree.promise, plan.tree.terminal !== undefined, this.output.echoes);
    const describe = () => ({ id: this.id, command: shownCommand(plan), cwd: plan.tree.cwd });
    this.result = traced("command", describe, () => this.#runAndRelease());
  }

  get hasFailed(): boolean {
    return this.#state.is("failed");
  }

  /** Whether the command has yet to start, because of its checkpoint. A project's first checkpoint can take minutes. */
  get awaitsCheckpoint(): boolean {
    return this.#checkpoint !== undefined && !this.plan.adopted && this.#state.is("preparing");
  }

  /** Resolves to the command's process tree, or to `undefined` if the command never started or has ended. */
  get tree(): Promise<Tree | undefined> {
    return this.#isActive ? this.#tree.promise : Promise.resolve(undefined);
  }

  get #isActive(): boolean {
    return this.#state.is("preparing", "running");
  }

  /** Stops the command, and stops waiting for its observers. A later call can only shorten the grace period. */
  stop(reason: StopReason, graceMs = this.plan.tree.graceMs): void {
    this.stopTree(reason, graceMs);
    this.output.observers?.abandon();
  }

  /** Stops the command, but still gives all of its output to the observers. */
  stopTree(reason: StopReason, graceMs = this.plan.tree.graceMs): void {
    debug("command asked to stop", { id: this.id, reason, graceMs });
    this.#stopped.set(reason);
    this.#launched?.tree.stop(graceMs);
  }

  #fail(reason: unknown): void {
    if (this.#failure.set(reason)) debug("command stops because of an error", { id: this.id, error: reason });
    this.#launched?.tree.stop(this.plan.tree.graceMs);
    this.output.observers?.close();
  }

  /** Success, failure and a stop all leave through this method. */
  async #runAndRelease(): Promise<Result> {
    const result = await this.#run().catch((reason: unknown) => this.#fail(reason));
    this.#state.moveTo("releasing");
    this.#tree.resolve(undefined);
    const failures = await this.#scope.release();
    for (const error of failures) debug("could not clean up after a command", { id: this.id, error });
    if (this.#failure.isSet) {
      const cause = this.#failure.reason;
      const report = await this.#endLeases({ kept: false });
      if (report?.leases[0] && cause instanceof HawserError) cause.leases = report.leases;
      const reason = this.#hooks?.onFailure ? this.#hooks.onFailure(cause) : cause;
      failures.push(...(await this.output.giveFilesTo(new Scope()).release()));
      this.#state.moveTo("failed");
      throwFailures([reason, ...failures]);
    }
    this.#state.moveTo("completed");
    return result as Result;
  }

  async #run(): Promise<Result> {
    const { signal } = this.plan;
    if (signal?.aborted) this.stop("aborted");
    else if (signal) this.#scope.defer(onAbort(signal, () => this.stop("aborted")));
    this.#scope.defer(() => this.input.release());
    let backend = this.#launched?.backend;
    if (!backend) {
      const selecting = selectBackend();
      const selection = selecting instanceof Promise ? await selecting : selecting;
      if (this.plan.requireKeeper) insistOnKeeper(selection);
      backend = selection.backend;
    }
    const mayStart = () => !this.plan.adopted && !this.#stopped.isSet;
    if (this.#hooks?.prepare && mayStart()) await this.#hooks.prepare(this.#stopped.signal);
    if (this.#checkpoint) this.#scope.defer(() => this.#checkpoint?.finish());
    if (this.#checkpoint && mayStart()) await this.#checkpoint.begin(this.#stopped.signal);
    if (this.plan.confinement) this.#scope.defer(() => this.#stay?.leave());
    if ((this.plan.confinement || this.plan.tree.limits) && mayStart())
      this.#stay = await enterSandbox(this.plan, backend);
    if (this.leases.isRequested && mayStart()) {
      const onRevoked = (cause: HawserError) => this.#isActive && this.#fail(cause);
      await this.leases.take({ signal: this.#stopped.signal, stay: this.#stay, onRevoked });
      this.#failure.throwIfSet();
    }
    const isWrapped = (this.plan.confinement?.wraps.length || this.#stay?.wrap) && mayStart();
    const request = isWrapped ? await wrapRequest(this.plan, this.#stay, this.#stopped.signal) : this.plan.tree;
    const end = this.#stopped.isSet ? neverStarted() : await this.#runTree(backend, request);
    if (this.#launched) this.#endCause = end.cause;
    this.#state.moveTo("collecting");
    return await this.#collect(end, backend);
  }

  #runTree(backend: Backend, request: TreeRequest): Promise<TreeEnd> {
    const { stdin, interactive, output } = this.plan;
    const inherited = this.#launched?.tree;
    this.#scope.defer(() => this.#failure.isSet && this.#launched && confirmEnd(this.#launched.tree, output.redact));
    this.#state.moveTo("running");
    if (this.#loaders.loadCheckpoints && !output.parsedStdout)
      this.#scope.defer(noteRunning(request.marker, request.cwd));
    const tree = inherited ?? backend.launch(request, this.#outputSink());
    this.#launched = { backend, tree, stay: this.#stay };
    this.#tree.resolve(tree);
    if (stdin !== undefined) {
      this.input.feed(stdin, !interactive).catch((error: unknown) => {
        if (this.#isActive && !this.#stopped.isSet) this.#fail(error);
      });
    }
    return inherited ? tree.finished.then(adoptedEnd) : tree.ended;
  }

  /** `hold` switches the target within the back end's call, so no byte is lost on the way to the successor. */
  #outputSink(): OutputSink {
    let target: Output | undefined = this.output;
    return {
      push: (bytes, stream) => target?.push(bytes, stream),
      skip: (count, stream) => target?.skip(count, stream),
      hold: () => {
        this.#state.moveTo("holding");
        this.#launched?.tree.setPaused(false);
        if (this.plan.leftovers === "adopt") {
          this.#successor = new Execution(planForAdopted(this.plan), this.#loaders, undefined, this.#launched);
          // Adoption clears `#successor`, and these two releases then do nothing.
          this.#scope.defer(async () => (await this.#successor?.result)?.dispose());
          this.#scope.defer(() => this.#successor?.stop("stopped"));
        }
        target = this.#successor?.output;
      },
    };
  }

  async #collect(end: TreeEnd, { name: containment, fallback }: Backend): Promise<Result> {
    const { keepSpill, redact } = this.plan.output;
    // Leases end at once, so that a slow observer delays no cancel. The fate of held leftovers must be known first.
    if (!end.held) void this.#endLeases({ kept: false });
    const observerWarnings = await this.output.end();
    this.#failure.throwIfSet();
    const { captures, spillError, warnings } = await this.output.capture();
    if (spillError && this.plan.spillFailure === "reject") throw spillError;
    if (end.held && this.#launched) end = await this.#handleLeftovers(this.#launched, end);
    const endingLeases = this.#endLeases({ kept: end.leftovers.some(({ fate }) => fate === "kept") });
    const { leases = [], warnings: leaseWarnings = [] } = (endingLeases && (await endingLeases)) ?? {};
    const inputWarnings = end.cause.kind === "exit" ? this.input.unreadWarnings(end.unreadBytes) : [];
    end.warnings.push(...leaseWarnings, ...warnings, ...inputWarnings, ...observerWarnings);
    if (fallback) end.warnings.push({ ...fallback });

    const files = keepSpill ? new Scope() : this.output.giveFilesTo(new Scope());
    const result = buildResult({ end, captures, containment, stopReason: this.#stopped.reason, redact, leases, files });
    if (this.plan.tree.limits) result.limits = { ...this.plan.tree.limits };
    if (this.plan.confinement?.sandbox && !this.#stay?.wrap)
      addDenials(result, [...(end.denials ?? []), ...(this.#stay?.denials?.splice(0) ?? [])], redact);
    if (this.#checkpoint) await this.#checkpoint.addTo(result);
    if (end.leftovers.some(({ fate }) => fate === "kept" || fate === "adopted")) this.#stay = undefined;
    debug("command finished", { id: this.id, containment, ...result.outcome, leftovers: end.leftovers.length });
    for (const { pid, fate } of end.leftovers)
      debug("leftover", { id: this.id, pid, fate, policy: this.plan.leftovers });
    this.#hooks?.onResult(result, end.state);
    return result;
  }

  #endLeases({ kept }: { kept: boolean }): Promise<LeaseReport> | undefined {
    const cause = this.#endCause;
    const succeeded = cause?.kind === "exit" && cause.code === 0;
    return this.leases.end({ started: cause !== undefined, succeeded, kept });
  }

  /** Stops, keeps or adopts the leftovers. They live on only if nothing has stopped the call. */
  async #handleLeftovers({ backend, tree }: Launched, end: TreeEnd): Promise<TreeEnd> {
    const successor = this.#successor;
    const policy = this.#stopped.isSet ? "stop" : this.plan.leftovers;
    if (this.plan.leftovers === "stop") {
      // With this option, leftovers are held only so that git's automatic gc can finish.
      return stopLeftovers(tree, end, await awaitGitUpkeep(end, this.plan.tree.timeoutMs, () => this.#stopped.isSet));
    }
    if (policy === "stop") return stopLeftovers(tree, end);
    if (!successor || !this.#hooks?.adopt) return keepLeftovers(tree, end, this.plan.tree.marker, backend.name);
    const commands = nameLeftovers(end, this.plan.output.redact).map(({ command }) => command);
    const jobId = this.#hooks.adopt(successor, commands);
    this.leases.transferTo(successor.leases);
    if (successor.#checkpoint) this.#checkpoint?.continueIn(successor.#checkpoint);
    this.#successor = this.#launched = undefined;
    const leftovers = end.leftovers.map((leftover) => ({ ...leftover, fate: "adopted" as const, jobId }));
    return { ...end, drainCut: false, leftovers };
  }
}
