// The locks that cover records and workspaces. A lock file proves that its owner is dead, so it stays while needed.

import { existsSync, promises as fs } from "node:fs";
import { join } from "node:path";
import { errnoOf, HawserError, messageOf } from "../core/errors.js";
import { ownerId } from "../core/identity.js";
import { dropLock, holdLock, LOCK_KINDS, type LockKind } from "../core/lock.js";
import { ownersOfMarks, releasedLocks } from "../core/lock-files.js";
import { bestEffort } from "../core/settle.js";
import { type Ledger, retryWhileBusy } from "./ledger.js";
import { inOtherStates } from "./records.js";
import { sharedLedgerIfPresent } from "./shared.js";

/** A run or an attempt in any other state depends on its owner. */
const SETTLED_STATES = [
  "passed",
  "failed",
  "error",
  "cancelled",
  "interrupted",
  "kept",
  "lost",
  "removed",
  "discarded",
];

/** The state folders in which this owner has taken the "ledger" lock. */
const usedHomes = new Set<string>();
const calls = { begun: 0, ended: 0 };

/** Takes this owner's lock, and returns its id for a record or `held-by` file that is to be written. A lock that fails is no error. */
export async function lockedOwnerId(home: string): Promise<string> {
  const owner = recordedOwnerId();
  usedHomes.add(home);
  await holdLock(home, "ledger");
  return owner;
}

/** The first use of the id reads files, which fails if no descriptor is free. */
function recordedOwnerId(): string {
  try {
    return ownerId();
  } catch (cause) {
    const message = `hawser cannot record this process as the owner of the work: ${messageOf(cause)}`;
    throw new HawserError("LEDGER_FAILED", message, { cause, errno: errnoOf(cause) });
  }
}

/**
 * Put this around a call that uses `lockedOwnerId`. When the last such call ends, the owner removes its lock unless a
 * record or a `held-by` file still depends on it, so that a clean exit leaves no lock. It also removes the stale locks
 * of dead owners, such as an owner whose pipeline run it has taken over.
 */
export function whileOwning(): AsyncDisposable {
  calls.begun++;
  return {
    async [Symbol.asyncDispose]() {
      if (++calls.ended === calls.begun) await bestEffort("remove unused locks", [...usedHomes].map(removeUnusedLocks));
    },
  };
}

/** Removes each lock of a dead owner once no record, lease or folder depends on the lock. */
export async function removeStaleLocks(
  home: string,
  ledger: Ledger | undefined,
  kinds: readonly LockKind[] = LOCK_KINDS,
) {
  for (const kind of kinds) {
    // The locks are listed before the records are read, so that each of these owners has finished writing.
    const released = await releasedLocks(home, kind);
    if (released.length === 0) continue;
    // A "ledger" lock also records that the user declared its owner dead, so leases depend on it too.
    const needed = new Set([
      ...(kind === "folders" ? [] : await ownersIn(ledger, "SELECT client AS owner FROM leases")),
      ...(kind === "ledger" ? await ownersOfWork(home, ledger) : []),
    ]);
    for (const { owner, path } of released) {
      if (!needed.has(owner) && !existsSync(join(home, "owners", owner))) await fs.rm(path, { force: true });
    }
  }
}

async function removeUnusedLocks(home: string): Promise<void> {
  const { begun } = calls;
  const ledger = await sharedLedgerIfPresent(home);
  const owners = await ownersOfWork(home, ledger);
  if (calls.begun === begun && !owners.includes(ownerId())) {
    dropLock(home, "ledger");
    usedHomes.delete(home);
  }
  await removeStaleLocks(home, ledger);
}

/** Returns the owners of unfinished work. A pipeline run on Temporal does not depend on the process that started it. */
async function ownersOfWork(home: string, ledger: Ledger | undefined): Promise<string[]> {
  const unsettled = (table: string) =>
    `SELECT record ->> 'owner' AS owner FROM ${table}
     WHERE ${inOtherStates(table)} AND json_valid(record) AND record ->> 'temporal' IS NULL`;
  const settled = JSON.stringify(SETTLED_STATES);
  const recorded = await ownersIn(ledger, `${unsettled("attempts")} UNION ${unsettled("runs")}`, settled, settled);
  return [...recorded, ...(await ownersOfMarks(home))];
}

async function ownersIn(ledger: Ledger | undefined, sql: string, ...values: string[]): Promise<string[]> {
  return ledger ? retryWhileBusy(() => ledger.rows<{ owner: string }>(sql, ...values).map(({ owner }) => owner)) : [];
}
