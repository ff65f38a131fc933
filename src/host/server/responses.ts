import { setImmediate } from "node:timers/promises";
import type { Channel } from "../../core/channel.js";
import { debug } from "../../core/debug.js";
import { HawserError } from "../../core/errors.js";
import { settled } from "../../core/settle.js";
import { describeOutcome } from "../../exec/describe.js";
import type { Result } from "../../exec/types.js";
import { TURN_BYTES } from "../../output/in-turns.js";
import { encodeInTurns } from "./encode.js";
import type { SlowReader, SlowReaders } from "./unread.js";

const MIB = 1024 * 1024;
/** Above this, the host reads nothing more from a client, and holds back its long responses. */
export const MAX_UNREAD_BYTES = MIB;
/** A client that has stopped reading is dropped once the results that are held back for it have this much output. */
const MAX_IGNORED_BYTES = 64 * MIB;
/** However a client reads, no more than this is held back for it. One result has at most half of this. */
const MAX_HELD_BYTES = 256 * MIB;
/** Silence is counted in checks and not in time, so that a stall of the host is not blamed on the client. */
const CHECK_MS = 1000;
const MAX_SILENT_CHECKS = 5;
/** The host sees only when a whole response has been read, so a client gets one more check for each such part of it. */
const BYTES_PER_CHECK = 8 * MIB;

type Connection = Pick<Channel<unknown, never>, "socket" | "waitForReader" | "destroy">;

/** Sends one client's long responses one at a time, and only while the client reads them, so that their memory is bounded. */
export class ResponseQueue implements SlowReader {
  /** Resolves when the last of the queued responses has been written. */
  written: Promise<unknown> = Promise.resolve();
  readonly #channel: Connection;
  readonly #slowReaders: SlowReaders;
  #heldBytes = 0;

  constructor(channel: Connection, slowReaders: SlowReaders) {
    this.#channel = channel;
    this.#slowReaders = slowReaders;
    for (const event of ["drain", "close"]) channel.socket.on(event, () => slowReaders.delete(this));
  }

  get unreadBytes(): number {
    return this.#channel.socket.destroyed ? 0 : this.#heldBytes + this.#channel.socket.writableLength;
  }

  drop(): void {
    this.#channel.destroy();
  }

  /** Call whenever the client gets more to read. */
  count(): void {
    if (this.unreadBytes > MAX_UNREAD_BYTES) this.#slowReaders.add(this);
  }

  add(makeResponse: () => unknown): Promise<unknown> {
    const response = this.written.then(async () => {
      if (this.#isBehind) await this.#waitForReader();
      return this.#channel.socket.destroyed ? undefined : encodeInTurns(await makeResponse());
    });
    // By the next iteration of the event loop, the response has been written and other clients have been served.
    this.written = settled(response).then(() => setImmediate());
    return response;
  }

  /** The result of a `run` cannot be made later, as a page of a job can. So it is counted while it waits. */
  async addResult(answer: Promise<object>): Promise<unknown> {
    const result = await answer;
    const bytes = outputBytes(result);
    if (bytes <= TURN_BYTES && this.#heldBytes === 0 && !this.#isBehind) return result;
    if (this.#heldBytes + bytes > MAX_HELD_BYTES) {
      const { outcome, limits } = result as Result;
      const problem = `The command has run, and ${describeOutcome(outcome, limits)}. Its result was dropped, because the results that this client has yet to read would exceed ${MAX_HELD_BYTES / MIB} MiB.`;
      throw new HawserError("TOO_LARGE", `${problem} Run fewer such commands at once, or lower maxOutputBytes.`);
    }
    this.#heldBytes += bytes;
    this.count();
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
      if (--checksLeft > 0 || this.#heldBytes <= MAX_IGNORED_BYTES) return;
      debug("dropped a client that does not read", { heldBytes: this.#heldBytes });
      this.#channel.destroy();
    }, CHECK_MS);
    await this.#channel.waitForReader();
    clearInterval(checks);
  }
}

/** An estimate, which counts each character as one byte. */
function outputBytes({ output, stderr }: Partial<Result>): number {
  let bytes = 0;
  for (const part of [output, stderr]) bytes += (part?.text.length ?? 0) + (part?.data?.length ?? 0);
  return bytes;
}
