// Reaches the files of a project without following a link, even while a command swaps folders for links.
import { chmodSync, closeSync, constants, fstatSync, lstatSync, openSync } from "node:fs";
import { platform } from "../platform/platform.js";
import { type ByteString, byteStringOf, bytesOf, textOf } from "./names.js";

/** Linux's `O_PATH` opens a folder that may not be listed. Node has no constant for it. */
const O_PATH = 0o10000000;

const hasDescriptorPaths = (): boolean => platform.descriptorPath(0) !== undefined;

/** Keeps the folder of the last path open. Where no path leads through a descriptor, it checks each folder instead. */
export class HeldFolder implements Disposable {
  readonly #root: ByteString;
  #held: { folder: ByteString; descriptor: number | undefined; via: ByteString } | undefined;

  /** `root` is an absolute path with no link in it. */
  constructor(root: string) {
    this.#root = byteStringOf(root);
  }

  /**
   * Returns a path for the file that is valid until the next call. Its last name may still be a link. Throws `ENOTDIR` or
   * `ELOOP` if a folder on the way is a link. The empty path stands for the root.
   */
  reach(path: ByteString): Buffer {
    const whole = path ? `${this.#root}/${path}` : this.#root;
    const slash = whole.lastIndexOf("/");
    const folder = whole.slice(0, slash);
    if (this.#held?.folder !== folder) this.#open(folder);
    return bytesOf(`${this.#held?.via}${whole.slice(slash)}`);
  }

  /** Sets the mode of a file or a folder. Unlike `chmod`, it throws `ELOOP` for a link. */
  chmod(path: ByteString, mode: number): void {
    const reached = this.reach(path);
    const descriptor = hasDescriptorPaths() ? openSync(reached, O_PATH | constants.O_NOFOLLOW) : undefined;
    try {
      const status = descriptor === undefined ? lstatSync(reached) : fstatSync(descriptor);
      if (status.isSymbolicLink())
        throw Object.assign(new Error(`${textOf(path)} has become a link`), { code: "ELOOP" });
      chmodSync(descriptor === undefined ? reached : (platform.descriptorPath(descriptor) as string), mode);
    } finally {
      if (descriptor !== undefined) closeSync(descriptor);
    }
  }

  #open(folder: ByteString): void {
    if (!this.#held || !folder.startsWith(`${this.#held.folder}/`)) this[Symbol.dispose]();
    this.#held ??= { folder: "", descriptor: undefined, via: "" };
    for (const name of folder.slice(this.#held.folder.length).split("/").slice(1)) {
      const outer: { folder: ByteString; via: ByteString } = this.#held;
      const next = openFolder(`${outer.via}/${name}`);
      this[Symbol.dispose]();
      this.#held = { ...next, folder: `${outer.folder}/${name}` };
    }
  }

  [Symbol.dispose](): void {
    if (this.#held?.descriptor !== undefined) closeSync(this.#held.descriptor);
    this.#held = undefined;
  }
}

function openFolder(path: ByteString): { descriptor: number | undefined; via: ByteString } {
  if (!hasDescriptorPaths()) {
    if (lstatSync(bytesOf(path)).isDirectory()) return { descriptor: undefined, via: path };
    throw Object.assign(new Error(`${bytesOf(path)} is not a folder`), { code: "ENOTDIR" });
  }
  const descriptor = openSync(bytesOf(path), O_PATH | constants.O_DIRECTORY | constants.O_NOFOLLOW);
  return { descriptor, via: platform.descriptorPath(descriptor) as string };
}
