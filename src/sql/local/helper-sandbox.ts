// Runs SQL helpers in the sandbox of a shell, so that SQL can touch no file or host that a command could not.
import { closeSync, constants, mkdtempSync, openSync, readSync } from "node:fs";
import { dirname } from "node:path";
import { HawserError } from "../../core/errors.js";
import { removeFolder } from "../../core/remove.js";
import type { Backend } from "../../process/backend.js";
import { type TempFolder, tempFolder } from "../../process/temp-folder.js";
import { findPackageFile } from "../../programs/package.js";
import { SandboxHandle } from "../../sandbox/handle.js";
import { isWithin, realPath, statusOf, stepsTo } from "../../sandbox/paths.js";
import { checkedPolicy } from "../../sandbox/policy.js";
import { accessTo, type PathRule } from "../../sandbox/rules.js";
import type { Sandbox } from "../../sandbox/sandbox.js";
import type { FileLimit, HelperFileLimit } from "./file-limit.js";
import type { DatabaseLocation } from "./location.js";
import type { Access } from "./protocol.js";

/** The database file itself, and the logs that the engines keep beside it. */
const FILE_SUFFIXES = ["", ".wal", "-wal", "-shm", "-journal"];
/** This byte of a SQLite file's header is 2 if the file has a write-ahead log. */
const SQLITE_FORMAT_BYTE = 18;

/** Returns the sandbox of one helper, which closes when the helper ends. `program` is the runtime's executable. */
export type ConfineHelper = (folder: string, program: string) => Promise<SandboxHandle>;

/** What confines SQL helpers: a shell's sandbox, or the folders of `FolderSandbox`. Close the databases before this. */
export interface HelperSandbox extends AsyncDisposable {
  /** The shell's sandbox, if there is a shell. */
  readonly shells?: Sandbox;
  /** The folders, if there is no shell. */
  readonly limit?: FileLimit;
  /** A helper that started with another version is replaced when it can be. */
  readonly version: object;
  /** Connections share a helper only if their sandboxes have the same key. */
  readonly poolKey?: string;
  /** A folder for rows that a helper is to load. */
  readonly stagingFolder: () => Promise<TempFolder>;
  accessFor(location: DatabaseLocation, wanted: Access): Access;
  /** The limit that the engine itself must keep to. */
  limitFor?(location: DatabaseLocation, access: Access): HelperFileLimit;
  /** The files that a helper is shown one by one. It would not see one of them appear, or be replaced. */
  pinnedFiles?(location: DatabaseLocation, access: Access): string[];
  confine(location: DatabaseLocation, access: Access): ConfineHelper | undefined;
}

/** The sandbox of a shell, as its SQL helpers see it. Close this before the shell's. */
export class ShellHelperSandbox implements HelperSandbox {
  readonly shells: Sandbox;
  readonly #handle: SandboxHandle;
  readonly #backend: Backend;
  /** Every helper can read this folder, and no command can. */
  readonly #staging: TempFolder;

  static async open(handle: SandboxHandle, backend: Backend): Promise<HelperSandbox> {
    return new ShellHelperSandbox(handle, backend, await handle.open(backend), await tempFolder("staging"));
  }

  private constructor(handle: SandboxHandle, backend: Backend, shells: Sandbox, staging: TempFolder) {
    this.#handle = handle;
    this.#backend = backend;
    this.shells = shells;
    this.#staging = staging;
  }

  /** This becomes another object whenever a person widens the shell's sandbox. */
  get version(): object {
    return this.shells.roots;
  }

  readonly stagingFolder = async (): Promise<TempFolder> => {
    const path = mkdtempSync(`${this.#staging.path}/rows-`);
    return { path, [Symbol.asyncDispose]: () => removeFolder(path) };
  };

