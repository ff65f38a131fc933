import { setImmediate } from "node:timers/promises";
import { within } from "../../core/async.js";
import { HawserError } from "../../core/errors.js";
import { settled } from "../../core/settle.js";

const HEAD_START_MS = 20;
const MAX_RUNNING = 128;

/** Starts a client's searches in turn, and only while it reads the answers. A slow search does not hold up the next. */
export class SearchQueue {
  #turn: Promise<unknown> = Promise.resolve();
  #running = 0;

  /** Resolves when each search so far has been answered, or has proved slow. */
  get caughtUp(): Promise<unknown> {
    return this.#turn;
  }

  run(search: () => unknown, waitForReader: () => unknown): Promise<unknown> {
    const ready = this.#turn.then(waitForReader);
    const response = ready.then(() => this.#count(search));
    // By the next iteration of the event loop, the response has been written.
    this.#turn = settled(ready)
      .then(() => within(HEAD_START_MS, settled(response)))
      .then(() => setImmediate());
    return response;
  }

  async #count(search: () => unknown): Promise<unknown> {
    if (this.#running >= MAX_RUNNING)
      throw new HawserError("INVALID_OPTION", `A client may run ${MAX_RUNNING} searches at once. Let some finish.`);
    this.#running++;
    try {
      return await search();
    } finally {
      this.#running--;
    }
  }
}
