import { execFile } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { errnoOf } from "../core/errors.js";
import { MARKER_VARIABLE, type ProcessStatus, readProcessStatus } from "../core/identity.js";
import { commandLine } from "./backend.js";
import { type Label, readLabel } from "./label.js";
import { withReserve } from "./reserve.js";

/** The system's processes. Every method leaves out those that are gone, and throws when it could not tell. */
export interface ProcessTable {
  /** All of them, unless `pids` is given. */
  read(pids?: readonly number[]): Promise<ProcessStatus[]>;
  commands(pids: readonly number[]): Promise<Map<number, string>>;
  /** Which of this user's processes among `pids` carry `marker`. Nothing else of an environment is kept. */
  marked(pids: readonly number[], marker: string): Promise<number[]>;
  /** Of those among `pids` that are this user's and have one. */
  labels(pids: readonly number[]): Promise<Map<number, Label>>;
}

const PS_TIMEOUT_MS = 5000;
const MARKER_ENTRY = new RegExp(`(?:^|[\\0 ])${MARKER_VARIABLE}=([^\\0 ]*)`);

export const procTable: ProcessTable = {
  async read(pids) {
    if (withReserve(() => readProcessStatus("self")).pid !== process.pid)
      throw new Error("/proc shows another pid namespace");
    return eachVisible(
      pids ??
        withReserve(() => readdirSync("/proc"))
          .map(Number)
          .filter(Boolean),
      readProcessStatus,
    );
  },
  async commands(pids) {
    const named = (pid: number) =>
      commandLine(readFileSync(`/proc/${pid}/cmdline`)) || commandLine(readFileSync(`/proc/${pid}/comm`));
    return new Map(eachVisible(pids, (pid) => [pid, named(pid)] as const));
  },
  async marked(pids, marker) {
    const isMarked = (pid: number) =>
      statSync(`/proc/${pid}`).uid === process.geteuid?.() &&
      hasMarker(readFileSync(`/proc/${pid}/environ`, "latin1"), marker);
    return eachVisible(pids, (pid) => (isMarked(pid) ? [pid] : [])).flat();
  },
  async labels(pids) {
    const labelled = (pid: number) => {
      const own = statSync(`/proc/${pid}`).uid === process.geteuid?.();
      const label = own && readLabel(readFileSync(`/proc/${pid}/environ`, "latin1"), "\0");
      return label ? [[pid, label] as const] : [];
    };
    return new Map(eachVisible(pids, labelled).flat());
  },
};

export const psTable: ProcessTable = {
  async read(pids) {
    return (await ps("ww", ["ppid", "pgid", "state", "lstart"], pids)).map(([pid, rest]) => {
      const [parent, group, state = "", ...date] = rest.split(/\s+/);
      return {
        pid,
        parent: Number(parent),
        group: Number(group),
        started: Date.parse(`${date.join(" ")} UTC`) / 1000,
        busy: /^[RDU]/.test(state),
        stopped: state.startsWith("T"),
        exiting: state.includes("E"),
        ended: state.startsWith("Z"),
      };
    });
  },
  async commands(pids) {
    return new Map(await ps("ww", ["command"], pids));
  },
  async marked(pids, marker) {
    return (await withEnvironments(pids)).filter(([, text]) => hasMarker(text, marker)).map(([pid]) => pid);
  },
  async labels(pids) {
    const [rows, commands] = await Promise.all([withEnvironments(pids), psTable.commands(pids)]);
    return new Map(
      rows.flatMap(([pid, text]) => {
        // Less the arguments, where a search for a marker would look like one.
        const label = readLabel(text.slice(commands.get(pid)?.length), " ");
        return label ? [[pid, label] as const] : [];
      }),
    );
  },
};

export const processTable = process.platform === "linux" ? procTable : psTable;

async function withEnvironments(pids: readonly number[]): Promise<[number, string][]> {
  const own = (await ps("ww", ["uid"], pids)).filter(([, uid]) => Number(uid) === process.geteuid?.());
  return ps(
    "eww",
    ["command"],
    own.map(([pid]) => pid),
  );
}

function hasMarker(environment: string, marker: string): boolean {
  return MARKER_ENTRY.exec(environment)?.[1]?.split(":").includes(marker) ?? false;
}

export function eachVisible<T>(pids: readonly number[], read: (pid: number) => T): T[] {
  return pids.flatMap((pid) => {
    try {
      return [withReserve(() => read(pid))];
    } catch (error) {
      if (["ENOENT", "ESRCH", "EACCES", "EPERM"].includes(errnoOf(error) ?? "")) return [];
      throw error;
    }
  });
}

/** Resolves to each process's pid and its other columns. */
export function ps(style: string, columns: string[], pids: readonly number[] | undefined): Promise<[number, string][]> {
  if (pids?.length === 0) return Promise.resolve([]);
  const format = ["pid", ...columns].flatMap((column) => ["-o", `${column}=`]);
  const args = pids ? [style, ...format, "-p", pids.join(",")] : [`ax${style}`, ...format];
  const options = { env: { LC_ALL: "C", TZ: "UTC" }, timeout: PS_TIMEOUT_MS, maxBuffer: Infinity };
  return new Promise((resolve, reject) => {
    execFile("/bin/ps", args, options, (error, stdout, stderr) => {
      const noneMatched = error?.code === 1 && stderr === "";
      if (error && !noneMatched) reject(error);
      else resolve([...stdout.matchAll(/^ *(\d+) +(.*?) *$/gm)].map(([, pid, rest = ""]) => [Number(pid), rest]));
    });
  });
}
