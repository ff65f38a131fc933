// Assertion 1: nothing is left, in /proc, on the database server or on the disk.
import { existsSync, readdirSync, readlinkSync } from "node:fs";
import { untilNone } from "../clock.js";
import { commandOf, describe, folderOf, hasMarker, ifThere, lineage, signal } from "../proc.js";
import { REST } from "../scripts.js";
import { runHawser } from "./cli.js";
import { checkOneWholeState } from "./landing.js";
import { readRows } from "./records.js";

/** The longest grace period in use is the default of 2 s, and a cancel has 5 s. */
const CLEAN_UP_MS = 6000;
/** The supervisor leaves after 5 s with no client, and the host after 10 s. */
const IDLE_MS = 10_000;
const NOTICE_MS = 50;
const isService = ({ role }) => role === "host" || role === "supervisor";

/** As soon as a command's call has settled. A lost host's client cannot know, and adopted leftovers stay by design. */
export async function checkTreeGone(round, work, { cause }) {
  if (!("code" in work) || cause === "HOST_LOST" || cause === "server gone") return;
  // A job may still run when its client finds no host, or a new one. `checkNothingLeft` looks at its tree later.
  if (cause === "HOST_UNAVAILABLE" && work.name === "detached") return;
  if (cause === "JOB_NOT_FOUND" && round.killed("host")) return;
  if (work.adopts && (work.kind !== "mcp" || work.ending === "exit")) return;
  const folders = ["", "/project"].map((name) => round.stage.folderOf(work) + name);
  const find = () =>
    [...round.ours().values()].filter((one) => folders.includes(folderOf(one.pid)) && !isMissedByDesign(round, one));
  // A cancelled MCP call gets no answer, so its tree has until the end of the grace period.
  const left = cause === "cancelled" ? await untilNone(CLEAN_UP_MS, find) : find();
  // The server may have been killed since, and its tree is then left to the checks after the owner.
  if (cause === "cancelled" && round.masterDied()) return;
  for (const one of left.slice(0, 1)) {
    round.fail(1, `${work.name} settled as ${cause}, and ${describe(one)} still ran`);
  }
}

export async function checkNothingLeft(round) {
  const { killed, plan } = round;
  const masterDied = round.masterDied();
  const recorded = plan.works.some(({ kind }) => kind === "attempt" || kind === "pipeline");
  const expectNone = async (what, find, limitMs = CLEAN_UP_MS) => {
    const left = await untilNone(limitMs, find);
    if (left.length > 0) round.fail(1, `${left.length} ${what}: ${left.slice(0, 3).join("; ")}`);
  };

  // Reconcile runs only where all that would clean up was killed. Elsewhere it would hide a leak.
  const orphaned = masterDied && killed("launcher", "keeper");
  if (orphaned) {
    await untilNone(CLEAN_UP_MS, () => guardians(round));
    await reconcile(round);
  }
  await expectNone("processes", () => strays(round).map(describe));
  if (killed("owner", "supervisor") || (launcherWasNotReplaced(round, masterDied) && !orphaned)) await reconcile(round);
  await expectNone("sessions", () => sessions(round));

  if (round.violations.some(({ assertion }) => assertion === 1)) return;
  if (plan.waitsForIdle) round.notes.add("services were left to exit by themselves");
  const services = () => {
    const left = [...round.ours().values()].filter((one) => !isMissedByDesign(round, one));
    for (const { pid } of left.filter(isService)) {
      // Again at each look, because one that is still starting takes no notice.
      if (!plan.waitsForIdle) signal(pid, "SIGTERM");
    }
    return left.map(describe);
  };
  await expectNone("services", services, CLEAN_UP_MS + IDLE_MS);
  // Before reconcile has run for it, a landing must have been settled by its owner or its guardian.
  const landing = plan.works.find(({ name }) => name === "land");
  if (landing && !round.starved() && !killed("launcher") && !killed("keeper")) checkOneWholeState(round, landing);
  // A workspace whose work could not be saved is kept by design, and marked so. Reconcile must save and remove it below.
  const isKept = (path) => round.starved() && existsSync(`${path}/held-by-nobody`);
  const kept = files(round).filter(isKept);
  if (kept.length > 0) round.notes.add("a workspace was kept, because its work could not be saved");
  await expectNone("files", () => files(round).filter((path) => !kept.includes(path)), 0);

  // A record outlives its owner by design, and so does one that could not be written to a full disk.
  const starved = round.starved();
  const leases = () => readRows(round, "select id, failure, reason from leases").map((row) => JSON.stringify(row));
  const unconfirmed = killed("supervisor") || starved || round.landed.some(({ action }) => action === "drop");
  if ((recorded && (killed("owner") || starved)) || (unconfirmed && leases().length > 0)) await reconcile(round);
  await expectNone("leases on record", leases, 0);
  await expectNone("kept workspaces", () => kept.filter(existsSync), 0);

  // A supervisor that is told to leave does not wait to remove the lock of its last client.
  const isExpected = (name) => round.landed.length > 0 || (name.includes(".leases") && !plan.waitsForIdle);
  if (locks(round).length > 0 && locks(round).every(isExpected)) await reconcile(round);
  await expectNone("locks", () => locks(round), 0);
}

