import { basename } from "node:path";
import type { Warning } from "../../core/errors.js";
import { ownerIdRule } from "../../core/identity.js";
import * as is from "../../core/rules.js";
import { parseRecord } from "../../core/validate.js";
import { strictestSandbox } from "../../git/sandbox/strictest.js";
import type { RecordRow } from "../../ledger/records.js";
import { AGENT_NAMES } from "../plan.js";
import type { StoredEnding } from "./control/ending.js";
import {
  ACTIVE_STATES,
  type Attempt,
  type CheckResult,
  type InvalidAttempt,
  type ResumeOptions,
  SETTLED_STATES,
} from "./types.js";

export const DEFAULT_MAX_KEPT = 20;
export const WITHOUT_WORKTREE = SETTLED_STATES.filter((state) => state !== "kept");

/** The records of earlier releases lack these fields. */
type Added = "fleet" | "port" | "check" | "durationMs";

/** An attempt as the ledger stores it. */
export interface AttemptRecord extends Omit<Attempt, "warnings" | "model" | Added>, Partial<Pick<Attempt, Added>> {
  /** A sandbox or limits need version 2, and a check needs version 3, so that a hawser which would ignore them refuses the record. */
  version: 1 | 2 | 3;
  /** The owner id of the process that last worked on the attempt. */
  owner: string;
  gitDir: string;
  /** The options that a resume uses unless it is given others. */
  settings: Partial<ResumeOptions> & ProgramHistory;
  warnings?: Warning[];
  /** The facts about the latest run that `waitForAttempt` adds to the attempt. */
  ending?: StoredEnding;
  /** The commits that were made in the worktree. */
  made?: string[];
  /** The tips of other people's commits that the agent merged, pulled or rebased onto. */
  taken?: string[];
  /** The signatures of the commits that the set-up made. */
  setupCommits?: string[];
  /** A saved commit whose diff is the agent's own work. It is absent if that work is all that differs from `base`. */
  savedWork?: string | undefined;
  /** The work that the check's verdict is about: the tree of its files, and the tip of the branch. */
  checked?: { files: string; tip: string } | undefined;
  /** The tree of the agent's files. It is set while the worktree may also hold files that the check made. */
  beforeCheck?: string | undefined;
}

const CHECK_FIELDS: is.Fields<CheckResult> = {
  script: is.string,
  ok: is.orNull(is.boolean),
  outcome: is.orNull(is.having({ kind: is.string })),
  output: is.string,
  durationMs: is.orNull(is.number),
  problem: is.orNull(is.having({ kind: is.string, message: is.string })),
};

/** The settings that only an `acp` or `command` agent has. A hawser without those agents refuses the whole record. */
export interface ProgramHistory {
  earlierPrompts?: string[] | undefined;
  hasSecretArgs?: boolean | undefined;
  /** The totals of the sessions that came before the current one. */
  earlierTotals?: Pick<Attempt, "costUsd" | "usage"> | undefined;
}

const FIELDS: is.Fields<AttemptRecord> = {
  version: is.among([1, 2, 3]),
  id: is.matching("a name", /^[0-9a-z]+$/),
  owner: ownerIdRule,
  state: is.among([...ACTIVE_STATES, ...SETTLED_STATES]),
  reasons: is.listOf(is.having({ kind: is.string, message: is.string })),
  agent: is.among(AGENT_NAMES),
  prompt: is.string,
  repo: is.absolutePath,
  gitDir: is.absolutePath,
  branch: is.string,
  base: is.commit,
  worktree: is.absolutePath,
  settings: is.object,
  runs: is.number,
  sessionId: is.orNull(is.string),
  answer: is.orNull(is.string),
  costUsd: is.orNull(is.number),
  usage: is.orNull(is.having({ inputTokens: is.number, cachedInputTokens: is.number, outputTokens: is.number })),
  error: is.orNull(is.having({ code: is.string, message: is.string })),
  savedRef: is.orNull(is.string),
  warnings: is.optional(is.listOf(is.having({ code: is.string, message: is.string }))),
  ending: is.optional(is.object),
  made: is.optional(is.listOf(is.commit)),
  taken: is.optional(is.listOf(is.commit)),
  setupCommits: is.optional(is.listOf(is.string)),
  landed: is.optional(is.having({ branch: is.string, commit: is.commit, at: is.string })),
  savedWork: is.optional(is.commit),
  fleet: is.optional(is.orNull(is.string)),
  port: is.optional(is.orNull(is.number)),
  check: is.optional(is.orNull(is.having(CHECK_FIELDS))),
  durationMs: is.optional(is.orNull(is.number)),
  checked: is.optional(is.having({ files: is.commit, tip: is.commit })),
  beforeCheck: is.optional(is.commit),
  createdAt: is.string,
  updatedAt: is.string,
};

/** The name has a dash, because git cannot make `hawser/ID` in a repository that has a branch named `hawser`. */
export const branchOf = (id: string): string => `hawser-${id}`;

export function versionFor({
  sandbox,
  limits,
  setupSandbox,
  setupLimits,
  check,
}: AttemptRecord["settings"]): 1 | 2 | 3 {
  if (check !== undefined) return 3;
  return (sandbox ?? limits ?? setupSandbox ?? setupLimits) ? 2 : 1;
}

/** Returns the sandbox for hawser's own git commands on the attempt, if any of the attempt's code is sandboxed. */
export function gitSandboxOf({ sandbox, setupSandbox }: AttemptRecord["settings"]) {
  return strictestSandbox([sandbox, setupSandbox]);
}

export function parseAttempt({ id, record }: RecordRow): AttemptRecord | InvalidAttempt {
  const parsed = parseRecord(record, FIELDS);
  if (typeof parsed === "string") return { id, state: "invalid", problem: parsed };
  const isConsistent = parsed.id === id && basename(parsed.worktree) === id && parsed.branch === branchOf(id);
  return isConsistent ? parsed : { id, state: "invalid", problem: "its folder or branch does not match its id" };
}

export function publicPart(record: AttemptRecord): Attempt {
  const {
    version,
    owner,
    ending,
    gitDir,
    settings,
    made,
    taken,
    setupCommits,
    savedWork,
    checked,
    beforeCheck,
    ...attempt
  } = record;
  const { fleet = null, port = null, check = null, durationMs = null, warnings = [] } = attempt;
  return structuredClone({ ...attempt, model: settings.model ?? null, fleet, port, check, durationMs, warnings });
}

export function isActive(state: string): boolean {
  return ACTIVE_STATES.some((active) => active === state);
}

/** Whether the worktree may lack files, because its checkout or its removal did not finish. */
export function isIncomplete({ reasons }: Pick<Attempt, "reasons">): boolean {
  return reasons.some(({ kind }) => kind === "incomplete");
}

export function isResumable({ reasons }: Pick<Attempt, "reasons">): boolean {
  return !reasons.some(({ kind }) => kind === "incomplete" || kind === "unprepared");
}
