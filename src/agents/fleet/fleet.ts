// Runs several attempts at one task. All are recorded first, and then they start as the limits allow.
import { HawserError } from "../../core/errors.js";
import { FirstCause } from "../../core/first-cause.js";
import { newJobId } from "../../core/identity.js";
import { stateFolder } from "../../core/state.js";
import { whileOwning } from "../../ledger/owners.js";
import { AttemptRun } from "../attempts/attempt-run.js";
import type { Heir } from "../attempts/heir.js";
import { checkSandbox, findOrigin, newRecord } from "../attempts/new-record.js";
import type { AttemptRecord } from "../attempts/record.js";
import { AttemptStore, type StoredAttempt } from "../attempts/store.js";
import type { Attempt } from "../attempts/types.js";
import { Budget } from "./budget.js";
import { Member } from "./member.js";
import { type FleetPlan, planFleet } from "./plan.js";
import type { FleetOptions, FleetResult } from "./types.js";

/**
 * Runs several attempts at one task, from one commit, and resolves once all have ended. An attempt that fails or is
 * aborted has an `error`, and does not reject the call.
 */
export async function runFleet(options: FleetOptions): Promise<FleetResult> {
  await using _owning = whileOwning();
  return await runQueued(await queueFleet(options), options);
}

/** Checks the options, and records all attempts. Their owner is this process, unless there is an `heir`. */
export async function queueFleet(options: FleetOptions, heir?: Heir): Promise<StoredAttempt[]> {
  const runs = planFleet(options).members.map((member) => new AttemptRun(member, member.with));
  const fleet = newJobId();
  const origin = await findOrigin(options);
  const records: AttemptRecord[] = [];
  for (const run of runs) records.push({ ...(await newRecord(newJobId(), run, origin)), state: "queued", fleet });
  await checkSandbox(records[0] as AttemptRecord);
  const store = await AttemptStore.open(stateFolder(), "add");
  const limit = await store.worktreeLimit((runs[0] as AttemptRun).maxKept);
  const owner = await heir?.(records.map(({ id }, at) => ({ id, plan: (runs[at] as AttemptRun).plan })));
  return store.addAll(owner ? records.map((record) => ({ ...record, owner })) : records, limit);
}

/** Runs the attempts that `queueFleet` recorded for the same options. */
export async function runQueued(stored: readonly StoredAttempt[], options: FleetOptions): Promise<FleetResult> {
  const plan = planFleet(options);
  const id = stored[0]?.record.fleet as string;
  const observerFailure = new FirstCause();
  const members = plan.members.map(
    (member, at) => new Member(stored[at] as StoredAttempt, member, plan, observerFailure),
  );
  for (const member of members) await member.announce();
  await runInTurn(members, plan);
  observerFailure.throwIfSet();
  return resultOfFleet(
    id,
    members.map(({ attempt }) => attempt),
  );
}

export function resultOfFleet(id: string, attempts: Attempt[]): FleetResult {
  const costs = attempts.flatMap(({ costUsd }) => costUsd ?? []);
  const costUsd = costs.length > 0 ? Number(costs.reduce((sum, cost) => sum + cost).toFixed(10)) : null;
  return { id, ok: attempts.some(hasSucceeded), attempts, costUsd };
}

/** Whether the agent succeeded, and the check passed if there is one. */
export function hasSucceeded({ error, answer, check }: Attempt): boolean {
  return error === null && answer !== null && (check === null || check.ok === true);
}

async function runInTurn(members: readonly Member[], { concurrency, maxTotalUsd }: FleetPlan): Promise<void> {
  const budget = new Budget(maxTotalUsd);
  const running = new Set<Promise<void>>();
  const queued = () => members.filter(({ isQueued }) => isQueued);
  for (let waiting = queued(); waiting.length > 0; waiting = queued()) {
    const [next] = waiting as [Member];
    const places = concurrency - running.size;
    if (places > 0 && !budget.isSpent) {
      const shareUsd = budget.take(Math.min(places, waiting.length), next.maxBudgetUsd);
      const run = next.run(shareUsd).then(() => {
        budget.settle(shareUsd, next.attempt);
        running.delete(run);
      });
      running.add(run);
    } else if (running.size > 0) await Promise.race(running);
    else {
      const message = `The attempt was not started, because the fleet has used up its limit of $${maxTotalUsd} (--max-total-usd, maxTotalUsd).`;
      next.cancel(new HawserError("BUDGET_SPENT", message));
    }
  }
  await Promise.all(members.map(({ ended }) => ended));
}
