import { isAbsolute, posix, relative } from "node:path";
import { HawserError } from "../../core/errors.js";
import { parentFolders, textOf } from "../../files/names.js";
import { realPath } from "../../sandbox/paths.js";
import type { Difference } from "../store/record.js";

/** Returns the differences at or below `paths`, and those of the folders that have to exist again to hold them. */
export function selectPaths(
  project: string,
  differences: Difference[],
  paths: readonly string[] | undefined,
): Difference[] {
  if (paths === undefined) return differences;
  const wanted = new Map(paths.map((path) => [withinProject(project, path), path]));
  const unmatched = new Set(wanted.keys());
  const chosen = differences.filter(({ path, movedTo }) => {
    const names = [path, ...(movedTo ? [movedTo] : [])].map(textOf);
    const matches = names.flatMap((name) => ["", ...parentFolders(name), name]).filter((name) => wanted.has(name));
    for (const name of matches) unmatched.delete(name);
    return matches.length > 0;
  });
  for (const path of unmatched) {
    const message = `The command changed nothing at ${JSON.stringify(wanted.get(path))} in ${project}, so nothing was restored.`;
    throw new HawserError("INVALID_OPTION", message);
  }
  const needed = new Set(chosen.flatMap(({ path, before }) => (before ? ["", ...parentFolders(path)] : [])));
  const isChosen = new Set(chosen);
  const isBlocking = ({ path, after }: Difference) => needed.has(path) && (after?.kind !== "folder" || !!after.leftOut);
  return differences.filter((difference) => isChosen.has(difference) || isBlocking(difference));
}

function withinProject(project: string, path: string): string {
  // The project may be reached through a link, but the path's last name must not be followed.
  const real = () =>
    realPath(path) === project ? project : posix.join(realPath(posix.dirname(path)), posix.basename(path));
  const inside = isAbsolute(path) && !path.startsWith(`${project}/`) ? real() : posix.resolve(project, path);
  return relative(project, inside);
}
