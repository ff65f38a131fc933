// How the store reads and writes its own files. The calls are synchronous, because most commands make only a few.
import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { ignoreErrno } from "../../core/errors.js";

export const PRIVATE_FILE = 0o600;

/** The file appears whole or not at all. Only the holder of the turn writes, so one name serves for the draft. */
export function writeWhole(path: string, data: string | Uint8Array): void {
  const draft = `${path}.new`;
  try {
    writeFileSync(draft, data, { mode: PRIVATE_FILE });
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}

export function unlessMissing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    return ignoreErrno("ENOENT", "ENOTDIR")(error);
  }
}

export const namesIn = (folder: string): string[] => unlessMissing(() => readdirSync(folder).sort()) ?? [];

/** Returns `undefined` for a file that is missing, or that a power cut has left unfinished. */
export function readJson<T>(path: string): T | undefined {
  try {
    return unlessMissing(() => JSON.parse(readFileSync(path, "utf8")) as T);
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}
