import { resolve } from "node:path";
import { debug } from "../../../core/debug.js";
import type { Warning } from "../../../core/errors.js";
import { bestEffort } from "../../../core/settle.js";
import { DIALECTS, tokens } from "../../lex.js";
import type { FileReplacement, HelperSetup, HelperTask } from "../protocol.js";
import type { Engine } from "./engine.js";
import { clearStaleLogs } from "./stale-logs.js";
import { isSameFile, statOf, WatchedFile } from "./watched-file.js";

/**
 * After this error, the helper must exit without closing its database. On closing, an engine would write its cache into
 * a file other than the one that it read, and would remove the new file's log.
 */
export class FileReplacedError extends Error {
  readonly replacement: FileReplacement;

  constructor(replacement: FileReplacement) {
    super(replacement.what);
    this.replacement = replacement;
  }
}

/** The files that an engine has open: the database, and those attached to it. */
export class WatchedFiles {
  /** The next task takes these warnings. */
  readonly warnings: Warning[] = [];
  readonly #setup: HelperSetup;
  readonly #engine: Engine;
  readonly #files = new Map<string, WatchedFile>();
  #hadAttached = false;

  constructor(setup: HelperSetup, engine: Engine) {
    this.#setup = setup;
    this.#engine = engine;
  }

  get any(): boolean {
    return this.#files.size > 0;
  }

  holds(path: string): boolean {
    return this.#files.has(path);
  }

  /** Throws `FileReplacedError` unless each path still names the file that the engine has. */
  check(): void {
    for (const file of this.#files.values()) {
      const change = file.detectChange();
      if (change === "redated" && file.hasLog) this.warnings.push(redatedWarning(file.path));
      if (change === "touched" || change === "redated") this.#engine.dropCache?.();
      else if (change !== "none") throw this.#abandon(file, change === "overwritten");
    }
  }

  /** Opens the engine's database. The file is watched first, so that a swap during the opening is noticed. */
  async open(): Promise<void> {
    const { path } = this.#setup;
    if (path === undefined || this.#files.has(path)) return this.#engine.open();
    this.#watch(path, []);
    try {
      await this.#engine.open();
    } catch (error) {
      await this.release();
      throw error;
    }
    this.#watch(path, []);
    this.record();
    this.check();
  }

  /** Call it when the engine may have written, attached or detached a file. `task` has the user's name for a new file. */
  record(task?: HelperTask): void {
    const attached = this.#engine.attachedFiles();
    this.#hadAttached ||= attached.length > 0;
    for (const [path, file] of this.#files) {
      if (path === this.#setup.path || attached.includes(path)) file.record();
      else if (this.#files.delete(path)) file.close();
    }
    for (const path of attached) if (!this.#files.has(path)) this.#watch(path, task ? this.#namesIn(task, path) : []);
  }

  /** Writes the database's log into its file. If that fails, the writes are still safe in the log. */
  async checkpointLog(): Promise<void> {
    const file = this.#files.get(this.#setup.path ?? "");
    if (!file?.hasLog) return;
    await bestEffort("checkpoint a database's log", this.#engine.checkpointLog());
    file.record();
    this.checkAfterWrite();
  }

  /** Throws `FileReplacedError` if a file was swapped while a statement wrote. */
  checkAfterWrite(): void {
    for (const file of this.#files.values()) if (file.isReplaced) throw this.#abandon(file, false);
  }

  async release(isExiting = false): Promise<void> {
    const hasLogs = [...this.#files.values()].some(({ logs }) => [...logs.values()].some(Boolean));
    // A file that was detached, or whose session has closed, is no longer watched, and may have a log.
    await this.#engine.release(isExiting && !hasLogs && !this.#hadAttached);
    for (const file of this.#files.values()) file.close();
    this.#files.clear();
  }

  #watch(path: string, aliases: string[]): void {
    if (this.#files.has(path)) return;
    try {
      if (!statOf(path)?.isFile()) return;
      const writers = this.#engine.otherWriters?.(path);
      this.#files.set(path, new WatchedFile(path, aliases, this.#engine.logSuffixes, writers));
    } catch {
      // The engine cannot read the file either, and will report that itself.
    }
  }

  /** Finds the strings in an ATTACH that lead to the file. The engines keep only the path with its links resolved. */
  #namesIn({ sql, params, cwd }: HelperTask, path: string): string[] {
    const quoted = [...tokens(sql, DIALECTS[this.#setup.engine])].filter(({ kind }) => kind === "quoted");
    const texts = [...quoted.map(({ text }) => text.slice(1, -1).replaceAll("''", "'")), ...params];
    return texts
      .filter((text) => typeof text === "string")
      .flatMap((text) => [text, text.replace(/^(?:file|duckdb):([^?]*).*/s, "$1")])
      .map((text) => resolve(cwd, text))
      .filter((name) => isSameFile(statOf(name), statOf(path)));
  }

  #abandon(cause: WatchedFile, overwritten: boolean): FileReplacedError {
    const warnings = [...this.#files.values()].flatMap((file) => {
      const isOverwritten = file === cause ? overwritten : file.detectChange() === "overwritten";
      return isOverwritten || file.isReplaced ? clearStaleLogs(file, isOverwritten) : [];
    });
    const how = overwritten ? "overwritten" : statOf(cause.path) ? "replaced" : "moved or deleted";
    debug("a database file changed under its engine", { path: cause.path, how });
    return new FileReplacedError({ what: `The database ${cause.path} was ${how}`, warnings });
  }
}

function redatedWarning(path: string): Warning {
  const message = `The modification time of ${path} has changed but its content has not, so the writes in its log still apply. If you meant to undo them with a copy of the file, close the database and copy it again.`;
  return { code: "FILE_REPLACED", message };
}
