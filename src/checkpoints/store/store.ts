// One project's checkpoints, in the state folder. docs/reference/checkpoints.md describes the files.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, statSync, utimesSync } from "node:fs";
import { basename, join } from "node:path";
import { debug } from "../../core/debug.js";
import { ownerFolder } from "../../core/lock.js";
import { privateFolder } from "../../core/state.js";
import type { ByteString } from "../../files/names.js";
import { selectBackend } from "../../process/select.js";
import { takeTurn } from "../../process/turns.js";
import { TIME_LIMIT_MS } from "../limits.js";
import type { GitFacts } from "../scan/git.js";
import { type Digest, MAX_NEWEST, readDigest, removeDigest, writeDigest } from "./digest.js";
import { namesIn, readJson, unlessMissing, writeWhole } from "./files.js";
import { addLink, followLink, LINK_BYTES } from "./ids.js";
import { bytesOnDisk, Objects } from "./objects.js";
import { type CheckpointRecord, type RecordName, recordPath } from "./record.js";

/** The folder's name has the format's version, so a later format can stand beside this one. */
const STORES = "checkpoints-v1";
/** This is longer than a tick of any file system's clock. */
const BACKDATE_MS = 10_000;
const RECORD_NAME = /^(\d+)-(\w+)\.json$/;

/** What a scan remembers beside the index. All of it can be found out again. */
export interface ScanNotes {
  git: GitFacts | undefined;
  rulesStamp: string;
  leftOutFolders: ByteString[];
  /** Whether the index lacks a part of the project, so that the next scan must list it again. */
  isIncomplete: boolean;
}

export const storesFolder = (home: string): string => join(home, STORES);

export class Store {
  readonly home: string;
  readonly project: string;
  readonly folder: string;
  readonly indexPath: string;
  /** How much this object has stored. The quota needs a check only if that is anything. */
  addedBytes = 0;
  #objects: Objects | undefined;

  constructor(home: string, project: string) {
    this.home = home;
    this.project = project;
    this.folder = join(storesFolder(home), createHash("sha256").update(project).digest("hex").slice(0, 24));
    this.indexPath = join(this.folder, "index");
  }

  static all(home: string): Store[] {
    return namesIn(storesFolder(home)).flatMap((name) => Store.at(home, join(storesFolder(home), name)) ?? []);
  }

  static at(home: string, folder: string): Store | undefined {
    const project = unlessMissing(() => readFileSync(join(folder, "project"), "utf8"));
    return project ? new Store(home, project) : undefined;
  }

  get objects(): Objects {
    this.#objects ??= new Objects(join(this.folder, "objects"));
    return this.#objects;
  }

  /** Runs `work` while no other call or owner uses the store. */
  async withTurn<T>(signal: AbortSignal | undefined, work: () => Promise<T>, timeoutMs = TIME_LIMIT_MS): Promise<T> {
    if (!preparedHomes.has(this.home) || !existsSync(this.folder)) await prepareHome(this.home);
    using _turn = await takeTurn(join(this.folder, "turn"), { home: this.home, timeoutMs, signal });
    if (!existsSync(join(this.folder, "project"))) writeWhole(join(this.folder, "project"), this.project);
    this.#objects = undefined;
    return await work();
  }

  readNotes(): ScanNotes {
    const missing = { git: undefined, rulesStamp: "", leftOutFolders: [], isIncomplete: true };
    return readJson(join(this.folder, "scan.json")) ?? missing;
  }

  writeNotes(notes: ScanNotes): void {
    writeWhole(join(this.folder, "scan.json"), JSON.stringify(notes));
  }

  /** Lists the records by the time at which their commands started, oldest first. */
  recordNames(): RecordName[] {
    return this.#parse(namesIn(join(this.folder, "records")));
  }

  /** Yields the records, the latest to start first. The folder is listed only for a caller that goes far back. */
  *newestFirst(): Generator<RecordName> {
    const newest = readDigest(this.folder, this.recordsStamp())?.newest;
    yield* this.#parse(newest ?? []).reverse();
    if (newest && newest.length < MAX_NEWEST) return;
    const [oldest] = newest ?? [];
    const names = namesIn(join(this.folder, "records")).filter((name) => oldest === undefined || name < oldest);
    yield* this.#parse(names).reverse();
  }

  get hasRecords(): boolean {
    return !this.newestFirst().next().done;
  }

