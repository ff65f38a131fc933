// Keeps DuckDB to the folders of a limit, with its own settings.
import { type Dirent, readdirSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Connection } from "@duckdb/node-bindings";
import { errnoOf, type HawserError } from "../../../core/errors.js";
import { isWithin, realPath } from "../../../sandbox/paths.js";
import { literal } from "../../quote.js";
import { type HelperFileLimit, mayRead, refusalOf, refusedFileError } from "../file-limit.js";
import { GUARDED_SETTINGS } from "./builtins.js";
import type { Classification } from "./classification.js";
import { queryRows } from "./results.js";

const MAX_ENTRIES = 200_000;
/** The search for links is repeated before each statement, but takes no more than this share of the time. */
const SEARCH_SHARE = 1 / 10;
const REFUSED_PATH =
  /^Permission Error: Cannot access (?:file|directory) "(.*)" - file system operations are disabled/s;
const LOCKED_SETTING = /Cannot change configuration option "+(\w+)"/;
const SETTING_NAMES = "select name from system.main.duckdb_settings()";
/** DuckDB lists no deprecated setting, but its errors advise this one. */
const UNLISTED_SETTINGS = ["lambda_syntax"];
const REMOTE = /^(?!file:)[a-z][a-z\d]*:\/\//i;

export class FolderGuard {
  readonly #limit: HelperFileLimit;
  /** Why this instance was given no folder, if it was given none. */
  readonly #closedBy: string | undefined;
  #hazard: string | undefined;
  #searchAgainAt = 0;

  constructor(limit: HelperFileLimit) {
    this.#limit = limit;
    this.#closedBy = this.#findHazard();
  }

  /** Sets the limit, and locks the settings that could lift it. */
  async lock(connection: Connection, helperFolder: string): Promise<void> {
    const settings = (await queryRows(connection, SETTING_NAMES)).map(([name = ""]) => name);
    const { folders, hidden, staging, hasKernel } = this.#limit;
    const allowed = { directories: [realPath(helperFolder), staging], paths: [] as string[] };
    // DuckDB has no list of refusals, so a folder with a hidden path is allowed name by name.
    function allow(folder: string): void {
      if (hasKernel || !hidden.some((path) => isWithin(path, folder))) return void allowed.directories.push(folder);
      for (const entry of entriesOf(folder) ?? []) {
        const path = join(folder, entry.name);
        if (hidden.includes(path)) continue;
        if (entry.isDirectory()) allow(path);
        else if (entry.isFile()) allowed.paths.push(path);
      }
    }
    if (this.#closedBy === undefined) folders.forEach(allow);
    const list = (items: string[]) => `[${items.map((item) => literal(item)).join(", ")}]`;
    const free = [...settings, ...UNLISTED_SETTINGS].filter(
      (name) => name === "search_path" || !GUARDED_SETTINGS.test(name),
    );
    const sql = `set allow_persistent_secrets = false; set allowed_directories = ${list(allowed.directories)};
      set allowed_paths = ${list(allowed.paths)}; set enable_external_access = false;
      set allowed_configs = ${list(free)}; set lock_configuration = true`;
    await queryRows(connection, sql);
  }

  /** Throws if the statement could get around DuckDB's own check. */
  check({ followUps, missing }: Classification): void {
    for (const followUp of followUps) {
      if (followUp.is !== "hidden state" || followUp.key === `${missing}()`) continue;
      const { key } = followUp;
      // A function such as enable_logging() changes settings in spite of the lock.
      if (key.endsWith("()") || (key !== "search_path" && followUp.label === "settings" && GUARDED_SETTINGS.test(key)))
        throw this.#settingError(key);
    }
    const hazard = this.#closedBy === undefined ? this.#findHazard() : undefined;
    if (hazard) throw refusedFileError(`The statement did not run. ${hazard}`);
  }

  /** Whether the helper's own code may read a file that a statement names. */
  allows(file: string): boolean {
    try {
      return this.#closedBy === undefined && mayRead(this.#limit, realpathSync.native(file));
    } catch {
      return false;
    }
  }

  /** Replaces DuckDB's words for a refusal, which name no remedy. */
  explain(error: HawserError): HawserError {
    const setting = LOCKED_SETTING.exec(error.message)?.[1];
    if (setting) return this.#settingError(setting);
    const given = REFUSED_PATH.exec(error.message)?.[1];
    if (given === undefined) return error;
    const { option } = this.#limit;
    if (REMOTE.test(given))
      return refusedFileError(
        `SQL has no network here, so it cannot use ${given}. It reads only the working directory and the folders of ${option}.`,
      );
    const path = realPath(resolve(given.replace(/^file:(\/\/(localhost)?)?/, "").replace(/^~(?=\/)/, homedir)));
    if (!mayRead(this.#limit, path)) return refusedFileError(refusalOf(this.#limit, path), path);
    if (this.#closedBy === undefined && this.#limit.folders.includes(path))
      return refusedFileError(`DuckDB cannot use ${path} itself. Name a file or a folder inside it.`, path);
    const beside = `Its folder also holds hawser's config or state, or credentials, so DuckDB can use only the files that were there when it opened, each by its full name. The operator can name another folder with ${option}.`;
    return refusedFileError(`DuckDB cannot use ${path}. ${this.#closedBy ?? beside}`, path);
  }

  #settingError(name: string): HawserError {
    const { option } = this.#limit;
    return refusedFileError(
      `${name} is locked, so that nothing can lift the limit on SQL's files. Only the operator can add a folder, with ${option}.`,
    );
  }

  #findHazard(): string | undefined {
    const startedAt = performance.now();
    if (this.#limit.hasKernel || startedAt < this.#searchAgainAt) return this.#hazard;
    const found = findFolderLink(this.#limit);
    this.#searchAgainAt = startedAt + (performance.now() - startedAt) / SEARCH_SHARE;
    this.#hazard =
      found &&
      `${found}, and the kernel's sandbox cannot keep this database from following a link out, so it uses no file. The operator can remove that, or name only folders of data, as the working directory and with ${this.#limit.option}.`;
    return this.#hazard;
  }
}

/**
 * DuckDB drops `link/..` from a path before it checks the path, but the kernel goes to the parent of the link's target.
 * DuckDB's patterns also list the names behind a link. Neither matters for a link to a folder beside it.
 */
function findFolderLink(limit: HelperFileLimit): string | undefined {
  const waiting = [...limit.folders];
  let count = 0;
  for (let folder = waiting.pop(); folder !== undefined; folder = waiting.pop()) {
    const entries = entriesOf(folder);
    if (!entries) return `${folder} cannot be searched for links`;
    count += entries.length;
    if (count > MAX_ENTRIES) return `The folders have more than ${MAX_ENTRIES} files to search for links`;
    for (const entry of entries) {
      if (entry.isFile()) continue;
      const path = join(folder, entry.name);
      if (entry.isDirectory()) waiting.push(path);
      else if (entry.isSymbolicLink() && isFolder(path)) {
        const target = realPath(path);
        if (dirname(target) !== folder || !mayRead(limit, target)) return `${path} is a link to another folder`;
      }
    }
  }
  return undefined;
}

/** Returns `undefined` for a folder that can be entered but not listed. */
function entriesOf(folder: string): Dirent[] | undefined {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch (error) {
    return errnoOf(error) === "ENOENT" || !isFolder(`${folder}/.`) ? [] : undefined;
  }
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
