// Runs a check script, and tells a verdict from a failure to run.
import { run } from "../../../commands/run.js";
import { messageOf } from "../../../core/errors.js";
import { describeOutcome } from "../../../exec/describe.js";
import type { RunOptions } from "../../../exec/types.js";
import { NO_REPOSITORY } from "../../../git/git.js";
import type { Worktree } from "../../../git/worktree.js";
import { redactText } from "../../../output/redact.js";
import type { AttemptRecord } from "../record.js";
import type { CheckResult } from "../types.js";

export const DEFAULT_CHECK_TIMEOUT_MS = 30 * 60 * 1000;
const MAX_OUTPUT_CHARACTERS = 8000;
const OUTPUT_LIMITS = { maxOutputBytes: 8 * MAX_OUTPUT_CHARACTERS, maxSpillBytes: 0, observerTimeoutMs: Infinity };
const VERDICTS = ["exit", "signal", "timeout", "limit"];

export type CheckRunOptions = Pick<RunOptions, "env" | "signal" | "redact" | "graceMs" | "onOutput">;
type Problem = NonNullable<CheckResult["problem"]>;

/** Runs `script` in `worktree`, under the sandbox, the limits and the time limit in `settings`. Never rejects. */
export async function runCheck(
  script: string,
  worktree: Worktree,
  { sandbox, limits, checkTimeoutMs = DEFAULT_CHECK_TIMEOUT_MS }: AttemptRecord["settings"],
  options: CheckRunOptions = {},
): Promise<CheckResult> {
  const shown = redactText(script, options.redact ?? []);
  try {
    const result = await run(script, {
      ...options,
      ...OUTPUT_LIMITS,
      cwd: worktree.path,
      env: { ...NO_REPOSITORY, PWD: worktree.path, ...options.env },
      sandbox: worktree.sandboxFor(sandbox),
      limits,
      timeoutMs: checkTimeoutMs,
    });
    const { outcome, durationMs } = result;
    const output = result.output.text.slice(-MAX_OUTPUT_CHARACTERS).toWellFormed();
    const ran = { script: shown, outcome, output, durationMs };
    if (VERDICTS.includes(outcome.kind)) return { ...ran, ok: result.ok, problem: null };
    return { ...ran, ok: null, problem: { kind: "error", message: `it ${describeOutcome(outcome)}` } };
  } catch (error) {
    return withoutVerdict(shown, "error", messageOf(error));
  } finally {
    worktree.afterCommand();
  }
}

export function withoutVerdict(script: string, kind: Problem["kind"], message: string): CheckResult {
  return { script, ok: null, outcome: null, output: "", durationMs: null, problem: { kind, message } };
}
