import { promises as fs, readFileSync, readlinkSync, statSync } from "node:fs";
import { basename } from "node:path";
import type { Inspector } from "../types.js";
import { parseListeners, socketsOf } from "./listeners.js";
import { eachVisible, readName, readStat, unlessUnreadable } from "./proc.js";
import { unflushedBytes } from "./stdio-buffer.js";

/** The unit of /proc, whatever the kernel's own tick is. */
const TICK_MS = 10;
const LOCK_ENTRY = /^\d+: \w+ +\w+ +\w+ +(\d+) \w+:\w+:(\d+) /gm;

export const linuxInspector: Inspector = {
  async usage(pids) {
    return new Map(
      eachVisible(pids, (pid) => {
        const { fields } = readStat(pid);
        const ms = (at: number) => (Number(fields[at]) + Number(fields[at + 1])) * TICK_MS;
        const kib = /^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "latin1"))?.[1] ?? 0;
        return [pid, { cpuMs: ms(10), childCpuMs: ms(12), memoryBytes: Number(kib) * 1024 }] as const;
      }),
    );
  },
  async names(pids) {
    return new Map(
      eachVisible(pids, (pid) => {
        const name = readName(pid);
        // Newer versions of Node name the thread, and so the process.
        return [pid, name.endsWith("MainThread") ? basename(readlinkSync(`/proc/${pid}/exe`)) : name] as const;
      }),
    );
  },
  directories: (pids) => new Map(eachVisible(pids, (pid) => [pid, readlinkSync(`/proc/${pid}/cwd`)] as const)),
  clock() {
    const nowMs = Number.parseFloat(readFileSync("/proc/uptime", "latin1")) * 1000;
    return (started) => Math.max(Math.round(nowMs - started * TICK_MS), 0);
  },
  // Start times are shifted by the reader's time namespace. A kernel without such namespaces has no such link.
  hasOtherClock: (pid) => unlessUnreadable(() => namespaceOf(pid, "time") !== namespaceOf("self", "time")) ?? false,
  listeningPorts(pids) {
    const namespaces = new Map<string, Map<number, number>>();
    return new Map(
      eachVisible(pids, (pid) => {
        const namespace = namespaceOf(pid, "net");
        const listeners = namespaces.get(namespace) ?? listenersSeenBy(pid);
        namespaces.set(namespace, listeners);
        const sockets = listeners.size > 0 ? (socketsOf(pid) ?? []) : [];
        return [pid, sockets.flatMap((inode) => listeners.get(inode) ?? [])] as const;
      }),
    );
  },
  writesToPipe: (pid) => unlessUnreadable(() => /^(pipe|socket):/.test(readlinkSync(`/proc/${pid}/fd/1`))),
  unflushedBytes: (pid) => unlessUnreadable(() => unflushedBytes(pid)),
  namespaces: () => ["pid", "net", "mnt"].map((kind) => namespaceOf("self", kind)).join(),
  confinementOf: (pid) =>
    [
      ...["user", "mnt", "net", "pid"].map((kind) => namespaceOf(pid, kind)),
      ...(readFileSync(`/proc/${pid}/status`, "latin1").match(/^(NoNewPrivs|Seccomp\w*|CapBnd):.*/gm) ?? []),
    ].join(),
  lockersOf: (files) =>
    unlessUnreadable(() => {
      const ids = files.flatMap((file) => statSync(file, { bigint: true, throwIfNoEntry: false })?.ino ?? []);
      const locks = [...readFileSync("/proc/locks", "latin1").matchAll(LOCK_ENTRY)];
      const pids = locks.flatMap(([, pid, inode = ""]) => (ids.includes(BigInt(inode)) ? [Number(pid)] : []));
      return [...new Set(pids)].map((pid) => ({ pid, name: unlessUnreadable(() => readName(pid)) }));
    }),
  nameOfDescriptor: (descriptor) => unlessUnreadable(() => readlinkSync(`/proc/self/fd/${descriptor}`)),
  async oomKills() {
    const counters = await fs.readFile("/proc/vmstat", "utf8").catch(() => "");
    const count = /^oom_kill (\d+)$/m.exec(counters)?.[1];
    return count === undefined ? undefined : Number(count);
  },
  volunteerForOomKill: () => fs.writeFile("/proc/self/oom_score_adj", "500"),
};

function namespaceOf(pid: number | "self", kind: string): string {
  return readlinkSync(`/proc/${pid}/ns/${kind}`);
}

/** The port of each listener, by its inode. */
function listenersSeenBy(pid: number): Map<number, number> {
  const read = (name: string) => readFileSync(`/proc/${pid}/net/${name}`, "latin1");
  // A kernel without IPv6 has no second file.
  const listeners = parseListeners([read("tcp"), ...eachVisible([pid], () => read("tcp6"))].join("\n"));
  return new Map(listeners.map(({ inode, port }) => [inode, port]));
}
