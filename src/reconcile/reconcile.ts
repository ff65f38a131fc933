// The one loop that cleans up after dead owners. To add a kind of owned thing, write an `OwnedKind` and add it to `KINDS`.
import { debug } from "../core/debug.js";
import { messageOf } from "../core/errors.js";
import type { FirstCause } from "../core/first-cause.js";
import { whileOwning } from "../ledger/owners.js";
import { claimsOf } from "../process/claims.js";
import { attempts } from "./attempts.js";
import { checkpoints } from "./checkpoints.js";
import { files } from "./files.js";
import type { OwnedItem, OwnedKind, ReconcileContext } from "./kind.js";
import { landings } from "./landings.js";
import { leases } from "./leases.js";
import { locks } from "./locks.js";
import { runs } from "./runs.js";
import { trees } from "./trees.js";

/**
 * Trees come first, because their processes could write into a folder, or submit work after its cancel.
 * Locks come last, because every other kind needs them as proof of an owner's death.
 */
const KINDS: OwnedKind[] = [trees, runs, checkpoints, files, leases, landings, attempts, locks];
/** The released order of the report. Any other kind follows these. */
const REPORT_ORDER: OwnedKind[] = [trees, files, leases, attempts, runs];

export interface ReconcileOptions extends Omit<ReconcileContext, "claimsOf"> {
  dryRun: boolean;
  /** Once this is set, `reconcile` rejects at once with its reason. */
  interruption: FirstCause;
}

export interface ReconcileReport {
  entries: Map<OwnedKind, ReportEntry[]>;
  /** A sentence for each kind that failed as a whole. */
  problems: string[];
  /** Whether nothing failed and every cancel was confirmed. An item that was left on purpose is no failure. */
  complete: boolean;
}

type ReportEntry = { action: string; id?: unknown; path?: unknown };

export async function reconcile(options: ReconcileOptions): Promise<ReconcileReport> {
  // Saving the work in a dead owner's workspace makes this process the workspace's owner.
  await using _owning = whileOwning();
  const entries = new Map<OwnedKind, ReportEntry[]>([...REPORT_ORDER, ...KINDS].map((kind) => [kind, []]));
  const problems: string[] = [];
  for (const kind of KINDS) {
    try {
      entries.set(kind, await options.interruption.race(reconcileKind(kind, options)));
    } catch (error) {
      debug("reconcile gave up on a kind", { kind: kind.title, error });
      options.interruption.throwIfSet();
      problems.push(`${kind.title} were not reconciled: ${messageOf(error)}`);
    }
  }
  const failed = [...entries.values()].flat().some(({ action }) => action === "failed" || action === "unconfirmed");
  return { entries, problems, complete: !failed && problems.length === 0 };
}

async function reconcileKind(kind: OwnedKind, options: ReconcileOptions): Promise<ReportEntry[]> {
  const { home, dryRun } = options;
  const context: ReconcileContext = {
    ...options,
    claimsOf: (owners) => claimsOf(home, owners, dryRun ? 0 : undefined),
  };
  const entries: (ReportEntry | undefined)[] = [];
  const handle = (item: OwnedItem<object, ReportEntry>) => reconcileItem(kind, item, dryRun);
  for await (const batch of kind.list(context)) {
    if (typeof batch === "function") {
      if (!dryRun) await batch();
    } else if (kind.concurrent) entries.push(...(await Promise.all(batch.map(handle))));
    else for (const item of batch) entries.push(await handle(item));
  }
  return entries.filter((entry) => entry !== undefined);
}

async function reconcileItem(kind: OwnedKind, item: OwnedItem<object, ReportEntry>, dryRun: boolean) {
  let outcome: { action: string; reason?: string } | undefined;
  try {
    const plan = await item.plan();
    outcome = plan?.cleanUp && !dryRun ? await plan.cleanUp() : plan?.outcome;
  } catch (error) {
    debug("reconcile met an error in an item", { kind: kind.title, error });
    outcome = item.onError ? item.onError(error) : { action: "failed", reason: messageOf(error) };
  }
  if (!outcome) return undefined;
  const entry: ReportEntry = { ...item.subject, ...outcome };
  // The reason is not logged, because it may quote a server or a script.
  debug("reconciled", { kind: kind.title, action: entry.action, id: entry.id, path: entry.path });
  return entry;
}
