// A three-way merge of trees that never leaves a conflict. `git merge-tree` would need a newer git, and writes markers.

import { type ByteString, bytesOf, parentFolders } from "../../files/names.js";
import type { Git } from "../git.js";
import { changesBetween, isDeletion, isRegularFile, modeOf, oidOf, withChanges, writeBlob } from "../trees.js";
import { hunksOf, linesOf, mergeLines } from "./lines.js";

const MAX_MERGED_BYTES = 32 * 1024 * 1024;
const LINE_DIFF = ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--text", "-U0", "--inter-hunk-context=0"];

/** Returns `ours` with the changes from `base` to `theirs`. Where both sides changed the same thing, ours wins. */
export async function mergeTrees(git: Git, base: string, ours: string, theirs: string): Promise<string> {
  const theirChanges = await changesBetween(git, base, theirs);
  if (theirChanges.size === 0) return ours;
  const [inBase, ourChanges] = await Promise.all([changesBetween(git, theirs, base), changesBetween(git, base, ours)]);
  const result = new Map<ByteString, string>();
  const ourFiles = new Set([...ourChanges].filter(([, entry]) => !isDeletion(entry)).map(([path]) => path));
  const ourFolders = new Set([...ourFiles].flatMap(parentFolders));
  let ourRenames: Map<ByteString, ByteString> | undefined;
  let theirRenames: Map<ByteString, ByteString> | undefined;

  /** A side that deleted the path may have renamed the file. The merged file then goes to the new path. */
  async function mergeBoth(path: ByteString, our: string, their: string): Promise<void> {
    const original = inBase.get(path) ?? our;
    let newPath = path;
    if (isDeletion(our)) {
      ourRenames ??= await renamesBetween(git, base, ours);
      newPath = ourRenames.get(path) ?? path;
      our = ourChanges.get(newPath) ?? our;
    } else if (isDeletion(their)) {
      theirRenames ??= await renamesBetween(git, base, theirs);
      newPath = theirRenames.get(path) ?? path;
      if (newPath !== path) result.set(path, their);
      their = theirChanges.get(newPath) ?? their;
    }
    result.set(newPath, await mergeFile(git, original, our, their));
  }

  for (const [path, their] of theirChanges) {
    const our = ourChanges.get(path);
    if (our !== undefined && our !== their) await mergeBoth(path, our, their);
    if (our !== undefined || result.has(path)) continue;
    const displacesOurs = ourFolders.has(path) || parentFolders(path).some((folder) => ourFiles.has(folder));
    if (!displacesOurs) result.set(path, their);
  }
  return withChanges(git, ours, result);
}

/** Maps the old path of each renamed file to its new path. Git prints a status, an old path and a new path for each. */
async function renamesBetween(git: Git, from: string, to: string): Promise<Map<ByteString, ByteString>> {
  const flags = ["-r", "-z", "--find-renames", "--diff-filter=R", "--name-status"];
  const fields = await git.fields("diff-tree", ...flags, from, to, "--");
  return new Map(fields.flatMap((path, at) => (at % 3 === 1 ? [[path, fields[at + 1] as ByteString] as const] : [])));
}

/** Merges three entries of the form `MODE OID`. If both sides changed a file that is not text, ours wins. */
async function mergeFile(git: Git, base: string, ours: string, theirs: string): Promise<string> {
  const entries = [base, ours, theirs];
  if (!entries.every(isRegularFile)) return ours;
  const mode = modeOf(modeOf(ours) === modeOf(base) ? theirs : ours);
  if (oidOf(base) === oidOf(ours)) return `${mode} ${oidOf(theirs)}`;
  const [baseLines, ourLines, theirLines] = await Promise.all(entries.map((entry) => readLines(git, oidOf(entry))));
  if (!baseLines || !ourLines || !theirLines) return `${mode} ${oidOf(ours)}`;
  const plainGit = git.with({ env: { GIT_DIFF_OPTS: undefined } });
  const hunksTo = async (entry: string, lines: ByteString[]) =>
    hunksOf(await plainGit.output(...LINE_DIFF, oidOf(base), oidOf(entry)), lines);
  const merged = mergeLines(baseLines, await hunksTo(ours, ourLines), await hunksTo(theirs, theirLines));
  return `${mode} ${await writeBlob(git, bytesOf(merged))}`;
}

/** Returns the lines of a blob, or `undefined` if the blob is binary or very large. */
async function readLines(git: Git, blob: string): Promise<ByteString[] | undefined> {
  if (Number(await git.line("cat-file", "-s", blob)) > MAX_MERGED_BYTES) return undefined;
  const text = await git.output("cat-file", "blob", blob);
  return text.includes("\0") ? undefined : linesOf(text);
}
