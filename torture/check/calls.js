// Assertion 3: every call settled within its bound, with the cause that was injected.
import { LAST_RESORT_MS, LOCAL_TIMEOUT_MS, OBSERVER_TIMEOUT_MS } from "../owner/limits.js";
import { explains, plannedCause, reaches } from "./causes.js";

/** For start-up and a busy machine. Attempts and pipelines run dozens of git commands. */
const SLACK_MS = {
  command: 3000,
  job: 3000,
  hosted: 5000,
  mcp: 5000,
  local: 5000,
  remote: 5000,
  attempt: 6000,
  pipeline: 10_000,
  checkpoint: 5000,
  land: 12_000,
};
/** A flood takes time to carry, to record and to read back. */
const LINES_A_MS = 250;
/** What the docs allow a fault to add. */
const DELAY_MS = {
  "stop launcher": 500,
  "stop launcher+keeper": LAST_RESORT_MS + 5000,
  "stop helper": 30_000 /* for one that is still starting */,
  "stop supervisor": 10_000,
  "stop host": 12_000,
  "observer own": OBSERVER_TIMEOUT_MS,
};
const DEFAULT_GRACE_MS = 2000;
/** A fault that comes this long before the planned end is the first cause. */
const CLEAR_LEAD_MS = 300;

export function checkCalls(round) {
  const { owner, fail } = round;
  const { code, signal } = owner.ended;
  // While the lane itself got no CPU, neither did hawser.
  const stalledMs = round.stalledMs();
  if (stalledMs > 0) round.notes.add("the machine stood still for over a second");
  if (owner.stderr) fail(3, `the owner printed: ${owner.stderr.slice(0, 600)}`);
  else if (code !== 0 && !(signal === "SIGKILL" && round.killed("owner")))
    fail(3, `the owner ended by ${signal ?? code}`);

  for (const work of round.plan.works) {
    const [began] = owner.heard("began", work);
    const report = owner.reports.get(work.id);
    if (!began) continue;
    const faults = round.landed.filter((fault) => reaches(fault, work));
    // Closing a shell or a database is a call too, and the owner must then be free to exit.
    const [releasedAt, boundMs] = [owner.heard("released", work)[0]?.at ?? owner.ended.at, bound(owner, work, faults)];
    if (releasedAt - began.at > boundMs + stalledMs) {
      fail(
        3,
        `${work.name} (${report?.cause}) took ${Math.round(releasedAt - began.at)} ms, of ${Math.round(boundMs)}`,
      );
    }
    if (report) checkCause(round, work, report, faults);
    const [{ how = 0 } = {}] = owner.heard("server ended", work);
    if (how !== 0 && !(how === "SIGKILL" && round.killed("server"))) fail(3, `the MCP server ended by ${how}`);
    for (const late of owner.heard("release failed", work)) {
      if (faults.some((fault) => explains(round, fault, work, late))) continue;
      fail(3, `${work.name} could not be released: ${late.cause}: ${late.message}`);
    }
  }
  const released = round.plan.works.map((work) => owner.heard("released", work)[0]?.at ?? Infinity);
  const lingeredMs = owner.ended.at - Math.max(...released, ...round.landed.map(({ undoneAt = 0 }) => undoneAt));
  if (lingeredMs > SLACK_MS.command + stalledMs)
    fail(3, `the owner stayed for ${Math.round(lingeredMs)} ms after its work`);
}

function bound(owner, work, faults) {
  const delayOf = ({ name, action, at, undoneAt }) => {
    if (name === "stop owner" || name === "stop server") return undoneAt - at;
    if (name === "stop helper" && owner.heard("open", work)[0]?.at < at) return LOCAL_TIMEOUT_MS + 1000;
    return DELAY_MS[name] ?? (action === "kill" ? work.graceMs : 0);
  };
  // A pipeline's step has the default grace period, and may be run again after each fault.
  // The MCP server and a landing's check have that period too.
  const graceMs = work.kind === "mcp" || work.name === "land" ? DEFAULT_GRACE_MS : work.graceMs;
  const gapsMs = (work.calls ?? []).reduce((sum, { gapMs }) => sum + gapMs, work.pausesBefore ? 500 : 0);
  const plannedMs =
    work.kind === "pipeline"
      ? (work.lifeMs + DEFAULT_GRACE_MS) * ((work.rounds ?? 1) + faults.length)
      : work.lifeMs * (work.ending === "idle" ? 2 : 1) + graceMs + gapsMs;
  return faults.reduce(
    (sum, fault) => sum + delayOf(fault),
    plannedMs + (SLACK_MS[work.name] ?? SLACK_MS[work.kind]) + (work.lines ?? 0) / LINES_A_MS,
  );
}

function checkCause(round, work, report, faults) {
  const { owner, fail } = round;
  const earlier = faults.filter(({ at }) => at < report.at);
  if (earlier.some((fault) => explains(round, fault, work, report))) return;
  const said = `${work.name} (${work.ending}) settled as ${report.cause} ${report.errno ?? ""}`;
  if (report.cause !== plannedCause(work))
    return fail(3, `${said}: ${report.code ?? ""} ${report.message ?? report.warnings}`);

  const [began] = owner.heard("began", work);
  // From when its timer was due: an owner that got no CPU meanwhile runs timers before it reads any news.
  const asked = owner.heard("ending", work)[0]?.at;
  const dueAt = ["abort", "stop", "leave"].includes(work.ending) ? asked : began.at + work.lifeMs;
  // A collision is found before the check starts.
  if (work.ending === "collide") return;
  if (!(report.at >= dueAt) && !round.stage.marks(work, "starved").length)
    return fail(3, `${said} before that was due`);
  // A stopped owner may find its own timer due before it reads the news.
  if (faults.some(({ name }) => name === "stop owner" || name === "stop server")) return;
  const [threw] = owner.heard("observer failed", work);
  // An abort waits for no observer, and neither does a query's timeout.
  const cutAt = work.rows && work.ending === "timeout" ? dueAt : (asked ?? Infinity);
  const failedAt =
    threw?.at + (faults.some(({ how, action }) => action === "observer" && how === "hang") ? OBSERVER_TIMEOUT_MS : 0);
  if (failedAt + CLEAR_LEAD_MS < cutAt) fail(3, `${said}, though its observer failed`);
  // A pipeline tries again, and an idle helper is replaced.
  if (work.kind === "pipeline" || work.kind === "local") return;
  const isFatal = ({ action, hit, from, work: target }) =>
    work.kind === "remote"
      ? (action === "kill" || action === "drop") && from === "running" && target === work.id
      : action === "kill" && hit.includes(work.id);
  // A client that cancels or leaves is told nothing more.
  if (report.cause === "cancelled" || report.cause === "left") return;
  const first = earlier.find((fault) => isFatal(fault) && fault.knownAt + CLEAR_LEAD_MS < dueAt);
  if (first) fail(3, `${said}, though "${first.name}" came first`);
}

/** Whether a call that the fault could reach was under way. An observer counts only if it was called and failed. */
export function inFlight({ owner, plan }, fault) {
  if (fault.action === "observer") return owner.heard("observer failed", plan.works[fault.work]).length > 0;
  if (fault.from === "gap") return false;
  const until = fault.action === "disk" || fault.action === "descriptors" ? fault.undoneAt : fault.doneAt;
  return plan.works.some(
    (work) =>
      reaches(fault, work) && owner.heard("began", work)[0]?.at < until && !(owner.reports.get(work.id)?.at < fault.at),
  );
}
