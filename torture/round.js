// One round: set the stage, run the owner under its faults, check, and clear everything away.
import { placeBystanders } from "./bystanders.js";
import { checkCalls, inFlight } from "./check/calls.js";
import { checkLanding } from "./check/landing.js";
import { checkNothingLeft, checkTreeGone } from "./check/left.js";
import { checkOutput } from "./check/output.js";
import { checkChanges, checkUndoable, noteProjects } from "./check/projects.js";
import { checkConfined, checkResult } from "./check/results.js";
import { checkShellState } from "./check/shells.js";
import { checkBystanders, checkWorkKept } from "./check/untouched.js";
import { untilNone, watchStalls } from "./clock.js";
import { inject, strikeInGap } from "./faults.js";
import { startOwner } from "./owner/handle.js";
import { isBelow, processes, signal } from "./proc.js";
import { setStage } from "./stage.js";

/** Beyond every bound that the check allows. */
const GIVE_UP_MS = 60_000;

/** What the lane does while a work waits for it. */
const ON_SHOW = {
  gap: strikeInGap,
  changed: checkChanges,
  async settled(round, work, report) {
    await checkTreeGone(round, work, report);
    checkOutput(round, work, report);
    checkResult(round, work, report);
  },
};

/** The part of assertion 5 that holds however the work ended. */
const AT_LAST = {
  shell: checkShellState,
  mcp: checkShellState,
  sandbox: checkConfined,
  checkpoint: checkUndoable,
  land: checkLanding,
};

export async function playRound(lane, plan) {
  const stage = setStage(lane, plan);
  const bystanders = await placeBystanders(lane, stage, plan);
  const over = new AbortController();
  const round = {
    stalledMs: watchStalls(over.signal),
    lane,
    plan,
    stage,
    bystanders,
    landed: [],
    violations: [],
    notes: new Set(),
    fail: (assertion, text) => round.violations.push({ assertion, text }),
    ours: () => processesBut([lane.postmaster, ...bystanders.pids]),
    /** Whether a process that starts commands was killed. */
    masterDied: () => ["owner", "host", "server"].some((role) => round.killed(role)),
    starved: () => round.landed.some(({ action }) => action === "disk" || action === "descriptors"),
    killed: (...roles) =>
      roles.every((role) => round.landed.some(({ action, victims }) => action === "kill" && victims.includes(role))),
    /** Resolves when the owner has ended, which it is made to if it hangs. */
    async outlast(owner) {
      owner.tell({ go: true });
      const timer = setTimeout(() => {
        round.fail(3, `the owner was still there after ${GIVE_UP_MS} ms`);
        signal(owner.pid, "SIGKILL");
      }, GIVE_UP_MS);
      await owner.exited;
      clearTimeout(timer);
      await Promise.all(owner.checks);
    },
  };
  noteProjects(round);
  round.owner = await startOwner(round, plan.works, (shown) =>
    ON_SHOW[shown.type]?.(round, plan.works[shown.id], shown),
  );
  await Promise.all([...plan.faults.map((fault) => inject(round, fault)), round.outlast(round.owner)]);

  for (const work of plan.works) if (!round.owner.reports.has(work.id)) checkOutput(round, work);
  checkCalls(round);
  await checkNothingLeft(round);
  await checkWorkKept(round);
  for (const work of plan.works) await AT_LAST[work.name]?.(round, work);
  await checkBystanders(round);

  await untilNone(GIVE_UP_MS, () =>
    [...processesBut([lane.postmaster]).keys()].filter((pid) => signal(pid, "SIGKILL")),
  );
  if (round.violations.length > 0) {
    const sql = "select pg_terminate_backend(pid) from pg_stat_activity where usename = 'app' and pid <> $1";
    await lane.postgres.sql(sql, [lane.query ?? 0]);
  }
  stage.clear();
  over.abort();
  return {
    version: 1,
    seed: plan.seed,
    round: plan.round,
    runtime: stage.runtime === lane.bun ? "bun" : "node",
    user: stage.user.uid ? "nobody" : "root",
    works: plan.works.map(({ id, name }) => ({ name, cause: round.owner.reports.get(id)?.cause ?? "owner killed" })),
    drawn: plan.faults.map(({ name }) => name),
    landed: round.landed.map((fault) => ({ name: fault.name, inFlight: inFlight(round, fault) })),
    notes: [...round.notes],
    violations: round.violations,
  };
}

/** All in this pid namespace was started by the lane. Its init and the lane itself are left out. */
function processesBut(roots) {
  const table = processes();
  return new Map([...table].filter(([pid]) => pid !== 1 && pid !== process.pid && !isBelow(table, pid, roots)));
}
