// Keeps SQL helpers to some folders where there is no shell, and so no shell's sandbox to join.
import { randomUUID } from "node:crypto";
import { mkdtempSync, readdirSync } from "node:fs";
import { dirname } from "node:path";
import { debug } from "../../core/debug.js";
import { removeFolder } from "../../core/remove.js";
import { noLeaseSupport } from "../../exec/command-leases.js";
import { Execution } from "../../exec/execution.js";
import { plan } from "../../exec/plan.js";
import { KEPT_AT_TOP, SYSTEM_FILES } from "../../platform/runtime-files.js";
import { forThisSystem } from "../../platform/system.js";
import { type TempFolder, tempFolder } from "../../process/temp-folder.js";
import { programCommand } from "../../programs/command.js";
import { packageRequire } from "../../programs/package.js";
import { SandboxHandle } from "../../sandbox/handle.js";
import { isWithin, realPath, statusOf } from "../../sandbox/paths.js";
import { checkedPolicy } from "../../sandbox/policy.js";
import type { SandboxOptions } from "../../sandbox/types.js";
import { type FileLimit, type HelperFileLimit, mayRead } from "./file-limit.js";
import { type ConfineHelper, type HelperSandbox, packageFiles } from "./helper-sandbox.js";
import type { DatabaseLocation } from "./location.js";
import type { Access } from "./protocol.js";

const TRIAL_TIMEOUT_MS = 10_000;

/**
 * Each engine checks its own paths. DuckDB's check is misled by `..` after a link to a folder, so its helper also runs in
 * the kernel's sandbox, which hides all else. Without that sandbox, the helper looks for such links.
 */
export class FolderSandbox implements HelperSandbox {
  readonly version = {};
  readonly poolKey = randomUUID();
  readonly limit: FileLimit;
  readonly #staging: TempFolder;
  #hasKernel = false;

  static async open(limit: FileLimit): Promise<FolderSandbox> {
    const sandbox = new FolderSandbox(limit, await tempFolder("staging"));
    sandbox.#hasKernel = forThisSystem({ linux: true, posix: false }) && (await sandbox.#canStartRuntime());
    return sandbox;
  }

  private constructor(limit: FileLimit, staging: TempFolder) {
    this.limit = limit;
    this.#staging = staging;
  }

  readonly stagingFolder = async (): Promise<TempFolder> => {
    const path = mkdtempSync(`${this.#staging.path}/rows-`);
    return { path, [Symbol.asyncDispose]: () => removeFolder(path) };
  };

  accessFor(_location: DatabaseLocation, wanted: Access): Access {
    return wanted;
  }

  limitFor(location: DatabaseLocation, access: Access): HelperFileLimit {
    // A writer is shown the whole folder of its database, into which a link could lead.
    const seesMore = access !== "read" && this.#outsidePath(location) !== undefined;
    const hasKernel = this.#usesKernel(location, access) && !seesMore;
    return { ...this.limit, staging: realPath(this.#staging.path), hasKernel };
  }

  pinnedFiles(location: DatabaseLocation, access: Access): string[] {
    const path = this.#outsidePath(location);
    return path !== undefined && access === "read" && this.#usesKernel(location, access) ? [path, `${path}.wal`] : [];
  }

  confine(location: DatabaseLocation, access: Access): ConfineHelper | undefined {
    if (!this.#usesKernel(location, access)) return undefined;
    const { path, givenPath } = location;
    // A file that no user named is hawser's own scratch database, which has its folder to itself.
    const scratch = path !== undefined && givenPath === undefined ? [dirname(path)] : [];
    const shared = access === "write" ? [...this.limit.folders, this.#staging.path] : [];
    const outside = this.#outsidePath(location);
    const forLogs = outside !== undefined && access !== "read" ? [dirname(outside)] : [];
    const files = this.pinnedFiles(location, access);
    return async (folder, program) => {
      const option = this.#option(program, [folder, ...scratch, ...shared, ...forLogs].map(realPath), files);
      return new SandboxHandle(checkedPolicy(option, folder, undefined), { ...process.env }, true);
    };
  }

  [Symbol.asyncDispose](): Promise<void> {
    return Promise.resolve(this.#staging[Symbol.asyncDispose]());
  }

  /** The path of a user's database, if it is outside the folders. */
  #outsidePath({ path, givenPath }: DatabaseLocation): string | undefined {
    return path !== undefined && givenPath !== undefined && !mayRead(this.limit, path) ? path : undefined;
  }

  /** The kernel cannot show a database in a hidden folder, nor let a writer have a folder such as the home folder. */
  #usesKernel(location: DatabaseLocation, access: Access): boolean {
    const path = this.#outsidePath(location);
    const isInTheWay = (hidden: string) =>
      path !== undefined && (isWithin(path, hidden) || (access !== "read" && isWithin(hidden, dirname(path))));
    return this.#hasKernel && location.engine === "duckdb" && !this.limit.hidden.some(isInTheWay);
  }

  #option(program: string, allowWrite: string[], files: string[] = []): SandboxOptions {
    const { folders, hidden } = this.limit;
    const tops = readdirSync("/", { withFileTypes: true })
      .filter((entry) => !entry.isSymbolicLink() && !KEPT_AT_TOP.test(entry.name))
      .map(({ name }) => `/${name}`);
    const needed = [program, ...packageFiles(), ...moduleFolders(), ...SYSTEM_FILES, this.#staging.path]
      .map(realPath)
      .filter(statusOf)
      .concat(files.filter((file) => statusOf(file)?.isFile()));
    const inFolders = hidden.filter((path) => folders.some((folder) => isWithin(path, folder)));
    const denyWrite = inFolders.filter((path) => !allowWrite.some((own) => isWithin(own, path)));
    return {
      extends: "read-only",
      filesystem: { denyRead: [...tops, ...inFolders], allowRead: [...folders, ...needed], allowWrite, denyWrite },
    };
  }

  async #canStartRuntime(): Promise<boolean> {
    try {
      const [program] = programCommand("sql-helper").argv;
      const cwd = realPath(this.#staging.path);
      const options = { cwd, sandbox: this.#option(program, []), timeoutMs: TRIAL_TIMEOUT_MS };
      const planned = plan([realPath(program), "--version"], options);
      await using trial = await new Execution(planned, { loadLeaseSupport: noLeaseSupport }).result;
      debug("tried the kernel's sandbox for SQL", { outcome: trial.outcome.kind, ok: trial.ok });
      return trial.ok;
    } catch (error) {
      debug("the kernel's sandbox cannot keep SQL to its folders", { error });
      return false;
    }
  }
}

/** Where the helper may find DuckDB. A link can be followed only if the folder that holds it can be seen. */
function moduleFolders(): string[] {
  const folders = packageRequire().resolve.paths("@duckdb/node-api") ?? [];
  return folders
    .filter((folder) => statusOf(`${folder}/@duckdb`))
    .flatMap((folder) => [
      statusOf(folder)?.isSymbolicLink() ? dirname(folder) : folder,
      realPath(`${folder}/@duckdb/node-api`).replace(/(?<=\/node_modules)\/.*/, ""),
    ]);
}
