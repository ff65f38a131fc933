// One project's checkpoints, in the state folder. docs/reference/checkpoints.md describes the files.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { ownerFolder } from "../../core/lock.js";
import { privateFolder } from "../../core/state.js";
import type { ByteString } from "../../files/names.js";
import { selectBackend } from "../../process/select.js";
import { takeTurn } from "../../process/turns.js";
import { TIME_LIMIT_MS } from "../limits.js";
import type { GitFacts } from "../scan/git.js";
import { namesIn, readJson, unlessMissing, writeWhole } from "./files.js";
import { bytesOnDisk, Objects } from "./objects.js";
import type { CheckpointRecord } from "./record.js";

/** The folder's name has the format's version, so a later format can stand beside this one. */
const STORES = "checkpoints-v1";
const RECORD_NAME = /^(\d+)-(\w+)\.json$/;

/** What a scan remembers beside the index. All of it can be found out again. */
export interface ScanNotes {
  git: GitFacts | undefined;
  rulesStamp: string;
  leftOutFolders: ByteString[];
  /** Whether the index lacks a part of the project, so that the next scan must list it again. */
  isIncomplete: boolean;
}

export interface RecordName {
  id: string;
  startedAt: number;
  path: string;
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
    return namesIn(storesFolder(home)).flatMap((name) => {
      const project = unlessMissing(() => readFileSync(join(storesFolder(home), name, "project"), "utf8"));
      return project ? [new Store(home, project)] : [];
    });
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
    return namesIn(join(this.folder, "records")).flatMap((name) => {
      const [, time, id] = RECORD_NAME.exec(name) ?? [];
      return id ? [{ id, startedAt: Number(time), path: join(this.folder, "records", name) }] : [];
    });
  }

  /** A text that differs after any record has been added. */
  recordsStamp(): string {
    return String(statSync(join(this.folder, "records"), { throwIfNoEntry: false })?.ctimeMs);
  }

  addRecord(record: CheckpointRecord): void {
    const json = JSON.stringify(record);
    mkdirSync(join(this.folder, "records"), { recursive: true, mode: 0o700 });
    writeWhole(join(this.folder, "records", `${record.startedAt}-${record.id}.json`), json);
    this.#addUsage(bytesOnDisk(json.length));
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

  #addUsage(bytes: number): void {
    if (bytes === 0) return;
    this.addedBytes += bytes;
    this.usage += bytes;
  }
}

const preparedHomes = new Set<string>();

/** Makes the private folders, and takes the lock by which other owners can tell whether this one is alive. */
async function prepareHome(home: string): Promise<void> {
  const { backend } = await selectBackend();
  await ownerFolder(home, (path) => backend.guardFolder(path));
  await privateFolder(home, STORES);
  preparedHomes.add(home);
}
