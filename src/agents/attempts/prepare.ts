// Makes an attempt's worktree, and runs the set-up script in it.

import { dirname } from "node:path";
import { run } from "../../commands/run.js";
import { HawserError } from "../../core/errors.js";
import { throwFailures } from "../../core/scope.js";
import { privateFolder } from "../../core/state.js";
import { describeOutcome } from "../../exec/describe.js";
import type { RunOptions } from "../../exec/types.js";
import { addedFiles, editedFiles, recordBaseline, stampOfSubmodules } from "../../git/baseline.js";
import { checkoutWarnings, missingFileWarnings } from "../../git/checkout-warnings.js";
import { readContents } from "../../git/contents.js";
import { hasAttributes } from "../../git/filters.js";
import { NO_REPOSITORY } from "../../git/git.js";
import { copyFiles, type IncludeOptions, includedFiles } from "../../git/include.js";
import { isGone } from "../../git/registration.js";
import { redactText } from "../../output/redact.js";
import type { AgentPlan } from "../plan.js";
import { refusalWarnings } from "../refusals.js";
import { type NewWorktree, recordSetupEdits } from "./setup-edits.js";
import type { StoredAttempt } from "./store.js";

export const WORKTREES = "worktrees";
export const DEFAULT_SETUP_TIMEOUT_MS = 10 * 60 * 1000;
const SANDBOX_WARNINGS = ["PROTECTED_FILE_MADE", "DENIALS_UNLISTED"];
export const SETUP_LIMITS = { maxOutputBytes: 4096, maxSpillBytes: 0, observerTimeoutMs: Infinity };

/** After a failure, the worktree is removed without any check, because nobody has worked in it yet. */
export async function makeWorktree(
  attempt: StoredAttempt,
  { signal, redact }: AgentPlan,
  include: IncludeOptions,
): Promise<NewWorktree> {
  const { record, worktree } = attempt;
  const { branch, base, repo, gitDir } = record;
  const included = repo === gitDir ? [] : await includedFiles(repo, worktree.isHidden, include);
  await privateFolder(dirname(dirname(worktree.path)), WORKTREES);
  if (!(await isGone(worktree.path))) {
    const message = `Cannot make the worktree, because something is already at ${worktree.path}. Move it away, and try again.`;
    throw new HawserError("SETUP_FAILED", message, { path: worktree.path });
  }
  const commit = record.runs > 0 ? await attempt.branchTip() : base;
  if (!commit) {
    throw new HawserError("ATTEMPT_ENDED", `The attempt's branch, ${branch}, no longer exists. Start a new attempt.`);
  }
  if (record.runs === 0) await worktree.shared.output("update-ref", "-m", "hawser agent", attempt.branchRef, base, "");
  try {
    const { warnings, mayHaveHook } = await worktree.add(branch, repo, signal);
    if (mayHaveHook) warnings.push(...(await worktree.runHook(commit, { signal, redact })));
    await attempt.warn(...warnings.map(({ code, message }) => ({ code, message: redactText(message, redact) })));
    return { commit, mayHaveHook, copied: await copyFiles(included, repo, worktree.path, { ...include, signal }) };
  } catch (error) {
    await worktree.remove().catch((cleanupError: unknown) => throwFailures([error, cleanupError]));
    throw error;
  }
}

interface Setup {
  script: string;
  /** The start of the flags that widen the script's sandbox. */
  flagPrefix: string;
}

/** Runs the script, if there is one. Then records the worktree's files, which must not count as the agent's work. */
export async function setUp(attempt: StoredAttempt, made: NewWorktree, options: RunOptions, setup?: Setup) {
  const { worktree, record } = attempt;
  const scriptOptions = { ...options, ...SETUP_LIMITS, cwd: worktree.path, env: { ...NO_REPOSITORY, ...options.env } };
  const result =
    setup && (await run(setup.script, { ...scriptOptions, sandbox: worktree.sandboxFor(options.sandbox) }));
  if (result) worktree.afterCommand();
  const refusals = refusalWarnings(result ?? {}, options.redact ?? [], worktree.path, setup?.flagPrefix);
  await attempt.warn(...(result?.warnings.filter(({ code }) => SANDBOX_WARNINGS.includes(code)) ?? []));
  const contents = await readContents(worktree.git);
  // Here nothing can have changed a tracked file, and `git status` would read every file of a new checkout to learn that.
  if (!result && !made.mayHaveHook && !hasAttributes(record.gitDir, contents)) {
    await recordBaseline(worktree, contents, { copied: made.copied });
    return attempt.warn(...missingFileWarnings(contents));
  }
  const edited = await editedFiles(worktree);
  const { untracked } = await addedFiles(worktree, contents);
  await recordSetupEdits(attempt, made, contents, untracked, edited.length > 0);
  if (result?.ok === false) {
    // A script that failed may be unable to make its edits again, so those edits count as work and keep the worktree.
    await recordBaseline(worktree, contents, { copied: made.copied });
    const output = result.output.text.trim();
    const end = `The set-up command ${describeOutcome(result.outcome, result.limits)}${output ? `:\n${output}` : "."}`;
    const message = [end, ...refusals.map((refusal) => refusal.message)].join("\n");
    throw new HawserError(result.outcome.kind === "aborted" ? "ABORTED" : "SETUP_FAILED", message);
  }
  const submodules = await stampOfSubmodules(worktree, contents);
  const fromSetup = { copied: untracked, edited: edited.length > 0 ? edited : undefined, submodules };
  await recordBaseline(worktree, contents, fromSetup);
  await attempt.warn(...refusals, ...(await checkoutWarnings(worktree.git, contents, record.repo)));
}
