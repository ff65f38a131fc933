// Decides when a shell starts its next bash ahead of the script, and for which options.
import { isDeepStrictEqual } from "node:util";
import { newJobId, newTreeMarker } from "../core/identity.js";
import { bestEffort } from "../core/settle.js";
import type { CommandPlan, PlanContext } from "../exec/plan.js";
import type { RunOptions } from "../exec/types.js";
import type { WaitingBashes } from "../process/backend.js";
import { selectBackend } from "../process/select.js";

/** Commands that follow each other sooner would gain nothing, so no bash is started between them. */
const QUIET_MS = 10;
/** How long a bash waits for its script. */
export const WAIT_MS = 60_000;

/** The options that decide how bash starts. One that two calls in a row had is expected again. */
const HABITS = ["cwd", "env", "stderr"] as const;

interface Call {
  options: RunOptions;
  client: PlanContext["client"];
}

type PlanModel = (options: RunOptions, context: PlanContext) => CommandPlan;

export class NextBash {
  /** The id of the shell's next command. A bash has it in its environment, so it is chosen ahead. */
  jobId = newJobId();
  readonly #planModel: PlanModel;
  #last: Call | undefined;
  #beforeLast: Call | undefined;
  #timer: NodeJS.Timeout | undefined;
  #started: { bashes: WaitingBashes; marker: string } | undefined;
  #isQuiet = false;
  #isClosed = false;

  /** `planModel` plans an ordinary script from the shell's present state. */
  constructor(planModel: PlanModel) {
    this.#planModel = planModel;
  }

  /** Call this for each command that has been planned. Returns false if a host's client chose an id of its own. */
  noteStart(id: string): boolean {
    this.#isQuiet = false;
    if (id !== this.jobId) return false;
    this.jobId = newJobId();
    return true;
  }

  /** Call this once a script has ended, and the shell has its state. A shell's first script starts no second bash. */
  noteEnd(options: RunOptions, { client }: PlanContext): void {
    this.#beforeLast = this.#last;
    const { cwd, env, stderr } = options;
    this.#last = { options: { cwd, env, stderr }, client: client && { ...client, observers: undefined } };
    if (!this.#beforeLast || this.#isClosed) return;
    this.#isQuiet = true;
    if (this.#timer) this.#timer.refresh();
    else
      this.#timer = setTimeout(
        () => this.#isQuiet && void bestEffort("start a shell's next bash", this.start()),
        QUIET_MS,
      ).unref();
  }

  /** Replaces the bash that waits, if there is one, with a bash for the shell's present state. */
  async start(): Promise<void> {
    const { jobId } = this;
    const bashes = await (await selectBackend()).backend.loadStandbys?.();
    if (!bashes || this.#isClosed || jobId !== this.jobId) return;
    const [last, before] = [this.#last?.options ?? {}, this.#beforeLast?.options ?? {}];
    const habits = HABITS.filter((name) => isDeepStrictEqual(last[name], before[name]));
    const options = Object.fromEntries(habits.map((name) => [name, last[name]]));
    const [marker, client] = [newTreeMarker(jobId), this.#last?.client];
    const { tree } = this.#planModel(options, { marker, ...(client && { client }) });
    // A command that failed before its start has left its bash behind.
    const earlier = this.#dismiss();
    this.#started = { bashes, marker };
    bashes.add(tree, WAIT_MS);
    await earlier;
  }

  /** Resolves once no bash waits, and none will. */
  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    await this.#dismiss();
  }

  async #dismiss(): Promise<void> {
    await this.#started?.bashes.dismiss(this.#started.marker);
  }
}
