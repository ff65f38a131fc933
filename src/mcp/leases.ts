import * as z from "zod";
import { type CancelledLease, describeLease } from "../core/cancelled.js";

const MAX_LEASES_NAMED = 20;

export const Leases = z.array(
  z.object({
    id: z.string(),
    work: z.string(),
    confirmed: z.boolean(),
    failure: z.string().optional(),
    reason: z.string().optional(),
  }),
);

/** The unconfirmed come first, so that the cap hides them last. */
export function leasePart(all: readonly CancelledLease[]): { leases?: CancelledLease[]; says: string[] } {
  if (all.length === 0) return { says: [] };
  const rest = all.toSorted((a, b) => Number(a.confirmed) - Number(b.confirmed));
  const leases = rest.splice(0, MAX_LEASES_NAMED);
  const says = leases.map((lease) => describeLease(lease));
  const unconfirmed = rest.filter(({ confirmed }) => !confirmed).length;
  const confirmed = rest.length - unconfirmed;
  if (unconfirmed > 0) says.push(`${unconfirmed} more may still be running: hawser reconcile names them.`);
  if (confirmed > 0) says.push(`Cancelled ${confirmed} more, and confirmed that they are over.`);
  return { leases, says };
}
