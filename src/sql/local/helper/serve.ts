import { setImmediate } from "node:timers/promises";
import { deferred } from "../../../core/async.js";
import { Channel, type Encoded, encodeMessage } from "../../../core/channel.js";
import { errnoOf, HawserError, messageOf, type Warning } from "../../../core/errors.js";
import { directoryError } from "../../../process/start-error.js";
import { SqlSyntaxError, UncheckableError } from "../../check.js";
import type { Column, Value } from "../../types.js";
import type { HelperLink } from "../helper-link.js";
import {
  type Effect,
  type EngineName,
  type HelperFailure,
  type HelperMessage,
  type HelperRequest,
  type HelperTask,
  MAX_MESSAGE_BYTES,
} from "../protocol.js";
import { type ChangeReporter, ChangeRun } from "./changes.js";
import { type CreateEngine, FatalEngineError, InterruptedError, type ResultSink } from "./engine.js";
import { HelperDatabase } from "./helper-database.js";
import { holdersOf } from "./holders.js";
import { FileReplacedError } from "./watched-files.js";

/** How long an idle helper keeps its file open, so that calls that come in a row find the engine's cache warm. */
const RELEASE_AFTER_MS = 500;
/** How long the `begun` message of a read is held back. */
const ANNOUNCE_READ_MS = 3;
const FAILURE_KINDS = [
  ["syntax", SqlSyntaxError],
  ["uncheckable", UncheckableError],
  ["interrupted", InterruptedError],
  ["fatal", FatalEngineError],
] as const;

type OwnerChannel = Channel<HelperRequest, HelperMessage>;

/** Serves an owner until it has disconnected and the database is closed, or until a file is replaced. */
export function serve({ socket, output }: HelperLink, engines: Record<EngineName, CreateEngine>): Promise<void> {
  let database: HelperDatabase | undefined;
  let running: TaskRun | undefined;
  let queue: Promise<unknown> = Promise.resolve();
  const finished = deferred();
  const channel: OwnerChannel = new Channel(socket, {
    output,
    maxIncomingBytes: MAX_MESSAGE_BYTES,
    onMessage,
    onClose,
  });
  // Queued behind a task, the release would write to the file just as the caller hears that the task is done.
  const idleTimer: NodeJS.Timeout = setTimeout(() => running || enqueue(releaseFiles), RELEASE_AFTER_MS);
  return finished.promise;

  function onMessage(request: HelperRequest): void {
    if (request.op === "set up") database = new HelperDatabase(request.setup, engines[request.setup.engine]);
    else if (request.op === "interrupt") running?.interrupt.abort();
    else if (request.op === "enough") running?.stopSendingRows();
    else if (request.op === "close")
      void enqueue(() => database?.closeSession(request.session)).then(() => idleTimer.refresh());
    else {
      const run = new TaskRun(channel, request);
      running = run;
      void enqueue(async () => {
        await run.perform(database as HelperDatabase);
        if (running === run) running = undefined;
        idleTimer.refresh();
      });
    }
  }

  function onClose(): void {
    running?.interrupt.abort();
    void enqueue(() => database?.close()).then(() => finished.resolve());
  }

  function enqueue(work: () => unknown): Promise<unknown> {
    queue = queue.then(work).catch((error: unknown) => {
      if (!(error instanceof FileReplacedError)) throw error;
      channel.send({ is: "replaced", ...error.replacement });
      void channel.end().then(() => finished.resolve());
      // The queue never moves on, because nothing may use the engine after this.
      return new Promise(() => undefined);
    });
    return queue;
  }

  async function releaseFiles(): Promise<void> {
    await database?.releaseIfStateless();
    // While state keeps the files open, keep checking them, so that no other program finds a replaced file's log.
    if (database?.holdsFiles) idleTimer.refresh();
  }
}

/** Runs one task and sends its output. Small messages are queued behind the next, which saves the owner a wake-up. */
class TaskRun implements ResultSink {
  readonly interrupt = new AbortController();
  wanted: number;
  effect: Effect | undefined;
  sentRows = false;
  readonly #warnings: Warning[] = [];
  readonly #channel: OwnerChannel;
  readonly #task: HelperTask;
  #announceTimer: NodeJS.Timeout | undefined;
  /** A `finished` message has told the owner to take the next statement for a write that has begun. */
  #announcedWrite = false;

