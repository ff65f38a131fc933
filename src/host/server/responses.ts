import { setImmediate } from "node:timers/promises";
import type { Channel } from "../../core/channel.js";
import { debug } from "../../core/debug.js";
import { settled } from "../../core/settle.js";
import type { Result } from "../../exec/types.js";

const MIB = 1024 * 1024;
/** Above this, the host reads nothing more from a client, and holds back its long responses. */
export const MAX_UNREAD_BYTES = MIB;
/** A client that has stopped reading is dropped once the results that are held back for it have this much output. */
const MAX_HELD_BYTES = 64 * MIB;
/** Silence is counted in checks and not in time, so that a stall of the host is not blamed on the client. */
const CHECK_MS = 1000;
const MAX_SILENT_CHECKS = 5;
/** The host sees only when a whole response has been read, so a client gets one more check for each such part of it. */
const BYTES_PER_CHECK = 8 * MIB;

type Connection = Pick<Channel<unknown, never>, "socket" | "waitForReader" | "destroy">;

/** Sends one client's long responses one at a time, and only while the client reads them, so that their memory is bounded. */
export class ResponseQueue {
  /** Resolves when the last of the queued responses has been written. */
  written: Promise<unknown> = Promise.resolve();
  readonly #channel: Connection;
  #heldBytes = 0;

  constructor(channel: Connection) {
    this.#channel = channel;
  }

  add(makeResponse: () => unknown): Promise<unknown> {
    const response = this.written.then(async () => {
      if (this.#isBehind) await this.#waitForReader();
      return this.#channel.socket.destroyed ? undefined : makeResponse();
    });
    // By the next iteration of the event loop, the response has been written and other clients have been served.
    this.written = settled(response).then(() => setImmediate());
    return response;
  }

  /** The result of a `run` cannot be made later, as a page of a job can. So it is counted while it waits. */
  async addResult(answer: Promise<object>): Promise<unknown> {
    const result = await answer;
    if (this.#heldBytes === 0 && !this.#isBehind) return result;
    const bytes = outputBytes(result);
    this.#heldBytes += bytes;
    try {
      return await this.add(() => result);
    } finally {
      this.#heldBytes -= bytes;
    }
  }

  get #isBehind(): boolean {
    return this.#channel.socket.writableLength > MAX_UNREAD_BYTES;
  }

  async #waitForReader(): Promise<void> {
    let checksLeft = MAX_SILENT_CHECKS + Math.floor(this.#channel.socket.writableLength / BYTES_PER_CHECK);
    const checks = setInterval(() => {
      if (--checksLeft > 0 || this.#heldBytes <= MAX_HELD_BYTES) return;
      debug("dropped a client that does not read", { heldBytes: this.#heldBytes });
      this.#channel.destroy();
    }, CHECK_MS);
    await this.#channel.waitForReader();
    clearInterval(checks);
  }
}

/** An estimate, which counts each character as one byte. Exact output is in base64 by now. */
function outputBytes({ output, stderr }: Partial<Result>): number {
  let bytes = 0;
  for (const part of [output, stderr]) {
    const data = part?.data as { base64?: string } | undefined;
    bytes += (part?.text.length ?? 0) + (data?.base64?.length ?? 0);
  }
  return bytes;
}
