import { polling, sleep } from "../core/async.js";
import { backoff } from "../core/backoff.js";
import { errnoOf, messageOf, type Warning } from "../core/errors.js";
import type { ProcessIdentity, ProcessStatus } from "../core/identity.js";
import { platform } from "../platform/platform.js";
import { KEEPER_STOP_SIGNAL } from "../platform/system.js";
import { type TreeLeftover, unconfirmed } from "./backend.js";
import { signalProcesses } from "./guard.js";
import { HiddenMembers } from "./hidden-members.js";
import { HIDDEN_COMMAND, isHidden } from "./hidepid.js";
import { POLICY } from "./policy.js";
import { tellInnerOwners } from "./portable/stop-note.js";
import { isShortage } from "./start-error.js";
import { processTable } from "./table.js";

const FIRST_LOOK_MS = 2;
const SLOWEST_LOOK_MS = 50;
export const GUARDIAN = /^hawser-(launcher|keeper|watchdog)( |$)/;
const CONFIRMING_LOOKS = 3;
const CONFIRMING_PAUSE_MS = 10;
const MAX_FREEZE_PASSES = 16;

export interface SweepTarget {
  marker: string;
  /** The command, which leads its own session and group. */
  root?: { pid: number; started?: number | undefined } | undefined;
  /** Processes that were once members. */
  known?: readonly ProcessIdentity[];
  /** No member started before this. Default: when the first known one did, or else this process. */
  since?: number | undefined;
}

export interface Swept {
  survivors: TreeLeftover[];
  warnings: Warning[];
}

/**
 * Finds and stops a tree from outside, where no subreaper holds it. A member is in the command's session
 * or group, carries its marker, was a member before, or descends from one.
 */
export class Sweep {
  readonly #marker: string;
  readonly #table;
  readonly #known: Map<number, number>;
  readonly #hidden: HiddenMembers | undefined;
  #root: SweepTarget["root"];
  #since: number | undefined;
  #killAt = Infinity;
  /** How many looks in a row have found no member, and how many have found none in the root's session. */
  #emptyLooks = 0;
  #emptySessionLooks = 0;

  constructor({ marker, root, known = [], since }: SweepTarget, table = processTable) {
    this.#marker = marker;
    this.#root = root;
    this.#known = new Map(known.map(({ pid, started }) => [pid, started]));
    this.#since = since ?? root?.started ?? known[0]?.started;
    this.#table = table;
    const hiding = platform.hiding();
    this.#hidden = hiding && new HiddenMembers(hiding, root?.pid);
  }

