import { parseOwner } from "../../core/identity.js";
import { processTable } from "../../process/table.js";

const LOOK_MS = 250;

export interface Watched {
  client: string;
  frozenMs: number;
  onFrozen(): void;
}

/**
 * Asks the kernel whether clients are stopped, which needs no heartbeat, so nothing that a client's threads do can
 * look like it. Time counts by the look, so a stall of our own or a machine's sleep adds one look's worth at most.
 */
export class FrozenWatch {
  /** To how many looks in a row have found it stopped. */
  readonly #watched = new Map<Watched, number>();
  #timer: NodeJS.Timeout | undefined;

  /** Returns the way to stop watching. */
  add(watched: Watched): () => void {
    if (watched.frozenMs < Infinity) this.#watched.set(watched, 0);
    this.#schedule();
    return () => this.#watched.delete(watched);
  }

  #schedule(): void {
    if (this.#watched.size > 0) this.#timer ??= setTimeout(() => void this.#look(), LOOK_MS);
  }

  async #look(): Promise<void> {
    const pidOf = ({ client }: Watched) => parseOwner(client)?.pid ?? 0;
    const statuses = await processTable.read([...new Set([...this.#watched.keys()].map(pidOf))]).catch(() => []);
    const stopped = new Set(statuses.flatMap(({ pid, stopped }) => (stopped ? [pid] : [])));
    for (const [watched, looks] of this.#watched) {
      const isStopped = stopped.has(pidOf(watched));
      this.#watched.set(watched, isStopped ? looks + 1 : 0);
      if (isStopped && looks * LOOK_MS >= watched.frozenMs) watched.onFrozen();
    }
    this.#timer = undefined;
    this.#schedule();
  }
}
