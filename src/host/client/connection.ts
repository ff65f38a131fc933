import type { Socket } from "node:net";
import { debug } from "../../core/debug.js";
import { HawserError } from "../../core/errors.js";
import { FirstCause } from "../../core/first-cause.js";
import { throwFailures } from "../../core/scope.js";
import { bestEffort, settled } from "../../core/settle.js";
import { Peer } from "../peer.js";
import { decodeError, ErrorResponse, MAX_REQUEST_BYTES, type Params } from "../protocol.js";

const PING_INTERVAL_MS = 2000;
/** Silence is counted in pings and not in time, so that a stall of this process is not blamed on the host. */
const MAX_SILENT_PINGS = 5;
/** This is just under the length of V8's longest string. */
const MAX_RESPONSE_BYTES = 500 * 1024 * 1024;

/** A client's connection to the host. It sends in the order of the calls, and keeps Node alive only during a request. */
export class HostConnection {
  /** The handlers for the host's messages about a command, by the command's id. */
  readonly handlers = new Map<unknown, (method: string, params: Params) => unknown>();
  /** Whether a request has failed because the host is lost, or has refused to open the shell. */
  hasReportedLoss = false;
  /** Whether the client gave the host up, because it stopped answering. */
  isSilent = false;
  /** This is a promise while the connection, or the parameters of an earlier message, are not ready. */
  #ready!: Peer | Promise<Peer>;
  #socket: Socket | undefined;
  #pendingCount = 0;
  #silentPings = 0;
  readonly #server: string;
  #lossMessage: string;
  readonly #closeReason = new FirstCause<HawserError>();

  /** `server` names the other end at the start of a message. */
  constructor(connecting: Promise<Socket>, server = "The host") {
    this.#server = server;
    this.#lossMessage = `${server} has ended, and its jobs have ended with it.`;
    this.#holdMessagesUntil(connecting.then((socket) => this.#attach(socket)));
  }

  async request<T>(method: string, params: Params | Promise<Params>, onSent?: (id: number) => void): Promise<T> {
    this.#countPending(1);
    try {
      return await this.#sendInOrder(params, (peer, readyParams) => {
        const response = peer.request<T>(method, readyParams);
        onSent?.(peer.lastRequestId);
        return response;
      });
    } catch (error) {
      this.hasReportedLoss ||= error instanceof HawserError && ["HOST_LOST", "HOST_UNAVAILABLE"].includes(error.code);
      if (error instanceof ErrorResponse) throwFailures(decodeError(error.error));
      throw error;
    } finally {
      this.#countPending(-1);
    }
  }

  notify(method: string, params: Params): void {
    const sent = this.#sendInOrder(params, async (peer) => peer.notify(method, params));
    void bestEffort(`send ${method} to the host`, sent);
  }

  /** Holds later messages back until `opened` resolves. If it rejects, none is sent, and requests reject with its error. */
  holdUntil(opened: Promise<unknown>): void {
    const answered = opened.catch((error: HawserError) => {
      this.#closeReason.set(error);
      this.hasReportedLoss = true;
      this.#socket?.destroy();
    });
    this.#holdMessagesUntil(Promise.all([this.#ready, answered]).then(([peer]) => peer));
  }

  /** Delivers the messages that were already sent, and then rejects the pending requests with `reason`. */
  close(reason: HawserError): void {
    this.#closeReason.set(reason);
    void settled(this.#sendInOrder({}, ({ channel }) => channel.end().then(() => channel.destroy())));
  }

  #sendInOrder<T>(params: Params | Promise<Params>, send: (peer: Peer, params: Params) => Promise<T>): Promise<T> {
    const ready = this.#ready;
    if (ready instanceof Peer && !(params instanceof Promise)) return send(ready, params);
    // The response is boxed, because the next message waits only for this one to be sent.
    const sent = Promise.all([ready, params]).then(([peer, readyParams]) => ({ response: send(peer, readyParams) }));
    this.#holdMessagesUntil(settled(sent).then(() => ready));
    return sent.then(({ response }) => response);
  }

  #holdMessagesUntil(ready: Promise<Peer>): void {
    this.#ready = ready;
    const resume = (peer: Peer) => {
      if (this.#ready === ready) this.#ready = peer;
    };
    void settled(ready.then(resume));
  }

  #attach(socket: Socket): Peer {
    const peer: Peer = new Peer(socket, {
      maxIncomingBytes: MAX_RESPONSE_BYTES,
      maxOutgoingBytes: MAX_REQUEST_BYTES,
      handle: (method, params) => this.#handle(peer, method, params),
      closedError: () => this.#closeReason.reason ?? new HawserError("HOST_LOST", this.#lossMessage),
    });
    this.#socket = socket;
    const pings = setInterval(() => this.#ping(peer), PING_INTERVAL_MS).unref();
    socket.on("data", () => (this.#silentPings = 0)).on("close", () => clearInterval(pings));
    this.#countPending(0);
    return peer;
  }

  /** Raw output is taken off the connection even if its command has no handler any more. */
  #handle({ channel }: Peer, method: string, params: Params): unknown {
    const { id, stream, bytes, last } = params;
    if (method !== "output" || !Number.isSafeInteger(bytes)) return this.handlers.get(id)?.(method, params);
    return channel.takeRaw(bytes as number, (piece, isLast) => {
      const raw = Buffer.from(piece.buffer, piece.byteOffset, piece.length);
      this.handlers.get(id)?.(method, { stream, raw, last: last === true && isLast });
    });
  }

  #ping(peer: Peer): void {
    if (this.#pendingCount === 0) this.#silentPings = 0;
    else if (this.#silentPings++ < MAX_SILENT_PINGS) void settled(peer.request("ping", {}));
    else {
      const seconds = (MAX_SILENT_PINGS * PING_INTERVAL_MS) / 1000;
      debug("gave up on a silent host", { seconds });
      this.isSilent = true;
      this.#lossMessage = `${this.#server} has not answered for ${seconds} s. Its jobs may still be running.`;
      peer.channel.destroy();
    }
  }

  #countPending(change: number): void {
    this.#pendingCount += change;
    // Node would add a listener for each call on a closed socket, and warn of a leak.
    if (this.#socket?.destroyed) return;
    if (this.#pendingCount > 0) this.#socket?.ref();
    else this.#socket?.unref();
  }
}
