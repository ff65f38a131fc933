import { unlessAborted } from "../../core/async.js";
import { debug } from "../../core/debug.js";
import { HawserError, hasCode } from "../../core/errors.js";
import { isRefusedBySandbox, SOCKETS_REFUSED } from "../../core/refused-sockets.js";
import { settled } from "../../core/settle.js";
import type { QueryCall } from "../call.js";
import { type Dialect, leadingWords } from "../lex.js";
import { withWarnings } from "../notices.js";
import type { QueryResult } from "../types.js";
import type { ServerSession } from "./driver.js";
import type { Endpoint } from "./endpoint.js";

const LEAVES_STATE =
  /^(set(?! (local|transaction|statement|constraints)\b)|use|prepare|lock tables?|listen|create( or replace| global| local)? temp(orary)?)\b/;

/** Holds one database's session. It connects on demand and after a loss, and serves one call at a time. */
export class SessionManager {
  /** Set from a rollback that the caller did not ask for, until the caller ends that transaction or begins another. */
  unexpectedRollback: { statementsSince: number } | undefined;
  /** Whether the connection was lost during the last statement, which may have committed the transaction. */
  inDoubt = false;
  readonly #endpoint: Endpoint;
  readonly #write: boolean;
  #session: ServerSession | undefined;
  /** The first words of a statement whose effect a new connection would lack. */
  #statefulStatement: string | undefined;
  #lastCall: Promise<unknown> = Promise.resolve();
  #waiting = 0;

  constructor(endpoint: Endpoint, write: boolean) {
    this.#endpoint = endpoint;
    this.#write = write;
  }

  get dialect(): Dialect {
    return (this.#session?.usable && this.#session.dialect) || this.#endpoint.driver.dialect;
  }

  /** A transaction whose connection is gone counts as failed, until the next call reports the loss. */
  get transaction(): QueryResult["transaction"] {
    return this.#session?.transaction && (this.#session.usable ? this.#session.transaction : "failed");
  }

  get isConnected(): boolean {
    return this.#session?.usable === true;
  }

  /** The number of calls that a new call would have to wait for. */
  get queued(): number {
    return this.#endpoint.driver.hasSessionState ? this.#waiting : 0;
  }

  /** Names the state that this connection has and a new one would lack. */
  get state(): string[] {
    const state = this.#session?.transaction ? ["an open transaction"] : [];
    return this.#statefulStatement ? [...state, `the effect of ${this.#statefulStatement}`] : state;
  }

  /** Runs `work` with the session. If statements share no state, only the login waits in the queue. */
  async use<T>(call: QueryCall, work: (session: ServerSession) => Promise<T>): Promise<T> {
    if (this.#endpoint.driver.hasSessionState) return this.#enqueue(call, async () => work(await this.#connect(call)));
    return work(await this.#enqueue(call, () => this.#connect(call)));
  }

  recordSuccess(sql: string): void {
    const { hasSessionState, dialect } = this.#endpoint.driver;
    if (!hasSessionState) return;
    this.#statefulStatement ??= LEAVES_STATE.exec(leadingWords(sql, dialect, 4).join(" "))?.[0].toUpperCase();
  }

  close(): void {
    this.#session?.close();
    this.#session = undefined;
  }

  async #enqueue<T>(call: QueryCall, work: () => Promise<T>): Promise<T> {
    const previous = this.#lastCall;
    if (this.#waiting++ > 0) call.progress("queued");
    const result = call.stopCause.race(previous).then(work);
    this.#lastCall = settled(previous, result);
    try {
      return await result;
    } finally {
      this.#waiting--;
    }
  }

  async #connect(call: QueryCall): Promise<ServerSession> {
    call.throwIfStopped();
    if (this.#session?.usable) return this.#session;
    const ended = this.#session;
    const stateLost = this.state;
    this.#session = undefined;
    this.#statefulStatement = undefined;
    if (ended && stateLost.length > 0) throw this.#reportLoss(ended, stateLost);
    call.progress("connecting");
    const { driver, login } = this.#endpoint;
    const connecting = driver.connect(login, { write: this.#write, signal: call.signal });
    try {
      this.#session = await unlessAborted(call.signal, connecting);
      debug("logged in", { engine: driver.schemes[0] });
      return this.#session;
    } catch (error) {
      debug("could not log in", { engine: driver.schemes[0], error });
      // The login may still succeed after the call was stopped. Its failure is the error above, or comes too late.
      void settled(connecting.then((late) => late.close()));
      if (!hasCode(error, "CONNECTION_FAILED") || !(await isRefusedBySandbox(error))) throw error;
      const message = `Cannot reach ${this.#endpoint.label}: ${SOCKETS_REFUSED}.`;
      throw new HawserError("CONNECTION_FAILED", message, { cause: error });
    }
  }

  #reportLoss(ended: ServerSession, stateLost: string[]): HawserError {
    const transaction = ended.transaction && (this.inDoubt ? "unknown" : "rolled-back");
    if (transaction === "rolled-back") this.unexpectedRollback ??= { statementsSince: 0 };
    const message = `The connection to ${this.#endpoint.label} ended, and lost ${stateLost.join(" and ")}. This statement did not run. The next statement gets a new connection.`;
    const error = new HawserError("STATE_LOST", message, { stateLost, transaction });
    return withWarnings(error, ended.notices?.take() ?? []);
  }
}
