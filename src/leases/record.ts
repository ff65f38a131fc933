import type { CancelledLease } from "../core/cancelled.js";
import { messageOf } from "../core/errors.js";
import { warn } from "../core/settings.js";
import { markUnconfirmed, removeLease } from "../ledger/leases.js";
import { Ledger } from "../ledger/ledger.js";

/** Removes a lease from the ledger, unless its cancel is worth another try. */
export function recordEnd(ledger: Ledger, id: string, cancel?: CancelledLease): void {
  // With no confirm script another try proves no more, and by then the name may be somebody else's.
  if (!cancel?.failure || cancel.failure === "unchecked") removeLease(ledger, id);
  else markUnconfirmed(ledger, id, cancel.failure, cancel.reason ?? "");
}

/** The same, for a client whose supervisor is gone. */
export async function closeRecord(home: string, id: string, cancel?: CancelledLease): Promise<void> {
  try {
    using ledger = await Ledger.openIfPresent(home);
    if (ledger) recordEnd(ledger, id, cancel);
  } catch (error) {
    warn({ code: "LEDGER_FAILED", message: messageOf(error) });
  }
}
