import type { Socket } from "node:net";
import { deferred } from "./async.js";
import { debug } from "./debug.js";
import { Lines, type RawListener } from "./lines.js";

/** A message that is already encoded, for a sender that must check its size first. */
export type Encoded<Message> = Buffer & { readonly encodes?: Message };

/** Receives each reply with one id, and then `undefined` if the connection closes. */
export type ReplyListener<Incoming> = (reply: Incoming | undefined) => void;

export interface ChannelOptions<Incoming> {
  /** The stream to write to, if the connection is a pair of pipes. By default the socket carries both directions. */
  output?: Socket | undefined;
  /** The size of the largest message to accept, with its newline. */
  maxIncomingBytes: number;
  /** What to do once the other end has left more than `bytes` of our messages unread. By default there is no limit. */
  unreadLimit?: { bytes: number; action: "close" | "stop reading" };
  /** Sees each line before it is parsed, and returns whether to go on with it. */
  admit?(line: string): boolean;
  /** Returns the id that a message replies to, which selects its listener. */
  replyId?(message: Incoming): unknown;
  /** Receives each message that has no listener. Calls are synchronous, and in the order of arrival. */
  onMessage?(message: Incoming): void;
  /** Runs when the connection has closed, before the listeners are told. */
  onClose?(): void;
}

export function encodeMessage<const Message>(message: Message): Encoded<Message> {
  return Buffer.from(`${JSON.stringify(message)}\n`);
}

/**
 * Typed messages between two of hawser's processes, as one line of JSON each. The connection is closed if a message
 * is too long, is not JSON, or makes a callback throw. A message that is sent after the close is dropped.
 */
export class Channel<Incoming, Outgoing> implements Disposable {
  readonly socket: Socket;
  readonly #output: Socket;
  readonly #options: ChannelOptions<Incoming>;
  readonly #lines: Lines;
  readonly #listeners = new Map<unknown, ReplyListener<Incoming>>();
  readonly #closed = deferred();
  readonly closed = this.#closed.promise;
  #isClosed = false;
  #drained = deferred();
  #pauseCount = 0;

  constructor(socket: Socket, options: ChannelOptions<Incoming>) {
    this.socket = socket;
    this.#output = options.output ?? socket;
    this.#options = options;
    this.#lines = new Lines(options.maxIncomingBytes - "\n".length);
    socket.on("error", (error) => this.#fail("the socket failed", error));
    socket.on("data", (chunk: Buffer) => this.#onData(chunk));
    // The other end closes both pipes together, and its last messages may still be in the one that we read.
    options.output?.on("error", (error) => debug("could not write to a pipe", { error }));
    this.#output.on("drain", () => this.#onDrain());
    socket.on("close", () => this.#onClose());
  }

  get hasListeners(): boolean {
    return this.#listeners.size > 0;
  }

  /** Passes the replies with this id to `listener`, until `stopListening`. */
  listen(id: unknown, listener: ReplyListener<Incoming>): void {
    if (this.#isClosed) queueMicrotask(() => listener(undefined));
    else this.#listeners.set(id, listener);
  }

  stopListening(id: unknown): void {
    this.#listeners.delete(id);
  }

  /** Resolves to the next reply with this id, or to `undefined` at the close. Without `replyId`, no message has an id. */
  receive(id?: unknown): Promise<Incoming | undefined> {
    return new Promise((resolve) => {
      this.listen(id, (reply) => {
        this.stopListening(id);
        resolve(reply);
      });
    });
  }

  /** Sends the queued messages and this one. `onSent` runs once the kernel has the message, or it has been dropped. */
  send(message: Outgoing | Encoded<Outgoing>, onSent?: () => void): void {
    if (this.#isOverLimit("close")) this.#fail("the other end does not read");
    if (this.#output.writable) this.#output.write(Buffer.isBuffer(message) ? message : encodeMessage(message), onSent);
    else onSent?.();
    this.flush();
  }

  /** Holds a message back until the next `send` or `flush`, so that the other end wakes only once. */
  queue(message: Outgoing | Encoded<Outgoing>): void {
    this.#output.cork();
    if (this.#output.writable) this.#output.write(Buffer.isBuffer(message) ? message : encodeMessage(message));
  }

  flush(): void {
    while (this.#output.writableCorked > 0) this.#output.uncork();
  }

  /** Call while a message is being delivered, if `count` raw bytes follow its line. The listener may keep them. */
  takeRaw(count: number, listener: RawListener): void {
    this.#lines.takeRaw(count, listener);
  }

  /** Reads no more from the socket until `ready` resolves. Messages that were already read are still delivered. */
  pauseUntil(ready: Promise<unknown>): void {
    if (this.#pauseCount++ === 0) this.socket.pause();
    void ready.then(() => {
      if (--this.#pauseCount === 0) this.socket.resume();
    });
  }

  /** Resolves when the other end is within a "stop reading" limit, or the connection has closed. */
  async waitForReader(): Promise<void> {
    while (this.#isOverLimit("stop reading")) await this.#drained.promise;
  }

  /** Closes our direction only. Resolves when everything has been sent, or the connection has closed. */
  end(): Promise<void> {
    return Promise.race([new Promise<void>((resolve) => this.#output.end(() => resolve())), this.closed]);
  }

  /** Closes both directions at once, and drops any message that has not been sent. */
  destroy(): void {
    this.socket.destroy();
    this.#output.destroy();
  }

  [Symbol.dispose](): void {
    this.destroy();
  }

  #onData(chunk: Buffer): void {
    const { maxIncomingBytes, admit, replyId, onMessage } = this.#options;
    try {
      for (const line of this.#lines.push(chunk)) {
        if (typeof line === "number") this.#fail("a message is too long");
        else if (!this.socket.destroyed && (admit?.(line) ?? true)) {
          const message = JSON.parse(line) as Incoming;
          (this.#listeners.get(replyId?.(message)) ?? onMessage)?.(message);
        }
      }
    } catch (error) {
      this.#fail("a message is not valid", error);
    }
    if (this.#lines.pendingBytes > maxIncomingBytes) this.#fail("a message is too long");
    if (this.#isOverLimit("stop reading")) this.pauseUntil(this.#drained.promise);
  }

  #onDrain(): void {
    this.#drained.resolve();
    this.#drained = deferred();
  }

  #onClose(): void {
    this.#isClosed = true;
    this.#output.destroy();
    this.#options.onClose?.();
    for (const listener of this.#listeners.values()) listener(undefined);
    this.#listeners.clear();
    this.#drained.resolve();
    this.#closed.resolve();
  }

  #isOverLimit(action: "close" | "stop reading"): boolean {
    const limit = this.#options.unreadLimit;
    return limit?.action === action && this.#output.writableLength > limit.bytes && !this.socket.destroyed;
  }

  /** The socket does not get the error, because the JSON parser quotes the text, which may hold a credential. */
  #fail(reason: string, error?: unknown): void {
    debug("closed a connection", { reason, error });
    this.destroy();
  }
}
