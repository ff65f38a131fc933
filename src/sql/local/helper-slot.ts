import { rmSync, writeFileSync } from "node:fs";
import { TIMED_OUT, within } from "../../core/async.js";
import { Channel } from "../../core/channel.js";
import { debug } from "../../core/debug.js";
import { type HelperEnd, HelperProcess } from "./helper-process.js";
import type { ConfineHelper } from "./helper-sandbox.js";
import {
  type EngineName,
  type FileReplacement,
  type HelperMessage,
  type HelperRequest,
  type HelperResult,
  type HelperSetup,
  type HelperState,
  type HelperTask,
  type HelperUpdate,
  interruptFile,
  MAX_MESSAGE_BYTES,
  TRANSACTION,
} from "./protocol.js";

/** How long a helper gets to exit by itself, after either side has closed the socket. */
const EXIT_WAIT_MS = 2000;

/** If the listener returns a promise, no more messages are read until it resolves. */
type UpdateListener = (update: HelperUpdate) => Promise<void> | undefined;

let helperCount = 0;

/** The owner's side of one helper: its channel, and the state that it last reported. A slot is never restarted. */
export class HelperSlot {
  readonly engine: EngineName;
  readonly writable: boolean;
  /** Resolves to `false` if the helper ends before it connects. */
  readonly ready: Promise<boolean>;
  readonly ended: Promise<HelperEnd>;
  readonly sessions = new Map<number, HelperState>();
  sharedState: string[] = [];
  /** The sessions that have done more than read, and so may have made the shared state. */
  readonly modifyingSessions = new Set<number>();
  /** Set if the helper ended because one of its files was replaced. */
  replacement: FileReplacement | undefined;
  /** The session whose task the helper finished last. It is `undefined` while the helper is new. */
  lastSession: number | undefined;
  /** The helper takes no more tasks. */
  closing = false;
  readonly #id = ++helperCount;
  readonly #process: HelperProcess;
  #channel: Channel<HelperMessage, HelperRequest> | undefined;
  #task:
    | { session: number; isGuest: boolean; onUpdate: UpdateListener; finish(result: HelperResult | undefined): void }
    | undefined;
  #idleTimer: NodeJS.Timeout | undefined;
  #hasInterruptFile = false;

  constructor(setup: Omit<HelperSetup, "folder">, confine?: ConfineHelper) {
    this.#process = new HelperProcess(confine);
    debug("starting a SQL helper", { helper: this.#id, ...setup });
    this.engine = setup.engine;
    this.writable = setup.writable;
    this.ready = this.#process.connected.then((link) => {
      if (!link) return false;
      this.#channel = new Channel(link.socket, {
        output: link.output,
        maxIncomingBytes: MAX_MESSAGE_BYTES,
        onMessage: (message) => this.#onMessage(message),
        onClose: () => void this.#waitForExit(),
      });
      this.send({ op: "set up", setup: { ...setup, folder: this.#process.folder } });
      return true;
    });
    this.ended = this.#process.ended.then(async (end) => {
      this.closing = true;
      // The helper's last messages may say that the statement finished. No descendant can keep the socket open.
      this.#channel?.socket.resume();
      if (this.#channel) await within(EXIT_WAIT_MS, this.#channel.closed);
      this.#channel?.destroy();
      this.#task?.finish(undefined);
      debug("a SQL helper ended", { helper: this.#id, ...end.outcome, error: end.problem });
      return end;
    });
  }

  get holdsState(): boolean {
    return this.sharedState.length > 0 || [...this.sessions.values()].some(({ own }) => own.length > 0);
  }

  /** A writable helper's shared state belongs to every session. A reader's belongs to the session that used it last. */
  holdsStateOf(session: number): boolean {
    if (this.writable) return this.sharedState.length > 0 || (this.sessions.get(session)?.own.length ?? 0) > 0;
    return this.holdsState && this.lastSession === session;
  }

  stateOf(session: number): string[] {
    return this.holdsStateOf(session) ? [...(this.sessions.get(session)?.own ?? []), ...this.sharedState] : [];
  }

  hasTransaction(session: number): boolean {
    return this.sessions.get(session)?.own.includes(TRANSACTION) === true;
  }

  /** Resolves to `undefined` if the helper ends before the task does. */
  run(task: HelperTask, onUpdate: UpdateListener): Promise<HelperResult | undefined> {
    if (this.closing) return this.ended.then(() => undefined);
    if (this.#hasInterruptFile) rmSync(interruptFile(this.#process.folder), { force: true });
    this.#hasInterruptFile = false;
    return new Promise((finish) => {
      this.#task = { session: task.session, isGuest: task.isGuest === true, onUpdate, finish };
      this.send(task);
    });
  }

  interrupt(): void {
    this.send({ op: "interrupt" });
    if (this.engine !== "sqlite" || !this.#channel) return;
    this.#hasInterruptFile = true;
    try {
      // A sandboxed helper can write its folder, so this must not follow a link.
      writeFileSync(interruptFile(this.#process.folder), "", { flag: "wx" });
    } catch (error) {
      debug("could not interrupt a SQL helper, which may have to be killed", { helper: this.#id, error });
    }
  }

  send(request: HelperRequest): void {
    this.#channel?.send(request);
  }

  startIdleTimer(ms: number): void {
    this.#idleTimer ??= setTimeout(() => void this.shutDown("idle"), ms).unref();
  }

  stopIdleTimer(): void {
    clearTimeout(this.#idleTimer);
    this.#idleTimer = undefined;
  }

  terminate(reason: string): Promise<HelperEnd> {
    debug("killing a SQL helper", { helper: this.#id, reason });
    this.closing = true;
    this.#process.terminate();
    return this.ended;
  }

  /** A writable helper gets time to close its database, so that no log is left beside the file. */
  async shutDown(reason: string): Promise<void> {
    if (this.writable && this.#channel) {
      debug("closing a SQL helper", { helper: this.#id, reason });
      void this.#channel.end();
      await this.#waitForExit();
    } else await this.terminate(reason);
    await this.#process.cleaned;
  }

  async #waitForExit(): Promise<void> {
    this.closing = true;
    if ((await within(EXIT_WAIT_MS, this.#process.ended)) === TIMED_OUT) await this.terminate("did not exit in time");
  }

  #onMessage(message: HelperMessage): void {
    const task = this.#task;
    if (message.is === "replaced") {
      this.replacement = message;
      this.closing = true;
    } else if (message.is !== "done") {
      if (message.is === "finished" && task) this.#recordState(task.session, message.state);
      const delivery = task?.onUpdate(message);
      if (delivery) this.#channel?.pauseUntil(delivery);
    } else if (task) {
      this.#task = undefined;
      if (!task.isGuest) this.lastSession = task.session;
      this.#recordState(task.session, message.state);
      task.finish(message);
    }
  }

  #recordState(session: number, state: HelperState): void {
    this.sharedState = state.shared;
    this.sessions.set(session, state);
  }
}
