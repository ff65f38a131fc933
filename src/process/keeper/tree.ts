import { deferred, TIMED_OUT, within } from "../../core/async.js";
import type { ProcessIdentity } from "../../core/identity.js";
import { bestEffort } from "../../core/settle.js";
import {
  afterStop,
  type Members,
  NO_MEMBERS,
  neverStarted,
  type OutputSink,
  type Tree,
  type TreeCause,
  type TreeEnd,
  type TreeRequest,
} from "../backend.js";
import { readListenerInodes } from "../listeners.js";
import { POLICY } from "../policy.js";
import { setUpError, startError } from "../start-error.js";
import type { TerminalModes } from "../terminal-modes.js";
import { Account } from "./account.js";
import { Backstop } from "./backstop.js";
import type { Connection, ConnectionListener } from "./connection.js";
import { announceResize } from "./foreground.js";
import { encodeFrame, Frame, type Payload } from "./frames.js";
import { InputWindow } from "./input.js";
import { SLACK_MS, stopLostTree } from "./lost.js";
import {
  decodeCause,
  decodeFailure,
  decodeMembers,
  decodeModes,
  decodeReport,
  encodeRequest,
  type Report,
} from "./messages.js";
import type { KeeperPool, Waiter } from "./pool.js";
import { Questions } from "./questions.js";
import type { Wake } from "./standbys.js";

const MAX_KEEPERS_TRIED = 5;
/** Whatever stops a whole service signals a keeper and its owner together. If the owner then asks for a stop, no keeper was lost. */
const SHARED_SIGNAL_MS = 250;

/** The owner's side of one keeper. */
export class KeeperTree implements Tree, Waiter, ConnectionListener {
  readonly #pool: KeeperPool;
  readonly #request: TreeRequest;
  readonly #sink: OutputSink;
  readonly #input = new InputWindow();
  /** The first account, which may find leftovers held, and the last. */
  readonly #first = deferred<TreeEnd>();
  readonly #final = deferred<TreeEnd>();
  readonly #account = new Account();
  readonly #backstop = new Backstop();
  readonly #started = deferred();
  readonly #questions = new Questions();
  readonly #stopWanted = deferred();
  #listenersBefore: Promise<number[] | undefined> | undefined;
  /** After the keeper got a signal: whether the owner then asked for a stop too. */
  #signalWasShared: Promise<boolean> | undefined;
  #state: "waiting" | "sent" | "running" | "held" | "handed over" | "over" = "waiting";
  #connection: Connection | undefined;
  #held: TreeEnd | undefined;
  #root: ProcessIdentity | undefined;
  #sentAt = 0;
  #keepersTried = 0;
  #requestRefused = false;
  #stopAsked = false;
  #paused = false;
  #creditOwed = 0;
  /** The first cause, should the report never come. */
  #knownCause: TreeCause | undefined;

  constructor(pool: KeeperPool, request: TreeRequest, sink: OutputSink, wake?: Wake) {
    this.#pool = pool;
    this.#request = request;
    this.#sink = sink;
    if (wake) this.accept(wake.connection, wake.frame);
    else pool.take(this);
  }

  get ended(): Promise<TreeEnd> {
    return this.#first.promise;
  }

  get finished(): Promise<TreeEnd> {
    return this.#final.promise;
  }

