// From a record to a worktree that an agent can work in.
import { dirname } from "node:path";
import { HawserError } from "../../core/errors.js";
import { Scope, throwFailures } from "../../core/scope.js";
import { privateFolder } from "../../core/state.js";
import { describeOutcome } from "../../exec/outcome.js";
import { run } from "../../exec/run.js";
import type { RunOptions } from "../../exec/types.js";
import { recordBaseline } from "../../git/baseline.js";
import { NO_REPOSITORY, type Raw } from "../../git/git.js";
import { copyFiles, includedFiles } from "../../git/include.js";
import { presence } from "../../git/registration.js";
import type { Entry } from "./store.js";

export const WORKTREES = "worktrees";
export const DEFAULT_SETUP_TIMEOUT_MS = 10 * 60 * 1000;
const SETUP_OUTPUT_BYTES = 4096;

/** Nobody has worked in it yet, so after a failure it is removed as it is. Resolves to the files copied in. */
export async function makeWorktree({ record, worktree }: Entry, signal: AbortSignal | undefined): Promise<Raw[]> {
  const { branch, base, repo, gitDir } = record;
  const included = repo === gitDir ? [] : await includedFiles(repo);
  await privateFolder(dirname(dirname(worktree.path)), WORKTREES);
  if ((await presence(worktree.path)).is !== "no") {
    throw new HawserError("SETUP_FAILED", `Something is in the way at ${worktree.path}.`, { path: worktree.path });
  }
  const tip = record.runs > 0 ? await worktree.shared.commit(`refs/heads/${branch}`) : undefined;
  if (record.runs > 0 && !tip) throw new HawserError("ATTEMPT_ENDED", `Its branch, ${branch}, no longer exists.`);
  if (!tip) await worktree.shared.output("update-ref", "-m", "hawser agent", `refs/heads/${branch}`, base, "");

  const undo = new Scope();
  undo.defer(() => worktree.remove());
  try {
    await worktree.add(branch, tip ?? base, signal);
    return await copyFiles(included, repo, worktree.path, signal);
  } catch (error) {
    throwFailures([error, ...(await undo.release())]);
    throw error;
  }
}

/** What the script leaves running is stopped when it exits. */
export async function setUp({ worktree }: Entry, copied: Raw[], script: string | undefined, options: RunOptions) {
  const result =
    script === undefined
      ? undefined
      : await run(script, {
          ...options,
          cwd: worktree.path,
          env: { ...NO_REPOSITORY, ...options.env },
          maxOutputBytes: SETUP_OUTPUT_BYTES,
          maxSpillBytes: 0,
        });
  await recordBaseline(worktree, copied);
  if (!result || result.ok) return;
  const said = result.output.text.trim();
  const message = `The set-up command ${describeOutcome(result.outcome)}${said ? `:\n${said}` : "."}`;
  throw new HawserError(result.outcome.kind === "aborted" ? "ABORTED" : "SETUP_FAILED", message);
}
