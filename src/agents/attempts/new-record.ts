// Makes the record of a new attempt.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { HawserError } from "../../core/errors.js";
import { stateFolder } from "../../core/state.js";
import { systemText } from "../../core/validate.js";
import { resolveDirectory } from "../../exec/inherit.js";
import { findRepository } from "../../git/repository.js";
import { lockedOwnerId } from "../../ledger/owners.js";
import { redactText } from "../../output/redact.js";
import type { AttemptRun } from "./attempt-run.js";
import { WORKTREES } from "./prepare.js";
import { type AttemptRecord, branchOf, gitSandboxOf, versionFor } from "./record.js";
import { worktreeOf } from "./store.js";
import type { AttemptOptions } from "./types.js";

const PROMPT_CHARACTERS_KEPT = 1000;
/** A pipeline puts this file into the git folder of its workspace. */
const WORKSPACE_MARK = "hawser-workspace";

type Origin = Pick<AttemptRecord, "repo" | "gitDir" | "base">;

/** Finds the repository and the commit from which an attempt starts. */
export async function findOrigin({ repo, ref }: Pick<AttemptOptions, "repo" | "ref">): Promise<Origin> {
  const folder = resolveDirectory(systemText("repo", repo ?? "."));
  const { root, gitDir, commit } = await findRepository(folder, systemText("ref", ref ?? "HEAD"));
  if (existsSync(join(gitDir, WORKSPACE_MARK))) {
    const message = `${root} is a pipeline's workspace, so the attempt's branch and commits would be removed with it. Use an \`agent\` step, or name a permanent repository with --repo.`;
    throw new HawserError("INVALID_OPTION", message, { path: root });
  }
  return { repo: root, gitDir, base: commit };
}

export async function newRecord(id: string, run: AttemptRun, origin: Origin): Promise<AttemptRecord> {
  const home = stateFolder();
  const { name, prompt, redact } = run.plan;
  const now = new Date().toISOString();
  const promptStart = prompt.slice(0, PROMPT_CHARACTERS_KEPT).toWellFormed();
  const pending = run.pendingCheck();
  return {
    version: pending.check ? 3 : versionFor(run.settings),
    id,
    state: "creating",
    reasons: [],
    owner: await lockedOwnerId(home),
    agent: name,
    prompt: redactText(promptStart, redact, promptStart.length < prompt.length),
    ...origin,
    branch: branchOf(id),
    worktree: join(home, WORKTREES, id),
    settings: run.settings,
    runs: 0,
    sessionId: null,
    answer: null,
    costUsd: null,
    usage: null,
    error: null,
    savedRef: null,
    ...pending,
    createdAt: now,
    updatedAt: now,
  };
}

/** Without its sandbox, git could not even clean up after a failed attempt. So nothing is made until it has run once. */
export async function checkSandbox(record: AttemptRecord): Promise<void> {
  if (gitSandboxOf(record.settings)) await worktreeOf(record).shared.output("version");
}
