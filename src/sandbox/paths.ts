// Paths as the kernel sees them. A rule must name a path with no link in it.
import { lstatSync, readFileSync, readlinkSync, realpathSync, type Stats, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";

const MAX_SETTINGS_BYTES = 1024 * 1024;
const MAX_LINKS = 40;

export function isWithin(path: string, folder: string): boolean {
  // A policy compares each of its paths with all the others, so the cheapest test comes first.
  return (path.length === folder.length || path[folder.length] === "/" || folder === "/") && path.startsWith(folder);
}

/** Returns `undefined` for a path that is missing or out of reach. It does not follow a link at the end. */
export function statusOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** Resolves the links in the part of `path` that exists. */
export function realPath(path: string): string {
  if (statusOf(path)) {
    try {
      return realpathSync.native(path);
    } catch {
      // The path ends in a link that leads nowhere.
    }
  }
  return path === "/" ? path : join(realPath(dirname(path)), basename(path));
}

/** Lists each link on the way to `path`, and then the path with no link in it. A file on the way that is no folder ends the list. */
export function stepsTo(path: string, linksLeft = MAX_LINKS): string[] {
  if (path === "/") return [path];
  const links = stepsTo(dirname(path), linksLeft);
  const folder = links.pop() as string;
  if (statusOf(folder)?.isDirectory() === false) return [...links, folder];
  const file = join(folder, basename(path));
  if (!statusOf(file)?.isSymbolicLink() || linksLeft === 0) return [...links, file];
  return [...links, file, ...stepsTo(resolve(folder, readlinkSync(file)), linksLeft - 1)];
}

/** Returns "" for anything but a small regular file. A named pipe that a command left would block the read. */
export function readSettings(path: string): string {
  try {
    const status = statSync(path, { throwIfNoEntry: false });
    return status?.isFile() && status.size <= MAX_SETTINGS_BYTES ? readFileSync(path, "utf8") : "";
  } catch {
    return "";
  }
}
