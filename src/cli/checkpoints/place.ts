// Works out which project, which checkpoint and which paths the user means.
import { realpathSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { projectOf } from "../../checkpoints/project.js";
import { readJson } from "../../checkpoints/store/files.js";
import { followLink } from "../../checkpoints/store/ids.js";
import type { Beginning } from "../../checkpoints/store/record.js";
import { RunningCheckpoint } from "../../checkpoints/store/running.js";
import { Store, storesFolder } from "../../checkpoints/store/store.js";
import { ignoreErrno } from "../../core/errors.js";
import { jobIdOf } from "../../core/identity.js";
import { stateFolder } from "../../core/state.js";
import { isWithin, realPath, statusOf } from "../../sandbox/paths.js";
import { type ParsedFlags, refuseEmpty, usageError } from "../flags.js";

export const CWD_FLAG = { value: "DIR", help: "act as if hawser was started in this directory" } as const;

type PlaceArguments = ParsedFlags<{ cwd: typeof CWD_FLAG; path: { value: string; multiple: true } }>;

export class Place {
  readonly id: string | undefined;
  /** The path of hawser's own directory, if that directory has been deleted. */
  readonly deletedFolder: string | undefined;
  readonly #folder: string | undefined;
  readonly #paths: string[];

  constructor(name: string, { values, operands, rest = [] }: PlaceArguments) {
    const [id, extra] = operands.slice(0, operands.length - rest.length);
    if (extra !== undefined)
      throw usageError(`hawser ${name} takes one id, and paths follow --. Write: hawser ${name} [ID] -- PATH…`);
    refuseEmpty(values, "cwd");
    this.id = id;
    this.#paths = [...(values.path ?? []), ...rest];
    if (this.#paths.includes("")) throw usageError("A path is empty. Name a file or a folder, or remove it.");

    let own = ownFolder();
    if (own === undefined) {
      const { PWD = "" } = process.env;
      own = this.deletedFolder = isAbsolute(PWD) ? PWD : undefined;
      // No program can be started from a deleted directory.
      process.chdir("/");
    }
    const { cwd = "." } = values;
    this.#folder = own !== undefined || isAbsolute(cwd) ? realPath(resolve(own ?? "/", cwd)) : undefined;
  }

  /** The store of the project here. A project that has lost its `.git`, or never had one, is found by its records. */
  findStore(): Store {
    const folder = this.#folder;
    if (folder === undefined)
      throw usageError("The current directory has been deleted. Give the project's whole path with --cwd.");
    const home = stateFolder();
    const own = new Store(home, projectOf(folder) ?? folder);
    if (hasHistory(own)) return own;
    for (let top = folder; ; top = dirname(top)) {
      const store = new Store(home, top);
      if (hasHistory(store)) return store;
      if (top === "/" || statusOf(join(top, ".git"))) return own;
    }
  }

  /** Returns `id`, or if that is the id of a job of this project, the id of the job's checkpoint. */
  checkpointOf(id: string): string {
    if (this.#folder === undefined) return id;
    if (followLink(storesFolder(stateFolder()), id)) return id;
    const store = this.findStore();
    const isOfJob = (one: Beginning | undefined) => one?.marker !== undefined && jobIdOf(one.marker) === id;
    const running = RunningCheckpoint.all(store).find(({ beginning }) => isOfJob(beginning));
    if (running) return running.id;
    for (const name of store.newestFirst()) if (name.id === id || isOfJob(readJson(name.path))) return name.id;
    return id;
  }

  /** The paths that the user typed, made absolute. Outside the project, a relative path starts at the project's top. */
  pathsIn({ project }: Store): string[] | undefined {
    if (this.#paths.length === 0) return undefined;
    const folder = this.#folder ?? project;
    return this.#paths.map((path) => {
      const typed = resolve(folder, path);
      return isWithin(folder, project) || isWithin(typed, project) ? typed : resolve(project, path);
    });
  }

  isTopOf({ project }: Store): boolean {
    return this.#folder === project;
  }
}

function ownFolder(): string | undefined {
  try {
    return realpathSync.native(".");
  } catch (error) {
    return ignoreErrno("ENOENT")(error);
  }
}

function hasHistory(store: Store): boolean {
  return store.hasRecords || RunningCheckpoint.all(store).length > 0;
}
