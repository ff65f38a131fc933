// Runs several attempts at one task. All are recorded first, and then they start as the limits allow.
import { HawserError } from "../../core/errors.js";
import { FirstCause } from "../../core/first-cause.js";
import { newJobId } from "../../core/identity.js";
import { stateFolder } from "../../core/state.js";
import { whileOwning } from "../../ledger/owners.js";
import { AttemptRun } from "../attempts/attempt-run.js";
import { checkSandbox, findOrigin, newRecord } from "../attempts/new-record.js";
import type { AttemptRecord } from "../attempts/record.js";
import { AttemptStore, type StoredAttempt } from "../attempts/store.js";
import type { Attempt } from "../attempts/types.js";
import { Budget } from "./budget.js";
import { Member } from "./member.js";
import { type FleetPlan, planFleet } from "./plan.js";
import type { FleetOptions, FleetResult } from "./types.js";

/** What a caller within hawser may add, to run a fleet for somebody else. */
export interface FleetControl {
  id?: string | undefined;
  /** The ids of the attempts, in the order of `planFleet(options).members`. */
  ids?: readonly string[] | undefined;
  /** Returns a signal that stops one attempt, even while it is queued. */
  signalOf?: ((id: string) => AbortSignal | undefined) | undefined;
  /** Called once all attempts are recorded, before the first starts. */
  onQueued?: ((attempts: Attempt[]) => void) | undefined;
}

/**
 * Runs several attempts at one task, from one commit, and resolves once all have ended. An attempt that fails or is
 * aborted has an `error`, and does not reject the call.
 */
export function runFleet(options: FleetOptions): Promise<FleetResult> {
  return runFleetAs({}, options);
}

export async function runFleetAs(control: FleetControl, options: FleetOptions): Promise<FleetResult> {
  const plan = planFleet(options);
  const runs = plan.members.map((member) => new AttemptRun(member, member.with));
  await using _owning = whileOwning();
  const id = control.id ?? newJobId();
  const origin = await findOrigin(options);
  const records: AttemptRecord[] = [];
  for (const [at, run] of runs.entries()) {
    records.push({ ...(await newRecord(control.ids?.[at] ?? newJobId(), run, origin)), state: "queued", fleet: id });
  }
  await checkSandbox(records[0] as AttemptRecord);
  const store = await AttemptStore.open(stateFolder(), "add");
  const stored = await store.addAll(records, await store.worktreeLimit((runs[0] as AttemptRun).maxKept));

  const observerFailure = new FirstCause();
  const members = plan.members.map((member, at) => {
    const attempt = stored[at] as StoredAttempt;
    return new Member(attempt, member, plan, control.signalOf?.(attempt.record.id), observerFailure);
  });
  control.onQueued?.(members.map(({ attempt }) => attempt));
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
