import { type ProcessStatus, parseOwner } from "../../core/identity.js";

export interface Clues {
  /** By pid: the trees that it says, or a record says, it is in. */
  markers: ReadonlyMap<number, readonly string[]>;
  /** By a keeper's pid: the tree of everything below it. */
  keepers: ReadonlyMap<number, string>;
}

/** Each process that is in a tree, with its trees' markers, outermost first. Parents come before their children. */
export function membership(all: readonly ProcessStatus[], clues: Clues): Map<ProcessStatus, readonly string[]> {
  const direct = byDescent(all, clues);
  const joined = bySession(all, direct, new Set(clues.keepers.values()));
  return joined.length === 0 ? direct : byDescent(all, { ...clues, markers: new Map([...clues.markers, ...joined]) });
}

function byDescent(all: readonly ProcessStatus[], clues: Clues): Map<ProcessStatus, readonly string[]> {
  const pids = new Set(all.map(({ pid }) => pid));
  const children = grouped(all, ({ pid, parent }) => (pids.has(parent) && parent !== pid ? parent : -1));
  const found = new Map<ProcessStatus, readonly string[]>();
  const pending: [ProcessStatus, readonly string[]][] = [];
  const visit = (parent: number, trees: readonly string[]) => {
    for (const child of children.get(parent)?.toReversed() ?? []) pending.push([child, trees]);
  };
  visit(-1, []);
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [status, inherited] = next;
    const trees = [...new Set([...inherited, ...(clues.markers.get(status.pid) ?? [])])];
    if (trees.length > 0) found.set(status, trees);
    const kept = clues.keepers.get(status.pid);
    visit(status.pid, kept ? [...trees, kept] : trees);
  }
  return found;
}

/**
 * Finds orphans that cleared their environment, where no keeper holds them. A session with a leader from outside
 * the tree, or with anything older than the owner, is somebody else's that a member merely runs in.
 */
function bySession(
  all: readonly ProcessStatus[],
  found: ReadonlyMap<ProcessStatus, readonly string[]>,
  withKeeper: ReadonlySet<string>,
): [number, readonly string[]][] {
  return [...grouped(all, ({ session }) => session ?? 0)].flatMap(([session, processes]) => {
    const trees = processes.map((status) => found.get(status)).find(Boolean);
    const marker = trees?.at(-1);
    if (session <= 1 || !trees || !marker || withKeeper.has(marker)) return [];
    const since = parseOwner(marker)?.started ?? Infinity;
    const strangers = processes.filter((status) => !found.has(status));
    if (strangers.some(({ pid, started }) => pid === session || started < since)) return [];
    return strangers.map(({ pid }): [number, readonly string[]] => [pid, trees]);
  });
}

function grouped(all: readonly ProcessStatus[], keyOf: (status: ProcessStatus) => number) {
  const groups = new Map<number, ProcessStatus[]>();
  for (const status of all) if (!groups.get(keyOf(status))?.push(status)) groups.set(keyOf(status), [status]);
  return groups;
}
