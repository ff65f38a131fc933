// Keeps the checkpoints of all projects within their quota and their age. The oldest go first.

import { existsSync, rmdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Census } from "../../core/census.js";
import { ignoreErrno } from "../../core/errors.js";
import { removeFolder } from "../../core/remove.js";
import { ownerLiveness } from "../../process/liveness.js";
import { entriesFrom, type Version } from "../entry.js";
import { maxAgeMs, quotaBytes } from "../limits.js";
import { removeDigest } from "./digest.js";
import { namesIn, PRIVATE_FILE, readJson } from "./files.js";
import { LINK_BYTES, removeDeadLinks } from "./ids.js";
import { IndexFile } from "./index-file.js";
import { bytesOnDisk, hashesIn } from "./objects.js";
import type { CheckpointRecord } from "./record.js";
import { RunningCheckpoint } from "./running.js";
import { Store, storesFolder } from "./store.js";

/** Pruning reads every record, so it frees more than it has to, and the next commands need none. */
const SHARE_KEPT = 0.8;
/** The ages are checked this many times within the longest age. */
const AGE_CHECKS = 7;
/** A store that stays busy for longer is pruned another time. */
const TURN_WAIT_MS = 1000;

/** A record, or the index of a project, which keeps the project's last files in the store. */
interface Item {
  store: Store;
  path: string;
  time: number;
}

const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;
export const usageOf = (stores: Store[]): number =>
  stores.reduce((sum, store) => sum + store.usage + sizeOf(store.indexPath), 0);

/** `current` is the store that has just grown. Its index and its newest record stay. */
export async function pruneIfDue(current: Store): Promise<void> {
  if (!isAgeCheckDue(current.home) && !(current.addedBytes > 0 && isOverQuota(current))) return;
  await stampAndPrune(current.home, current);
}

/** The same, for a caller that has added nothing, and has listed the stores. */
export async function pruneAllIfDue(home: string, stores: Store[]): Promise<void> {
  if (isAgeCheckDue(home) || usageOf(stores) > quotaBytes()) await stampAndPrune(home);
}

const stampOf = (home: string): string => join(storesFolder(home), "pruned");

function isAgeCheckDue(home: string): boolean {
  return Date.now() - (statSync(stampOf(home), { throwIfNoEntry: false })?.mtimeMs ?? 0) > maxAgeMs() / AGE_CHECKS;
}

async function stampAndPrune(home: string, current?: Store): Promise<void> {
  writeFileSync(stampOf(home), "", { mode: PRIVATE_FILE });
  await prune(home, current);
}

function isOverQuota(grown: Store): boolean {
  const census = new Census(storesFolder(grown.home));
  if (census.admits(grown.addedBytes + sizeOf(grown.indexPath), quotaBytes())) return false;
  const stores = Store.all(grown.home);
  const usage = usageOf(stores);
  census.record(stores.length, usage);
  return usage > quotaBytes();
}

/** Resolves to the number of records and indexes that were removed, or with `dryRun`, that are past their age. */
export async function prune(home: string, current?: Store, { dryRun = false } = {}): Promise<number> {
  const stores = Store.all(home);
  const spared = [current?.indexPath, current?.recordNames().at(-1)?.path];
  const items = stores.flatMap(itemsOf).filter(({ path }) => !spared.includes(path));
  items.sort((a, b) => a.time - b.time);
  const oldest = Date.now() - maxAgeMs();
  const expired = items.splice(0, items.filter(({ time }) => time < oldest).length);
  if (dryRun) return expired.length;
  let removed = await removeItems(expired, oldest);
  if (usageOf(stores) <= quotaBytes()) return removed;
  // Versions that no record needs, such as those of edits between commands, go before any checkpoint does.
  for (const store of stores) await sweepUnlessBusy(store);
  const target = quotaBytes() * SHARE_KEPT;
  for (let excess = usageOf(stores) - target; excess > 0 && items.length > 0; excess = usageOf(stores) - target) {
    const enough = items.findIndex((item) => {
      excess -= freedBy(item);
      return excess <= 0;
    });
    removed += await removeItems(items.splice(0, enough + 1 || items.length), oldest);
  }
  return removed;
}

