// The ways in which a scan reads one folder.
import { lstatSync, readdirSync } from "node:fs";
import { errnoOf, ignoreErrno } from "../../core/errors.js";
import { type ByteString, parentFolders, pathIn, textOf } from "../../files/names.js";
import { entriesOf, mayHoldAny, type Stat, statOf, yieldSometimes } from "../../files/walk.js";
import { runtimeName } from "../../platform/runtime.js";
import { childPath, parentPath } from "../entry.js";
import { MAX_FILE_BYTES, SMALL_IGNORED } from "../limits.js";

const MAX_NAME_BYTES = 256;
const SHORTEST_PATH_LIMIT = 1024;
/** Another command may remove a folder during the scan. Its parent is then stale for the next scan. */
const ignoreRemoved = ignoreErrno("ENOENT", "ENOTDIR");

export async function statAll(project: string, folder: ByteString): Promise<Map<ByteString, Stat>> {
  const prefix = folder && `${folder}/`;
  const entries = (await entriesOf(project, prefix).catch(ignoreRemoved)) ?? [];
  return new Map(entries.map(([path, stat]) => [path.slice(prefix.length).replace(/\/$/, ""), stat]));
}

export async function statNames(
  project: string,
  folder: ByteString,
  names: ByteString[],
): Promise<Map<ByteString, Stat>> {
  const found = new Map<ByteString, Stat>();
  for (const name of new Set(names)) {
    await yieldSometimes();
    const stat = statOf(project, childPath(folder, name));
    if (stat) found.set(name, stat);
  }
  return found;
}

export function namesOf(project: string, folder: ByteString): ByteString[] {
  try {
    return readdirSync(pathIn(project, folder), "latin1");
  } catch (error) {
    return ignoreRemoved(error) ?? [];
  }
}

/** Deno puts U+FFFD in the place of bytes that are not UTF-8, and then finds no file of that name. */
export function garbledNames(project: string, folder: ByteString, found: ReadonlyMap<ByteString, Stat>): ByteString[] {
  if (runtimeName() !== "deno") return [];
  return namesOf(project, folder).filter((name) => textOf(name).includes("\uFFFD") && !found.has(name));
}

/** Whether a name in the folder could make a longer path than the system takes. */
export function isTooDeep(project: string, folder: ByteString): boolean {
  const longest = pathIn(project, `${folder}/${"./".repeat(MAX_NAME_BYTES / 2)}`);
  try {
    if (longest.length >= SHORTEST_PATH_LIMIT) lstatSync(longest);
    return false;
  } catch (error) {
    return errnoOf(error) === "ENAMETOOLONG";
  }
}

export async function isLarge(project: string, folder: ByteString): Promise<boolean> {
  const left = { ...SMALL_IGNORED };
  const passesLimit = ({ kind, size }: Stat) => {
    // A file that is too large is left out alone, and does not take the small files beside it along.
    left.bytes -= kind === "file" && size <= MAX_FILE_BYTES ? size : 0;
    return --left.entries < 0 || left.bytes < 0;
  };
  return (
    (await mayHoldAny(project, `${folder}/`, passesLimit).catch(ignoreErrno("ENOENT", "ENOTDIR", "ENAMETOOLONG"))) ??
    true
  );
}

/** The names to look for in the folders that are not listed. */
export class WantedNames {
  readonly #byFolder = new Map<ByteString, Set<ByteString>>();

  constructor(paths: readonly ByteString[]) {
    this.add(paths);
  }

  add(paths: readonly ByteString[]): void {
    for (const path of paths.flatMap((file) => (file ? [...parentFolders(file), file] : []))) {
      const names = this.#byFolder.get(parentPath(path)) ?? new Set();
      this.#byFolder.set(parentPath(path), names.add(path.slice(path.lastIndexOf("/") + 1)));
    }
  }

  in(folder: ByteString): Iterable<ByteString> {
    return this.#byFolder.get(folder) ?? [];
  }
}
