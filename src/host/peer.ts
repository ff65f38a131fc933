import type { Socket } from "node:net";
import { type Deferred, deferred } from "../core/deferred.js";
import { HawserError } from "../core/errors.js";
import { encodeFrame, readFrames } from "../core/frames.js";
import { encodeError, type RpcError } from "./protocol.js";

const MAX_ID_CHARACTERS = 256;

export type Params = Record<string, unknown>;

interface Message {
  jsonrpc: "2.0";
  id?: string | number;
  method?: string;
  params?: Params;
  result?: unknown;
  error?: RpcError;
}

/** The other end answered with an error. */
export class Refusal {
  readonly error: RpcError;

  constructor(error: RpcError) {
    this.error = error;
  }
}

export interface PeerOptions {
  maxFrameBytes: { in: number; out: number };
  /** Called within the read, so requests begin in the order in which they were sent. */
  handle(method: string, params: Params, id: string | number | undefined): unknown;
  /** What requests reject with once the connection has closed. */
  lost(): unknown;
}

/** One end of JSON-RPC 2.0, a message a line. Anything else ends the connection. */
export class Peer {
  readonly socket: Socket;
  readonly #options: PeerOptions;
  readonly #pending = new Map<unknown, Deferred<unknown>>();
  #count = 0;

  constructor(socket: Socket, options: PeerOptions) {
    this.socket = socket;
    this.#options = options;
    readFrames<Message>(socket, options.maxFrameBytes.in, (message) => this.#hear(message));
    socket.on("close", () => {
      for (const answer of this.#pending.values()) answer.reject(options.lost());
      this.#pending.clear();
    });
  }

  /** The id of the newest request. */
  get lastId(): number {
    return this.#count;
  }

  async request<Answer>(method: string, params: Params): Promise<Answer> {
    if (this.socket.destroyed) throw this.#options.lost();
    const [id, answer] = [++this.#count, deferred<unknown>()];
    this.#send({ jsonrpc: "2.0", id, method, params });
    this.#pending.set(id, answer);
    return answer.promise as Promise<Answer>;
  }

  notify(method: string, params: Params): void {
    this.#send({ jsonrpc: "2.0", method, params });
  }

  #send(message: Message): void {
    const frame = encodeFrame(message);
    const limit = this.#options.maxFrameBytes.out;
    if (frame.length > limit) {
      throw new HawserError(
        "INVALID_OPTION",
        `The message has ${frame.length} bytes, and the host's limit is ${limit}. Pass large data on stdin.`,
      );
    }
    if (this.socket.writable) this.socket.write(frame);
  }

  #hear({ jsonrpc, id, method, params = {}, result, error }: Message): void {
    if (jsonrpc !== "2.0" || typeof params !== "object" || params === null) throw new TypeError("not JSON-RPC 2.0");
    if (typeof id === "string" ? id.length > MAX_ID_CHARACTERS : id !== undefined && typeof id !== "number")
      throw new TypeError("a bad id");
    if (typeof method === "string") {
      this.#answer(id, method, params).catch(() => this.socket.destroy());
      return;
    }
    const answer = this.#pending.get(id);
    if (!answer) throw new TypeError("an answer to nothing");
    this.#pending.delete(id);
    if (error) answer.reject(new Refusal(error));
    else answer.resolve(result);
  }

  async #answer(id: Message["id"], method: string, params: Params): Promise<void> {
    try {
      const result = (await this.#options.handle(method, params, id)) ?? null;
      if (id !== undefined) this.#send({ jsonrpc: "2.0", id, result });
    } catch (error) {
      if (id !== undefined && this.socket.writable)
        this.socket.write(encodeFrame({ jsonrpc: "2.0", id, error: encodeError(error) }));
    }
  }
}
