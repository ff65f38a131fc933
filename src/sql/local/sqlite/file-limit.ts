// Keeps SQLite to the folders of a limit. It opens another file only by ATTACH, which VACUUM INTO also runs.
import { realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { HawserError } from "../../../core/errors.js";
import { realPath, statusOf, stepsTo } from "../../../sandbox/paths.js";
import { type FileLimit, mayRead, mayWrite, refusalOf, refusedFileError } from "../file-limit.js";

const URI = /^file:(?:\/\/(?:localhost)?(?=\/))?([^?#]*)(?:\?([^#]*))?/;
/** Any other parameter, such as `vfs` or `modeof`, could change which file is opened. */
const PLAIN_PARAMETERS = /^((mode=(ro|rw|rwc|memory)|immutable=[01]|cache=(shared|private))(&|$))*$/;

/** Returns the error for a name that may not be attached. The authorizer gives no `name` for an expression. */
export function attachRefusal(limit: FileLimit, name: string | null, writes: boolean): HawserError | undefined {
  const file = name === null ? undefined : fileOf(name);
  if (file === undefined) {
    const message = `SQL is kept to the working directory and the folders of ${limit.option}, so ATTACH takes only a plain path in quotes.`;
    return refusedFileError(message);
  }
  if (file === "" || file === ":memory:") return undefined;
  const { path, isExact } = targetOf(file);
  if (!(writes ? mayWrite : mayRead)(limit, path)) return refusedFileError(refusalOf(limit, path), path);
  return isExact ? undefined : refusedFileError(`${file} is in a missing folder, or is a link to nothing.`, path);
}

function fileOf(name: string): string | undefined {
  const [, encoded, query = ""] = URI.exec(name) ?? [];
  if (encoded === undefined) return name;
  if (!PLAIN_PARAMETERS.test(query) || encoded.includes("%00")) return undefined;
  if (query === "mode=memory") return "";
  try {
    return decodeURIComponent(encoded);
  } catch {
    return undefined;
  }
}

/** `resolve` would drop `link/..`, so the system resolves the folder. A path that it cannot resolve is not exact. */
function targetOf(file: string): { path: string; isExact: boolean } {
  try {
    const path = join(realpathSync.native(dirname(file)), basename(file));
    return { path: statusOf(path) ? realpathSync.native(path) : path, isExact: true };
  } catch {
    return { path: realPath(stepsTo(resolve(file)).pop() as string), isExact: false };
  }
}
