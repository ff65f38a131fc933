import type { CancelFailure } from "../core/cancelled.js";
import type { Ledger } from "./ledger.js";

/** A lease that is open, or whose cancel went unconfirmed. It never holds a credential. */
export interface LeaseRow {
  id: string;
  kind: string;
  label: string;
  /** JSON, as are `source` and `tree`. */
  ref: string;
  source: string | null;
  tree: string | null;
  /** An owner's id. */
  client: string;
  host: string;
  /** The name of its socket. */
  supervisor: string;
  /** The markers of the trees around the client, with colons between. */
  trees: string;
  createdMs: number;
  failure: CancelFailure | null;
  reason: string | null;
}

export function addLease(ledger: Ledger, row: Omit<LeaseRow, "failure" | "reason">): void {
  const { id, kind, label, ref, source, tree, client, host, supervisor, trees, createdMs } = row;
  ledger.rows(
    "INSERT OR REPLACE INTO leases VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)",
    ...[id, kind, label, ref, source, tree, client, host, supervisor, trees, createdMs],
  );
}

export function removeLease(ledger: Ledger, id: string): void {
  ledger.rows("DELETE FROM leases WHERE id = ?", id);
}

export function markUnconfirmed(ledger: Ledger, id: string, failure: CancelFailure, reason: string): void {
  ledger.rows("UPDATE leases SET failure = ?, reason = ? WHERE id = ?", failure, reason, id);
}

/** Oldest first. */
export function listLeases(ledger: Ledger): LeaseRow[] {
  return ledger.rows("SELECT *, created_ms AS createdMs FROM leases ORDER BY created_ms");
}

export function hasLease(ledger: Ledger, id: string): boolean {
  return ledger.rows("SELECT 1 FROM leases WHERE id = ?", id).length > 0;
}
