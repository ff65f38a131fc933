// Carries messages between the SDK and the agent's stdio. hawser reads the lines itself, to bound them and report noise.
import { PassThrough } from "node:stream";
import type { AnyMessage, Stream } from "@agentclientprotocol/sdk";
import { deferred } from "../../core/async.js";
import type { AgentJson } from "../json.js";

const MAX_UNREAD_REPLY_BYTES = 16 * 1024 * 1024;

export class Wire {
  readonly stdin = new PassThrough();
  readonly stream: Stream;
  /** The method of each request that the agent has yet to answer. */
  readonly #pending = new Map<unknown, string>();
  #incoming: ReadableStreamDefaultController<AnyMessage> | undefined;
  /** It resolves when the SDK asks for a message, which it does only once the previous message has taken effect. */
  #ready = deferred();
  #isClosed = false;
  #requestBytes = 0;

  constructor(onOverflow: () => void) {
    const readable = new ReadableStream<AnyMessage>(
      {
        start: (controller) => {
          this.#incoming = controller;
        },
        pull: () => this.#ready.resolve(),
        cancel: () => {
          this.#isClosed = true;
          this.#ready.resolve();
        },
      },
      { highWaterMark: 0 },
    );
    const write = (message: AnyMessage) => {
      if (!this.stdin.writable) return;
      const bytes = Buffer.from(`${JSON.stringify(message)}\n`);
      if ("method" in message && "id" in message) {
        this.#pending.set(message.id, message.method);
        this.#requestBytes += bytes.length;
      }
      if (this.stdin.writableLength > this.#requestBytes + MAX_UNREAD_REPLY_BYTES) onOverflow();
      else this.stdin.write(bytes);
    };
    this.stream = { readable, writable: new WritableStream({ write }) };
  }

  get unansweredMethod(): string | undefined {
    return [...this.#pending.values()][0];
  }

  /** Whether this is a request, or the answer to one of hawser's. The SDK would write anything else to the console. */
  isForSdk(message: AgentJson): boolean {
    return "method" in message ? "id" in message && typeof message.method === "string" : this.#pending.has(message.id);
  }

  /** Resolves once the message has taken effect. */
  async deliver(message: AgentJson): Promise<void> {
    await this.#ready.promise;
    if (this.#isClosed) return;
    if (!("method" in message)) this.#pending.delete(message.id);
    this.#ready = deferred();
    this.#incoming?.enqueue(message as unknown as AnyMessage);
    await this.#ready.promise;
  }
}
