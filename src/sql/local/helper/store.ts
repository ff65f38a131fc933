import { existsSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { HawserError, type Warning } from "../../../core/errors.js";
import type { Setup, State, Task } from "../protocol.js";
import { type CreateEngine, type Engine, type EngineSession, type Output, Stopped } from "./engine.js";
import { holdersOf } from "./holders.js";
import { type Performed, perform } from "./perform.js";
import { StandIn } from "./stand-in.js";

/** Longer than another hawser's idle helper keeps a file. */
const LOCK_WAIT_MS = 2000;
const LOCK_PAUSE_MS = 50;
const NO_OUTPUT: Output = { begin() {}, columns() {}, rows: async () => undefined, wanted: 0 };

/** A helper's database: its engine, its sessions, and its file, which may be locked or not there yet. */
export class Store {
  readonly #setup: Setup;
  readonly #create: CreateEngine;
  readonly #sessions = new Map<number, EngineSession>();
  /** By session, while there is no file. */
  readonly #standIns = new Map<number, StandIn>();
  #engine: Engine | undefined;
  #existed = false;

  constructor(setup: Setup, create: CreateEngine) {
    this.#setup = setup;
    this.#create = create;
  }

  get holdsState(): boolean {
    return [undefined, ...this.#sessions.keys()].some((id) =>
      Object.values(this.stateOf(id)).some((state) => state[0]),
    );
  }

  stateOf(session: number | undefined): State {
    const standIn = this.#standIns.get(session ?? 0);
    if (standIn) return { own: [...standIn.session.state(), ...standIn.engine.sharedState()], shared: [] };
    return { own: this.#sessions.get(session ?? 0)?.state() ?? [], shared: this.#engine?.sharedState() ?? [] };
  }

  async perform(task: Task, output: Output, signal: AbortSignal, warnings: Warning[]): Promise<Performed> {
    const { path, writable } = this.#setup;
    this.#engine ??= await this.#create(this.#setup);
    const missing = path !== undefined && !existsSync(path);
    if (missing && (!writable || this.#existed) && !this.holdsState) {
      throw new HawserError("DATABASE_NOT_FOUND", `The database ${path} is gone.`, { path });
    }
    if (missing && !this.#existed) {
      const inMemory = () => this.#create({ ...this.#setup, path: undefined });
      const standIn = this.#standIns.get(task.session) ?? new StandIn(this.#setup, await inMemory(), task);
      this.#standIns.set(task.session, standIn);
      const done = await standIn.perform(task, output, signal);
      if (done) return done;
      warnings.push({ code: "DATABASE_CREATED", message: `There was no database ${path}, so a new one was made.` });
    }
    const session = this.#sessions.get(task.session) ?? this.#engine.session(task.access);
    this.#sessions.set(task.session, session);
    for (const until = performance.now() + LOCK_WAIT_MS; ; ) {
      try {
        await this.#engine.open();
        this.#existed = true;
        await this.#takeOver(task.session, session);
        return await perform(session, task, output, signal);
      } catch (error) {
        if (!(error instanceof HawserError) || error.code !== "DATABASE_LOCKED") throw error;
        if (performance.now() > until) throw lockedError(path ?? "", error);
      }
      await pause(LOCK_PAUSE_MS);
      if (signal.aborted) throw new Stopped("QUERY_FAILED", "It was interrupted as it waited for a lock.");
    }
  }

  /** Moves a session from its stand-in to the file. */
  async #takeOver(id: number, session: EngineSession): Promise<void> {
    const standIn = this.#standIns.get(id);
    if (!standIn) return;
    for (const { preamble } = standIn; preamble[0]; preamble.shift()) {
      await perform(session, preamble[0], NO_OUTPUT, new AbortController().signal);
    }
    this.#standIns.delete(id);
    await standIn.close();
  }

  async closeSession(id: number): Promise<void> {
    await this.#standIns.get(id)?.close();
    this.#standIns.delete(id);
    this.#sessions.get(id)?.close();
    this.#sessions.delete(id);
  }

  async letGoIfStateless(): Promise<void> {
    if (this.#setup.path !== undefined && !this.holdsState) await this.#engine?.release();
  }

  async close(): Promise<void> {
    for (const id of this.#sessions.keys()) await this.closeSession(id);
    await this.#engine?.release();
  }
}

function lockedError(path: string, cause: HawserError): HawserError {
  const holders = holdersOf(cause.path ?? path);
  const named = holders.map(({ pid, name }) => `${name} (pid ${pid})`).join(", ");
  const message = `${cause.path ?? path} is locked${named ? ` by ${named}` : `: ${cause.message}`}. Try again when it has let go.`;
  return Object.assign(new HawserError("DATABASE_LOCKED", message, { path: cause.path ?? path }), { holders });
}
