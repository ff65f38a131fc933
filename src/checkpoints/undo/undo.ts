import { failureAs, HawserError, messageOf } from "../../core/errors.js";
import * as is from "../../core/rules.js";
import { bestEffort } from "../../core/settle.js";
import { stateFolder } from "../../core/state.js";
import { abortSignal, checked, checkNames, oneOf } from "../../core/validate.js";
import { type ByteString, textOf } from "../../files/names.js";
import { Checkpoint, withStore } from "../checkpoint.js";
import { listedOf, recordWarnings, summaryOf } from "../describe.js";
import { type Entry, entryAt } from "../entry.js";
import { leftByInterruptedUndos, readRecord, storeOf } from "../history.js";
import { type Scan, scanProject } from "../scan/scan.js";
import { pruneIfDue } from "../store/prune.js";
import { type CheckpointRecord, type Difference, UNCHANGED } from "../store/record.js";
import type { Store } from "../store/store.js";
import type { UndoOptions, UndoResult } from "../types.js";
import { closeOpenedFolders, planUndo, withUnseenAdditions } from "./plan.js";
import { refuseConflicts, refuseReplacedProject, shortfallWarnings } from "./problems.js";
import { Restorer } from "./restore.js";
import { selectPaths } from "./select.js";

/** May refuse an undo by throwing, before anything is touched. It gets every path that the undo would write or remove. */
export type UndoGuard = (project: string, paths: string[]) => void | Promise<void>;

export async function undoCheckpoint(id: string, options: UndoOptions, guard?: UndoGuard): Promise<UndoResult> {
  checked("The checkpoint's id", id, is.string);
  checkNames("option", options, ["force", "paths", "signal"]);
  oneOf("force", options.force, [false, true]);
  checked("paths", options.paths, is.optional(is.listOf(is.matching("a path that is not empty", /^[^\0]+$/))));
  abortSignal(options.signal);
  const nothing = { restored: [], checkpoint: UNCHANGED, warnings: [] };
  if (id === UNCHANGED) return nothing;
  try {
    const store = storeOf(stateFolder(), id);
    const result = await withStore(store, options.signal, async (signal) => {
      const record = readRecord(store, id);
      return record ? undoRecord(store, record, { ...options, signal }, guard) : nothing;
    });
    await bestEffort("remove old checkpoints", pruneIfDue(store));
    return result;
  } catch (error) {
    if (options.signal?.aborted)
      throw new HawserError("ABORTED", `The undo of ${id} was stopped. Run it again to finish it.`);
    throw error instanceof HawserError ? error : failureAs(error, "CHECKPOINT_FAILED", `Nothing of ${id} was undone`);
  }
}

async function undoRecord(
  store: Store,
  record: CheckpointRecord,
  { force = false, paths, signal }: UndoOptions & { signal: AbortSignal },
  guard: UndoGuard | undefined,
): Promise<UndoResult> {
  refuseReplacedProject(store);
  const differences = selectPaths(store.project, record.differences, paths);
  const { scan, now, plan } = await prepare(store, record, differences, { force, signal, guard });
  const undoes = { id: record.id, isWhole: differences.length === record.differences.length };
  const checkpoint = await Checkpoint.open(store, scan, { command: `undo ${record.id}`, undoes });
  try {
    using restorer = new Restorer(store, signal);
    await restorer.apply(plan, now, checkpoint.id);
    const closed = await checkpoint.close(signal, [...plan.targets.keys(), ...plan.moves.keys()]);
    const done = closed.record?.differences ?? [];
    // A job may have changed other files meanwhile.
    const own = done.filter(({ path, movedTo }) => plan.targets.has(path) || plan.moves.has(movedTo ?? path));
    const restored = new Set([...listedOf(own).map(({ path }) => path), ...plan.moves.keys()]);
    const summary = summaryOf(own);
    return {
      restored: [...restored].sort().map((path) => textOf(path) || "."),
      checkpoint: checkpoint.id,
      ...(summary && { summary }),
      warnings: [...shortfallWarnings(plan, await closed.scan.index.read()), ...recordWarnings(record)],
    };
  } catch (cause) {
    await checkpoint.giveUp();
    const message = `The undo of ${record.id} stopped partway: ${messageOf(cause).replace(/\.$/, "")}. Remove the cause, and run it again to finish it.`;
    throw new HawserError("CHECKPOINT_FAILED", message, { cause });
  }
}

/** Scans the project, and plans the undo. Paths that the command made unreadable are opened, so that they can be saved. */
async function prepare(
  store: Store,
  record: CheckpointRecord,
  differences: Difference[],
  { force, signal, guard }: { force: boolean; signal: AbortSignal; guard: UndoGuard | undefined },
) {
  // A mode that the command itself changed is restored, or left, as the caller asked.
  const changed = new Set(record.differences.map(({ path }) => path));
  const left = leftByInterruptedUndos(store, record).filter(({ path }) => !changed.has(path));
  using restorer = new Restorer(store, signal);
  const include = differences.flatMap(({ path, movedTo }) => (movedTo ? [path, movedTo] : [path]));
  for (const unlocked = new Set<ByteString>(); ; ) {
    const scan: Scan = await scanProject(store, { signal, include });
    const now = await scan.index.read();
    const isWhole = differences.length === record.differences.length;
    const plan = planUndo(isWhole ? withUnseenAdditions(differences, now, unlocked) : differences, now, unlocked);
    closeOpenedFolders(plan, now, left);
    refuseConflicts(plan, force);
    await guard?.(store.project, [...plan.targets.keys(), ...[...plan.moves].flat()].map(textOf));
    await restorer.verify(plan);
    const locked = plan.locked.filter((path) => !unlocked.has(path));
    if (locked.length === 0) return { scan, now, plan };
    for (const path of locked) {
      restorer.unlock(path, entryAt(now, path) as Entry);
      unlocked.add(path);
    }
  }
}