/** Also where the owner could start no other: it had no descriptors, or was just ending and so never noticed. */
function launcherWasNotReplaced({ landed, owner }, masterDied) {
  const lastAt = Math.max(...[...owner.reports.values()].map(({ at }) => at));
  const starvedAt = (time) =>
    landed.some(({ action, at, undoneAt }) => action === "descriptors" && at < time + NOTICE_MS && undoneAt > time);
  return landed.some(
    ({ action, victims, doneAt }) =>
      action === "kill" &&
      victims.includes("launcher") &&
      (masterDied || doneAt > lastAt - NOTICE_MS || starvedAt(doneAt)),
  );
}

/** Launchers and keepers whose owner is dead, and that are stopping their trees. */
function guardians(round) {
  const table = round.ours();
  return [...table.values()].filter(
    ({ pid, role }) => (role === "launcher" || role === "keeper") && !lineage(table, pid).some(isService),
  );
}

/** All but the services and the host's idle guardians. */
function strays(round) {
  const table = round.ours();
  const isIdle = ({ pid, role }) => role && lineage(table, pid).some(isService);
  return [...table.values()].filter((one) => !isIdle(one) && !isMissedByDesign(round, one));
}

/**
 * The documented limit. With keeper and launcher both dead, a process that cleared its environment is found only
 * through its session: the command's own while the owner lives, and after that one that has a marked member.
 */
function isMissedByDesign(round, { pid, session, role }) {
  if (role || !round.killed("launcher", "keeper") || hasMarker(pid)) return false;
  const roots = round.plan.works.flatMap((work) => round.stage.marks(work, "pids").map(Number));
  if (round.masterDied() ? round.markedSessions?.has(session) : roots.includes(session)) return false;
  round.notes.add("a process was missed within the documented limit");
  return true;
}

async function reconcile(round) {
  const lasting = [...round.ours().values()].filter(({ pid }) => commandOf(pid) === REST && hasMarker(pid));
  round.markedSessions ??= new Set(lasting.map(({ session }) => session));
  round.notes.add("hawser reconcile was run");
  const usesServer = round.plan.works.some(({ kind }) => kind === "remote");
  const { ok, said } = await runHawser(round, "reconcile", ...(usesServer ? ["--db", round.lane.url] : []));
  if (!ok) round.fail(1, `hawser reconcile failed: ${said}`);
}

async function sessions({ lane }) {
  const sql = "select pid, state, application_name from pg_stat_activity where usename = 'app' and pid <> $1";
  return (await lane.postgres.sql(sql, [lane.query])).map((row) => row.join(" "));
}

function locks({ stage, bystanders }) {
  const names = existsSync(`${stage.home}/locks`) ? readdirSync(`${stage.home}/locks`) : [];
  // A lock that a kill left half made is removed only once it is a minute old.
  return names.filter((name) => !name.endsWith(".new") && !bystanders.owners.includes(name.split(".")[0]));
}

/** A sandbox's temp folder has a link in /tmp, which all lanes share. */
function linksInto(root) {
  const links = readdirSync("/tmp", { withFileTypes: true }).filter(
    (one) => one.isSymbolicLink() && one.name.startsWith("hawser-"),
  );
  return links
    .map(({ name }) => `/tmp/${name}`)
    .filter((path) => ifThere(() => readlinkSync(path))?.startsWith(`${root}/`));
}

export function files({ stage, bystanders, plan }) {
  const keepsLog = plan.works.some(({ name }) => name === "detached");
  const inside = (folder) => (existsSync(folder) ? readdirSync(folder).map((name) => `${folder}/${name}`) : []);
  const theirs = [...bystanders.files.keys(), ...bystanders.owners.map((name) => `${stage.home}/owners/${name}`)];
  return [
    stage.tmp,
    ...["owners", "workspaces", "kept", "handed-over", "run/trees"].map((name) => `${stage.home}/${name}`),
  ]
    .flatMap(inside)
    .concat(plan.works.some(({ isSandboxed }) => isSandboxed) ? linksInto(stage.root) : [])
    .filter((path) => !theirs.includes(path) && !(keepsLog && /\/kept\/v1-job-[^/]*\.log$/.test(path)));
}