  /** The living members, parents first. */
  async members(): Promise<ProcessStatus[]> {
    const listed = await this.#table.read();
    const all = listed.filter(({ ended, pid }) => !ended && pid !== process.pid);
    this.#since ??= (await this.#table.read([process.pid]))[0]?.started ?? 0;
    const since = this.#since;
    const younger = all.filter(({ started }) => started >= since).map(({ pid }) => pid);
    const marked = new Set(await this.#table.marked(younger, this.#marker));
    const members = new Set(this.#inRootSession(all, marked));
    const children = new Map<number, ProcessStatus[]>();
    for (const status of all) {
      if (marked.has(status.pid) || this.#known.get(status.pid) === status.started) members.add(status);
      if (!children.get(status.parent)?.push(status)) children.set(status.parent, [status]);
    }
    for (const member of members) for (const child of children.get(member.pid) ?? []) members.add(child);
    for (const { pid, started } of members) this.#known.set(pid, started);
    const visible = [...members].sort((a, b) => a.started - b.started || a.pid - b.pid);
    const found = [...visible, ...(this.#hidden?.find(listed, visible) ?? [])];
    this.#emptyLooks = found.length === 0 ? this.#emptyLooks + 1 : 0;
    return found;
  }

  /** Leaves out those about to go by themselves, such as the guardians of an inner hawser, unless they have survived. */
  async name(members: readonly ProcessStatus[], fate: TreeLeftover["fate"]): Promise<TreeLeftover[]> {
    const pids = members.map(({ pid }) => pid);
    const commands = await this.#table.commands(pids);
    // Read last, because a guardian loses its command line as it exits.
    const going = new Set(
      (await this.#table.read(pids)).flatMap(({ pid, exiting, ended }) => (exiting || ended ? [pid] : [])),
    );
    return members.flatMap(({ pid, started }) => {
      const command = isHidden({ pid, started }) ? HIDDEN_COMMAND : commands.get(pid);
      if (command === undefined || (fate !== "survived" && (going.has(pid) || GUARDIAN.test(command)))) return [];
      const cut = command.length > POLICY.maxCommandBytes;
      return [
        { pid, started, command: command.slice(0, POLICY.maxCommandBytes).replace(/[\ud800-\udbff]$/, ""), cut, fate },
      ];
    });
  }

  shortenGrace(graceMs: number): void {
    this.#killAt = Math.min(this.#killAt, performance.now() + graceMs);
  }

  /** TERM and CONT, the grace period, KILL, and confirmation. Never rejects. A second SIGTERM would cut traps short. */
  async stop(graceMs: number, { hadSigterm = false } = {}): Promise<Swept> {
    let failure: unknown;
    // Other work may have the last descriptor just now, and nobody else will stop this tree.
    for await (const _ of polling(graceMs + POLICY.killWaitMs, SLOWEST_LOOK_MS)) {
      try {
        const survivors = await this.name(await this.#signalUntilEmpty(graceMs, hadSigterm), "survived");
        return { survivors, warnings: survivors.length > 0 ? [unconfirmed("SIGKILL did not end them")] : [] };
      } catch (error) {
        failure = error;
        if (!isShortage(errnoOf(error))) break;
      }
    }
    return { survivors: [], warnings: [unconfirmed(`they could not be listed (${messageOf(failure)})`)] };
  }

  /** Freezes the tree first, and leaves an inner keeper's tree to it, for the reasons in native/stop.c. */
  async #terminate(): Promise<ProcessStatus[]> {
    const frozen = new Map<number, ProcessStatus>();
    const spared = new Set<number>();
    const delegated = new Set<number>();
    const keepers = new Set<number>();
    let hasWatchdog = false;
    let members: ProcessStatus[] = [];
    try {
      for (let pass = 0; pass < MAX_FREEZE_PASSES; pass++) {
        members = await this.members();
        const fresh = members.filter(({ pid }) => !frozen.has(pid));
        if (fresh.length === 0) break;
        const commands = await this.#table.commands(fresh.map(({ pid }) => pid));
        for (const member of fresh) {
          const role = GUARDIAN.exec(commands.get(member.pid) ?? "")?.[1];
          if (role === "keeper" || delegated.has(member.parent)) delegated.add(member.pid);
          if (role !== "keeper" && (role || delegated.has(member.pid))) spared.add(member.pid);
          if (role === "keeper") keepers.add(member.pid);
          hasWatchdog ||= role === "watchdog";
          frozen.set(member.pid, member);
        }
        await signalProcesses(
          fresh.filter(({ pid }) => !spared.has(pid)),
          ["SIGSTOP"],
          this.#table,
        );
      }
      if (hasWatchdog) await tellInnerOwners([...frozen.values()], this.#table);
    } finally {
      const targets = [...frozen.values()].filter(({ pid }) => !spared.has(pid)).reverse();
      const inner = targets.filter(({ pid }) => keepers.has(pid));
      const others = targets.filter(({ pid }) => !keepers.has(pid));
      // The visible members are frozen, so this SIGTERM and the next reach them as one.
      this.#hidden?.signal("SIGTERM");
      if (inner.length > 0) await signalProcesses(inner, [KEEPER_STOP_SIGNAL, "SIGCONT"], this.#table);
      if (others.length > 0) await signalProcesses(others, ["SIGTERM", "SIGCONT"], this.#table);
      this.#hidden?.signal("SIGCONT");
    }
    return members;
  }

  async #signalUntilEmpty(graceMs: number, hadSigterm: boolean): Promise<ProcessStatus[]> {
    const begin = () => (hadSigterm ? this.members() : this.#terminate());
    let members = await begin();
    // A look lists the pids first and reads them later. In between, the last member may exit and leave an unlisted child.
    if (this.#emptyLooks === 1) members = await begin();
    this.shortenGrace(graceMs);
    let killedAt = Infinity;
    for (let looks = 1; members.length > 0; looks++) {
      const now = performance.now();
      if (now - killedAt >= POLICY.killWaitMs) break;
      if (now >= this.#killAt) {
        if (killedAt === Infinity) [killedAt, looks] = [now, 1];
        const targets = now - killedAt < POLICY.guardianWaitMs ? await this.name(members, "stopped") : members;
        await signalProcesses(targets, ["SIGKILL"], this.#table);
        this.#hidden?.signal("SIGKILL");
      }
      const pause = backoff(looks, FIRST_LOOK_MS, SLOWEST_LOOK_MS);
      await sleep(now < this.#killAt ? Math.min(pause, this.#killAt - now) : pause);
      members = await this.#membersConfirmingNone();
    }
    return members;
  }

  /** One look can miss a child whose parent exits during it, or that has no environment yet, in the middle of exec. */
  async #membersConfirmingNone(): Promise<ProcessStatus[]> {
    let members = await this.members();
    for (let look = 0; look < CONFIRMING_LOOKS && members.length === 0; look++) {
      await sleep(CONFIRMING_PAUSE_MS);
      members = await this.members();
    }
    return members;
  }

  /** A pid is not reused while its group or session has members. Once they are seen empty twice, it proves nothing. */
  #inRootSession(all: readonly ProcessStatus[], marked: ReadonlySet<number>): ProcessStatus[] {
    const root = this.#root;
    if (!root) return [];
    const reused = all.some(({ pid, started }) => pid === root.pid && started !== root.started && !marked.has(pid));
    const found = reused ? [] : all.filter(({ group, session }) => group === root.pid || session === root.pid);
    if (reused) this.#hidden?.forgetGroup();
    this.#emptySessionLooks = found.length === 0 ? this.#emptySessionLooks + 1 : 0;
    if (reused || this.#emptySessionLooks > 1) this.#root = undefined;
    return found;
  }
}
