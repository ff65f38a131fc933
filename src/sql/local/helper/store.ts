import { existsSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { HawserError, type Warning } from "../../../core/errors.js";
import { Uncheckable } from "../../check.js";
import { paramFromWire, type Setup, type State, type Task } from "../protocol.js";
import { type CreateEngine, type Engine, type EngineSession, type Output, Stopped } from "./engine.js";
import { holdersOf } from "./holders.js";

/** Longer than another hawser's idle helper keeps a file. */
const LOCK_WAIT_MS = 2000;
const LOCK_PAUSE_MS = 50;

/** A helper's database: its engine, its sessions, and its file, which may be locked or not there yet. */
export class Store {
  readonly #setup: Setup;
  readonly #create: CreateEngine;
  readonly #sessions = new Map<number, EngineSession>();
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
    return { own: this.#sessions.get(session ?? 0)?.state() ?? [], shared: this.#engine?.sharedState() ?? [] };
  }

  async perform(
    task: Task,
    output: Output,
    signal: AbortSignal,
    warnings: Warning[],
  ): Promise<{ affectedRows?: number }> {
    const { path, writable } = this.#setup;
    this.#engine ??= await this.#create(this.#setup);
    const missing = path !== undefined && !existsSync(path);
    if (missing && (!writable || this.#existed) && !this.holdsState) {
      throw new HawserError("DATABASE_NOT_FOUND", `The database ${path} is gone.`, { path });
    }
    if (missing && !this.#existed) {
      const done = await this.#withoutFile(task, output, signal);
      if (done) return done;
      warnings.push({ code: "DATABASE_CREATED", message: `There was no database ${path}, so a new one was made.` });
    }
    const session = this.#sessions.get(task.session) ?? this.#engine.session(task.access);
    this.#sessions.set(task.session, session);
    for (const until = performance.now() + LOCK_WAIT_MS; ; ) {
      try {
        await this.#engine.open();
        this.#existed = true;
        return await perform(session, task, output, signal);
      } catch (error) {
        if (!(error instanceof HawserError) || error.code !== "DATABASE_LOCKED") throw error;
        if (performance.now() > until) throw lockedError(path ?? "", error);
      }
      await pause(LOCK_PAUSE_MS);
      if (signal.aborted) throw new Stopped("QUERY_FAILED", "It was interrupted as it waited for a lock.");
    }
  }

  closeSession(id: number): void {
    this.#sessions.get(id)?.close();
    this.#sessions.delete(id);
  }

  async letGoIfStateless(): Promise<void> {
    if (this.#setup.path !== undefined && !this.holdsState) await this.#engine?.release();
  }

  async close(): Promise<void> {
    for (const id of this.#sessions.keys()) this.closeSession(id);
    await this.#engine?.release();
  }

  /**
   * A mistyped path must leave no empty database. So an empty one in memory stands in for the file, until a statement
   * comes that is no read and makes sense there. Resolves to nothing for that one.
   */
  async #withoutFile(task: Task, output: Output, signal: AbortSignal): Promise<{ affectedRows?: number } | undefined> {
    const { path } = this.#setup;
    const standIn = await this.#create({ ...this.#setup, path: undefined });
    const session = standIn.session(task.access);
    try {
      await standIn.open();
      const effect = task.op === "run" ? await session.check(task.sql, signal).catch(unlessUncheckable) : "read";
      return effect === "read" || task.readOnly ? await perform(session, task, output, signal) : undefined;
    } catch (error) {
      if (error instanceof HawserError)
        error.message += `\nThere is no database ${path} yet, and none was made. Check the path.`;
      throw error;
    } finally {
      session.close();
      await standIn.release();
    }
  }
}

async function perform(
  session: EngineSession,
  task: Task,
  output: Output,
  signal: AbortSignal,
): Promise<{ affectedRows?: number }> {
  const { op, sql, params, readOnly } = task;
  if (op === "run") return session.run({ sql, params: params.map(paramFromWire), readOnly, signal }, output);
  output.begin("read");
  if (op === "check") await session.check(sql, signal);
  return {};
}

function unlessUncheckable(error: unknown): "write" {
  if (error instanceof Uncheckable) return "write";
  throw error;
}

function lockedError(path: string, cause: HawserError): HawserError {
  const holders = holdersOf(cause.path ?? path);
  const named = holders.map(({ pid, name }) => `${name} (pid ${pid})`).join(", ");
  const message = `${cause.path ?? path} is locked${named ? ` by ${named}` : `: ${cause.message}`}. Try again when it has let go.`;
  return Object.assign(new HawserError("DATABASE_LOCKED", message, { path: cause.path ?? path }), { holders });
}
