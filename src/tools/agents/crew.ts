// The attempts that one session of the tools runs. This process owns them, so they end when the session does.
import { resumeAttempt, runAttempt } from "../../agents/attempts/attempt.js";
import { stoppedError } from "../../agents/attempts/control/stop-request.js";
import { isActive } from "../../agents/attempts/record.js";
import { AttemptStore, type StoredAttempt } from "../../agents/attempts/store.js";
import type { AttemptEvent, AttemptOptions } from "../../agents/attempts/types.js";
import { insistOnProgram } from "../../agents/find-cli.js";
import { deferred, onAbort, TIMED_OUT, unlessAborted, within } from "../../core/async.js";
import { HawserError } from "../../core/errors.js";
import { settled } from "../../core/settle.js";
import { stateFolder } from "../../core/state.js";
import { oneLine } from "../phrases.js";
import type { ToolCall } from "../tool.js";
import { type AgentPolicy, refusal } from "./policy.js";

const MIN_SLOW_WAIT_MS = 1000;

export class Crew implements AsyncDisposable {
  readonly policy: AgentPolicy;
  /** The ids of the attempts that this session has started or continued, oldest first. */
  readonly started = new Set<string>();
  /** Those of `started` whose end no answer has told yet. */
  readonly untold = new Set<string>();
  readonly repo: string;
  readonly #gitDir: string;
  readonly #runs = new Map<AbortController, Promise<void>>();
  /** A run leaves this set as soon as its record shows its end, which is when the model can learn of it. */
  readonly #active = new Set<object>();
  readonly #slowWork = new Map<string, Promise<unknown>>();
  readonly #closing = new AbortController();
  #starts = 0;

  constructor(policy: AgentPolicy, repo: string, gitDir: string) {
    this.policy = policy;
    this.repo = repo;
    this.#gitDir = gitDir;
  }

  /** Lists the last attempts of this session's repository, except discarded ones. The model learns nothing of any other. */
  async latest(count: number): Promise<StoredAttempt[]> {
    return (await AttemptStore.open(stateFolder())).latestOf(this.#gitDir, count);
  }

  async find(id: string): Promise<StoredAttempt> {
    const all = await (await AttemptStore.open(stateFolder())).startingWith(id.toLowerCase());
    const [found, ...others] = all.filter(({ record }) => record.gitDir === this.#gitDir);
    if (found && others.length === 0) return found;
    const problem = `${found ? "More than one" : "No"} attempt of this repository has the id "${oneLine(id)}"`;
    throw new HawserError("ATTEMPT_NOT_FOUND", `${problem}. agent_compare lists the attempts.`);
  }

  /** Starts an attempt, or continues the one with the id `resumed`. Resolves to the id once the run is on record. */
  async start(options: AttemptOptions, cancelled: AbortSignal, resumed?: string): Promise<string> {
    this.#insistOnRoom();
    insistOnProgram({ program: options.bin ?? options.with, env: options.env });
    const stop = new AbortController();
    const recorded = deferred<string>();
    const onEvent = (event: AttemptEvent) => {
      if (event.type !== "state") return;
      recorded.resolve(event.attempt.id);
      if (!isActive(event.attempt.state)) this.#active.delete(stop);
    };
    this.#active.add(stop);
    const { with: agent, ...shared } = { ...options, signal: stop.signal, onEvent };
    const run = resumed ? resumeAttempt(resumed, shared) : runAttempt({ ...shared, with: agent, repo: this.repo });
    // A later failure is on the attempt's record.
    this.#runs.set(
      stop,
      settled(run.catch(recorded.reject)).then(() => {
        this.#runs.delete(stop);
        this.#active.delete(stop);
      }),
    );
    this.#starts++;
    const cancel = () => stop.abort(stoppedError("the cancellation of the call that started it"));
    const stopListening = onAbort(cancelled, cancel);
    if (cancelled.aborted) cancel();
    try {
      const id = await recorded.promise;
      this.started.add(id);
      this.untold.add(id);
      return id;
    } catch (error) {
      this.#starts--;
      await this.#runs.get(stop);
      throw error;
    } finally {
      stopListening();
    }
  }

  /** Counts work that runs an agent in another way, such as a landing that resolves a conflict, against the limits. */
  async asStart<T>(work: () => Promise<T>): Promise<T> {
    this.#insistOnRoom();
    const place = {};
    this.#starts++;
    this.#active.add(place);
    try {
      return await work();
    } finally {
      this.#active.delete(place);
    }
  }

  /** Work that outlasts the call's wait goes on, and a repeated call with the same `key` waits for that same work. */
  async slowly<T>(
    key: string,
    call: ToolCall,
    begin: (closing: AbortSignal) => Promise<T>,
  ): Promise<T | typeof TIMED_OUT> {
    const work = (this.#slowWork.get(key) as Promise<T> | undefined) ?? begin(this.#closing.signal);
    this.#slowWork.set(key, work);
    const waited = await within(
      Math.max(call.session.settings.waitMs, MIN_SLOW_WAIT_MS),
      unlessAborted(call.signal, settled(work)),
    );
    if (waited === TIMED_OUT) return waited;
    this.#slowWork.delete(key);
    return work;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#closing.abort();
    for (const stop of this.#runs.keys()) stop.abort(stoppedError("the end of the session that started it"));
    await settled(...this.#runs.values(), ...this.#slowWork.values());
  }

  #insistOnRoom(): void {
    const { policy } = this;
    const raise = (field: "maxDepth" | "maxRunning" | "maxStarts") =>
      `The user can raise the limit with ${policy.nameOf(field)}`;
    if (this.#closing.signal.aborted) throw new HawserError("SHELL_CLOSED", "The tools are closed.");
    if (policy.depth >= policy.maxDepth) {
      const problem = `You were started by an agent yourself, and agents may be only ${policy.maxDepth} deep, so do this work yourself.`;
      throw refusal(`${problem} ${raise("maxDepth")}, on the outermost server.`);
    }
    if (this.#starts >= policy.maxStarts)
      throw refusal(`This session has used all ${policy.maxStarts} of its starts of agents. ${raise("maxStarts")}.`);
    if (this.#active.size >= policy.maxRunning)
      throw refusal(
        `The limit of ${policy.maxRunning} running at once is reached. Use agent_wait or agent_stop first. ${raise("maxRunning")}.`,
      );
  }
}
