import type { Socket } from "node:net";
import { Channel, type ChannelOptions, encodeMessage } from "../core/channel.js";
import { HawserError } from "../core/errors.js";
import { ErrorResponse, encodeError, type Params, type RpcError } from "./protocol.js";

const MAX_ID_CHARACTERS = 256;

interface Message {
  jsonrpc: "2.0";
  id?: string | number;
  method?: string;
  params?: Params;
  result?: unknown;
  error?: RpcError;
}

interface PeerOptions extends Pick<ChannelOptions<Message>, "maxIncomingBytes" | "unreadLimit" | "admit"> {
  maxOutgoingBytes: number;
  /** Serves a request or a notification. The call is synchronous, so requests begin in the order of arrival. */
  handle(method: string, params: Params, id: Message["id"]): unknown;
  /** Makes the error that requests reject with once the connection has closed. */
  closedError(): unknown;
  /** Called after each message has been written or queued. */
  onWritten?(): void;
}

/** The result of a request, as the parts of its JSON. */
export class EncodedResult {
  readonly parts: readonly Buffer[];

  constructor(parts: readonly Buffer[]) {
    this.parts = parts;
  }
}

/** One end of a JSON-RPC 2.0 connection. A message that is not JSON-RPC closes the connection. */
export class Peer {
  readonly channel: Channel<Message, Message>;
  lastRequestId = 0;
  readonly #options: PeerOptions;

  constructor(socket: Socket, options: PeerOptions) {
    this.#options = options;
    this.channel = new Channel(socket, { ...options, replyId, onMessage: (message) => this.#onMessage(message) });
  }

  async request<Result>(method: string, params: Params): Promise<Result> {
    if (this.channel.socket.destroyed) throw this.#options.closedError();
    const id = ++this.lastRequestId;
    this.#send({ jsonrpc: "2.0", id, method, params });
    const response = await this.channel.receive(id);
    if (!response) throw this.#options.closedError();
    if (response.error) throw new ErrorResponse(response.error);
    return response.result as Result;
  }

  notify(method: string, params: Params): void {
    this.#send({ jsonrpc: "2.0", method, params });
  }

  /** Sends a notification with raw bytes after its line. `onSent` runs once `parts` are no longer needed. */
  notifyWithBytes(method: string, params: Params, parts: Buffer[], onSent: () => void): void {
    this.#sendTogether([encodeMessage({ jsonrpc: "2.0", method, params }), ...parts], onSent);
  }

  #sendTogether(parts: Buffer[], onSent?: () => void): void {
    for (const part of parts.slice(0, -1)) this.channel.queue(part);
    this.channel.send(parts.at(-1) as Buffer, onSent);
    this.#options.onWritten?.();
  }

  #send(message: Message): void {
    const encoded = encodeMessage(message);
    const limit = this.#options.maxOutgoingBytes;
    if (encoded.length > limit) {
      const problem = `The message has ${encoded.length} bytes, and the host's limit is ${limit}.`;
      throw new HawserError("INVALID_OPTION", `${problem} Pass large data on stdin.`);
    }
    this.channel.send(encoded);
    this.#options.onWritten?.();
  }

  #onMessage({ id, method, params = {} }: Message): void {
    if (typeof method !== "string") throw new TypeError("A response matches no request.");
    this.#respond(id, method, params).catch(() => this.channel.destroy());
  }

  async #respond(id: Message["id"], method: string, params: Params): Promise<void> {
    try {
      const result = (await this.#options.handle(method, params, id)) ?? null;
      if (id === undefined) return;
      if (result instanceof EncodedResult) {
        const opening = Buffer.from(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":`);
        this.#sendTogether([opening, ...result.parts, Buffer.from("}\n")]);
      } else this.#send({ jsonrpc: "2.0", id, result });
    } catch (error) {
      if (id !== undefined) this.channel.send({ jsonrpc: "2.0", id, error: encodeError(error) });
    }
  }
}

/** Returns the id of the request that a response answers, or `undefined` for a request. Throws for any other message. */
function replyId({ jsonrpc, id, method, params = {} }: Message): unknown {
  const isValidId =
    typeof id === "string" ? id.length <= MAX_ID_CHARACTERS : id === undefined || typeof id === "number";
  if (jsonrpc !== "2.0" || !isValidId || typeof params !== "object" || params === null) {
    throw new TypeError("A message is not JSON-RPC 2.0.");
  }
  return typeof method === "string" ? undefined : id;
}
