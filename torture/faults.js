// Injects one fault from outside the owner, and records what it struck.
import { spawnSync } from "node:child_process";
import { readFileSync, rmSync, statfsSync, watch } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { masterOf } from "./check/causes.js";
import { now, untilNone, watchFor } from "./clock.js";
import { descriptorsOf, folderOf, isAlive, isHolder, lineage, signal } from "./proc.js";

const PAGE_BYTES = 4096;
const DEATH_MS = 5000;
/** hawser says that it wakes or replaces these, so the campaign does not. */
const LEFT_STOPPED = ["launcher", "keeper", "helper", "waiter", "usher"];
/** How long a shell has to start its next bash. */
const WAITER_MS = 400;
const [, MOST_DESCRIPTORS] = /Max open files +\S+ +(\S+)/.exec(readFileSync("/proc/self/limits", "utf8"));

/** Each resolves to nothing while its victim is not there, and may give an `undo`. */
const ACTIONS = {
  kill(round, fault) {
    const found = findVictims(round, fault);
    if (!found) return;
    // Frozen first and killed from below, so that none of them sees another die.
    if (found.pids.length > 1) for (const pid of found.pids) signal(pid, "SIGSTOP");
    for (const pid of found.pids.toReversed()) signal(pid, "SIGKILL");
    return found;
  },
  stop(round, fault) {
    const found = findVictims(round, fault);
    if (!found) return;
    for (const pid of found.pids) signal(pid, "SIGSTOP");
    return LEFT_STOPPED.includes(fault.victims[0]) ? found : { ...found, undo: () => signal(found.pids[0], "SIGCONT") };
  },
  disk({ stage }, { spare }) {
    const filler = `${stage.disk}/filler`;
    // The owner may take some of the space between the look and the filling.
    for (let full = false; !full; ) {
      const bytes = (statfsSync(stage.disk).bavail - (spare > 3 ? spare ** 2 : 0)) * PAGE_BYTES;
      full = bytes <= 0 || spawnSync("fallocate", ["-l", `${bytes}`, filler]).status === 0;
    }
    return { undo: () => rmSync(filler, { force: true }) };
  },
  descriptors({ owner, stage, plan }, { spare, victims, work }) {
    const { pid } = victims[0] === "server" ? owner.heard("server", plan.works[work])[0] : owner;
    const used = descriptorsOf(pid);
    if (!used?.length) return;
    const free = Array.from({ length: used.length + spare + 1 }, (_, fd) => fd).filter((fd) => !used.includes(fd));
    const limit = (soft) => spawnSync("prlimit", [`--pid=${pid}`, `--nofile=${soft}:`], stage.user);
    return limit(free[spare]).status === 0 && { undo: () => limit(MOST_DESCRIPTORS) };
  },
  observer({ owner }, { work, how }) {
    owner.tell({ fail: work, how });
    return {};
  },
  drop: ({ lane }) => lane.network.cut() > 0 && {},
};

/** Resolves once the fault is over, or can no longer land. */
export async function inject(round, fault) {
  const { owner, plan } = round;
  const over = () => owner.ended || owner.reports.has(fault.work);
  if (fault.from === "gap") return owner.exited.then(() => round.gapFaultOver);
  if (fault.from === "midway" && !(await firstChange(round, plan.works[fault.work]))) return;
  if (fault.from === "running") await watchFor(() => shows(round, plan.works[fault.work]), over);
  if (fault.afterMs > 0) await Promise.race([sleep(fault.afterMs), owner.exited]);
  const landed = await watchFor(
    () => strike(round, fault),
    () => owner.ended,
  );
  if (!landed) return;
  await awaitEffect(landed);
  await undoInTime(round, landed);
}

