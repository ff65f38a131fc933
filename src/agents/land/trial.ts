// The trial is a temporary worktree, in which the work is merged and checked away from the user's checkout.
import { existsSync, promises as fs } from "node:fs";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { run } from "../../commands/run.js";
import { HawserError } from "../../core/errors.js";
import { removeFolder } from "../../core/remove.js";
import { describeOutcome } from "../../exec/describe.js";
import { checkOutFiles, configKeysOf } from "../../git/filters.js";
import { NO_REPOSITORY } from "../../git/git.js";
import { copyFiles, includedFiles } from "../../git/include.js";
import { openPlainFile } from "../../git/sandbox/plain-file.js";
import type { Worktree } from "../../git/worktree.js";
import { type CheckRunOptions, runCheck } from "../attempts/check/script.js";
import { DEFAULT_SETUP_TIMEOUT_MS, SETUP_LIMITS } from "../attempts/prepare.js";
import type { AttemptRecord } from "../attempts/record.js";
import type { CheckResult } from "../attempts/types.js";
import { isFileEntry, type LandedPath } from "./collisions.js";
import type { LandJournal } from "./journal.js";
import { notLanded } from "./refusal.js";
import type { LandEvent } from "./types.js";

export const exportedFile = ({ folder }: LandJournal, at: number): string => join(folder, "files", String(at));

/** Git is not asked, because it refuses a worktree that a kill left half made. */
export async function removeTrial({ trial, folder }: LandJournal): Promise<void> {
  for (const path of [trial.ownGitDir, trial.path, join(folder, "files")]) await removeFolder(path);
}

export async function moveTrialTo(trial: Worktree, commit: string, signal: AbortSignal | undefined) {
  await trial.history.output("update-ref", "--no-deref", "HEAD", commit);
  return checkOutFiles(trial.writingGit.with({ signal }), await configKeysOf(trial.git));
}

/**
 * Keeps a copy of each new file as git would check it out. The filters run now, in the attempt's sandbox, so that the
 * last step runs none. The check comes later, and cannot change the copies.
 */
export async function exportFiles(journal: LandJournal, paths: readonly LandedPath[]): Promise<void> {
  const { trial } = journal;
  const files = [...paths.entries()].filter(([, { after }]) => isFileEntry(after));
  if (files.length === 0) return;
  await fs.mkdir(join(journal.folder, "files"));
  const git = trial.writingGit.withFields(files.map(([, { path }]) => path));
  const rows = await git.fields("checkout-index", "--temp", "--ignore-skip-worktree-bits", "-z", "--stdin");
  for (const [row, [at]] of files.entries()) {
    const temporary = join(trial.path, basename(rows[row]?.split("\t", 1)[0] ?? ""));
    await using source = await openPlainFile(temporary);
    await using copy = await fs.open(exportedFile(journal, at), "wx");
    await pipeline(source.createReadStream(), copy.createWriteStream());
    await fs.rm(temporary);
  }
}

interface TrialOptions extends Omit<CheckRunOptions, "onOutput"> {
  emit(event: LandEvent): Promise<void>;
}

/** Prepares the trial as the attempt's worktree was prepared, and runs the check in it. Throws unless the check passes. */
export async function checkTrial(
  trial: Worktree,
  commit: string,
  { repo, gitDir, id, settings }: AttemptRecord,
  script: string,
  { emit, ...options }: TrialOptions,
): Promise<CheckResult> {
  const { signal, redact } = options;
  await trial.runHook(commit, { signal, redact });
  const included = repo === gitDir || !existsSync(repo) ? [] : await includedFiles(repo, trial.isHidden, settings);
  await copyFiles(included, repo, trial.path, { ...settings, signal, onProgress: emit });
  if (settings.setup !== undefined) {
    const { ok, outcome, limits, output } = await run(settings.setup, {
      ...options,
      ...SETUP_LIMITS,
      cwd: trial.path,
      env: { ...NO_REPOSITORY, ...options.env },
      sandbox: trial.sandboxFor(settings.setupSandbox ?? settings.sandbox),
      limits: settings.setupLimits ?? settings.limits,
      timeoutMs: settings.setupTimeoutMs ?? DEFAULT_SETUP_TIMEOUT_MS,
      onOutput: (text) => emit({ type: "setup", text }),
    });
    throwIfAborted(signal);
    const problem = `the set-up ${describeOutcome(outcome, limits)} on the merged files.\n${output.text}`;
    if (!ok) throw notLanded("SETUP_FAILED", problem.trim());
  }
  const check = await runCheck(script, trial, settings, {
    ...options,
    onOutput: (text) => emit({ type: "check", text }),
  });
  throwIfAborted(signal);
  if (check.ok) return check;
  const problem =
    check.outcome && !check.problem
      ? `the check ${describeOutcome(check.outcome, settings.limits)} on the merged files. To have the agent mend it: hawser agent resume ${id} 'PROMPT'`
      : `the check gave no verdict on the merged files: ${check.problem?.message}`;
  const error = notLanded("CHECK_FAILED", `${problem}\n${check.output}`.trim());
  throw Object.assign(error, { check });
}

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw new HawserError("ABORTED", "The landing was aborted, and nothing was landed.");
}
