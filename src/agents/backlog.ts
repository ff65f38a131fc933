import { deferred } from "../core/deferred.js";
import type { AgentEvent } from "./types.js";

/** Of the CLI's output. */
const MAX_BACKLOG_BYTES = 16 * 1024 * 1024;

/** The events that one reader has yet to take. It never holds the agent up: a reader far behind misses the oldest. */
export class Backlog {
  #batches: { events: AgentEvent[]; bytes: number }[] = [];
  #bytes = 0;
  #missed = 0;
  #ended = false;
  #news = deferred();

  push(events: AgentEvent[], bytes: number): void {
    while (this.#bytes > MAX_BACKLOG_BYTES) this.#missed += this.#shift().length;
    this.#batches.push({ events, bytes });
    this.#bytes += bytes;
    this.#news.resolve();
  }

  end(): void {
    this.#ended = true;
    this.#news.resolve();
  }

  async *read(leave: () => void): AsyncGenerator<AgentEvent> {
    try {
      while (this.#batches.length > 0 || !this.#ended) {
        if (this.#batches.length === 0) this.#news = deferred();
        await this.#news.promise;
        const [count, events] = [this.#missed, this.#shift()];
        this.#missed = 0;
        if (count > 0) yield { type: "missed", count };
        yield* events;
      }
    } finally {
      leave();
    }
  }

  #shift(): AgentEvent[] {
    const { events = [], bytes = 0 } = this.#batches.shift() ?? {};
    this.#bytes -= bytes;
    return events;
  }
}
