// Runs searches on threads. A search that overruns the time of one lane moves to the next, and so holds up no quicker one.
import { type Deferred, deferred, onAbort, TIMED_OUT, unlessAborted, within } from "../../core/async.js";
import { debug } from "../../core/debug.js";
import { HawserError } from "../../core/errors.js";
import { regExpMayGiveUp } from "../../platform/runtime.js";
import { automatonOf } from "./automaton.js";
import { takeShare } from "./share.js";
import type { PatternNode } from "./syntax.js";
import { type ScanAnswer, type ScanRequest, ScanThread, scanHere } from "./thread.js";

const QUICK_MS = 50;
/** A search that an engine has given up takes longer than this, even on a fast processor. */
const DOUBTFUL_MISS_MS = 300;
const PATTERN_LIMIT_MS = 2000;
const QUEUE_LIMIT_MS = 30_000;
const IDLE_MS = 10_000;
/** The limit for one lane. All but one of these threads have been told to end. */
const MAX_THREADS = 3;
const MAX_WAITING_CHARACTERS = 64 * 1024 * 1024;
/** Searches that may take more steps than this can fill only half of a lane's queue. */
const SUSPECT_STEPS = 1e12;

interface LaneTask {
  request: ScanRequest;
  /** The most steps that the search can take. */
  steps: number;
  limitMs: number;
  signal: AbortSignal;
  answer: Deferred<ScanAnswer | typeof TIMED_OUT>;
}

class Lane {
  readonly #waiting = new Set<LaneTask>();
  readonly #ending = new Set<Promise<unknown>>();
  #waitingCharacters = 0;
  #thread: ScanThread | undefined;
  #idleTimer: NodeJS.Timeout | undefined;
  #isWorking = false;

  /** Whether a thread that overran its time is still running. */
  get isClogged(): boolean {
    return this.#ending.size > 0;
  }

  async run(work: Omit<LaneTask, "answer">): Promise<ScanAnswer | typeof TIMED_OUT> {
    const size = work.request.texts.reduce((sum, text) => sum + text.length, 0);
    const room = work.steps > SUSPECT_STEPS ? MAX_WAITING_CHARACTERS / 2 : MAX_WAITING_CHARACTERS;
    if (this.#waitingCharacters + size > room) throw tooManyPatterns();
    const task: LaneTask = { ...work, answer: deferred() };
    this.#waitingCharacters += size;
    this.#waiting.add(task);
    if (!this.#isWorking) void this.#work();
    try {
      const answered = unlessAborted(work.signal, task.answer.promise).then((answer) => ({ answer }) as const);
      const outcome = await within(QUEUE_LIMIT_MS, answered);
      if (outcome === TIMED_OUT) throw tooManyPatterns();
      return outcome.answer;
    } finally {
      this.#waiting.delete(task);
      this.#waitingCharacters -= size;
    }
  }

  async #work(): Promise<void> {
    this.#isWorking = true;
    clearTimeout(this.#idleTimer);
    for (let turn = 0; this.#waiting.size > 0; turn++) {
      const thread = this.#thread ?? (await this.#startThread());
      const task = this.#nextTask(turn);
      if (!task) break;
      this.#waiting.delete(task);
      await this.#scan(thread, task).then(task.answer.resolve, task.answer.reject);
    }
    this.#isWorking = false;
    this.#idleTimer = setTimeout(() => this.#stopThread(), IDLE_MS).unref();
  }

  /** The cheapest task, the newest and the oldest take turns, so that no crowd of one kind shuts out the rest. */
  #nextTask(turn: number): LaneTask | undefined {
    const tasks = [...this.#waiting];
    const cheapest = tasks.reduce((best, task) => (best && best.steps <= task.steps ? best : task), tasks[0]);
    return [cheapest, tasks.at(-1), tasks[0]][turn % 3];
  }

  async #scan(thread: ScanThread | undefined, task: LaneTask): Promise<ScanAnswer | typeof TIMED_OUT> {
    if (!thread) {
      await takeShare();
      const answer = scanHere(task.request, QUICK_MS);
      if (answer === TIMED_OUT && this === slow) throw patternTooSlow(QUICK_MS);
      return answer;
    }
    // A quick scan ends sooner than a new thread would start.
    const cancel = onAbort(task.signal, () => this !== quick && thread.giveUp());
    try {
      return await thread.scan(task.request, task.limitMs);
    } finally {
      cancel();
      if (thread.isBusy) this.#stopThread();
    }
  }

  async #startThread(): Promise<ScanThread | undefined> {
    while (this.#ending.size >= MAX_THREADS) await Promise.race(this.#ending);
    try {
      this.#thread = new ScanThread();
      await this.#thread.ready();
    } catch (error) {
      debug("could not start a thread for patterns", { error });
      this.#stopThread();
    }
    return this.#thread;
  }

  #stopThread(): void {
    if (!this.#thread) return;
    const ended: Promise<unknown> = this.#thread.ended.then(() => this.#ending.delete(ended));
    this.#ending.add(ended);
    this.#thread.stop();
    this.#thread = undefined;
  }
}

const [quick, linear, middle, slow] = [new Lane(), new Lane(), new Lane(), new Lane()];

/** Resolves to the first match in each text, or -1. Rejects with the signal's reason if that aborts. */
export async function scanElsewhere(
  request: ScanRequest,
  tree: PatternNode | undefined,
  steps: number,
  signal: AbortSignal,
): Promise<number[]> {
  const run = (lane: Lane, limitMs: number, automaton?: ScanRequest["automaton"]) => {
    signal.throwIfAborted();
    return lane.run({ request: { ...request, automaton }, steps, limitMs, signal });
  };
  const compile = () => tree && automatonOf(tree, request.flags);
  // An engine that cannot be interrupted holds the first lane for long, so a pattern that has another way takes it.
  const early = regExpMayGiveUp() && quick.isClogged ? compile() : undefined;
  let answer: ScanAnswer | typeof TIMED_OUT = early ? TIMED_OUT : await run(quick, QUICK_MS);
  if (answer === TIMED_OUT) {
    const automaton = early ?? compile();
    answer = await (automaton ? run(linear, PATTERN_LIMIT_MS, automaton) : run(middle, DOUBTFUL_MISS_MS));
  }
  if (answer === TIMED_OUT) answer = await run(slow, PATTERN_LIMIT_MS);
  if (answer === TIMED_OUT) throw patternTooSlow(PATTERN_LIMIT_MS);
  if ("problem" in answer) throw new HawserError("INVALID_OPTION", `The pattern cannot be run: ${answer.problem}.`);
  if (answer.missMs > DOUBTFUL_MISS_MS && regExpMayGiveUp()) throw patternTooSlow(DOUBTFUL_MISS_MS);
  return answer.indexes;
}

function patternTooSlow(limitMs: number): HawserError {
  const message = `The pattern took over ${limitMs / 1000} s on one part of the output. Use a pattern that backtracks less.`;
  return new HawserError("INVALID_OPTION", message);
}

function tooManyPatterns(): HawserError {
  const message =
    "Too many slow patterns are waiting to be run. Use a pattern that backtracks less, or try again later.";
  return new HawserError("INVALID_OPTION", message);
}
