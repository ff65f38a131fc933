// Finds the records of a project.
import { existsSync } from "node:fs";
import { HawserError } from "../core/errors.js";
import { withStore } from "./checkpoint.js";
import { readJson } from "./store/files.js";
import { followLink } from "./store/ids.js";
import type { CheckpointRecord, Difference } from "./store/record.js";
import { RunningCheckpoint } from "./store/running.js";
import { Store, storesFolder } from "./store/store.js";

/** Returns the store that has a checkpoint, in whichever project. */
export function storeOf(home: string, id: string): Store {
  const linked = followLink(storesFolder(home), id);
  const known = linked && Store.at(home, linked.storeFolder);
  if (known) return known;
  const stores = Store.all(home);
  // A checkpoint gets its record before it stops running, so this order misses none.
  const store =
    stores.find((one) => RunningCheckpoint.all(one).some((running) => running.id === id)) ??
    stores.find((one) => one.findRecord(id));
  if (store) return store;
  throw notFound(id);
}

/** Returns each store that has a record of any of these ids, with the time at which the earliest of them started. */
export function storesOf(home: string, ids: ReadonlySet<string>): { store: Store; since: number }[] {
  const earliest = new Map<string, number>();
  const note = (folder: string, time: number) => earliest.set(folder, Math.min(time, earliest.get(folder) ?? time));
  const unlinked = new Set<string>();
  for (const id of ids) {
    const linked = followLink(storesFolder(home), id);
    if (linked) note(linked.storeFolder, linked.startedAt);
    else unlinked.add(id);
  }
  for (const store of unlinked.size > 0 ? Store.all(home) : []) {
    for (const { id, startedAt } of store.recordNames()) if (unlinked.has(id)) note(store.folder, startedAt);
  }
  return [...earliest].flatMap(([folder, since]) => {
    const store = Store.at(home, folder);
    return store ? [{ store, since }] : [];
  });
}

/** The caller holds the turn. Returns `undefined` for an interrupted command that turned out to have changed nothing. */
export function readRecord(store: Store, id: string): CheckpointRecord | undefined {
  const name = store.findRecord(id);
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
  return store.possibleInterruptedUndos(startedAt).flatMap(({ path }) => {
    const record = readJson<CheckpointRecord>(path);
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
  await withStore(store, signal, async () => store.refreshDigest());
  for (const { path } of store.newestFirst()) {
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
