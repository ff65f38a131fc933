import type { Attempt } from "../attempts/types.js";

/** Amounts are whole millionths of a dollar, so that shares add up exactly. */
const PARTS_PER_USD = 1_000_000;

/** Shares a fleet's cost limit out, so that the attempts which run at once cannot together pass it. */
export class Budget {
  /** The amount that is neither spent nor promised to a running attempt. */
  #free: number;

  constructor(limitUsd = Infinity) {
    this.#free = Math.round(limitUsd * PARTS_PER_USD);
  }

  get isSpent(): boolean {
    return this.#free <= 0;
  }

  /** Promises an equal share to one of the `starting` attempts that are about to start, and returns it in dollars. */
  take(starting: number, ownLimitUsd = Infinity): number | undefined {
    if (this.#free === Infinity) return undefined;
    const share = Math.ceil(Math.min(this.#free / starting, ownLimitUsd * PARTS_PER_USD));
    this.#free -= share;
    return share / PARTS_PER_USD;
  }

  /** An agent that began a session and reported no cost, as when it was killed, may have spent all of its share. */
  settle(shareUsd: number | undefined, { costUsd, sessionId }: Pick<Attempt, "costUsd" | "sessionId">): void {
    if (shareUsd === undefined) return;
    const spentUsd = costUsd ?? (sessionId === null ? 0 : shareUsd);
    this.#free += Math.round((shareUsd - spentUsd) * PARTS_PER_USD);
  }
}
