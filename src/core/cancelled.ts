/** Why the end of remote work is not confirmed. Later releases may add more. */
export type CancelFailure =
  /** The time ran out, with the server silent or still showing the work as running. */
  | "deadline"
  /** The server, or the cancel script, said no. */
  | "refused"
  | "network"
  /** The cancel script succeeded, and there is no confirm script. */
  | "unchecked"
  /** The supervisor is gone or silent. */
  | "supervisor"
  /** `hawser reconcile` lacks what it needs to ask. */
  | "credentials";

/** Remote work that hawser cancelled. */
export interface CancelledLease {
  /** The job's id. */
  id: string;
  /** What and where it is, such as `query on postgres://app@db:5432/shop`. */
  work: string;
  /** The server showed it as over. A write that had finished by then stands. */
  confirmed: boolean;
  /** The cancel came too late, and the server said so. Not every server does. */
  succeeded?: true;
  failure?: CancelFailure;
  reason?: string;
}

/** One sentence, the same wherever it is shown. */
export function describeLease(
  { id, work, confirmed, succeeded, failure, reason }: CancelledLease,
  retry = " To try again: hawser reconcile",
): string {
  if (succeeded) return `${id} (${work}) had succeeded before it could be cancelled.`;
  if (confirmed) return `Cancelled ${id} (${work}), and confirmed that it is over.`;
  const advice = failure === "unchecked" ? "" : retry;
  return `${id} (${work}) may still be running: ${reason?.replace(/\.$/, "")}.${advice}`;
}

/** Names every unconfirmed one, and the confirmed ones while they are few. */
export function describeLeases(leases: readonly CancelledLease[], maxConfirmed: number): string[] {
  const confirmed = leases.filter((lease) => lease.confirmed);
  const summary = `Cancelled ${confirmed.length} remote jobs, and confirmed that they are over.`;
  return [
    ...(confirmed.length > maxConfirmed ? [summary] : confirmed.map((lease) => describeLease(lease))),
    ...leases.filter((lease) => !lease.confirmed).map((lease) => describeLease(lease)),
  ];
}
