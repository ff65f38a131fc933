// The lane's pid namespace, as /proc shows it.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";

const TITLES = {
  "hawser-launcher": "launcher",
  "hawser-keeper": "keeper",
  "hawser-sql": "helper",
  "hawser-supervis": "supervisor",
  "hawser-host": "host",
};

/** A process may end at any moment. */
function ifThere(read) {
  try {
    return read();
  } catch (error) {
    if (error.code !== "ENOENT" && error.code !== "ESRCH") throw error;
  }
}

/** The living ones, by pid. */
export function processes() {
  const found = new Map();
  for (const pid of readdirSync("/proc").map(Number).filter(Boolean)) {
    const [, name, rest] =
      /\((.*)\) (.*)/s.exec(ifThere(() => readFileSync(`/proc/${pid}/stat`, "latin1")) ?? "") ?? [];
    const [state, parent, , session] = rest?.split(" ") ?? "X";
    if (!"XZ".includes(state)) found.set(pid, { pid, state, parent: +parent, session: +session, role: TITLES[name] });
  }
  return found;
}

/** `pid` and all above it, nearest first. */
export function lineage(table, pid) {
  return table.has(pid) ? [table.get(pid), ...lineage(table, table.get(pid).parent)] : [];
}

export const isBelow = (table, pid, roots) => lineage(table, pid).some((one) => roots.includes(one.pid));
export const folderOf = (pid) => ifThere(() => readlinkSync(`/proc/${pid}/cwd`));
export const commandOf = (pid) =>
  ifThere(() => readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ").trim());
export const hasMarker = (pid) => ifThere(() => readFileSync(`/proc/${pid}/environ`).includes("HAWSER_TREE="));
export const descriptorsOf = (pid) => ifThere(() => readdirSync(`/proc/${pid}/fd`).map(Number));
export const describe = ({ pid, state }) => `${pid} (${state}) ${commandOf(pid)?.slice(0, 60)}`;

export function signal(pid, name) {
  if (!Number.isInteger(pid) || pid <= 1 || pid === process.pid) throw new Error(`Refusing to signal ${pid}.`);
  return ifThere(() => process.kill(pid, name)) === true;
}
