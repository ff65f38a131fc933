// Limits on what a caller supplies, where a larger input would hold up a server. docs/reference/input-limits.md lists them.
import { HawserError } from "./errors.js";

/** Linux accepts no longer path. */
export const MAX_PATH_CHARACTERS = 4096;
export const MAX_PATTERN_CHARACTERS = 32_768;
/** The echo of one write to a terminal is worked out all at once. */
export const MAX_TYPED_CHARACTERS = 1024 * 1024;
/** Each name in a path costs a system call when the path's links are resolved. */
const MAX_NAMES_IN_PATHS = 10_000;

/** `unit` is a plural, such as "characters". */
export function checkSize(name: string, size: number, max: number, unit: string): void {
  if (size > max) throw new HawserError("INVALID_OPTION", `${name} has ${size} ${unit}, and the limit is ${max}.`);
}

export function checkPaths(name: string, paths: readonly string[]): void {
  let names = 0;
  for (const path of paths) {
    checkSize(`A path in ${name}`, path.length, MAX_PATH_CHARACTERS, "characters");
    names += path.split("/").length;
  }
  checkSize(name, names, MAX_NAMES_IN_PATHS, "names of files and folders in all of its paths");
}
