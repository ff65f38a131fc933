// The trees of a survey, as `hawser ps` tells of them.

import { sleep } from "../../core/async.js";
import { isHere, isOfStateFolder, type ProcessStatus } from "../../core/identity.js";
import { shorten } from "../../core/words.js";
import { inspector } from "../../platform/inspector.js";
import { type OwnerView, viewOwner } from "../liveness.js";
import { readableCommand } from "../program.js";
import { GUARDIAN } from "../sweep.js";
import { processTable } from "../table.js";
import { type FoundTree, type Survey, startOf, survey } from "./survey.js";

/** Over which the share of a CPU is measured. */
const SAMPLE_MS = 200;
const MAX_COMMAND_LENGTH = 1024;

type Activity = "running" | "sleeping" | "stopped";

/** hawser's own programs, by their titles. */
const OWN_KINDS = new Map<string, "sql-helper" | "sandbox">([
  ["hawser-sql", "sql-helper"],
  ["hawser-sandbox", "sandbox"],
]);

/** On Bun a title does not reach the process list, so there a SQL helper is known by its last arguments. */
function kindOf(command: string): JobView["kind"] {
  return OWN_KINDS.get(command) ?? (command.endsWith(" hawser-program sql-helper") ? "sql-helper" : "command");
}

export interface ProcessView {
  pid: number;
  parent: number;
  command: string;
  state: Activity;
  cpuMs: number;
  cpuPercent: number;
  memoryBytes: number;
  /** Null where the system does not tell. */
  ports: number[] | null;
}

export interface JobView extends Pick<ProcessView, "cpuMs" | "cpuPercent" | "memoryBytes" | "ports"> {
  id: string;
  marker: string;
  kind: "command" | "sql-helper" | "sandbox";
  owner: OwnerView & { name: string | null };
  state: Activity | "stopping" | "adopted" | "kept" | "orphaned" | "ownerless";
  ageMs: number;
  /** The id of the job that its owner runs in. */
  within: string | null;
  /** Parents first. */
  processes: ProcessView[];
}

export async function viewJobs(home: string, table = processTable, meter = inspector): Promise<JobView[]> {
  const found = await survey(home, table);
  const ageOf = meter.clock();
  const trees = withoutOurselves(found);
  const pids = trees.flatMap(({ own }) => own.map(({ pid }) => pid));
  const [sampledAt, before] = [performance.now(), await meter.usage(pids)];
  const ports = meter.listeningPorts(pids);
  const names = await meter.names([
    ...new Set(trees.flatMap(({ fate }) => (fate.is === "alive" && isHere(fate.owner) ? fate.owner.pid : []))),
  ]);
  if (pids.length > 0) await sleep(SAMPLE_MS);
  const [sampleMs, after] = [performance.now() - sampledAt, await meter.usage(pids)];

  function viewProcess(status: ProcessStatus): ProcessView {
    const { pid, parent } = status;
    const { cpuMs = 0, childCpuMs = 0, memoryBytes = 0 } = after.get(pid) ?? before.get(pid) ?? {};
    const command = readableCommand(found.commands.get(pid) ?? "");
    return {
      pid,
      parent,
      command: shorten(command, MAX_COMMAND_LENGTH),
      state: activityOf([status]),
      cpuMs: cpuMs + childCpuMs,
      cpuPercent: Math.max(Math.round((100 * (cpuMs - (before.get(pid)?.cpuMs ?? cpuMs))) / sampleMs), 0),
      memoryBytes,
      ports: ports?.has(pid) ? ascending(ports.get(pid) ?? []) : null,
    };
  }

  const ids = new Map(trees.map(({ marker, id }) => [marker, id]));
  const jobs = trees.map((tree): JobView => {
    const { id, marker, fate } = tree;
    const processes = tree.own.map(viewProcess);
    const sum = (field: "cpuMs" | "cpuPercent" | "memoryBytes") => processes.reduce((all, one) => all + one[field], 0);
    const owner = viewOwner(marker, fate.is);
    return {
      id,
      marker,
      kind: kindOf(processes[0]?.command.trim() ?? ""),
      owner: { ...owner, name: (fate.is === "alive" && !owner.elsewhere && names.get(owner.pid)) || null },
      state: stateOf(tree, found, home),
      ageMs: Math.max(ageOf(startOf(tree)) - (tree.keeper?.waitedMs ?? 0), 0),
      cpuMs: sum("cpuMs"),
      cpuPercent: sum("cpuPercent"),
      memoryBytes: sum("memoryBytes"),
      ports: ports ? ascending(processes.flatMap((one) => one.ports ?? [])) : null,
      within: ids.get(tree.within ?? "") ?? null,
      processes,
    };
  });
  // The survey's order goes by the processes, and a bash that waited is older than its job.
  return jobs.sort((a, b) => b.ageMs - a.ageMs);
}

/** Leaves out this process, an inner hawser's guardians, and a job that only runs us. */
function withoutOurselves({ trees, living, commands }: Survey): FoundTree[] {
  const ancestors = new Set<number>();
  for (let pid = process.pid; pid > 0 && !ancestors.has(pid); pid = living.get(pid)?.parent ?? 0) ancestors.add(pid);
  const shown = ({ pid, parent }: ProcessStatus) =>
    pid !== process.pid && parent !== process.pid && !GUARDIAN.test(commands.get(pid) ?? "");
  return trees
    .filter(({ members }) => members.some((member) => shown(member) && !ancestors.has(member.pid)))
    .map((tree) => ({ ...tree, own: tree.own.filter(shown) }));
}

function stateOf(tree: FoundTree, { guarded, recordsFault }: Survey, home: string): JobView["state"] {
  if (tree.keeper?.phase === "stopping") return "stopping";
  if (tree.kept) return "kept";
  if (tree.fate.is !== "gone") return tree.adopted ? "adopted" : activityOf(tree.own);
  if (tree.keeper || guarded.has(tree.fate.owner.id)) return "stopping";
  return isOfStateFolder(tree.marker, home) && !recordsFault ? "orphaned" : "ownerless";
}

function ascending(ports: readonly number[]): number[] {
  return [...new Set(ports)].sort((a, b) => a - b);
}

function activityOf(processes: readonly ProcessStatus[]): Activity {
  if (processes.some(({ busy }) => busy)) return "running";
  return processes.some(({ stopped }) => stopped) ? "stopped" : "sleeping";
}
