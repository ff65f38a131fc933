// Saves the stash entries and the refs that were lost since the backup. It never restores them, because the user may
// have made the same change on purpose in the meantime.
import type { Warning } from "../../core/errors.js";
import { type ByteString, bytesOf, textOf } from "../../files/names.js";
import { isAncestor, listCommits } from "../commits.js";
import type { Git } from "../git.js";
import { BACKUP_REFS, type SharedState, type SharedStateBackup } from "./backup.js";

const MAX_WARNINGS = 10;

interface LostRef {
  /** The name under which the object is saved, after the prefix. */
  name: ByteString;
  object: string;
  /** A clause that says what happened, such as `the tag v1 was deleted`. */
  change: string;
}

/**
 * Saves each lost object under a ref that starts with `prefix`. `attemptUseOf` tells whether a ref is the branch of an
 * attempt and whether that attempt uses it now, because an attempt's owner may change or delete its own branch.
 */
export async function saveLostRefs(
  git: Git,
  backup: SharedStateBackup,
  now: SharedState,
  prefix: string,
  attemptUseOf: (ref: ByteString) => Promise<"in use" | "idle" | undefined>,
): Promise<Warning[]> {
  const lost: LostRef[] = [];
  const stash = new Map(now.stash);
  for (const [at, [object, message]] of backup.stash.entries()) {
    const change = `the stash entry "${textOf(message)}" was dropped`;
    if (!stash.has(object)) lost.push({ name: `stash/${at}`, object, change });
  }
  const refs = new Map(now.refs);
  for (const [ref, object] of backup.refs) {
    const current = refs.get(ref);
    if (current === object || (current && (await onlyGainedCommits(git, ref, object, current)))) continue;
    const use = await attemptUseOf(ref);
    if (use === "in use" || (use === "idle" && (await isReachable(git, object)))) continue;
    const subject = `ref ${textOf(ref)}`.replace(/^ref refs\/heads\//, "branch ").replace(/^ref refs\/tags\//, "tag ");
    const change = `the ${subject} was ${current ? "changed" : "deleted"}`;
    lost.push({ name: ref.slice("refs/".length), object, change });
  }
  if (lost.length === 0) return [];

  const missing = await recoverObjects(git, lost, backup.tags);
  const saved = lost.filter(({ object }) => !missing.has(object));
  const updates = saved.map(({ name, object }) => `update ${prefix}/${name} ${object}`);
  await git.withLines(updates).output("update-ref", "--stdin");
  const shown = lost.filter(({ object }, at) => at < MAX_WARNINGS || missing.has(object));
  const warnings = shown.map(({ name, object, change }): Warning => {
    const happened = `While the attempt ran, ${change}.`;
    return missing.has(object)
      ? { code: "SHARED_STATE_CHANGED", message: `${happened} Git no longer has its object, ${object}.` }
      : { code: "SHARED_STATE_SAVED", message: `${happened} The old version is saved at ${prefix}/${textOf(name)}` };
  });
  const message = `${lost.length - shown.length} more refs or stash entries were lost, and have been saved. To list them, run: git for-each-ref ${prefix}`;
  return shown.length < lost.length ? [...warnings, { code: "SHARED_STATE_SAVED", message }] : warnings;
}

/** A branch that only gained commits has lost nothing, but a new commit on a notes ref may remove a note. */
async function onlyGainedCommits(git: Git, ref: ByteString, before: string, after: string): Promise<boolean> {
  if (ref.startsWith("refs/tags/") || !(await isAncestor(git, before, after))) return false;
  const changedNotes = ["diff-tree", "-r", "--find-renames=100%", "--diff-filter=DM", before, after];
  return !ref.startsWith("refs/notes/") || (await git.output(...changedNotes)) === "";
}

async function isReachable(git: Git, commit: string): Promise<boolean> {
  return (await listCommits(git, [commit], [], "--not", `--exclude=${BACKUP_REFS}/*`, "--glob=refs/*")).length === 0;
}

/** Rewrites the tag objects that git has collected from the backup. Returns the objects that are still missing. */
async function recoverObjects(git: Git, lost: readonly LostRef[], tags: ByteString): Promise<Set<string>> {
  const checked = await git.withLines(lost.map(({ object }) => object)).line("cat-file", "--batch-check");
  const missing = new Set(checked.match(/^\w+(?= missing$)/gm));
  for (const object of missing) {
    const header = new RegExp(`^${object} (tag|blob) (\\d+)\\n`, "m").exec(tags);
    if (!header) continue;
    const [{ length }, type = "", size] = header;
    const stdin = bytesOf(tags.slice(header.index + length, header.index + length + Number(size)));
    await git.with({ stdin }).output("hash-object", "-w", "--literally", "-t", type, "--stdin");
    missing.delete(object);
  }
  return missing;
}