  resize(columns: number, rows: number): void {
    const resized = this.#started.promise.then(async () => {
      this.#connection?.send(encodeFrame(Frame.resize, [columns, rows]));
      await announceResize(await this.inspect());
    });
    void bestEffort("announce a terminal's new size", resized);
  }

  async inspect(): Promise<Members> {
    await this.#started.promise;
    if (this.#state !== "running" && this.#state !== "held") return NO_MEMBERS;
    return this.#questions.askForMembers(this.#connection);
  }

  async terminalModes(): Promise<TerminalModes | undefined> {
    await this.#started.promise;
    if (this.#state !== "running" && this.#state !== "held") return undefined;
    return this.#questions.askForModes(this.#connection);
  }

  async extendTimeout(extraMs: number): Promise<boolean> {
    await this.#started.promise;
    if (this.#state !== "running" || this.#stopAsked) return false;
    return this.#questions.askForMoreTime(this.#connection, extraMs);
  }

  listenersBefore(): Promise<number[] | undefined> {
    return this.#started.promise.then(() => this.#listenersBefore);
  }

  write(bytes: Uint8Array): Promise<boolean> {
    return this.#input.write(bytes);
  }

  endInput(): void {
    this.#input.end();
  }

  unref(): void {
    void this.#started.promise.then(() => this.#connection?.keepNodeAlive(false));
  }

  setPaused(paused: boolean): void {
    this.#paused = paused;
    this.#returnCredit();
  }

  keepOnlyTail(stream: "stdout" | "stderr", tailBytes: number): void {
    this.#connection?.send(encodeFrame(Frame.keepTail, [stream === "stdout" ? 0 : 1, tailBytes]));
  }

  stop(graceMs: number): void {
    if (this.#state === "waiting") this.#finish(neverStarted());
    if (this.#state === "over" || this.#state === "handed over") return;
    this.#stopAsked = true;
    this.#stopWanted.resolve();
    this.#connection?.send(encodeFrame(Frame.stop, [graceMs]));
    this.#expectReport(graceMs, { kind: "asked" });
  }

  async handOver(record: string | undefined): Promise<boolean> {
    if (this.#state !== "held" || this.#stopAsked || !this.#held) return false;
    this.#state = "handed over";
    this.#connection?.send(encodeFrame(Frame.handOver, [], `${record ?? ""}\0`));
    await within(SLACK_MS, this.#final.promise);
    this.#finish(this.#held);
    return true;
  }

  close(): Promise<TreeEnd> {
    this.stop(this.#request.graceMs);
    return this.#final.promise;
  }

  accept(connection: Connection, frame = encodeRequest(this.#request)): void {
    this.#state = "sent";
    this.#connection = connection;
    this.#sentAt = performance.now();
    connection.listener = this;
    connection.launcher.waker.add(connection);
    this.#requestRefused = false;
    connection.send(frame, () => {
      this.#requestRefused ||= this.#connection === connection;
    });
    this.#expectReport(this.#request.timeoutMs + this.#request.graceMs, { kind: "timeout" });
  }

  refuse(error: unknown): void {
    this.#first.reject(error);
    this.#finish(neverStarted());
  }

  onFrame(type: number, payload: Payload): void {
    if (type === Frame.stdout || type === Frame.stderr) {
      const bytes = payload.rest();
      this.#sink.push(bytes, type === Frame.stdout ? "stdout" : "stderr");
      this.#creditOwed += bytes.length;
      this.#returnCredit();
    } else if (type === Frame.skipped) {
      const stream = payload.number() === 0 ? "stdout" : "stderr";
      this.#sink.skip(payload.number(), stream);
    } else if (type === Frame.started && this.#connection) {
      this.#state = "running";
      this.#root = { pid: payload.number(), started: payload.number() };
      if (this.#request.noteListeners) this.#listenersBefore ??= readListenerInodes();
      this.#started.resolve();
      this.#input.open(this.#connection);
    } else if (type === Frame.failed) {
      const { stage, errno } = decodeFailure(payload);
      this.refuse(startError(stage, errno, this.#request));
    } else if (type === Frame.stdinTaken) this.#input.grant(payload.number());
    else if (type === Frame.stdinClosed) this.#input.close();
    else if (type === Frame.members) this.#questions.members.answer(decodeMembers(payload, this.#root?.pid ?? 0));
    else if (type === Frame.modes) this.#questions.modes.answer(decodeModes(payload));
    else if (type === Frame.extended) this.#onExtended(payload.number());
    else if (type === Frame.listeners) this.#listenersBefore = Promise.resolve(payload.numbers());
    else if (type === Frame.stopping) this.#onStopping(decodeCause(payload));
    else if (type === Frame.report && this.#signalWasShared) void this.#onSignalledReport(decodeReport(payload));
    else if (type === Frame.report) this.#onReport(decodeReport(payload));
    else this.#account.onFrame(type, payload);
  }

  onClose(): void {
    this.#backstop.clear();
    // A command must never run twice, and the news of its start may have died with the launcher.
    const mayHaveStarted = this.#connection?.isCutOff && !this.#requestRefused;
    if (this.#state === "handed over" && this.#held) this.#finish(this.#held);
    else if (this.#state === "sent" && !mayHaveStarted) this.#tryAnotherKeeper();
    else if (this.#connection) void this.#finishLost(this.#connection);
  }

  #returnCredit(): void {
    if (this.#creditOwed < POLICY.outputWindowBytes / 4 || this.#paused) return;
    this.#connection?.send(encodeFrame(Frame.credit, [this.#creditOwed]));
    this.#creditOwed = 0;
  }

  #onExtended(leftMs: number): void {
    const isExtended = leftMs >= 0;
    if (isExtended && !this.#stopAsked) {
      this.#backstop.clear();
      this.#expectReport(leftMs + this.#request.graceMs, { kind: "timeout" });
    }
    this.#questions.extensions.answer(isExtended);
  }

  #onStopping({ cause, warnings }: Pick<TreeEnd, "cause" | "warnings">): void {
    this.#knownCause = cause;
    if (warnings[0]?.code === "KEEPER_LOST")
      this.#signalWasShared = within(SHARED_SIGNAL_MS, this.#stopWanted.promise).then((end) => end !== TIMED_OUT);
  }

  async #onSignalledReport(report: Report): Promise<void> {
    if (await this.#signalWasShared) Object.assign(report.end, { cause: { kind: "asked" }, warnings: [] });
    this.#onReport(report);
  }

  #onReport(report: Report): void {
    const end = this.#account.complete(report);
    if (!end.held) {
      const freed = report.takesAnother ? this.#connection : undefined;
      freed?.launcher.waker.delete(freed);
      if (freed) this.#connection = undefined;
      this.#finish(end);
      if (freed) this.#pool.giveBack(freed);
      return;
    }
    this.#state = "held";
    this.#held = end;
    if (!this.#stopAsked) this.#backstop.clear();
    this.#sink.hold();
    this.#first.resolve(end);
  }

  /** The keeper went before it started anything, as a spare does when its launcher is killed. */
  #tryAnotherKeeper(): void {
    this.#disconnect();
    this.#state = "waiting";
    if (this.#stopAsked || this.#knownCause) {
      this.#finish({ ...neverStarted(), cause: this.#knownCause ?? { kind: "asked" } });
    } else if (++this.#keepersTried < MAX_KEEPERS_TRIED) this.#pool.take(this);
    else this.refuse(setUpError(new Error("each keeper ended before it started the command")));
  }

  async #finishLost(connection: Connection): Promise<void> {
    const cause = this.#knownCause ?? { kind: this.#stopAsked ? "asked" : "lost" };
    this.#state = "over";
    const { survivors, warnings } = await stopLostTree(connection, this.#request, this.#root);
    const usage = { durationMs: performance.now() - this.#sentAt };
    const leftovers = afterStop(this.#account.leftovers, survivors);
    this.#finish({ cause, drainCut: true, usage, held: false, leftovers, warnings });
  }

  #expectReport(afterMs: number, cause: TreeCause): void {
    this.#backstop.expect(afterMs, () => {
      this.#knownCause ??= cause;
      void this.#connection?.killKeeper();
    });
  }

  #finish(end: TreeEnd): void {
    this.#state = "over";
    this.#first.resolve(end);
    this.#final.resolve(end);
    this.#backstop.clear();
    this.#started.resolve();
    this.#questions.close();
    this.#pool.forget(this);
    this.#input.close();
    this.#disconnect();
  }

  #disconnect(): void {
    this.#connection?.launcher.waker.delete(this.#connection);
    this.#connection?.close();
  }
}
