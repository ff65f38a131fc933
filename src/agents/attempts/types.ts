import type { Warning } from "../../core/errors.js";
import type { Leftover, Limits, Outcome } from "../../exec/types.js";
import type { IncludeEvent } from "../../git/include.js";
import type { Loss } from "../../git/losses.js";
import type { SandboxOption } from "../../sandbox/types.js";
import type { AgentEvent, AgentName, AgentSettings, Usage } from "../types.js";

/** The states in which a process is working on the attempt. That process is the attempt's owner. */
export const ACTIVE_STATES = [
  "queued",
  "creating",
  "preparing",
  "running",
  "checking",
  "removing",
  "discarding",
] as const;
/** The states in which no process is working on the attempt. */
export const SETTLED_STATES = ["kept", "removed", "failed", "lost", "discarded"] as const;

/**
 * What has become of an attempt's worktree. `queued`: the attempt waits for its turn in a fleet. `checking`: the agent
 * has ended, and the check may be running. `failed`: the agent never started, and no branch or folder is left. `lost`:
 * the folder is missing. `interrupted`: the process that was working on the attempt died, and the attempt has not been
 * resumed, discarded or reconciled since. Later releases may add states.
 */
export type AttemptState = (typeof ACTIVE_STATES)[number] | (typeof SETTLED_STATES)[number] | "interrupted";

/** One reason why an attempt's worktree is kept or lost. */
export interface Reason {
  /** The stable name of the reason, such as `changed` for changed files or `asked` for `keep`. Later releases may add kinds. */
  kind: Loss["kind"] | "asked" | "processes" | "elsewhere" | "interrupted" | "unprepared" | "incomplete" | "missing";
  /** A phrase for a person, such as `1 changed file: a.txt`. */
  message: string;
}

/** The result of a check script. */
export interface CheckResult {
  /** The script, with secrets redacted. */
  script: string;
  /** Whether the check passed. It is `null` if there is no verdict on the present work, and `problem` then says why. */
  ok: boolean | null;
  /** How the script ended, or `null` if it has not run on the present work. */
  outcome: Outcome | null;
  /** The end of the script's stdout and stderr, with secrets redacted. */
  output: string;
  /** How long the script ran, or `null` if it has not run on the present work. */
  durationMs: number | null;
  /** Why there is no verdict, or `null` if there is one. */
  problem: {
    /** `pending`: it has yet to end. `skipped`: the agent did not succeed. `error`: it could not run. `stale`: the work has changed since. */
    kind: "pending" | "skipped" | "error" | "stale";
    /** A phrase for a person. */
    message: string;
  } | null;
}

/** One agent's work on one task, in a git worktree and on a branch of its own. */
export interface Attempt {
  /** The attempt's id. The functions that take an id also accept any unique prefix of it. */
  id: string;
  /** What is happening to the attempt's worktree, or what has become of it. */
  state: AttemptState;
  /** Why the worktree is kept or lost. */
  reasons: Reason[];
  /** The agent that works on the attempt. */
  agent: AgentName;
  /** The model that was asked for, or `null` if the agent chose its own. */
  model: string | null;
  /** The id that the attempts which were started together share, or `null` for a single attempt. */
  fleet: string | null;
  /** The TCP port that the latest run got in `PORT` and `HAWSER_PORT`, or `null` if it got none. */
  port: number | null;
  /** The result of the `check` script on the present work, or `null` if the attempt has no check. */
  check: CheckResult | null;
  /** How long the agent has worked, in all of its runs that have ended. It is `null` until the first has ended. */
  durationMs: number | null;
  /** The first 1,000 characters of the first prompt, with secrets redacted. */
  prompt: string;
  /** The absolute path of the checkout or bare repository from which the attempt started. */
  repo: string;
  /** The attempt's branch, `hawser-ID`. The branch stays when the worktree is removed, until the attempt is discarded. */
  branch: string;
  /** The id of the commit from which the attempt started. */
  base: string;
  /** The absolute path of the worktree. The folder may no longer exist, so check `state`. */
  worktree: string;
  /** How many times the agent has been started, including resumes. */
  runs: number;
  /** The id of the agent's session, or `null` if the CLI has named none. */
  sessionId: string | null;
  /** The agent's answer in the latest run, or `null` if that run gave none. */
  answer: string | null;
  /** The cost of the whole session in US dollars, including resumes. It is `null` if unknown, as with Codex. */
  costUsd: number | null;
  /** The tokens of the whole session, including resumes. It is `null` if the CLI reported none. */
  usage: Usage | null;
  /** Why the latest run failed, or `null` if it did not fail. */
  error: {
    /** The error's code, such as `AGENT_FAILED`. It is `OWNER_DIED` if the process that ran the attempt died. */
    code: string;
    /** The error's message. */
    message: string;
  } | null;
  /** The git ref under which `discardAttempt` saved the work, or `null` if no work has been saved. */
  savedRef: string | null;
  /** The latest landing of the attempt's work. It is absent if the work has never landed. */
  landed?: {
    /** The branch that the work landed on. */
    branch: string;
    /** The commit that has the work. */
    commit: string;
    /** When the work landed, in ISO 8601 form. */
    at: string;
  };
  /** The problems that did not fail the attempt. A call that runs or discards the attempt returns only its own warnings. */
  warnings: Warning[];
  /** When the attempt was created, in ISO 8601 form. */
  createdAt: string;
  /** When the attempt's record last changed, in ISO 8601 form. */
  updatedAt: string;
}

