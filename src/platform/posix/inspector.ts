import type { Inspector } from "../types.js";
import { ps } from "./table.js";

export const posixInspector: Inspector = {
  async usage(pids) {
    const rows = await ps("ww", ["rss", "time"], pids);
    return new Map(
      rows.map(([pid, rest]) => {
        const [, kib, days = 0, time = ""] = /^(\d+)\s+(?:(\d+)-)?(\S+)/.exec(rest) ?? [];
        const seconds = time.split(":").reduce((sum, part) => sum * 60 + Number(part), 0) + Number(days) * 86_400;
        return [pid, { cpuMs: Math.round(seconds * 1000), childCpuMs: 0, memoryBytes: Number(kib ?? 0) * 1024 }];
      }),
    );
  },
  async names(pids) {
    return new Map(await ps("ww", ["ucomm"], pids));
  },
  directories: () => new Map(),
  clock() {
    const nowMs = Date.now();
    return (started) => Math.max(nowMs - started * 1000, 0);
  },
  hasOtherClock: () => false,
  listeningPorts: () => undefined,
  writesToPipe: () => undefined,
  unflushedBytes: () => undefined,
  namespaces: () => "",
  confinementOf: () => undefined,
  lockersOf: () => undefined,
  nameOfDescriptor: () => undefined,
  oomKills: async () => undefined,
  volunteerForOomKill: async () => undefined,
};
