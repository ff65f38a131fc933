// Decides where an export goes, and in which format.
import { closeSync, constants, lstatSync, openSync, readSync, type Stats } from "node:fs";
import { extname, resolve } from "node:path";
import { HawserError } from "../../core/errors.js";
import { realPath } from "../../sandbox/paths.js";
import type { ExportFormat } from "./types.js";

const FORMATS = new Map<string, ExportFormat>([
  [".csv", "csv"],
  [".tsv", "tsv"],
  [".jsonl", "jsonl"],
  [".ndjson", "jsonl"],
  [".json", "json"],
  [".parquet", "parquet"],
]);
const DATABASE_HEADER = /^(SQLite format 3\0|.{8}DUCK)/s;
const HEADER_BYTES = 16;

export interface Destination {
  /** An absolute path with no link in it. */
  path: string;
  format: ExportFormat;
}

export function destinationOf(given: string, cwd: string): Destination {
  const format = given.endsWith("/") ? undefined : formatOf(given);
  if (!format) {
    const message = `Cannot tell a format from the name ${JSON.stringify(given)}. End it with one of ${[...FORMATS.keys()].join(", ")}.`;
    throw new HawserError("INVALID_OPTION", message);
  }
  const path = realPath(resolve(cwd, given));
  if (formatOf(path) !== format) throw refusal(given, `it is a link to another kind of file, ${path}`);
  return { path, format };
}

/** Throws unless the name is free, or may be replaced. `reached` leads to `path`. Returns the file that is there. */
export function checkReplaceable(path: string, reached: Buffer, overwrite: boolean): Stats | undefined {
  const status = lstatSync(reached, { throwIfNoEntry: false });
  if (!status) return undefined;
  if (!status.isFile()) throw refusal(path, "it exists, and is not a regular file");
  if (!overwrite) throw existsError(path);
  if (isDatabase(reached)) throw refusal(path, "it is a database");
  return status;
}

export function existsError(path: string): HawserError {
  const message = `${path} already exists, so nothing was saved. Use another name. To replace it: --overwrite, or overwrite: true.`;
  return new HawserError("FILE_EXISTS", message, { path });
}

export function refusal(path: string, reason: string): HawserError {
  return new HawserError("INVALID_OPTION", `Cannot export to ${path}: ${reason}. Use another name.`, { path });
}

function formatOf(path: string): ExportFormat | undefined {
  return FORMATS.get(extname(path).toLowerCase());
}

/** The header also shows a database that the query has attached, whatever its name. */
function isDatabase(path: Buffer): boolean {
  const descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  try {
    const header = Buffer.alloc(HEADER_BYTES);
    return DATABASE_HEADER.test(header.toString("latin1", 0, readSync(descriptor, header)));
  } finally {
    closeSync(descriptor);
  }
}
