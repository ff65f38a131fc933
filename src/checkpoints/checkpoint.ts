// Makes a checkpoint before a command, and records the changes after it.
import { onAbort, setDeadline } from "../core/async.js";
import { errnoOf, messageOf, type Warning } from "../core/errors.js";
import { newJobId } from "../core/identity.js";
import { bestEffort } from "../core/settle.js";
import { stateFolder } from "../core/state.js";
import type { CheckpointReport, CheckpointRequest, OpenCheckpoint } from "../exec/command-checkpoint.js";
import type { ByteString } from "../files/names.js";
import { isWithin, realPath } from "../sandbox/paths.js";
import { changesOf, hasHeadMoved, lossWarnings, recordWarnings, summaryOf } from "./describe.js";
import { maxAgeMs, quotaBytes, TIME_LIMIT_MS } from "./limits.js";
import { Neighbours } from "./neighbours.js";
import { projectOf, refuseHome } from "./project.js";
import { recordOf, recoverAbandoned } from "./recover.js";
import { type Scan, scanProject } from "./scan/scan.js";
import { pruneIfDue, sweepUnlessBusy } from "./store/prune.js";
import { type Beginning, type CheckpointRecord, UNCHANGED } from "./store/record.js";
import { RunningCheckpoint } from "./store/running.js";
import { Store } from "./store/store.js";

export async function beginCheckpoint(request: CheckpointRequest): Promise<OpenCheckpoint | undefined> {
  const { cwd, command, marker, onProgress } = request;
  const project = projectOf(cwd, request.home);
  if (project === undefined) return undefined;
  refuseHome(project, request.home);
  // A wrong setting is refused now, and not after the command.
  quotaBytes();
  maxAgeMs();
  const store = new Store(stateFolder(), project);
  try {
    return await withStore(store, request.signal, async (signal) => {
      const scan = await scanProject(store, { signal, isBeforeCommand: true, onProgress });
      return Checkpoint.open(store, scan, { command, marker });
    });
  } catch (cause) {
    if (errnoOf(cause) !== "ENOSPC" && errnoOf(cause) !== "EDQUOT") throw cause;
    await bestEffort("free the space that a failed checkpoint took", sweepUnlessBusy(store));
    throw Object.assign(new Error(`The disk that holds ${store.home} is full. Free some space there.`), {
      code: errnoOf(cause),
    });
  }
}

/** Runs `work` in the project's turn and under the time limit, once the commands of dead owners are on record. */
export async function withStore<T>(
  store: Store,
  signal: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const limit = new AbortController();
  const stop = () => limit.abort(signal?.reason);
  const late = () =>
    limit.abort(new Error(`Reading ${store.project} took more than ${TIME_LIMIT_MS / 60_000} minutes.`));
  const cancels = [setDeadline(TIME_LIMIT_MS, late), ...(signal ? [onAbort(signal, stop)] : [])];
  if (signal?.aborted) stop();
  try {
    return await store.withTurn(limit.signal, async () => {
      await recoverAbandoned(store, limit.signal);
      return work(limit.signal);
    });
  } finally {
    for (const cancel of cancels) cancel();
  }
}

export class Checkpoint implements OpenCheckpoint {
  readonly #store: Store;
  readonly #beginning: Beginning;
  readonly #running: RunningCheckpoint;
  readonly #indexId: string;
  readonly #neighbours: Neighbours;

  private constructor(store: Store, beginning: Beginning, running: RunningCheckpoint, indexId: string) {
    this.#store = store;
    this.#beginning = beginning;
    this.#running = running;
    this.#indexId = indexId;
    this.#neighbours = new Neighbours(store, beginning.marker);
  }

  /** The caller holds the turn, and `scan` is the store's latest. */
  static async open(
    store: Store,
    scan: Scan,
    about: Pick<Beginning, "command" | "marker" | "undoes">,
  ): Promise<Checkpoint> {
    // Records are sorted by this time, so no two of one owner may have the same.
    lastStart = Math.max(Date.now(), lastStart + 1);
    const beginning: Beginning = { ...about, version: 1, id: newJobId(), startedAt: lastStart, headBefore: scan.head };
    return new Checkpoint(store, beginning, await RunningCheckpoint.create(store, beginning), scan.index.id);
  }

  get id(): string {
    return this.#beginning.id;
  }

  async finish({ goesOn }: { goesOn: boolean }): Promise<CheckpointReport> {
    const store = this.#store;
    try {
      const report = await withStore(store, undefined, async (signal) => {
        const { record, scan } = await this.close(signal);
        const { command, marker } = this.#beginning;
        const next = goesOn
          ? await Checkpoint.open(store, scan, { command: `left running by: ${command}`, marker })
          : undefined;
        return { ...reportOf(store, record), next };
      });
      await bestEffort("remove old checkpoints", pruneIfDue(store));
      return report;
    } catch (error) {
      await this.giveUp();
      const later = "The files from before it are safe. `hawser changes` and an undo compare them again.";
      const message = `The command ran, but its changes could not be recorded: ${messageOf(error).replace(/\.$/, "")}. ${later}`;
      return { checkpoint: this.id, warnings: [{ code: "CHECKPOINT_FAILED", message }] };
    }
  }

  /**
   * Scans the project, and stores a record if anything changed, or if this is an undo. The caller holds the turn.
   * `include` has the paths that an undo wrote, which may be in a folder that is not listed.
   */
  async close(
    signal: AbortSignal,
    include: readonly ByteString[] = [],
  ): Promise<{ record: CheckpointRecord | undefined; scan: Scan }> {
    using neighbours = this.#neighbours;
    const [store, beginning] = [this.#store, this.#beginning];
    const scan = await scanProject(store, { signal, include });
    const isWanted = beginning.undoes !== undefined || hasHeadMoved({ ...beginning, headAfter: scan.head });
    let record: CheckpointRecord | undefined;
    if (isWanted || scan.index.id !== this.#indexId) {
      const { index } = this.#running;
      if (!index) throw new Error(`The checkpoint has been removed from ${store.folder}.`);
      record = await recordOf(store, beginning, await index.read(), scan, include);
      // The survey of other owners is a side channel. If it fails, nothing shows that the command was alone.
      if (record.differences.length > 0) record.isShared = await neighbours.any(this.id).catch(() => true);
      if (isWanted || record.differences.length > 0) store.addRecord(record);
      else record = undefined;
    }
    this.#running.remove();
    return { record, scan };
  }

  /** Leaves the comparison to whoever next takes the turn. */
  async giveUp(): Promise<void> {
    this.#neighbours[Symbol.dispose]();
    await bestEffort("mark a checkpoint as ended", (async () => this.#running.giveUp())());
  }
}

let lastStart = 0;

function reportOf({ home, project }: Store, record: CheckpointRecord | undefined): CheckpointReport {
  if (!record) return { changes: [], checkpoint: UNCHANGED, warnings: [] };
  const { id, differences } = record;
  const warnings: Warning[] = [...lossWarnings(differences), ...recordWarnings(record)];
  if (isWithin(realPath(home), project)) {
    const message = `The checkpoints are inside the project, in ${home}, so removing the project removes them too. Set HAWSER_HOME to a folder outside it.`;
    warnings.push({ code: "NOT_RESTORABLE", message });
  }
  const changeSummary = summaryOf(differences);
  return { changes: changesOf(differences), ...(changeSummary && { changeSummary }), checkpoint: id, warnings };
}
