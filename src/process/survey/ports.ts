import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { eachVisible } from "../table.js";

const LISTENING = /^ *\d+: \w+:(\w+) \S+ 0A(?: +\S+){5} +(\d+)/gm;

/** The TCP ports on which each process listens. Needs /proc. */
export function listeningPorts(pids: readonly number[]): Map<number, number[]> {
  const namespaces = new Map<string, Map<string, number>>();
  return new Map(
    eachVisible(pids, (pid) => {
      const namespace = readlinkSync(`/proc/${pid}/ns/net`);
      const listeners = namespaces.get(namespace) ?? listenersSeenBy(pid);
      namespaces.set(namespace, listeners);
      const fds = listeners.size > 0 ? readdirSync(`/proc/${pid}/fd`).map(Number) : [];
      const ports = eachVisible(fds, (fd) => listeners.get(readlinkSync(`/proc/${pid}/fd/${fd}`)) ?? []).flat();
      return [pid, ascending(ports)] as const;
    }),
  );
}

export function ascending(ports: readonly number[]): number[] {
  return [...new Set(ports)].sort((a, b) => a - b);
}

/** By what a descriptor's link reads. */
function listenersSeenBy(pid: number): Map<string, number> {
  const read = (name: string) => readFileSync(`/proc/${pid}/net/${name}`, "latin1");
  // A kernel without IPv6 has no second file.
  const rows = [read("tcp"), ...eachVisible([pid], () => read("tcp6"))].join("\n").matchAll(LISTENING);
  return new Map([...rows].map(([, port = "", inode]) => [`socket:[${inode}]`, Number.parseInt(port, 16)]));
}