/** An attempt whose stored record is damaged. hawser reports the attempt, but never touches its folder or its branch. */
export interface InvalidAttempt {
  /** The attempt's id. */
  id: string;
  /** Tells an invalid record from an `Attempt`. */
  state: "invalid";
  /** A phrase that says what is wrong with the record. */
  problem: string;
}

/** An event of the agent, or of the attempt around it. Later releases may add types. */
export type AttemptEvent =
  | AgentEvent
  | IncludeEvent
  | {
      /** The attempt's state has changed. */
      type: "state";
      /** The attempt in its new state. */
      attempt: Attempt;
    }
  | {
      /** The `setup` script has printed output. */
      type: "setup";
      /** The next piece of the script's stdout and stderr. */
      text: string;
    }
  | {
      /** The `check` script has printed output. */
      type: "check";
      /** The next piece of the script's stdout and stderr. */
      text: string;
    };

/**
 * The options of `resumeAttempt`. A resume keeps the earlier `bin`, `model`, `permissions`, tool rules, `maxTurns`,
 * `maxBudgetUsd`, `setup`, `setupTimeoutMs`, `check`, `checkTimeoutMs`, `maxKept`, sandboxes and limits unless you give them. It never keeps the
 * permission `bypass`. It keeps `args` only for an `acp` or `command` agent.
 */
export interface ResumeOptions extends AgentSettings<AttemptEvent> {
  /** A bash script that runs in each new worktree before the agent, such as `npm ci`. Default: none. */
  setup?: string | undefined;
  /** Stops the `setup` script after this many milliseconds. Default: 10 minutes. */
  setupTimeoutMs?: number | undefined;
  /** A sandbox for the `setup` script alone. It does not confine the agent. Default: `sandbox`. */
  setupSandbox?: SandboxOption | undefined;
  /** Limits for the `setup` script alone. Default: `limits`. */
  setupLimits?: Limits | undefined;
  /**
   * A bash script that runs after the agent has succeeded, such as `npm test`, in the agent's worktree, sandbox and
   * limits. A check that fails does not reject the call, so read `check.ok`. Default: none.
   */
  check?: string | undefined;
  /** Stops the `check` script after this many milliseconds, which fails the check. Default: 30 minutes. */
  checkTimeoutMs?: number | undefined;
  /** The most bytes to copy for `.worktreeinclude`. Files that the file system clones do not count. Default: 1 GiB. */
  maxIncludeBytes?: number | undefined;
  /** The most files that `.worktreeinclude` may name. Default: 100,000. */
  maxIncludeFiles?: number | undefined;
  /** Keeps the worktree even if removing it would lose nothing. Default: `false`. */
  keep?: boolean | undefined;
  /** If this many worktrees are already kept or in use, the call rejects with `TOO_MANY_KEPT`. Default: 20. */
  maxKept?: number | undefined;
}

/** The options of `runAttempt`. */
export interface AttemptOptions extends ResumeOptions {
  /** The agent to run. */
  with: AgentName;
  /** Any folder in the git repository. Default: the current directory. */
  repo?: string | undefined;
  /** The branch, tag or commit to start from. Uncommitted changes are not included. Default: `HEAD`. */
  ref?: string | undefined;
}

/** An attempt whose agent has just succeeded. */
export interface AttemptResult extends Attempt {
  /** The text of the agent's final result. */
  answer: string;
  /** How many commits the agent made, or `null` if unknown. Commits that it merged, pulled or rebased onto do not count. */
  commits: number | null;
  /** How many of the agent's commits are on `branch`, or `null` if unknown. The agent may have used another branch. */
  commitsOnBranch: number | null;
  /** The names of the tools that the agent was not allowed to use. Codex does not report these. */
  denied: string[];
  /** Whether the CLI kept running after its final result, so that hawser had to stop it. */
  lingered: boolean;
  /** The processes that were still running when the CLI exited, and what became of each. */
  leftovers: Leftover[];
}

declare module "../../core/errors.js" {
  interface HawserError {
    /** The attempt that failed, in its final state. It is absent if the call failed before the attempt was recorded. */
    attempt?: Attempt;
  }
}
