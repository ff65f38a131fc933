// Which causes the docs give for which fault.

const COMMANDS = { timeout: "timeout", idle: "idle", abort: "aborted", stop: "stopped", signal: "signal SIGUSR2" };
const QUERIES = { exit: "done", timeout: "QUERY_TIMEOUT", abort: "ABORTED" };
const PLANNED = {
  local: QUERIES,
  remote: QUERIES,
  attempt: { exit: "done", timeout: "timeout", abort: "ABORTED" },
  land: { exit: "landed", fail: "CHECK_FAILED", collide: "WOULD_LOSE_WORK", abort: "ABORTED" },
  mcp: { timeout: "timeout", abort: "cancelled", stop: "stopped", leave: "left" },
  pipeline: { exit: "passed", fail: "failed", abort: "cancelled" },
};

export const plannedCause = (work) =>
  (PLANNED[work.name] ?? PLANNED[work.kind] ?? COMMANDS)[work.ending] ?? `exit ${work.code}`;

/** The process whose launcher runs the work's commands. */
export const masterOf = ({ kind }) => ({ hosted: "host", mcp: "server" })[kind] ?? "owner";

/** A fault is no excuse for work that it has nothing to do with. */
export function reaches({ action, victims, work: target, hit, master }, { id, kind, isSandboxed }) {
  if (action === "observer") return id === target;
  const sameMaster = kind !== "remote" && master === masterOf({ kind });
  const byVictim = {
    launcher: sameMaster,
    keeper: sameMaster && (hit?.length === 0 || hit?.includes(id)),
    helper: kind === "local",
    host: kind === "hosted",
    server: kind === "mcp",
    holder: isSandboxed === true,
    // The next call must do without them.
    waiter: false,
    usher: false,
    supervisor: kind === "remote",
    connection: kind === "remote",
  };
  return victims.some((victim) => byVictim[victim] ?? true);
}

export function explains(round, fault, work, report) {
  const { cause, errno, message = "", warnings = [] } = report;
  const is = (...causes) => causes.includes(cause);
  const has = (victim) => fault.victims.includes(victim);
  // A pipeline may give up, but never with a verdict.
  const gaveUp = work.kind === "pipeline" && is("error");
  switch (fault.action) {
    case "observer":
      return (
        round.owner.heard("observer failed", work).length > 0 &&
        is(fault.how === "hang" ? "OBSERVER_TIMEOUT" : "observer")
      );
    case "drop":
      return is("CONNECTION_LOST", "CONNECTION_FAILED");
    case "disk":
      if (is("failed")) return round.stage.marks(work, "starved").length > 0;
      return (
        gaveUp ||
        (!cause.startsWith("foreign") &&
          (errno === "ENOSPC" || /No space|disk is full|unable to write|Out of diskspace/i.test(message)))
      );
    case "descriptors":
      return (
        gaveUp || (!cause.startsWith("foreign") && (errno === "EMFILE" || /EMFILE|Too many open files/i.test(message)))
      );
    case "stop":
      if (has("owner")) return is("CLIENT_FROZEN") && fault.undoneAt - fault.at >= work.frozenMs / 2;
      if (has("helper")) return is("QUERY_TIMEOUT", "QUEUE_TIMEOUT", "SPAWN_FAILED");
      if (has("supervisor")) return is("SUPERVISOR_UNAVAILABLE");
      if (has("host")) return is("HOST_LOST", "HOST_UNAVAILABLE");
      if (!has("launcher") || !has("keeper")) return false;
      return is("timeout", "QUERY_TIMEOUT");
    default:
      if (has("server")) return is("server gone");
      if (has("holder")) return is("SANDBOX_UNAVAILABLE");
      if (has("supervisor")) return is("SUPERVISOR_LOST", "SUPERVISOR_UNAVAILABLE");
      // A detached job ends with its host, so the next client finds a new host without it.
      if (has("host")) return is("HOST_LOST", "HOST_UNAVAILABLE") || (work.name === "detached" && is("JOB_NOT_FOUND"));
      if (!has("launcher") && !has("keeper") && !has("helper")) return false;
      if (work.kind === "local") return is("ENGINE_EXITED");
      if (is("SPAWN_FAILED")) return has("launcher") && round.stage.marks(work, "pids").length === 0;
      if (is("CHECK_FAILED")) return /gave no verdict/.test(message);
      if (work.kind === "attempt") return is("lost", "GIT_FAILED");
      // The keeper may have been that of the sandbox's holder.
      if (is("SANDBOX_UNAVAILABLE")) return round.stage.marks(work, "tried").length === 0;
      // An answer has its warnings only as words.
      if (work.kind === "mcp") return is("lost");
      return is("lost") && fault.victims.some((victim) => warnings.includes(`${victim.toUpperCase()}_LOST`));
  }
}