  constructor(channel: OwnerChannel, task: HelperTask) {
    this.#channel = channel;
    this.#task = task;
    this.wanted = task.rowLimit ?? Infinity;
  }

  async perform(database: HelperDatabase): Promise<void> {
    let end: { affectedRows?: number; failure?: HelperFailure };
    try {
      changeDirectory(this.#task.cwd);
      const running = { task: this.#task, output: this, signal: this.interrupt.signal };
      if (this.#task.following) end = await new ChangeRun(database, running, this.#reporter(database)).run();
      else end = await database.perform(running);
    } catch (error) {
      if (error instanceof FileReplacedError) throw error;
      end = { failure: failureOf(error) };
    }
    clearTimeout(this.#announceTimer);
    this.#channel.send({ is: "done", ...end, state: database.stateOf(this.#task.session), warnings: this.#warnings });
  }

  #reporter(database: HelperDatabase): ChangeReporter {
    return {
      hasWarnings: () => this.#warnings.length > 0,
      report: (finished, withWarnings) => {
        const [state, warnings] = [database.stateOf(this.#task.session), withWarnings ? this.#warnings.splice(0) : []];
        this.#announcedWrite = true;
        return new Promise((resolve) => this.#channel.send({ is: "finished", ...finished, state, warnings }, resolve));
      },
    };
  }

  warn(warning: Warning): void {
    // A statement that is retried after a lock gives the same warnings again.
    if (!this.#warnings.some(({ message }) => message === warning.message)) this.#warnings.push(warning);
  }

  stopSendingRows(): void {
    this.wanted = 0;
  }

  begin(effect: Effect, runsOnOtherThreads = false): void {
    this.effect = effect;
    if (this.#announcedWrite && effect === "write") return;
    this.#channel.queue({ is: "begun", effect });
    // A quick read wakes the owner only once. If the helper crashes before the flush, the read is safe to run again.
    if (effect === "read" && runsOnOtherThreads)
      this.#announceTimer = setTimeout(() => this.#channel.flush(), ANNOUNCE_READ_MS);
    else this.#channel.flush();
  }

  columns(columns: Column[]): void {
    this.#channel.queue({ is: "columns", columns });
  }

  async rows(rows: Value[][], last = false): Promise<void> {
    this.sentRows = true;
    const taken = rows.length > this.wanted ? rows.slice(0, this.wanted) : rows;
    this.wanted -= taken.length;
    if (taken.length === 0) return setImmediate();
    const message = encodeRows(taken);
    if (last) return this.#channel.queue(message);
    await Promise.all([new Promise<void>((resolve) => this.#channel.send(message, resolve)), setImmediate()]);
  }
}

function encodeRows(rows: Value[][]): Encoded<HelperMessage> {
  try {
    const message = encodeMessage<HelperMessage>({ is: "rows", rows });
    if (message.length <= MAX_MESSAGE_BYTES) return message;
  } catch {
    // Rows that cannot be encoded are refused below, as too large.
  }
  const limit = `${MAX_MESSAGE_BYTES / 2 ** 20} MiB`;
  throw new HawserError("TOO_LARGE", `A row is over the limit of ${limit}. Select a part of it.`);
}

function changeDirectory(cwd: string): void {
  try {
    process.chdir(cwd);
  } catch (error) {
    throw directoryError(errnoOf(error) ?? "ENOENT", cwd);
  }
}

function failureOf(error: unknown): HelperFailure {
  if (!(error instanceof HawserError)) return { code: "QUERY_FAILED", message: messageOf(error) };
  const kind = FAILURE_KINDS.find(([, Class]) => error instanceof Class)?.[0];
  const { code, message, serverCode, path, position } = error;
  // The public type promises `holders` with this code, and the engines' own errors have none.
  const holders = code === "DATABASE_LOCKED" ? (error.holders ?? holdersOf(path ?? "")) : undefined;
  return { code, message, serverCode, path, holders, position, kind } as HelperFailure;
}
