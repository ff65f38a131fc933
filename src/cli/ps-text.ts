import type { AttemptView } from "../agents/attempts/view.js";
import { harmless } from "../output/harmless.js";
import type { JobView } from "../process/survey/jobs.js";
import type { LeaseView, View } from "./ps-view.js";

const MAX_PROCESSES_SHOWN = 20;
const MAX_DEPTH_SHOWN = 10;
const OWNER_WIDTH = 23;
const TIME_UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
] as const;

/** No line is wider than `columns`, and none holds a control character. */
export function describeView({ jobs, leases, attempts, problems }: View, columns: number): string[] {
  const lines =
    jobs.length === 0
      ? [problems.length > 0 ? "No jobs were seen." : "No jobs."]
      : [row("ID", "OWNER", "AGE", "STATE", "CPU", "MEM", "PORTS"), ...jobs.flatMap(job)];
  if (leases.length > 0) lines.push("", leaseRow("LEASE", "AGE", "STATE", "CLIENT", "JOB"), ...leases.flatMap(lease));
  if (attempts.length > 0) {
    lines.push(
      "",
      ...table([["ATTEMPT", "AGENT", "STATE", "AGE", "OWNER", "PROMPT"], ...attempts.map(attempt)], columns),
    );
  }
  return lines.map((line) => fit(harmless(line).trimEnd(), columns));
}

/** The last column takes what room is left. */
export function table(rows: readonly (readonly string[])[], columns: number): string[] {
  const cells = rows.map((row) => row.map(harmless));
  const widths = (cells[0] ?? []).map((_, at) => cells.reduce((most, row) => Math.max(most, row[at]?.length ?? 0), 0));
  const padded = cells.map((row) => row.map((cell, at) => (at < row.length - 1 ? cell.padEnd(widths[at] ?? 0) : cell)));
  return padded.map((row) => fit(row.join("  ").trimEnd(), columns));
}

function attempt({ id, agent, state, ageMs, owner, prompt }: AttemptView): string[] {
  const who = owner ? `${owner.pid}${{ alive: "", gone: " (dead)", unknown: " (elsewhere)" }[owner.state]}` : "-";
  return [id, agent, state, age(ageMs), who, prompt.replace(/\s+/g, " ")];
}

function row(id: string, owner: string, age: string, state: string, cpu: string, memory: string, ports: string) {
  const left = `${id.padEnd(11)} ${fit(harmless(owner), OWNER_WIDTH).padEnd(OWNER_WIDTH)}`;
  return `${left} ${age.padStart(6)} ${state.padEnd(9)} ${cpu.padStart(4)} ${memory.padStart(5)} ${ports}`;
}

function job({ id, owner, ageMs, state, cpuPercent, memoryBytes, ports, within, kind, processes }: JobView): string[] {
  const name = { alive: owner.name ?? "", gone: "(dead)", unknown: "(elsewhere)" }[owner.state];
  const listening = ports ? ports.join(",") || "-" : "?";
  const lines = [row(id, `${owner.pid} ${name}`, age(ageMs), state, `${cpuPercent}%`, size(memoryBytes), listening)];
  if (within) lines.push(`  inside ${within}`);
  const depths = new Map<number, number>();
  for (const { pid, parent, command } of processes.slice(0, MAX_PROCESSES_SHOWN)) {
    const depth = Math.min((depths.get(parent) ?? -1) + 1, MAX_DEPTH_SHOWN);
    depths.set(pid, depth);
    const remark = kind === "sql-helper" && depth === 0 ? " (SQL helper)" : "";
    lines.push(`${"  ".repeat(Math.max(depth, 1))}${depth > 0 ? "└ " : ""}${pid} ${command}${remark}`);
  }
  const more = processes.length - MAX_PROCESSES_SHOWN;
  return more > 0 ? [...lines, `  and ${more} more, which --json lists`] : lines;
}

function leaseRow(id: string, age: string, state: string, client: string, job: string): string {
  return `${id.padEnd(35)} ${age.padStart(6)} ${state.padEnd(11)} ${client.padEnd(8)} ${job}`;
}

function lease({ id, ageMs, state, clientPid, job, work, reason }: LeaseView): string[] {
  const details = reason ? [work, reason] : [work];
  return [leaseRow(id, age(ageMs), state, `${clientPid ?? "?"}`, job ?? "-"), ...details.map((text) => `  ${text}`)];
}

export function age(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  const at = TIME_UNITS.findIndex(([, length]) => seconds >= length);
  const [major, minor] = at < 0 ? [] : TIME_UNITS.slice(at);
  if (!major || !minor) return `${seconds}s`;
  const rest = `${Math.floor((seconds % major[1]) / minor[1])}`.padStart(2, "0");
  return `${Math.floor(seconds / major[1])}${major[0]}${rest}${minor[0]}`;
}

function size(bytes: number): string {
  const mib = bytes / 2 ** 20;
  const [amount, unit] = mib < 1000 ? [mib, "M"] : [mib / 1024, "G"];
  return `${amount.toFixed(amount < 10 ? 1 : 0)}${unit}`;
}

/** Counts two columns for whatever may take two, so that a line never wraps. */
export function fit(text: string, columns: number): string {
  let [width, end] = [0, 0];
  for (const character of text) {
    width += character < "\u1100" || "└…".includes(character) ? 1 : 2;
    if (width > columns) return `${text.slice(0, end)}…`;
    if (width < columns) end += character.length;
  }
  return text;
}
