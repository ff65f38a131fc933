import { randomBytes } from "node:crypto";
import { closeSync, promises as fs, linkSync, openSync, renameSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { debug } from "../../core/debug.js";
import { errnoOf, HawserError, messageOf } from "../../core/errors.js";
import { Scope } from "../../core/scope.js";
import { settled } from "../../core/settle.js";
import { HeldFolder } from "../../files/held-folder.js";
import { byteStringOf } from "../../files/names.js";
import { selectBackend } from "../../process/select.js";
import { checkReplaceable, existsError } from "./destination.js";

const WRITE_BYTES = 1024 * 1024;
const WITHOUT_HARD_LINKS = ["EPERM", "ENOTSUP", "EOPNOTSUPP", "ENOSYS"];
const REASONS: Record<string, string> = {
  ENOENT: "its folder does not exist, or the unfinished file was removed",
  ENOTDIR: "a part of its path is not a folder",
  ENOSPC: "the disk is full",
  EDQUOT: "the disk quota is used up",
  EACCES: "permission was denied",
  EROFS: "the file system is read-only",
};

/**
 * A hidden file beside the destination, which takes the destination's name once it is whole. Otherwise it is removed,
 * in whatever way this process ends. The folder is held open, so a link that appears on the path leads nowhere.
 */
export class Draft implements AsyncDisposable {
  /** The number of bytes that have been added. */
  bytes = 0;
  readonly #path: string;
  readonly #overwrite: boolean;
  readonly #scope = new Scope();
  #open: { file: fs.FileHandle; draft: Buffer; destination: Buffer } | undefined;
  /** One buffer fills while the other is written. */
  #filling = Buffer.allocUnsafe(2 * WRITE_BYTES);
  #spare: Buffer[] = [];
  #filledBytes = 0;
  #writing: Promise<void> = Promise.resolve();

  /** `path` is absolute, and has no link in it. */
  constructor(path: string, overwrite: boolean) {
    this.#path = path;
    this.#overwrite = overwrite;
  }

  create(): Promise<void> {
    return this.#create().catch(this.#fail);
  }

  /** Copies the data. If it returns a promise, the disk is behind, and the caller waits for that before it adds more. */
  add(data: string | Buffer): Promise<void> | undefined {
    const length = Buffer.byteLength(data);
    if (this.#filledBytes + length > this.#filling.length) {
      this.#filling = Buffer.concat([this.#filling.subarray(0, this.#filledBytes)], this.#filledBytes + length);
    }
    if (typeof data === "string") this.#filling.write(data, this.#filledBytes);
    else data.copy(this.#filling, this.#filledBytes);
    this.#filledBytes += length;
    this.bytes += length;
    return this.#filledBytes < WRITE_BYTES ? undefined : this.#flush();
  }

  /** Resolves when the file system has accepted every byte. */
  async finish(): Promise<void> {
    void this.#flush();
    await this.#writing;
    // A crash of the machine must not leave an empty file in place of the old one.
    if (this.#overwrite) await this.#open?.file.datasync().catch(this.#fail);
    await this.#open?.file.close().catch(this.#fail);
  }

  /** Gives the finished file its name, in one step. */
  publish(): void {
    if (!this.#open) throw new Error("the draft was not created");
    const { draft, destination } = this.#open;
    try {
      checkReplaceable(this.#path, destination, this.#overwrite);
      if (this.#overwrite) renameSync(draft, destination);
      else takeFreeName(draft, destination);
    } catch (error) {
      this.#fail(errnoOf(error) === "EEXIST" ? existsError(this.#path) : error);
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await settled(this.#writing);
    for (const error of await this.#scope.release()) debug("could not remove the draft of an export", { error });
  }

  async #create(): Promise<void> {
    const folder = new HeldFolder(dirname(this.#path).replace(/^\/$/, ""));
    this.#scope.defer(async () => folder[Symbol.dispose]());
    const destination = folder.reach(byteStringOf(basename(this.#path)));
    const replaced = checkReplaceable(this.#path, destination, this.#overwrite);
    const name = `.hawser-export-${randomBytes(8).toString("hex")}`;
    (await selectBackend()).backend.guardFolder(join(dirname(this.#path), name));
    const draft = folder.reach(byteStringOf(name));
    const file = await fs.open(draft, "wx", replaced ? 0o600 : 0o666);
    this.#scope.defer(async () => rmSync(draft, { force: true }));
    this.#scope.defer(() => settled(file.close()));
    this.#open = { file, draft, destination };
    // Some file systems have no modes.
    if (replaced) await settled(file.chmod(replaced.mode & 0o777));
  }

  /** Starts a write, and returns the one before it. */
  #flush(): Promise<void> {
    const [before, buffer, length] = [this.#writing, this.#filling, this.#filledBytes];
    this.#filling = (this.#spare.pop() ?? Buffer.allocUnsafe(2 * WRITE_BYTES)) as typeof buffer;
    this.#filledBytes = 0;
    this.#writing = before.then(async () => {
      for (let at = 0; at < length && this.#open; ) {
        at += (await this.#open.file.write(buffer, at, length - at).catch(this.#fail)).bytesWritten;
      }
      this.#spare.push(buffer);
    });
    // The next flush, or `finish`, reports a failure.
    void settled(this.#writing);
    return before;
  }

  readonly #fail = (cause: unknown): never => {
    if (cause instanceof HawserError) throw cause;
    const reason = REASONS[errnoOf(cause) ?? ""] ?? messageOf(cause);
    const message = `Cannot write ${this.#path}: ${reason}. Nothing was saved.`;
    throw new HawserError("EXPORT_FAILED", message, { cause, path: this.#path });
  };
}

/** Unlike a rename, a link fails if the name is taken. Without hard links, an empty file claims the name first. */
function takeFreeName(draft: Buffer, destination: Buffer): void {
  try {
    linkSync(draft, destination);
    return;
  } catch (error) {
    if (!WITHOUT_HARD_LINKS.includes(errnoOf(error) ?? "")) throw error;
  }
  closeSync(openSync(destination, "wx"));
  try {
    renameSync(draft, destination);
  } catch (error) {
    rmSync(destination, { force: true });
    throw error;
  }
}
