import type { Socket } from "node:net";
import { type Cancel, setDeadline } from "../../core/deadline.js";
import { Client } from "./client.js";
import { Registry } from "./registry.js";

const IDLE_MS = 10_000;

/** Serves shells to clients. */
export class Host {
  readonly #clients = new Set<Client>();
  readonly #registry = new Registry(() => this.#restartIdleClock());
  readonly #onIdle: (() => void) | undefined;
  #cancelIdle: Cancel | undefined;
  #closing = false;

  /** `onIdle` is called when it has had no client and no job for a while. */
  constructor(onIdle?: () => void) {
    this.#onIdle = onIdle;
    this.#restartIdleClock();
  }

  serve(socket: Socket): void {
    const client = new Client(socket, this.#registry);
    this.#clients.add(client);
    this.#restartIdleClock();
    void client.left.then(() => {
      this.#clients.delete(client);
      this.#restartIdleClock();
    });
    if (this.#closing) void client.disconnect();
  }

  /** Stops every job, detached ones too, while their clients can still be told. */
  async close(): Promise<void> {
    this.#closing = true;
    await Promise.allSettled(this.#registry.entries.map(({ job }) => job.stop({ keepOutput: true })));
    await Promise.all([...this.#clients].map((client) => client.disconnect()));
    await Promise.allSettled(this.#registry.entries.map(({ job }) => job.dispose()));
  }

  #restartIdleClock(): void {
    this.#cancelIdle?.();
    const isIdle = this.#clients.size === 0 && this.#registry.isEmpty;
    this.#cancelIdle = isIdle && this.#onIdle ? setDeadline(IDLE_MS, this.#onIdle) : undefined;
  }
}
