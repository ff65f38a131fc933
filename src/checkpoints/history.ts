// Finds the records of a project.
import { existsSync } from "node:fs";
import { HawserError } from "../core/errors.js";
import { withStore } from "./checkpoint.js";
import { readJson } from "./store/files.js";
import type { CheckpointRecord, Difference } from "./store/record.js";
import { RunningCheckpoint } from "./store/running.js";
import { Store } from "./store/store.js";

/** Returns the store that has a checkpoint, in whichever project. */
export function storeOf(home: string, id: string): Store {
  // A checkpoint gets its record before it stops running, so this order misses none.
  const has = (store: Store) => [...RunningCheckpoint.all(store), ...store.recordNames()].some((one) => one.id === id);
  const store = Store.all(home).find(has);
  if (store) return store;
  throw notFound(id);
}

/** The caller holds the turn. Returns `undefined` for an interrupted command that turned out to have changed nothing. */
export function readRecord(store: Store, id: string): CheckpointRecord | undefined {
  const name = store.recordNames().find((one) => one.id === id);
  const record = name && readJson<CheckpointRecord>(name.path);
  if (name && !record) throw new HawserError("CHECKPOINT_FAILED", `The checkpoint's record, ${name.path}, is damaged.`);
  if (record || !RunningCheckpoint.all(store).some((running) => running.id === id)) return record;
  throw new HawserError(
    "CHECKPOINT_NOT_FOUND",
    `The command of checkpoint ${id} is still running. Wait for it, or stop it.`,
  );
}

/** The caller holds the turn. Returns the differences that undos of this record had made when they were interrupted. */
export function leftByInterruptedUndos(store: Store, { id, startedAt }: CheckpointRecord): Difference[] {
  return store.recordNames().flatMap((name) => {
    const record = name.startedAt > startedAt ? readJson<CheckpointRecord>(name.path) : undefined;
    return record?.interrupted && record.undoes?.id === id ? record.differences : [];
  });
}

export interface PastCommand {
  record: CheckpointRecord;
  /** Whether all of its paths were undone, by an undo that still stands. */
  isUndone: boolean;
}

/** Yields a project's records, the latest to start first. A record is read only when it is asked for. */
export async function* historyOf(store: Store, signal?: AbortSignal): AsyncGenerator<PastCommand> {
  if (!existsSync(store.folder)) return;
  const undone = new Set<string>();
  for (const { path } of (await withStore(store, signal, async () => store.recordNames())).reverse()) {
    const record = readJson<CheckpointRecord>(path);
    if (!record) continue;
    const isUndone = undone.has(record.id);
    if (record.undoes?.isWhole && !record.interrupted && !isUndone) undone.add(record.undoes.id);
    yield { record, isUndone };
  }
}

/** The last command that changed a file and has not been undone. Undos are passed over, so that each call goes further back. */
export async function lastToUndo(store: Store, signal?: AbortSignal): Promise<CheckpointRecord | undefined> {
  for await (const { record, isUndone } of historyOf(store, signal)) {
    if (!isUndone && !record.undoes && record.differences.length > 0) return record;
  }
  return undefined;
}

export function notFound(id: string): HawserError {
  const message = `There is no checkpoint ${JSON.stringify(id)}. It may have expired. \`hawser changes\` lists those of a project.`;
  return new HawserError("CHECKPOINT_NOT_FOUND", message);
}
