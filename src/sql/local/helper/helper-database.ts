import { existsSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { debug } from "../../../core/debug.js";
import { HawserError } from "../../../core/errors.js";
import { type HelperSetup, type HelperState, TRANSACTION } from "../protocol.js";
import {
  type CreateEngine,
  type Engine,
  type EngineSession,
  interruptedError,
  perform,
  type QuickInsert,
  type RunningTask,
  type StatementOutcome,
} from "./engine.js";
import { holdersOf } from "./holders.js";
import { PlaceholderDatabase } from "./placeholder.js";
import { WatchedFiles } from "./watched-files.js";

/** This is longer than the idle helper of another hawser process keeps a file open. */
const LOCK_WAIT_MS = 2000;
const LOCK_PAUSE_MS = 50;

/**
 * The database inside a helper: its engine, its sessions, and its file, which may be locked or not exist yet. Every
 * method that uses the file throws `FileReplacedError` once the path names another file.
 */
export class HelperDatabase {
  readonly #setup: HelperSetup;
  readonly #create: CreateEngine;
  readonly #sessions = new Map<number, EngineSession>();
  /** Each session's placeholder, while the file does not exist. */
  readonly #placeholders = new Map<number, PlaceholderDatabase>();
  #engine: Engine | undefined;
  #files: WatchedFiles | undefined;
  /** The file has existed, and no caller has yet been told that it is gone. */
  #existed: boolean;
  /** How far the writes have got that were made since the helper was last idle. */
  #writes: "none" | "logged" | "checkpointed once" = "none";

  constructor(setup: HelperSetup, create: CreateEngine) {
    this.#setup = setup;
    this.#create = create;
    this.#existed = setup.existed === true;
  }

  get holdsFiles(): boolean {
    return this.#files?.any === true;
  }

  stateOf(session: number | undefined): HelperState {
    const placeholder = this.#placeholders.get(session ?? 0);
    const current = placeholder?.session ?? this.#sessions.get(session ?? 0);
    const [own, failed] = [current?.state() ?? [], current?.transactionFailed?.() || undefined];
    if (placeholder) return { own: [...own, ...placeholder.engine.sharedState()], shared: [], failed };
    return { own, shared: this.#engine?.sharedState() ?? [], failed };
  }

  async perform(running: RunningTask): Promise<StatementOutcome> {
    const { task, output, signal } = running;
    const { path, writable } = this.#setup;
    this.#engine ??= await this.#create(this.#setup);
    this.#files ??= new WatchedFiles(this.#setup, this.#engine);
    const files = this.#files;
    files.check();
    const missing = path !== undefined && !files.holds(path) && !existsSync(path);
    if (missing && (!writable || this.#existed)) {
      this.#existed = false;
      const advice = writable ? " The next write that is valid in an empty database makes a new one." : "";
      throw new HawserError("DATABASE_NOT_FOUND", `The database ${path} is gone.${advice}`, { path });
    }
    if (missing) {
      const inMemory = () => this.#create({ ...this.#setup, path: undefined });
      const placeholder =
        this.#placeholders.get(task.session) ?? new PlaceholderDatabase(this.#setup, await inMemory(), task);
      this.#placeholders.set(task.session, placeholder);
      const outcome = await placeholder.perform(running);
      if (outcome) return outcome;
      output.warn({ code: "DATABASE_CREATED", message: `There was no database ${path}, so a new one was made.` });
    }
    const session = this.#sessions.get(task.session) ?? this.#engine.session(task.access);
    this.#sessions.set(task.session, session);
    for (const until = performance.now() + LOCK_WAIT_MS; ; ) {
      try {
        await files.open();
        this.#existed = true;
        for (const warning of files.warnings.splice(0)) output.warn(warning);
        const outcome = await this.#performOnFiles(files, session, running);
        if (output.effect === "write" && this.#writes === "none") this.#writes = "logged";
        if (this.#writes === "logged" && task.endsCall && !signal.aborted) await this.#checkpointLog(files, session);
        return outcome;
      } catch (error) {
        if (!(error instanceof HawserError) || error.code !== "DATABASE_LOCKED") throw error;
        if (performance.now() > until) throw lockedError(error.path ?? path ?? "", error.message);
      }
      await pause(LOCK_PAUSE_MS);
      if (signal.aborted) throw interruptedError();
      files.check();
    }
  }

  /** Checks the files once for all the inserts of `work`. Resolves to `undefined` if the session has no quick way. */
  async insertQuickly(running: RunningTask, work: (insert: QuickInsert) => Promise<StatementOutcome>) {
    const insert = this.#sessions.get(running.task.session)?.quickInsert(running);
    if (!insert) return undefined;
    this.#files?.check();
    try {
      return await work(insert);
    } finally {
      this.#files?.record();
      this.#files?.checkAfterWrite();
    }
  }

  async #performOnFiles(files: WatchedFiles, session: EngineSession, running: RunningTask) {
    const { task, output } = running;
    const hadState = files.any && session.state().length > 0;
    const placeholder = this.#placeholders.get(task.session);
    try {
      if (placeholder) {
        await placeholder.moveTo(session);
        this.#placeholders.delete(task.session);
        await placeholder.close();
      }
      return await perform(session, running);
    } finally {
      // A read leaves the files alone, unless it is part of a transaction that spills or is rolled back.
      if (output.effect !== "read" || hadState || placeholder) files.record(task);
      if (output.effect === "write") files.checkAfterWrite();
    }
  }

  /**
   * Puts a single call's writes into the file itself before the call is answered. Otherwise the engine would do so half
   * a second later, when the caller may be copying the file. Calls that come in a row pay for this only once.
   */
  async #checkpointLog(files: WatchedFiles, session: EngineSession): Promise<void> {
    if (session.state().includes(TRANSACTION)) return;
    this.#writes = "checkpointed once";
    await files.checkpointLog();
  }

  async closeSession(id: number): Promise<void> {
    this.#files?.check();
    await this.#placeholders.get(id)?.close();
    this.#placeholders.delete(id);
    this.#sessions.get(id)?.close();
    this.#sessions.delete(id);
    this.#files?.record();
  }

  async releaseIfStateless(): Promise<void> {
    this.#writes = "none";
    this.#files?.check();
    if (this.#setup.path === undefined) return;
    const states = [undefined, ...this.#sessions.keys()].map((id) => this.stateOf(id));
    if (states.every(({ own, shared }) => own.length + shared.length === 0)) await this.#files?.release();
  }

  async close(): Promise<void> {
    this.#files?.check();
    for (const id of this.#sessions.keys()) await this.closeSession(id);
    this.#files?.record();
    await this.#files?.release(true);
  }
}

function lockedError(path: string, engineMessage: string): HawserError {
  const holders = holdersOf(path);
  debug("gave up waiting for a database lock", { path, holders: holders.map(({ pid }) => pid).join() });
  const names = holders.map(({ pid, name }) => `${name} (pid ${pid})`).join(", ");
  const message = `${path} is locked${names ? ` by ${names}` : `: ${engineMessage}`}. Try again when the lock is released.`;
  return new HawserError("DATABASE_LOCKED", message, { path, holders });
}