  /**
   * An engine writes logs beside its file, so its helper gets the whole folder. Where commands cannot write that
   * folder, the connection may therefore change its database, but write no other file.
   */
  accessFor(location: DatabaseLocation, wanted: Access): Access {
    if (wanted !== "write" || location.path === undefined) return wanted;
    const rules = this.shells.rules();
    if (accessTo(rules, location.path) === "write" || !this.#isNamedByUser(location, rules)) return wanted;
    const folder = dirname(location.path);
    if (accessTo(rules, folder) !== "none") return "tables";
    const message = `The sandbox hides ${folder}, where the database keeps its logs. Move the database, or add --allow-read ${folder}.`;
    throw new HawserError("INVALID_OPTION", message);
  }

  /** `access` is the widest that any connection to the helper has. */
  confine(location: DatabaseLocation, access: Access): ConfineHelper {
    return async (folder, program) => {
      const rules = this.shells.rules();
      const { files, folders } = this.#needsOf(location, access, rules);
      const shellsTemp = rules.flatMap(({ kind, path }) => (kind === "private" ? path : []));
      const code = [program, ...packageFiles()].map(realPath).filter((path) => accessTo(rules, path) === "none");
      const { policy, project } = this.shells.roots;
      const nothing = checkedPolicy("read-only", policy.cwd, undefined);
      const allowWrite = [project, ...policy.allowWrite].filter(
        (path) => accessTo(rules, path) === "write" && statusOf(path),
      );
      // A narrowed sandbox inherits the shell's level and refusals. This one names no host and no socket.
      const handle = new SandboxHandle({ ...nothing, allowWrite }, this.#handle.env, true, this.#handle);
      try {
        (await handle.open(this.#backend)).widen({
          ...nothing,
          allowWrite: [realPath(folder), ...folders],
          allowRead: [realPath(this.#staging.path), ...shellsTemp, ...code, ...files],
        });
        return handle;
      } catch (error) {
        await handle.close();
        throw error;
      }
    };
  }

  [Symbol.asyncDispose](): Promise<void> {
    return Promise.resolve(this.#staging[Symbol.asyncDispose]());
  }

  /** The hidden files that the helper must read, and the folders that it must write, to open its database. */
  #needsOf(
    location: DatabaseLocation,
    access: Access,
    rules: readonly PathRule[],
  ): { files: string[]; folders: string[] } {
    const { engine, path, givenPath } = location;
    if (path === undefined) return { files: [], folders: [] };
    // A file that no user named is hawser's own scratch database, which has its folder to itself.
    if (givenPath === undefined) return { files: [], folders: [realPath(dirname(path))] };
    if (!this.#isNamedByUser(location, rules)) return { files: [], folders: [] };
    const files = FILE_SUFFIXES.map((suffix) => path + suffix).filter(
      (file) => accessTo(rules, file) === "none" && statusOf(file)?.isFile(),
    );
    const needsFolder =
      accessTo(rules, dirname(path)) === "read" &&
      (access === "tables" || (access === "read" && engine === "sqlite" && hasWriteAheadLog(path)));
    return { files, folders: needsFolder ? [dirname(path)] : [] };
  }

  /** A link in the project may be the work of a command, or of a stranger's commit. It opens nothing more. */
  #isNamedByUser({ path, givenPath = "/" }: DatabaseLocation, rules: readonly PathRule[]): boolean {
    const links = stepsTo(givenPath);
    const isSuspect = (link: string) =>
      isWithin(link, this.shells.roots.project) || accessTo(rules, dirname(link)) === "write";
    return links.pop() === path && !links.some(isSuspect);
  }
}

/** hawser's own code, and the packages that are installed with it. */
export function packageFiles(): string[] {
  const dist = findPackageFile("dist");
  if (dist === undefined) return [];
  const root = realPath(dirname(dist));
  const installed = /^.*?\/node_modules(?=\/)/.exec(root)?.[0];
  return installed ? [installed] : ["dist", "package.json", "node_modules"].map((name) => `${root}/${name}`);
}

/** Even a reader of such a file creates the log and its index. */
function hasWriteAheadLog(path: string): boolean {
  if (!statusOf(path)?.isFile()) return false;
  const descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  try {
    const format = Buffer.alloc(1);
    readSync(descriptor, format, 0, 1, SQLITE_FORMAT_BYTE);
    return format[0] === 2;
  } finally {
    closeSync(descriptor);
  }
}
