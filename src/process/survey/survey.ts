// Every tree of this user's, found from outside: no owner is asked, so it may be blocked or dead.
import { messageOf } from "../../core/errors.js";
import { ADOPTED_SUFFIX, isHere, jobIdOf, type ProcessStatus, parseOwner } from "../../core/identity.js";
import { platform } from "../../platform/platform.js";
import { hiddenChildrenOf } from "../hidden-members.js";
import { HIDDEN_COMMAND } from "../hidepid.js";
import type { KeeperPhase } from "../label.js";
import { type Fate, judgeOwner } from "../liveness.js";
import { GUARDIAN } from "../sweep.js";
import { type ProcessTable, processTable } from "../table.js";
import { membership } from "./membership.js";
import { type KeptRecord, readKeptRecords } from "./records.js";

const MAX_LOOKS = 4;

export interface FoundTree {
  marker: string;
  /** Its job's. */
  id: string;
  fate: Fate;
  keeper: (ProcessStatus & { phase: KeeperPhase; waitedMs?: number | undefined }) | undefined;
  kept: boolean;
  adopted: boolean;
  /** Never empty. Parents first, and with the members of trees inside it. */
  members: ProcessStatus[];
  /** Those that are in no tree further in. */
  own: ProcessStatus[];
  /** The marker of the tree around it. */
  within: string | undefined;
  /** Whether this process is a member. */
  current: boolean;
}

export interface Survey {
  /** Oldest first. */
  trees: FoundTree[];
  living: Map<number, ProcessStatus>;
  /** Of the trees' members. */
  commands: Map<number, string>;
  /** The ids of the owners whose launcher or watchdog lives. */
  guarded: Set<string>;
  /** Why kept trees cannot be told from others, if so. */
  recordsFault: string | undefined;
}

/**
 * A look takes time, so one during which a tree ends can see its members and miss its guardians. A tree therefore
 * passes for an orphan only if it did in the look before, too.
 */
export async function survey(home: string, table = processTable): Promise<Survey> {
  let before = new Set<string>();
  for (let looks = 1; ; looks++) {
    const found = await look(home, table);
    const orphans = found.trees.flatMap(({ marker, fate, keeper, kept }) =>
      fate.is === "gone" && !keeper && !kept && !found.guarded.has(fate.owner.id) ? [marker] : [],
    );
    if (looks === MAX_LOOKS || orphans.every((marker) => before.has(marker))) return found;
    before = new Set(orphans);
  }
}

async function look(home: string, table: ProcessTable): Promise<Survey> {
  const all = (await table.read()).filter(({ ended }) => !ended);
  all.sort((a, b) => a.started - b.started || a.pid - b.pid);
  const living = new Map(all.map((status) => [status.pid, status]));
  const labels = await table.labels([...living.keys()]);
  const commands = await table.commands([...labels.keys()]);
  const hiding = platform.hiding();
  const hidden = hiding
    ? hiddenChildrenOf(
        hiding,
        all.filter(({ pid }) => labels.has(pid)),
      )
    : [];
  for (const { pid } of hidden) commands.set(pid, HIDDEN_COMMAND);
  // After the processes, so that an owner that was dead by then has written every record that it ever will.
  const { records, recordsFault } = await readKeptRecords(home).then(
    (records) => ({ records, recordsFault: undefined }),
    (error: unknown) => ({ records: [] as KeptRecord[], recordsFault: messageOf(error) }),
  );

  const clues = { markers: new Map<number, string[]>(), keepers: new Map<number, string>() };
  const keepers = new Map<string, FoundTree["keeper"]>();
  const guarded = new Set<string>();
  const standingBy = new Set<number>();
  for (const [pid, { trees, keeps, guards, standsBy, waitedMs }] of labels) {
    const [status, role] = [living.get(pid), GUARDIAN.exec(commands.get(pid) ?? "")?.[1]];
    if (trees.length > 0) clues.markers.set(pid, trees.filter(isMarker));
    if (role && role !== "keeper" && guards) guarded.add(guards);
    if (role === "keeper" && standsBy) standingBy.add(pid);
    if (role !== "keeper" || !status || !keeps || !isMarker(keeps.marker)) continue;
    clues.keepers.set(pid, keeps.marker);
    keepers.set(keeps.marker, { ...status, phase: keeps.phase, waitedMs });
  }
  for (const { marker, processes } of records) {
    const owner = parseOwner(marker);
    if (!isMarker(marker) || !owner || !isHere(owner)) continue;
    for (const { pid, started } of processes) {
      if (living.get(pid)?.started === started && !clues.markers.has(pid)) clues.markers.set(pid, [marker]);
    }
  }

  const recorded = new Set(records.map(({ marker }) => marker));
  const fates = new Map<string | undefined, Fate>();
  const trees: FoundTree[] = [];
  const atWork = [...all, ...hidden].filter(({ parent }) => !standingBy.has(parent));
  for (const tree of gather(membership(atWork, clues))) {
    const owner = parseOwner(tree.marker)?.id;
    const fate = fates.get(owner) ?? (await judgeOwner(tree.marker, home, living));
    fates.set(owner, fate);
    const keeper = keepers.get(tree.marker);
    const kept = recorded.has(tree.marker) || keeper?.phase === "kept";
    // The command of a portable tree is its owner's child, and leftovers are not.
    const leftOver =
      fate.is === "alive" && isHere(fate.owner) && !tree.members.some(({ parent }) => parent === fate.owner.pid);
    const adopted = !kept && (keeper ? keeper.phase === "holding" : leftOver);
    const current = tree.members.some(({ pid }) => pid === process.pid);
    trees.push({
      ...tree,
      id: jobIdOf(tree.marker) + (adopted ? ADOPTED_SUFFIX : ""),
      fate,
      keeper,
      kept,
      adopted,
      current,
    });
  }
  const unnamed = trees.flatMap(({ own }) => own.flatMap(({ pid }) => (commands.has(pid) ? [] : [pid])));
  for (const [pid, command] of await table.commands(unnamed)) commands.set(pid, command);
  trees.sort((a, b) => startOf(a) - startOf(b));
  return { trees, living, commands, guarded, recordsFault };
}

export function startOf({ members }: FoundTree): number {
  return members.reduce((earliest, { started }) => Math.min(earliest, started), Infinity);
}

function isMarker(text: string): boolean {
  return /\.\d{1,15}$/.test(text) && parseOwner(text) !== undefined;
}

function gather(found: ReadonlyMap<ProcessStatus, readonly string[]>) {
  const trees = new Map<string, Pick<FoundTree, "marker" | "members" | "own" | "within">>();
  for (const [status, markers] of found) {
    for (const [depth, marker] of markers.entries()) {
      const tree = trees.get(marker) ?? { marker, members: [], own: [], within: markers[depth - 1] };
      trees.set(marker, tree);
      tree.members.push(status);
      if (depth === markers.length - 1) tree.own.push(status);
    }
  }
  return [...trees.values()];
}