function itemsOf(store: Store): Item[] {
  const records = store.recordNames().map(({ path, startedAt }) => ({ store, path, time: startedAt }));
  // Each command links to the index, which changes its ctime. A store whose first scan failed has only objects.
  const status = statSync(existsSync(store.indexPath) ? store.indexPath : store.folder, { throwIfNoEntry: false });
  return [...records, { store, path: store.indexPath, time: status?.ctimeMs ?? 0 }];
}

/** An upper estimate, because other records may need the same objects. */
function freedBy({ store, path }: Item): number {
  if (path === store.indexPath) return store.usage + sizeOf(path);
  const stored = readJson<CheckpointRecord>(path)?.differences.map(({ before }) =>
    before?.leftOut ? 0 : (before?.size ?? 0),
  );
  return (stored ?? []).reduce((sum, size) => sum + bytesOnDisk(size), bytesOnDisk(sizeOf(path)) + LINK_BYTES);
}

async function removeItems(items: Item[], oldest: number): Promise<number> {
  let removed = 0;
  for (const store of new Set(items.map((item) => item.store))) {
    const own = items.filter((item) => item.store === store);
    const work = async () => {
      for (const running of RunningCheckpoint.all(store)) {
        const isOld = (running.beginning?.startedAt ?? 0) < oldest;
        if (isOld && (await ownerLiveness(running.owner, store.home)) === "gone") running.remove();
      }
      // A running command is compared with the index when it ends, and needs the index to know its files.
      const isInUse = RunningCheckpoint.all(store).length > 0;
      const doomed = own.filter(({ path }) => !isInUse || path !== store.indexPath);
      removeDigest(store.folder);
      for (const { path } of doomed) rmSync(path, { force: true });
      removed += doomed.length;
      if (isInUse || existsSync(store.indexPath) || store.recordNames().length > 0) return sweep(store);
      for (const name of namesIn(store.folder)) if (name !== "turn") await removeFolder(join(store.folder, name));
    };
    await store.withTurn(undefined, work, TURN_WAIT_MS).catch(ignoreErrno("EBUSY"));
    if (!existsSync(join(store.folder, "project"))) removeIfEmpty(join(store.folder, "turn"), store.folder);
  }
  if (items[0]) removeDeadLinks(storesFolder(items[0].store.home));
  return removed;
}

/** Removes the stored contents that nothing needs. */
export async function sweepUnlessBusy(store: Store): Promise<void> {
  if (existsSync(store.folder))
    await store.withTurn(undefined, () => sweep(store), TURN_WAIT_MS).catch(ignoreErrno("EBUSY"));
}

async function sweep(store: Store): Promise<void> {
  const needed = new Set<string>();
  const need = (version: Version | undefined) => {
    if (version && !version.leftOut) for (const hash of hashesIn(version.content)) needed.add(hash);
  };
  let recordBytes = 0;
  for (const { path } of store.recordNames()) {
    recordBytes += bytesOnDisk(sizeOf(path)) + LINK_BYTES;
    for (const { before, after } of readJson<CheckpointRecord>(path)?.differences ?? []) [before, after].forEach(need);
  }
  for (const index of [IndexFile.open(store.indexPath), ...RunningCheckpoint.all(store).map(({ index }) => index)]) {
    for (const [, entry] of entriesFrom(await index?.read(), "")) need(entry);
  }
  store.usage = recordBytes + (await store.objects.sweep(needed));
}

/** Another owner may be claiming the turn in these folders. */
function removeIfEmpty(...folders: string[]): void {
  try {
    for (const folder of folders) rmdirSync(folder);
  } catch (error) {
    ignoreErrno("ENOTEMPTY", "ENOENT")(error);
  }
}
