import type { Socket } from "node:net";
import { type Cancel, setDeadline } from "../../core/async.js";
import { debug } from "../../core/debug.js";
import { bestEffort } from "../../core/settle.js";
import { HostClient } from "./client.js";
import { Registry } from "./registry.js";
import { SlowReaders } from "./unread.js";

export const MAX_CLIENTS = 4096;
const IDLE_MS = 10_000;
const REACHABLE_CHECK_MS = 2000;

/** Serves shells to clients, and owns their commands and jobs. */
export class Host {
  readonly #clients = new Set<HostClient>();
  readonly #registry = new Registry(() => this.#restartIdleTimer());
  readonly #slowReaders = new SlowReaders();
  readonly #onIdle: (() => void) | undefined;
  readonly #isReachable: () => boolean;
  #cancelIdleTimer: Cancel | undefined;
  #isClosing = false;

  /** `onIdle` is called when the host has had no client and no job for a while, or has no work and cannot be reached. */
  constructor(onIdle?: () => void, isReachable = () => true) {
    this.#isReachable = isReachable;
    this.#onIdle = onIdle;
    this.#restartIdleTimer();
  }

  serve(socket: Socket): void {
    const client = new HostClient(socket, this.#registry, this.#slowReaders);
    if (this.#clients.size >= MAX_CLIENTS)
      client.refuse(
        `The host has ${MAX_CLIENTS} connections, which is its limit. Close some shells, and connect again.`,
      );
    this.#clients.add(client);
    this.#restartIdleTimer();
    void client.ended.then(() => {
      this.#clients.delete(client);
      this.#restartIdleTimer();
    });
    if (this.#isClosing) void client.disconnect();
  }

  /** Stops every job, even a detached one, before it disconnects the clients, so that they get the results. */
  async close(): Promise<void> {
    this.#isClosing = true;
    debug("closing the host", { clients: this.#clients.size, jobs: this.#registry.entries.length });
    const stopped = this.#registry.entries.map(({ job }) => job.stop({ keepOutput: true }));
    await bestEffort("stop a job of the host", stopped);
    await Promise.all([...this.#clients].map((client) => client.disconnect()));
    const disposed = this.#registry.entries.map(({ job }) => job.dispose());
    await bestEffort("remove the files of a job of the host", disposed);
    await this.#registry.shells.close();
  }

  #restartIdleTimer(): void {
    this.#cancelIdleTimer?.();
    const onIdle = this.#onIdle;
    if (!onIdle || this.#clients.size > 0) return;
    // Finished jobs are kept for a client to read, which is no use once the host's socket has been removed.
    const exitIfUnreachable = () => {
      if (this.#registry.entries.some(({ job }) => job.running) || this.#isReachable()) this.#restartIdleTimer();
      else onIdle();
    };
    const hasJobs = this.#registry.entries.length > 0;
    this.#cancelIdleTimer = hasJobs ? setDeadline(REACHABLE_CHECK_MS, exitIfUnreachable) : setDeadline(IDLE_MS, onIdle);
  }
}
