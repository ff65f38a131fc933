// The lane's pid namespace, as /proc shows it.
import { closeSync, openSync, readdirSync, readFileSync, readlinkSync, readSync } from "node:fs";

const TITLES = {
  "hawser-launcher": "launcher",
  "hawser-keeper": "keeper",
  "hawser-sql": "helper",
  "hawser-supervis": "supervisor",
  "hawser-host": "host",
};

/** A process may end at any moment. */
export function ifThere(read) {
  try {
    return read();
  } catch (error) {
    if (error.code !== "ENOENT" && error.code !== "ESRCH") throw error;
  }
}

const buffer = Buffer.alloc(1024);

/** One read is enough for this file, and costs half as much as `readFileSync`. */
function statOf(pid) {
  const fd = openSync(`/proc/${pid}/stat`, "r");
  try {
    return buffer.latin1Slice(0, readSync(fd, buffer));
  } finally {
    closeSync(fd);
  }
}

function living(pid) {
  const [, name, state = "X", parent, session] = /\((.*)\) (.) (\d+) \S+ (\S+)/s.exec(ifThere(() => statOf(pid))) ?? [];
  if ("XZ".includes(state)) return;
  const role = name.startsWith("bun") ? roleOnBun(pid) : TITLES[name];
  return { pid, state, parent: +parent, session: +session, role };
}

/** On Bun a title does not reach /proc, so a helper is known by its arguments, and a service by its socket. */
function roleOnBun(pid) {
  const command = ifThere(() => readFileSync(`/proc/${pid}/cmdline`, "latin1"));
  if (command?.includes("hawser-program\0sql-helper")) return "helper";
  if (!command?.includes("hawser-program\0service")) return;
  const held = descriptorsOf(pid)?.map((fd) => ifThere(() => readlinkSync(`/proc/${pid}/fd/${fd}`)));
  const sockets = readFileSync("/proc/net/unix", "latin1").matchAll(/ (\d+) \S*\/(host|supervisor)-v\d/g);
  return [...sockets].find(([, inode]) => held?.includes(`socket:[${inode}]`))?.[2];
}

export const isAlive = (pid) => living(pid) !== undefined;

/** The living ones, by pid. */
export function processes() {
  const all = readdirSync("/proc").map(Number).filter(Boolean).map(living);
  return new Map(all.filter(Boolean).map((one) => [one.pid, one]));
}

/** `pid` and all above it, nearest first. */
export function lineage(table, pid) {
  return table.has(pid) ? [table.get(pid), ...lineage(table, table.get(pid).parent)] : [];
}

export const isBelow = (table, pid, roots) => lineage(table, pid).some((one) => roots.includes(one.pid));
export const folderOf = (pid) => ifThere(() => readlinkSync(`/proc/${pid}/cwd`));
export const commandOf = (pid) =>
  ifThere(() => readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ").trim());
export const isHolder = (pid) => commandOf(pid)?.startsWith("hawser-sandbox");
export const hasMarker = (pid) => ifThere(() => readFileSync(`/proc/${pid}/environ`).includes("HAWSER_TREE="));
export const descriptorsOf = (pid) => ifThere(() => readdirSync(`/proc/${pid}/fd`).map(Number));
export const describe = ({ pid, state }) => `${pid} (${state}) ${commandOf(pid)?.slice(0, 60)}`;

export function signal(pid, name) {
  if (!Number.isInteger(pid) || pid <= 1 || pid === process.pid) throw new Error(`Refusing to signal ${pid}.`);
  return ifThere(() => process.kill(pid, name)) === true;
}
