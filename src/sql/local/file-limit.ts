// The folders to which a local engine is kept, and the words for a path that is refused. The owner and the helper share it.
import { HawserError } from "../../core/errors.js";
import { PROTECTED_NAMES } from "../../sandbox/defaults.js";
import { isWithin } from "../../sandbox/paths.js";

/** Every path is absolute, and has no symbolic link in it. */
export interface FileLimit {
  folders: readonly string[];
  /** Paths that stay closed even inside `folders`. */
  hidden: readonly string[];
  /** The flag or option that adds a folder. */
  option: string;
}

export interface HelperFileLimit extends FileLimit {
  /** hawser's own folder for the rows that a helper is to load. */
  staging: string;
  /** Whether the kernel keeps the helper to the folders. If not, the helper must watch for links itself. */
  hasKernel: boolean;
}

export function mayRead({ folders, hidden }: FileLimit, path: string): boolean {
  const holdsPath = (folder: string) => isWithin(path, folder);
  return folders.some(holdsPath) && !hidden.some(holdsPath);
}

/** An allowed folder may itself be below a protected name, as a worktree under .claude is. */
export function mayWrite(limit: FileLimit, path: string): boolean {
  const isPlainBelow = (folder: string) => isWithin(path, folder) && !protectedNameIn(path.slice(folder.length));
  return mayRead(limit, path) && limit.folders.some(isPlainBelow);
}

/** Says why the real path `path` is refused, and how the operator can allow it. */
export function refusalOf(limit: FileLimit, path: string): string {
  const { folders, hidden, option } = limit;
  if (hidden.some((closed) => isWithin(path, closed)))
    return `${path} is part of hawser's config or state, or holds credentials. SQL can never use it, even with ${option}.`;
  if (mayRead(limit, path))
    return `Other programs obey what is in ${protectedNameIn(path)}, so SQL never writes ${path}, even with ${option}. Use another path.`;
  return `${path} is outside the folders that SQL may use: ${folders.join(", ")}. Only the operator can add a folder, with ${option}.`;
}

export function refusedFileError(message: string, path?: string): HawserError {
  return new HawserError("QUERY_FAILED", message, { serverCode: "Permission", path });
}

/** Some file systems ignore letter case. */
function protectedNameIn(path: string): string | undefined {
  const names = path.toLowerCase().split("/");
  return names.findLast((name) => name === ".git" || PROTECTED_NAMES.includes(name));
}