  findRecord(id: string): RecordName | undefined {
    const linked = followLink(storesFolder(this.home), id);
    if (linked?.storeFolder === this.folder) return linked;
    for (const name of this.newestFirst()) if (name.id === id) return name;
    return undefined;
  }

  /** Makes the digest again if it is out of date. The caller holds the turn. */
  refreshDigest(): Digest {
    const stamp = this.recordsStamp();
    let digest = readDigest(this.folder, stamp);
    if (digest) return digest;
    const names = namesIn(join(this.folder, "records")).filter((name) => RECORD_NAME.test(name));
    digest = { version: 1, stamp, newest: names.slice(-MAX_NEWEST), ...(!names[0] && { interruptedUndos: [] }) };
    writeDigest(this.folder, digest);
    return digest;
  }

  /** Returns the records that began after `startedAt` and may be interrupted undos. The caller holds the turn. */
  possibleInterruptedUndos(startedAt: number): RecordName[] {
    const digest = this.refreshDigest();
    const later = (names: string[]) => this.#parse(names).filter((name) => name.startedAt > startedAt);
    if (digest.interruptedUndos) return later(digest.interruptedUndos);
    const recent = later(digest.newest);
    if (recent.length < MAX_NEWEST) return recent;
    const interruptedUndos = this.recordNames()
      .filter(({ path }) => isInterruptedUndo(readJson(path)))
      .map(({ path }) => basename(path));
    writeDigest(this.folder, { ...digest, interruptedUndos });
    return later(interruptedUndos);
  }

  /** A text that differs after any record has been added. */
  recordsStamp(): string {
    const status = statSync(join(this.folder, "records"), { throwIfNoEntry: false });
    return `${status?.ctimeMs}/${status?.mtimeMs}`;
  }

  addRecord(record: CheckpointRecord): void {
    const json = JSON.stringify(record);
    mkdirSync(join(this.folder, "records"), { recursive: true, mode: 0o700 });
    const { newest, interruptedUndos } = this.refreshDigest();
    const path = recordPath(this.folder, record);
    const added = (names: string[]) => [...new Set([...names, basename(path)])].sort();
    // The stamp's clock is coarse, so a kill must not leave the old digest beside the new record.
    removeDigest(this.folder);
    addLink(this.folder, record);
    writeWhole(path, json);
    this.#addUsage(bytesOnDisk(json.length) + LINK_BYTES);
    this.#backdateRecords();
    writeDigest(this.folder, {
      version: 1,
      stamp: this.recordsStamp(),
      newest: added(newest).slice(-MAX_NEWEST),
      interruptedUndos: interruptedUndos && isInterruptedUndo(record) ? added(interruptedUndos) : interruptedUndos,
    });
  }

  /** The bytes that the records and the objects take. A count is kept, so that no command has to add them up. */
  get usage(): number {
    return readJson(join(this.folder, "usage")) ?? 0;
  }

  set usage(bytes: number) {
    writeWhole(join(this.folder, "usage"), String(bytes));
  }

  /** Runs `work`, and counts the objects that it adds. */
  async counting(work: () => Promise<void>): Promise<void> {
    const before = this.objects.addedBytes;
    try {
      await work();
    } finally {
      this.#addUsage(this.objects.addedBytes - before);
    }
  }

  /** An earlier version keeps no digest. If it adds a record within the same tick of the clock, the stamp must still change. */
  #backdateRecords(): void {
    const past = new Date(Date.now() - BACKDATE_MS);
    try {
      utimesSync(join(this.folder, "records"), past, past);
    } catch (error) {
      debug("could not backdate the folder of checkpoint records", { error });
    }
  }

  #parse(names: string[]): RecordName[] {
    const folder = join(this.folder, "records");
    return names.flatMap((name) => {
      const [, time, id] = RECORD_NAME.exec(name) ?? [];
      return id ? [{ id, startedAt: Number(time), path: `${folder}/${name}` }] : [];
    });
  }

  #addUsage(bytes: number): void {
    if (bytes === 0) return;
    this.addedBytes += bytes;
    this.usage += bytes;
  }
}

const isInterruptedUndo = (record: CheckpointRecord | undefined) => !!record?.interrupted && !!record.undoes;

const preparedHomes = new Set<string>();

/** Makes the private folders, and takes the lock by which other owners can tell whether this one is alive. */
async function prepareHome(home: string): Promise<void> {
  const { backend } = await selectBackend();
  await ownerFolder(home, (path) => backend.guardFolder(path));
  await privateFolder(home, STORES);
  preparedHomes.add(home);
}
