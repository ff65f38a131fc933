import { readFileSync, statSync } from "node:fs";

/** Who has a lock on a database or its log, where Linux tells. Only names: a command line may hold a secret. */
export function holdersOf(path: string): { pid: number; name: string }[] {
  try {
    const ids = [path, `${path}-shm`].flatMap(
      (file) => statSync(file, { bigint: true, throwIfNoEntry: false })?.ino ?? [],
    );
    const locks = [...readFileSync("/proc/locks", "latin1").matchAll(/^\d+: \w+ +\w+ +\w+ +(\d+) \w+:\w+:(\d+) /gm)];
    const pids = new Set(locks.flatMap(([, pid, inode = ""]) => (ids.includes(BigInt(inode)) ? [Number(pid)] : [])));
    pids.delete(process.pid);
    return [...pids].map((pid) => ({ pid, name: readFileSync(`/proc/${pid}/comm`, "utf8").trim() }));
  } catch {
    return [];
  }
}
