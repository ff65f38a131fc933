// The checkpoints whose commands have not been compared yet. Each is in `running/OWNER`, as `ID.json` and `ID.index`.
import { existsSync, linkSync, mkdirSync, renameSync, rmdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { ownerId } from "../../core/identity.js";
import { selectBackend } from "../../process/select.js";
import { namesIn, PRIVATE_FILE, readJson } from "./files.js";
import { IndexFile } from "./index-file.js";
import type { Beginning } from "./record.js";
import type { Store } from "./store.js";

/** The owner's guardian removes this file when the owner ends. The folder's mtime then tells when its commands stopped. */
const ALIVE = "owner-is-alive";
const FILE_NAME = /^(\w+)\.(json|ended)$/;

export class RunningCheckpoint {
  readonly id: string;
  readonly #folder: string;

  private constructor(folder: string, id: string) {
    this.#folder = folder;
    this.id = id;
  }

  static all(store: Store): RunningCheckpoint[] {
    return namesIn(join(store.folder, "running")).flatMap((owner) => {
      const folder = join(store.folder, "running", owner);
      const ids = namesIn(folder).flatMap((name) => FILE_NAME.exec(name)?.[1] ?? []);
      // An owner that was killed while it made the folder leaves it without a checkpoint.
      return (ids.length > 0 ? ids : ["none"]).map((id) => new RunningCheckpoint(folder, id));
    });
  }

  static async create(store: Store, beginning: Beginning): Promise<RunningCheckpoint> {
    const folder = join(store.folder, "running", ownerId());
    const running = new RunningCheckpoint(folder, beginning.id);
    (await selectBackend()).backend.guardFolder(join(folder, ALIVE));
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      writeFileSync(join(folder, ALIVE), "", { mode: PRIVATE_FILE });
      writeFileSync(running.#path("json"), JSON.stringify(beginning), { mode: PRIVATE_FILE });
      linkSync(store.indexPath, running.#path("index"));
    } catch (error) {
      running.remove();
      throw error;
    }
    return running;
  }

  get owner(): string {
    return basename(this.#folder);
  }

  get beginning(): Beginning | undefined {
    return readJson(this.#path("json")) ?? readJson(this.#path("ended"));
  }

  /** The project as it was before the command. */
  get index(): IndexFile | undefined {
    return IndexFile.open(this.#path("index"));
  }

  /** Says that the command has ended, but that its owner could not record the changes. This works on a full disk. */
  giveUp(): void {
    renameSync(this.#path("json"), this.#path("ended"));
  }

  get isGivenUp(): boolean {
    return existsSync(this.#path("ended"));
  }

  /** When the command stopped, if that is known. Ask before removing any checkpoint of the same owner. */
  get endedAt(): number | undefined {
    if (this.isGivenUp) return statSync(this.#path("ended")).ctimeMs;
    return existsSync(join(this.#folder, ALIVE)) ? undefined : statSync(this.#folder).mtimeMs;
  }

  remove(): void {
    for (const suffix of ["index", "json", "ended"]) rmSync(this.#path(suffix), { force: true });
    if (!existsSync(this.#folder) || namesIn(this.#folder).some((name) => name !== ALIVE)) return;
    rmSync(join(this.#folder, ALIVE), { force: true });
    rmdirSync(this.#folder);
  }

  #path(suffix: string): string {
    return join(this.#folder, `${this.id}.${suffix}`);
  }
}
