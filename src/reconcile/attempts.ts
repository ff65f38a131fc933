// Marks the attempts of dead owners as kept or lost. No worktree is ever removed here.
import { promises as fs } from "node:fs";
import { join } from "node:path";
import { WORKTREES } from "../agents/attempts/prepare.js";
import { isActive } from "../agents/attempts/record.js";
import { missingRepository } from "../agents/attempts/status.js";
import { AttemptStore, StoredAttempt } from "../agents/attempts/store.js";
import { reconcileAttempt } from "../agents/attempts/take-over.js";
import { HawserError, ignoreErrno, messageOf } from "../core/errors.js";
import { presence } from "../git/registration.js";
import type { Claim } from "../process/claims.js";
import { type ItemPlan, leave, leftItem, type OwnedItem, type OwnedKind } from "./kind.js";

const VERBS = {
  kept: "Kept",
  "would keep": "Would keep",
  lost: "Marked",
  "would mark lost": "Would mark",
  dequeued: "Dequeued",
  "would dequeue": "Would dequeue",
  left: "Left",
  failed: "Could not settle",
};

/** `id` is null for a folder that has no record, and `path` is null for an invalid record. */
type Subject = { id: string | null; path: string | null };
type Settlement = { action: keyof typeof VERBS; reason: string };

export const attempts: OwnedKind<Subject, Settlement> = {
  key: "attempts",
  title: "Attempts",

  async *list({ home, claimsOf, skipsHistory }) {
    const folder = join(home, WORKTREES);
    // The folders are listed before the records, because a record is written before its folder is made.
    const names = skipsHistory ? [] : ((await fs.readdir(folder).catch(ignoreErrno("ENOENT"))) ?? []);
    const all = await (await AttemptStore.open(home)).list(skipsHistory ? ["removed", "failed", "discarded"] : []);
    const valid = all.filter((entry) => entry instanceof StoredAttempt);
    const invalid = all.flatMap((entry) => (entry instanceof StoredAttempt ? [] : entry));
    const recorded = new Set([...valid.map(({ record }) => record.id), ...invalid.map(({ id }) => id)]);
    const active = valid.filter(({ record }) => isActive(record.state));
    const ownerless = valid.filter(({ record }) => record.state === "kept" || record.state === "lost");
    const claims = await claimsOf(active.map(({ record }) => record.owner));
    yield active.map((entry, index) => itemOf(entry, claims[index]));
    // An attempt that is kept or lost has no owner, but its folder may have gone or come back.
    yield ownerless.map((entry) => itemOf(entry, undefined));
    yield invalid.map(({ id, problem }) => leftItem({ id, path: null }, `its record is invalid: ${problem}`));
    yield names
      .filter((name) => !recorded.has(name))
      .map((name) => leftItem({ id: null, path: join(folder, name) }, "no attempt on record has this folder"));
  },

  describe({ action, id, path, reason }) {
    const name = id ? `attempt ${id}${path ? ` (${path})` : ""}` : path;
    return `${VERBS[action]} ${name}${action === "lost" || action === "would mark lost" ? " as lost" : ""}: ${reason}.`;
  },
};

function itemOf(entry: StoredAttempt, claim: Claim | undefined): OwnedItem<Subject, Settlement> {
  const { id, worktree } = entry.record;
  return { subject: { id, path: worktree }, plan: () => planSettlement(entry, claim), onError };
}

async function planSettlement(
  entry: StoredAttempt,
  claim: Claim | undefined,
): Promise<ItemPlan<Settlement> | undefined> {
  const outcome = await reconcileAttempt(entry, claim, "look");
  if (outcome) return { outcome, cleanUp: () => reconcileAttempt(entry, claim, "settle") };
  if (entry.record.state !== "kept" || (await presence(entry.record.gitDir)).is !== "no") return undefined;
  return leave(missingRepository(entry.record).message);
}

/** An attempt that is busy was taken by another reconcile. */
function onError(error: unknown): Settlement | undefined {
  if (error instanceof HawserError && error.code === "ATTEMPT_BUSY") return undefined;
  return { action: "failed", reason: messageOf(error).replace(/\.$/, "") };
}
