import { type ErrorCode, type ErrorDetails, HawserError } from "../../core/errors.js";
import { type ByteString, countedList, textOf } from "../../files/names.js";

export const MAX_NAMED_FILES = 20;

export function notLanded(code: ErrorCode, problem: string, details?: ErrorDetails): HawserError {
  return new HawserError(code, `Nothing was landed, because ${problem}`, details);
}

export function namedFiles(paths: readonly ByteString[]): string {
  return countedList(paths.length === 1 ? "file" : "files", paths, MAX_NAMED_FILES);
}

export function collision(checkout: string, paths: readonly ByteString[]): HawserError {
  const problem = `it would overwrite uncommitted or ignored work in ${checkout}, in ${namedFiles(paths)}. Commit, stash or move that work, and land again.`;
  return notLanded("WOULD_LOSE_WORK", problem, { path: checkout, paths: paths.map(textOf) });
}
