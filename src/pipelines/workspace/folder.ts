// The folder of one workspace: HOME/workspaces/NAME. It outlives its owner, because it may have the only copy of a
// step's work. A marker file names the holder, and renaming that file hands the folder to exactly one other process.
import { existsSync, promises as fs, statSync } from "node:fs";
import { basename, join } from "node:path";
import { ignoreErrno } from "../../core/errors.js";
import { newJobId, ownerId, parseOwner } from "../../core/identity.js";
import { MARK_PREFIX } from "../../core/lock-files.js";
import { removeFolder } from "../../core/remove.js";
import { bestEffort } from "../../core/settle.js";
import { privateFolder } from "../../core/state.js";
import { lockedOwnerId } from "../../ledger/owners.js";
import { namesIn } from "../../process/survey/entries.js";
import type { AttemptKey, CheckoutDefaults, TreeState, WorkspaceSource } from "../model.js";

const WORKSPACES_FOLDER = "workspaces";
/** The holder of a folder whose work could not be saved. */
export const NOBODY = "nobody";
const NOTE_FILE = "step.json";
/** This file tells other processes that the holder is only saving the work, and will soon be done. */
const RESCUE_FILE = "abandoned";

/** The facts that another process needs to save a step's work. The note exists while the workspace may have unsaved work. */
export interface StepNote {
  /** A run with a sandbox has version 2, because an older hawser would run git on the workspace without it. */
  version: 1 | 2;
  source: WorkspaceSource;
  author: AttemptKey;
  from: TreeState;
  outputPaths: string[];
  checkout: CheckoutDefaults;
}

export class WorkspaceFolder {
  readonly path: string;
  /** An owner's id, or `NOBODY`. */
  holder: string;

  /** `name` begins with the run's key. If that name is taken, the folder gets a random suffix. */
  static async make(home: string, name: string): Promise<WorkspaceFolder> {
    const parent = await privateFolder(home, WORKSPACES_FOLDER);
    const owner = await lockedOwnerId(home);
    // Until the marker file exists, the folder's name tells who holds it.
    const draft = join(parent, `${owner}.${newJobId()}`);
    await fs.mkdir(draft, 0o700);
    try {
      await fs.writeFile(join(draft, MARK_PREFIX + owner), "");
      const renameTo = (path: string) => fs.rename(draft, path).then(() => new WorkspaceFolder(path, owner));
      return await renameTo(join(parent, name)).catch(() => renameTo(join(parent, `${name}.${newJobId()}`)));
    } catch (error) {
      // The error may be EMFILE, so `rmdir` is tried first, because it needs no descriptor.
      await fs.rmdir(draft).catch(() => removeFolder(draft));
      throw error;
    }
  }

  /** Lists the folders of one run, or of all. `withUnnamed` adds those of any run that are being made or removed. */
  static async list(home: string, runKey?: string, withUnnamed = false): Promise<WorkspaceFolder[]> {
    const parent = join(home, WORKSPACES_FOLDER);
    const folders: WorkspaceFolder[] = [];
    for (const name of await namesIn(parent)) {
      const prefix = name.slice(0, name.lastIndexOf("."));
      const isOfRun = runKey === undefined || name === runKey || name.startsWith(`${runKey}.`);
      if (!isOfRun && !(withUnnamed && parseOwner(prefix))) continue;
      const marker = (await namesIn(join(parent, name))).find((inner) => inner.startsWith(MARK_PREFIX));
      // A folder without a marker is being made or removed, and is then named after its holder.
      const holder = marker?.slice(MARK_PREFIX.length) ?? prefix;
      folders.push(new WorkspaceFolder(join(parent, name), holder));
    }
    return folders;
  }

  private constructor(path: string, holder: string) {
    this.path = path;
    this.holder = holder;
  }

  /** This needs no descriptor, so a workspace whose save failed for lack of them can still be left for a rescue. */
  get hasNote(): boolean {
    return statSync(join(this.path, NOTE_FILE), { throwIfNoEntry: false }) !== undefined;
  }

  get isBeingRescued(): boolean {
    return this.holder !== NOBODY && existsSync(join(this.path, RESCUE_FILE));
  }

  /** Takes over a folder whose holder is dead. Resolves to false if another process took it first. */
  async take(home: string): Promise<boolean> {
    if (basename(this.path).startsWith(`${this.holder}.`)) return true;
    await bestEffort("mark a workspace as being rescued", fs.writeFile(join(this.path, RESCUE_FILE), ""));
    return this.handTo(await lockedOwnerId(home));
  }

  /** Resolves to false if the folder has another holder by now. Hand it to `NOBODY` to leave it for a later rescue. */
  async handTo(holder: string): Promise<boolean> {
    const renaming = fs.rename(join(this.path, MARK_PREFIX + this.holder), join(this.path, MARK_PREFIX + holder));
    if (!(await renaming.then(() => true, ignoreErrno("ENOENT")))) return false;
    this.holder = holder;
    return true;
  }

  async writeNote(note: StepNote): Promise<void> {
    const draft = join(this.path, `${NOTE_FILE}.new`);
    await fs.writeFile(draft, JSON.stringify(note));
    await fs.rename(draft, join(this.path, NOTE_FILE));
  }

  /** `startedMs` is the file system's time when the step began. */
  async readNote(): Promise<(StepNote & { startedMs: number }) | undefined> {
    const path = join(this.path, NOTE_FILE);
    if (!existsSync(path)) return undefined;
    const note = JSON.parse(await fs.readFile(path, "utf8")) as StepNote;
    if (note.version !== 1 && note.version !== 2)
      throw new Error(`${path} has version ${note.version}. Upgrade hawser to read it.`);
    return { ...note, startedMs: (await fs.stat(path)).mtimeMs };
  }

  removeNote(): Promise<void> {
    return fs.rm(join(this.path, NOTE_FILE), { force: true });
  }

  /** The folder is first renamed after this process. That frees its name, and shows who left a half-removed folder. */
  async remove(): Promise<void> {
    const renamed = join(this.path, "..", `${ownerId()}.${newJobId()}`);
    await bestEffort("remove a workspace's note", this.removeNote());
    // A full disk may have no room for the new name.
    const isRenamed = await bestEffort("rename a workspace for removal", fs.rename(this.path, renamed));
    await removeFolder(isRenamed ? renamed : this.path);
  }
}
