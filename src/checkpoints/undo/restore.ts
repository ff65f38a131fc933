// Carries out an undo's plan. Each file is replaced in one step, so an interrupted undo leaves no file half written.
import * as fs from "node:fs";
import { dirname } from "node:path";
import { setImmediate } from "node:timers/promises";
import { ignoreErrno } from "../../core/errors.js";
import { HeldFolder } from "../../files/held-folder.js";
import type { ByteString } from "../../files/names.js";
import { childPath, type Entry, entryAt, parentPath, type Version } from "../entry.js";
import { unlessMissing } from "../store/files.js";
import type { Store } from "../store/store.js";
import { OWNER_ACCESS, type UndoPlan } from "./plan.js";
import { refuseUnsaved } from "./unsaved.js";

const LONGEST_BLOCK_MS = 10;
const { O_CREAT, O_EXCL, O_WRONLY } = fs.constants;

/** A file has this name, in its own folder, while an undo writes it. */
export const draftName = (undoId: string): string => `.hawser-undo-${undoId}`;

export class Restorer implements Disposable {
  readonly #store: Store;
  readonly #held: HeldFolder;
  readonly #signal: AbortSignal;
  #pauseAt = 0;

  constructor(store: Store, signal: AbortSignal) {
    this.#store = store;
    this.#held = new HeldFolder(store.project);
    this.#signal = signal;
  }

  /** Throws unless the store has every byte that the plan needs. */
  async verify({ targets }: UndoPlan): Promise<void> {
    for (const target of targets.values()) {
      if (typeof target === "object") for (const _ of this.#store.objects.read(target.content)) await this.#pause();
    }
  }

  /** Lets the owner read a path that a command made unreadable. */
  unlock(path: ByteString, { kind, mode }: Entry): void {
    this.#held.chmod(path, mode | (kind === "folder" ? OWNER_ACCESS : 0o400));
  }

  async apply({ targets, moves }: UndoPlan, now: Entry | undefined, undoId: string): Promise<void> {
    const held = this.#held;
    const paths = [...targets.keys()].sort();
    const isFolder = (path: ByteString) => [targets.get(path)].some((to) => to === "folder" || to?.kind === "folder");
    const finalModes = new Map<ByteString, number>();
    for (const folder of new Set([...paths, ...moves.keys(), ...moves.values()].map(parentPath).sort())) {
      const entry = entryAt(now, folder);
      if (entry?.kind !== "folder" || (entry.mode & OWNER_ACCESS) === OWNER_ACCESS) continue;
      held.chmod(folder, entry.mode | OWNER_ACCESS);
      finalModes.set(folder, entry.mode);
    }
    if (!now && paths.length > 0) fs.mkdirSync(dirname(this.#store.project), { recursive: true });

    // A file that stands in a folder's place goes first, and a folder in a file's place goes once it is empty.
    for (const path of paths.filter(isFolder)) {
      await this.#pause();
      const target = targets.get(path);
      const current = entryAt(now, path);
      if (current && current.kind !== "folder") this.#removeFile(path, current);
      if (current?.kind !== "folder") this.#makeFolder(path, target === "folder" ? undefined : target);
      if (typeof target === "object") finalModes.set(path, target.mode);
    }
    for (const [path, from] of moves) {
      using source = new HeldFolder(this.#store.project);
      refuseUnsaved(held, this.#store.objects, path, undefined);
      fs.renameSync(source.reach(from), held.reach(path));
    }
    // Removals come first. They free space, and where case is ignored, `A` may be the name under which `a` comes back.
    paths.reverse();
    for (const path of [...paths.filter((path) => !targets.get(path)), ...paths.filter((path) => targets.get(path))]) {
      await this.#pause();
      const [target, current] = [targets.get(path), entryAt(now, path)];
      if (isFolder(path) || target === "folder") continue;
      if (current?.kind === "folder" && this.#removeFolder(path, target !== undefined)) finalModes.delete(path);
      if (target) this.#write(path, target, draftName(undoId), current);
      else if (current?.kind !== "folder") this.#removeFile(path, current);
    }
    // A folder comes after its contents, because its mode may forbid any further change inside it.
    for (const path of [...finalModes.keys()].sort().reverse()) held.chmod(path, finalModes.get(path) as number);
  }

  #removeFile(path: ByteString, saved: Entry | undefined): void {
    refuseUnsaved(this.#held, this.#store.objects, path, saved);
    unlessMissing(() => fs.unlinkSync(this.#held.reach(path)));
  }

  #makeFolder(path: ByteString, version: Version | undefined): void {
    // A pipe or a socket may have the name.
    if (path) this.#removeFile(path, undefined);
    fs.mkdirSync(this.#held.reach(path), version ? version.mode | OWNER_ACCESS : 0o777);
    if (!version) return;
    giveToOwner(this.#held.reach(path), version);
    this.#held.chmod(path, version.mode | OWNER_ACCESS);
  }

  /** A folder that the command added stays if it has since been given other files. Returns whether it has gone. */
  #removeFolder(path: ByteString, mustGo: boolean): boolean {
    try {
      const names = fs.readdirSync(this.#held.reach(path), "latin1").map((name) => childPath(path, name));
      // Pipes and sockets hold no data, and are not recorded.
      const isSpecial = (inner: ByteString) =>
        [fs.lstatSync(this.#held.reach(inner))].some((it) => it.isFIFO() || it.isSocket());
      if (names.every(isSpecial)) for (const inner of names) fs.unlinkSync(this.#held.reach(inner));
      fs.rmdirSync(this.#held.reach(path));
      return true;
    } catch (error) {
      if (mustGo) throw error;
      return ignoreErrno("ENOTEMPTY", "EBUSY")(error) ?? false;
    }
  }

  #write(path: ByteString, version: Version, name: string, saved: Entry | undefined): void {
    const draft = this.#held.reach(childPath(parentPath(path), name));
    const pieces = this.#store.objects.read(version.content);
    try {
      if (version.kind === "link") {
        fs.symlinkSync(Buffer.concat([...pieces]), draft);
        giveToOwner(draft, version);
      } else {
        const descriptor = fs.openSync(draft, O_WRONLY | O_CREAT | O_EXCL, 0o600);
        using _closes = { [Symbol.dispose]: () => fs.closeSync(descriptor) };
        for (const piece of pieces) fs.writeFileSync(descriptor, piece);
        giveToOwner(draft, version);
        fs.fchmodSync(descriptor, version.mode);
      }
      refuseUnsaved(this.#held, this.#store.objects, path, saved);
      fs.renameSync(draft, this.#held.reach(path));
    } catch (error) {
      fs.rmSync(draft, { force: true });
      throw error;
    }
  }

  async #pause(): Promise<void> {
    if (performance.now() < this.#pauseAt) return;
    await setImmediate();
    this.#signal.throwIfAborted();
    this.#pauseAt = performance.now() + LONGEST_BLOCK_MS;
  }

  [Symbol.dispose](): void {
    this.#held[Symbol.dispose]();
  }
}

/** Only root can give a file away. For any other user, a restored file becomes that user's own. */
function giveToOwner(path: Buffer, { uid, gid }: Version): void {
  try {
    if (uid !== process.geteuid?.() || gid !== process.getegid?.()) fs.lchownSync(path, uid, gid);
  } catch (error) {
    ignoreErrno("EPERM", "EINVAL")(error);
  }
}
