// Puts attempts side by side. It changes no attempt, so it works while they run.
import { HawserError, messageOf } from "../../core/errors.js";
import * as is from "../../core/rules.js";
import { stateFolder } from "../../core/state.js";
import { checked, checkNames, systemText } from "../../core/validate.js";
import { resolveDirectory } from "../../exec/inherit.js";
import { textOf } from "../../files/names.js";
import { Git } from "../../git/git.js";
import { quickTree } from "../../git/quick-tree.js";
import { writingObjects } from "../attempts/full-disk.js";
import { sidesOfDiff } from "../attempts/inspect.js";
import { ownChanges } from "../attempts/own-work.js";
import { WITHOUT_WORKTREE } from "../attempts/record.js";
import { statusOf } from "../attempts/status.js";
import { AttemptStore, StoredAttempt } from "../attempts/store.js";
import type { Attempt } from "../attempts/types.js";
import type { ChangedFile, ComparedAttempt, CompareOptions, Comparison } from "./types.js";

/** More than one record is read to find the latest fleet, because the last may be invalid. */
const MAX_FLEET_RECORDS_READ = 20;

const ATTEMPTS_READ_AT_ONCE = 4;
const MAX_READS = 4;

/**
 * Compares attempts: their checks, the sizes of their diffs, and the files that several changed. A fleet's id stands for
 * its attempts. Without ids, it compares the repository's latest fleet, or else the attempts that have a worktree.
 */
export async function compareAttempts(ids: readonly string[] = [], options: CompareOptions = {}): Promise<Comparison> {
  checked("ids", ids, is.listOf(is.string));
  checkNames("option", options, ["repo"]);
  const store = await AttemptStore.open(stateFolder());
  const chosen = await (ids.length > 0 ? named(store, ids) : latestIn(store, systemText("repo", options.repo ?? ".")));
  const attempts: ComparedAttempt[] = [];
  const unread = chosen.entries();
  const reader = async () => {
    for (const [at, attempt] of unread) attempts[at] = await withDiff(attempt);
  };
  await Promise.all(Array.from({ length: ATTEMPTS_READ_AT_ONCE }, reader));
  const fleets = new Set(attempts.map(({ fleet }) => fleet));
  return { fleet: fleets.size === 1 ? (attempts[0]?.fleet ?? null) : null, attempts, overlaps: overlapsOf(attempts) };
}

async function named(store: AttemptStore, ids: readonly string[]): Promise<StoredAttempt[]> {
  const found = new Map<string, StoredAttempt>();
  for (const id of ids) {
    const fleet = (await store.inFleets(id)).filter(({ record }) => record.fleet === id);
    for (const attempt of fleet.length > 0 ? fleet : [await store.find(id)]) found.set(attempt.record.id, attempt);
  }
  return [...found.values()];
}

async function latestIn(store: AttemptStore, repo: string): Promise<StoredAttempt[]> {
  const folder = resolveDirectory(repo);
  const gitDir = await new Git(folder).tryLine("rev-parse", "--path-format=absolute", "--git-common-dir");
  if (!gitDir) {
    const message = `${folder} is not in a git repository. Name the attempts to compare, or a repository (--repo, repo).`;
    throw new HawserError("INVALID_OPTION", message, { path: folder });
  }
  const fleet = (await store.latestOf(gitDir, MAX_FLEET_RECORDS_READ, { inFleets: true })).at(-1)?.record.fleet;
  const found = fleet ? await store.inFleets(fleet) : await store.list(WITHOUT_WORKTREE);
  return found
    .filter((attempt) => attempt instanceof StoredAttempt)
    .filter(({ record }) => record.gitDir === gitDir && record.state !== "discarded")
    .filter(({ record }) => !fleet || record.fleet === fleet);
}

async function withDiff(attempt: StoredAttempt, reads = 1): Promise<ComparedAttempt> {
  const status = await statusOf(attempt);
  const read = await changedFiles(attempt, status).then(
    (files) => ({ diff: { files, added: sumOf(files, "added"), deleted: sumOf(files, "deleted") }, diffProblem: null }),
    (error: unknown) => ({ diff: null, diffProblem: messageOf(error) }),
  );
  // A check or a removal may have begun meanwhile, and its changes are not the agent's.
  if (await attempt.isCurrent()) return { ...status, ...read };
  if (reads < MAX_READS) return withDiff(await attempt.store.find(status.id), reads + 1);
  return { ...status, diff: null, diffProblem: "The attempt kept changing while it was read. Try again." };
}

async function changedFiles(attempt: StoredAttempt, status: Attempt): Promise<ChangedFile[]> {
  const { record, worktree } = attempt;
  if (record.runs === 0) return [];
  // The folder is only partly there in these states, and all of the work is on the branch.
  const isPartial = record.state === "creating" || record.state === "preparing" || record.state === "removing";
  // If a settled attempt's verdict still holds, its files have just been read.
  const known = record.state === "kept" && status.check?.problem === null ? record.checked?.files : undefined;
  const readTree = async () => known ?? quickTree(worktree);
  const sides = () => (isPartial ? ownChanges(attempt, undefined) : sidesOfDiff(attempt, status, readTree));
  const { from, to } = await writingObjects(record.gitDir, sides);
  const fields = await worktree.shared.fields("diff-tree", "-r", "-z", "--numstat", "--find-renames", from, to, "--");
  const files: ChangedFile[] = [];
  const remaining = fields.values();
  for (const field of remaining) {
    const [, added, deleted, path] = /^(\S+)\t(\S+)\t(.*)$/s.exec(field) ?? [];
    const lines = added === "-" ? { added: null, deleted: null } : { added: Number(added), deleted: Number(deleted) };
    // A rename has no path in its first field. The old path and the new path follow.
    if (!path) files.push({ path: textOf(remaining.next().value ?? ""), added: 0, deleted: 0 });
    files.push({ path: textOf(path || (remaining.next().value ?? "")), ...lines });
  }
  return files;
}

function sumOf(files: readonly ChangedFile[], kind: "added" | "deleted"): number {
  return files.reduce((sum, file) => sum + (file[kind] ?? 0), 0);
}

function overlapsOf(attempts: readonly ComparedAttempt[]): Comparison["overlaps"] {
  const touchedBy = new Map<string, string[]>();
  for (const { id, diff } of attempts) {
    for (const { path } of diff?.files ?? []) touchedBy.set(path, [...(touchedBy.get(path) ?? []), id]);
  }
  const shared = [...touchedBy].filter(([, ids]) => ids.length > 1).map(([path, ids]) => ({ path, attempts: ids }));
  return shared.sort((a, b) => b.attempts.length - a.attempts.length || (a.path < b.path ? -1 : 1));
}
