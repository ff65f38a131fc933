import type { HawserError } from "../../core/errors.js";
import type { Lease } from "../../leases/lease.js";
import type { LeasedWork } from "../../leases/work.js";

/** A later statement has a later deadline than its lease, by this much at most. The lease's slack allows for that. */
const MAX_AGE_MS = 100;

export interface SessionLease {
  lease: Lease;
  work: LeasedWork;
  /** The session that the lease's canceller ends, as its driver names it. */
  ref: unknown;
  takenAt: number;
  /** Tells the statement that has the lease, or had it last, of a revocation. */
  onRevoked(cause: HawserError): void;
}

/** Passes a lease from one statement of a script to the next. A lease cancels a whole session, so it covers either. */
export class SharedLease implements Disposable {
  #waiting: SessionLease | undefined;

  keep(held: SessionLease): void {
    this.#waiting = held;
  }

  /** Returns the lease that the previous statement left, unless that cannot cover a statement of this session now. */
  take(ref: unknown, onRevoked: SessionLease["onRevoked"]): SessionLease | undefined {
    const held = this.#waiting;
    // A lease that is too old may have been revoked while this process was suspended, which ends this statement too.
    if (held && held.ref === ref) held.onRevoked = onRevoked;
    if (!held || held.ref !== ref || performance.now() - held.takenAt > MAX_AGE_MS) return void this.release();
    this.#waiting = undefined;
    return held;
  }

  release(): void {
    this.#waiting?.lease.release();
    this.#waiting = undefined;
  }

  [Symbol.dispose](): void {
    this.release();
  }
}
