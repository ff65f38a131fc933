import { existsSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { type ErrorDetails, errnoOf, HawserError, messageOf } from "../../core/errors.js";
import type { DatabaseTarget } from "../target.js";
import type { EngineName } from "./protocol.js";

export interface DatabaseLocation {
  engine: EngineName;
  /** An absolute path with no symbolic links, which an engine can only take for a file. It is `undefined` in memory. */
  path: string | undefined;
  /** The absolute path as the user gave it, whose symbolic links may later lead elsewhere. */
  givenPath?: string | undefined;
  /** The NAME of DuckDB's `:memory:NAME`, which all connections in this process share. */
  memoryName?: string | undefined;
}

const MAX_LINKS = 40;
const LOCAL = /^(duckdb|sqlite)3?:(?:\/\/)?(.*)$/is;
const DATA_FILE = /\.(csv|tsv|parquet|json|jsonl|ndjson|xlsx|avro)(\.gz|\.zst)?$/i;
const IN_MEMORY = /^(?:(?:file:|\/)?:memory:([^?]*)(?:\?.*)?|file:.*[?&](?:mode=memory|vfs=memdb)(?:&.*)?|file:|)$/i;

/** Returns `undefined` for a server's URL. */
export function locationOf({ url, named }: DatabaseTarget): DatabaseLocation | undefined {
  const [, scheme, rest] = LOCAL.exec(url.trim()) ?? [];
  if (scheme === undefined || rest === undefined) return undefined;
  const engine = scheme.toLowerCase() as EngineName;
  const memory = IN_MEMORY.exec(rest);
  if (memory) return { engine, path: undefined, memoryName: (engine === "duckdb" && memory[1]) || undefined };
  const from = named ? dirname(named.config) : ".";
  const path = resolve(from, rest.replace(/^file:(\/\/)?/, "").replace(/^~(?=\/)/, homedir));
  if (/\?\w+=/.test(basename(path)) && !existsSync(path)) {
    const message = `A ${engine}: URL is a path, and takes no parameters. To allow writes: --write, or write: true.`;
    throw new HawserError("INVALID_OPTION", message);
  }
  // DuckDB would open a data file as an in-memory database, and silently lose whatever was written to it.
  if (engine === "duckdb" && DATA_FILE.test(realPath(path))) {
    const message = `${path} is a data file, not a database. Name it in the query: select * from '${basename(path)}'`;
    throw new HawserError("INVALID_OPTION", message);
  }
  return { engine, path: realPath(path), givenPath: path };
}

/** Returns the location that the user's path leads to now, if that has changed. */
export function movedLocation(location: DatabaseLocation): DatabaseLocation | undefined {
  const path = location.givenPath === undefined ? location.path : realPath(location.givenPath);
  return path === location.path ? undefined : { ...location, path };
}

export function labelOf({ engine, path, memoryName = "" }: DatabaseLocation): string {
  return `${engine}:${path ?? `:memory:${memoryName}`}`;
}

/** The check never opens the file, because closing any descriptor of a file drops this process's locks on it. */
export function checkFile(path: string, mayCreate: boolean): void {
  let problem = `${path} is not a file. Give the path of a database file.`;
  const details: ErrorDetails = { path };
  try {
    if (statSync(path).isFile()) return;
  } catch (error) {
    details.cause = error;
    if (errnoOf(error) !== "ENOENT") problem = `The database ${path} cannot be reached: ${messageOf(error)}.`;
    else if (!existsSync(dirname(path))) problem = `There is no database ${path}, and no folder ${dirname(path)}.`;
    else if (mayCreate) return;
    else problem = `There is no database ${path}. Check the path. To make a new one: --write, or write: true.`;
  }
  throw new HawserError("DATABASE_NOT_FOUND", problem, details);
}

/** Resolves symbolic links, even those that lead to a missing file. */
function realPath(path: string, linksLeft = MAX_LINKS): string {
  try {
    return realpathSync.native(path);
  } catch {
    if (!existsSync(dirname(path))) return path;
  }
  const folder = realFolderOf(path);
  try {
    return linksLeft > 0 ? realPath(resolve(folder, readlinkSync(path)), linksLeft - 1) : path;
  } catch {
    return join(folder, basename(path));
  }
}

/** Bun's `realpath` needs a descriptor, so it can fail even for a folder that exists. */
function realFolderOf(path: string): string {
  try {
    return realpathSync.native(dirname(path));
  } catch (cause) {
    const message = `The database ${path} cannot be reached: ${messageOf(cause)}.`;
    throw new HawserError("DATABASE_NOT_FOUND", message, { path, cause });
  }
}
