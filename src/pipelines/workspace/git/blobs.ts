import type { ByteString } from "../../../files/names.js";
import { ALLOW_ANY_NAME, type Git, NO_USER_CONFIG } from "../../../git/git.js";
import { type Changes, setEntries, withTemporaryIndex, writeBlob } from "../../../git/trees.js";

/** Stores a blob with one line of JSON for each path, and resolves to its id. */
export function writeJsonLines(objects: Git, byPath: Iterable<[ByteString, unknown]>): Promise<string> {
  return writeBlob(objects, Array.from(byPath, (entry) => `${JSON.stringify(entry)}\n`).join(""));
}

export async function readJsonLines<T>(objects: Git, blob: string | undefined): Promise<Map<ByteString, T>> {
  const lines = blob ? (await objects.line("cat-file", "blob", blob)).split("\n").filter(Boolean) : [];
  return new Map(lines.map((line) => JSON.parse(line) as [ByteString, T]));
}

export function checkOutBlobs(objects: Git, folder: string, files: Changes): Promise<void> {
  const env = { ...NO_USER_CONFIG, GIT_WORK_TREE: folder };
  return withTemporaryIndex(objects.in(folder).with({ env, config: ALLOW_ANY_NAME }), objects.cwd, async (git) => {
    await setEntries(git, files);
    await git.output("checkout-index", "--all");
  });
}
