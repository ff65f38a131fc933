// A file's name need not be UTF-8, so hawser handles the paths in a project as bytes.

/** A string with one character for each byte. Git's output and the listing of a folder have this form. */
export type ByteString = string;
export const bytesOf = (raw: ByteString): Buffer => Buffer.from(raw, "latin1");
export const textOf = (raw: ByteString): string => bytesOf(raw).toString();
export const byteStringOf = (text: string): ByteString => Buffer.from(text).toString("latin1");
export const pathIn = (folder: string, raw: ByteString): Buffer => bytesOf(`${byteStringOf(folder)}/${raw}`);

/** Returns the folders on the way to a relative path, outermost first, each without a slash at its end. */
export function parentFolders(path: ByteString): ByteString[] {
  return Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index));
}

/** Returns a phrase such as `5 changed files: a, b, c, …`. `noun` marks its plural ending, as in `changed file(s)`. */
export function countedList(noun: string, names: readonly ByteString[], maxShown = 3): string {
  const shown = names.slice(0, maxShown).map(textOf);
  if (names.length > maxShown) shown.push("…");
  return `${names.length} ${noun.replace(/\((e?s)\)/, names.length === 1 ? "" : "$1")}: ${shown.join(", ")}`;
}
