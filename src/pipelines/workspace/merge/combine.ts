import { HawserError } from "../../../core/errors.js";
import { type ByteString, parentFolders, textOf } from "../../../files/names.js";
import { type Changes, isDeletion } from "../../../git/trees.js";

/** A value that belongs to one step of a group, with the name of that step. */
export interface OfStep<T> {
  name: string;
  value: T;
}

export function conflict(one: string | undefined, other: string | undefined, subject: string): HawserError {
  const message = `The parallel steps ${one} and ${other} made different changes to ${subject}. Run them one after the other.`;
  return new HawserError("MERGE_CONFLICT", message);
}

/** Combines the steps' changes path by path. In the message of a conflict, `where` follows the path. */
export function combine(steps: readonly OfStep<Changes>[], where = ""): Changes {
  const all: Changes = new Map();
  const authors = new Map<ByteString, string>();
  for (const { name, value } of steps) {
    for (const [path, entry] of value) {
      if ((all.get(path) ?? entry) !== entry) throw conflict(authors.get(path), name, textOf(path) + where);
      all.set(path, entry);
      authors.set(path, name);
    }
  }
  const isFile = (path: ByteString) => all.has(path) && !isDeletion(all.get(path) ?? "");
  for (const path of all.keys()) {
    const inTheWay = isFile(path) ? parentFolders(path).find(isFile) : undefined;
    if (inTheWay) throw conflict(authors.get(inTheWay), authors.get(path), textOf(inTheWay) + where);
  }
  return all;
}

export function mapSteps<T, R>(steps: readonly OfStep<T>[], convert: (value: T) => R): OfStep<R>[] {
  return steps.map(({ name, value }) => ({ name, value: convert(value) }));
}

/** Works like `mapSteps`, and waits for each call of `read` before it makes the next. */
export async function readSteps<T, R>(steps: readonly OfStep<T>[], read: (value: T) => Promise<R>) {
  const results: OfStep<R>[] = [];
  for (const { name, value } of steps) results.push({ name, value: await read(value) });
  return results;
}
