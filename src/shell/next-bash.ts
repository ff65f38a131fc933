// Decides when a shell starts its next bash ahead of the script, and for which options.
import { isDeepStrictEqual } from "node:util";
import { jobIdAfter, newJobId, newTreeMarker } from "../core/identity.js";
import { bestEffort } from "../core/settle.js";
import type { Confinement } from "../exec/confinement.js";
import type { CommandPlan } from "../exec/plan.js";
import type { PlanContext } from "../exec/tree-request.js";
import type { RunOptions } from "../exec/types.js";
import type { TreeRequest, WaitingBashes } from "../process/backend.js";
import { selectBackend } from "../process/select.js";

/** Commands that follow each other sooner would gain nothing, so no bash is started between them. */
const QUIET_MS = 10;
/** How long a bash waits for its script. */
const WAIT_MS = 60_000;

/** The options that decide how bash starts. One that two calls in a row had is expected again. */
const HABITS = ["cwd", "env", "stderr"] as const;

interface Call {
  options: RunOptions;
  client: PlanContext["client"];
}

type PlanModel = (options: RunOptions, context: PlanContext) => CommandPlan;

export class NextBash {
  /** The id of the shell's next script. A bash has it in its environment, so it is chosen ahead. */
  jobId = newJobId();
  readonly #planModel: PlanModel;
  #last: Call | undefined;
  #beforeLast: Call | undefined;
  #timer: NodeJS.Timeout | undefined;
  #started: { bashes: WaitingBashes; marker: string } | undefined;
  #isTimerSet = false;
  /** Whether a script has ended, and no other has started since. */
  #isQuiet = false;
  /** Whether the last script had the id that was chosen ahead. A client of the host may pick its ids at random. */
  #wasExpected = false;
  #isClosed = false;

  /** `planModel` plans an ordinary script from the shell's present state. */
  constructor(planModel: PlanModel) {
    this.#planModel = planModel;
  }

  /** Calls `launch`, which plans and starts the script that has this id. */
  take<T>(id: string, launch: () => T): T {
    this.#isQuiet = false;
    this.#wasExpected = id === this.jobId;
    this.jobId = jobIdAfter(id);
    const launched = this.#started ? this.#started.bashes.whileChecking(this.#started.marker, launch) : launch();
    // The owner has time now, and at the script's end its caller is waiting.
    if (this.#last) this.#setTimer();
    return launched;
  }

  /** Call this once a script has ended, and the shell has its state. A shell's first script starts no second bash. */
  noteEnd({ cwd, env, stderr }: RunOptions, { client }: PlanContext): void {
    this.#beforeLast = this.#last;
    this.#last = { options: { cwd, env, stderr }, client: client && { ...client, observers: undefined } };
    this.#isQuiet = this.#beforeLast !== undefined && this.#wasExpected;
    if (this.#isQuiet && !this.#isTimerSet) this.#setTimer();
  }

  /** Replaces the bash that waits, if there is one, with a bash for the shell's present state. */
  startIn(bashes: WaitingBashes): void {
    const [last, before] = [this.#last?.options ?? {}, this.#beforeLast?.options ?? {}];
    const habits = HABITS.filter((name) => isDeepStrictEqual(last[name], before[name]));
    const options = Object.fromEntries(habits.map((name) => [name, last[name]]));
    const [marker, client] = [newTreeMarker(this.jobId), this.#last?.client];
    const { tree, confinement } = this.#planModel(options, { marker, ...(client && { client }) });
    const model = confinement ? confinedModel(tree, confinement) : tree;
    // A command that failed before its start has left its bash behind.
    void this.#dismiss();
    if (!model) return;
    this.#started = { bashes, marker };
    bashes.add(model, WAIT_MS);
  }

  /** Resolves once no bash waits, and none will. */
  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    await this.#dismiss();
  }

  #setTimer(): void {
    if (this.#isClosed) return;
    this.#isTimerSet = true;
    this.#timer = this.#timer?.refresh() ?? setTimeout(() => this.#onTimer(), QUIET_MS).unref();
  }

  #onTimer(): void {
    this.#isTimerSet = false;
    if (this.#isQuiet) void bestEffort("start a shell's next bash", this.#start());
  }

  async #start(): Promise<void> {
    const bashes = await (await selectBackend()).backend.loadStandbys?.();
    if (bashes && this.#isQuiet && !this.#isClosed) this.startIn(bashes);
  }

  async #dismiss(): Promise<void> {
    await this.#started?.bashes.dismiss(this.#started.marker);
  }
}

/** A user's wrapper is called for each command, so no bash can wait inside one. */
function confinedModel(tree: TreeRequest, { sandbox, wraps, ownersEnv }: Confinement): TreeRequest | undefined {
  return wraps.length > 0 ? undefined : sandbox?.expectedRequest(tree, ownersEnv);
}