/** The work waits between two calls until this resolves, so a waiter cannot have been given a script. */
export async function strikeInGap(round, work) {
  const [fault, end] = [round.plan.faults.find(({ from }) => from === "gap"), now() + WAITER_MS];
  const over = () => now() > end || round.owner.ended;
  if (await watchFor(() => waiterOf(round, round.ours(), work), over)) round.notes.add("a bash waited during a fault");
  const landed = !round.owner.ended && strike(round, fault);
  if (!landed) return;
  const effect = awaitEffect(landed);
  round.gapFaultOver = effect.then(() => undoInTime(round, landed));
  await effect;
}

function strike(round, fault) {
  const at = now();
  const struck = ACTIONS[fault.action](round, fault);
  if (!struck) return;
  round.landed.push({ ...fault, ...struck, at, doneAt: now() });
  return round.landed.at(-1);
}

/** Resolves to whether an undo or a landing has begun to change the user's files. */
function firstChange({ owner, stage }, work) {
  let watcher;
  return new Promise((resolve) => {
    const folder = `${stage.folderOf(work)}/${work.name === "land" ? "repo" : "project"}`;
    owner.news.once(`midway ${work.id}`, () => {
      watcher = watch(folder, (_, name) => name === ".git" || resolve(true));
    });
    owner.exited.then(() => resolve(false));
  }).finally(() => watcher?.close());
}

async function awaitEffect(landed) {
  // Nobody can learn of a kill before the victim has had the CPU time to die.
  if (landed.action === "kill") await untilNone(DEATH_MS, () => landed.pids.filter(isAlive));
  landed.knownAt = now();
}

async function undoInTime({ owner }, landed) {
  if (!landed.undo) return;
  await Promise.race([owner.exited, ...(landed.forMs === null ? [] : [sleep(landed.forMs)])]);
  landed.undo();
  landed.undoneAt = now();
}

async function shows({ lane, stage, owner }, work) {
  if (work.kind === "remote") return (await lane.postgres.running("as torture")).length > 0;
  return work.kind === "local" ? owner.heard("open", work).length > 0 : stage.marks(work, "pids").length > 0;
}

function waiterOf({ stage }, table, work) {
  const isUnderKeeper = ({ role, parent }) => !role && table.get(parent)?.role === "keeper";
  const walk = `${stage.folderOf(work)}/walk`;
  return [...table.values()].find((one) => isUnderKeeper(one) && folderOf(one.pid)?.startsWith(walk));
}

/** The victims' pids, from above; and the works that are certainly under one of them. */
function findVictims(round, { victims, work }) {
  const table = round.ours();
  const all = [...table.values()];
  const chainOf = (one) => {
    const helper = one.kind === "local" && all.find(({ role }) => role === "helper");
    return lineage(table, helper ? helper.pid : Number(round.stage.marks(one, "pids").at(-1)));
  };
  const target = round.plan.works[work];
  const masters = {
    owner: table.get(round.owner.pid),
    host: all.find(({ role }) => role === "host"),
    server: table.get(round.owner.heard("server", target)[0]?.pid),
  };
  const master = masters[masterOf(target)];
  const waiter = target.calls && waiterOf(round, table, target);
  const launcher = all.find(({ role, parent }) => role === "launcher" && parent === master?.pid);
  const keepers = all.filter(({ role, parent }) => role === "keeper" && parent === launcher?.pid);
  const byRole = {
    owner: [masters.owner],
    server: [masters.server],
    waiter: [waiter],
    usher: [table.get(waiter?.parent)],
    holder: victims[0] === "holder" && [all.find(({ pid }) => isHolder(pid))],
    launcher: [launcher],
    // Before the work shows, it is the oldest keeper: one that runs git, or has no command yet.
    keeper: victims.length > 2 ? keepers : [chainOf(target).find(({ role }) => role === "keeper") ?? keepers[0]],
  };
  const chosen = victims.map((victim) => byRole[victim] ?? all.filter(({ role }) => role === victim));
  if (chosen.some((some) => !some[0])) return;
  const pids = chosen.flat().map(({ pid }) => pid);
  const hit = round.plan.works.filter((one) => chainOf(one).some(({ pid }) => pids.includes(pid)));
  return { pids, hit: hit.map(({ id }) => id), master: masterOf(target) };
}
