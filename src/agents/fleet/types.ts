import type { Attempt, AttemptEvent, AttemptOptions } from "../attempts/types.js";
import type { AgentName } from "../types.js";

/** One agent of a fleet, with the options in which it differs from the others. */
export type FleetAgent = Pick<AttemptOptions, "with" | "model" | "bin" | "args">;

/** An event of one attempt of a fleet. */
export type FleetEvent = AttemptEvent & {
  /** The id of the attempt that the event belongs to. */
  attemptId: string;
};

/** The options of `runFleet`. Those that it shares with `runAttempt` apply to each attempt. */
export interface FleetOptions extends Omit<AttemptOptions, "with" | "onEvent"> {
  /** The agents to run. An entry may have its own `model`, `bin` and `args`. */
  with: AgentName | readonly (AgentName | FleetAgent)[];
  /** How many attempts to start for each entry of `with`. A fleet has at most 100. Default: 1. */
  count?: number | undefined;
  /** How many attempts may run at once. The others are `queued`. Default: 4. */
  concurrency?: number | undefined;
  /**
   * A limit on the cost of all attempts together, in US dollars. Attempts that run at once share what is left, and none
   * starts once it is spent. It is refused for an agent that cannot obey it. Default: none.
   */
  maxTotalUsd?: number | undefined;
  /** Called with each event of each attempt. */
  onEvent?: ((event: FleetEvent) => unknown) | undefined;
}

/** A fleet in which every attempt has ended. */
export interface FleetResult {
  /** The fleet's id, which is also the field `fleet` of each attempt. */
  id: string;
  /** Whether at least one agent succeeded, and passed the check if there is one. */
  ok: boolean;
  /** The attempts, in the order in which they were queued. One that failed has an `error`. */
  attempts: Attempt[];
  /** The sum of the costs that the agents reported, in US dollars, or `null` if none reported a cost. */
  costUsd: number | null;
}

/** A file that an attempt changed. */
export interface ChangedFile {
  /** The path from the top of the repository. A renamed file is listed under both of its paths. */
  path: string;
  /** How many lines were added, or `null` for a binary file. */
  added: number | null;
  /** How many lines were deleted, or `null` for a binary file. */
  deleted: number | null;
}

/** An attempt, with the size of its diff. */
export interface ComparedAttempt extends Attempt {
  /** The agent's own changes, committed or not. It is `null` if they cannot be read, and `diffProblem` then says why. */
  diff: {
    /** The files that changed. */
    files: ChangedFile[];
    /** How many lines were added in all. */
    added: number;
    /** How many lines were deleted in all. */
    deleted: number;
  } | null;
  /** Why `diff` is `null`. Otherwise this is `null`. */
  diffProblem: string | null;
}

/** Several attempts, side by side. */
export interface Comparison {
  /** The id of the fleet that all of the attempts belong to, or else `null`. */
  fleet: string | null;
  /** The attempts, in the order of the ids, or else oldest first. */
  attempts: ComparedAttempt[];
  /** The files that more than one attempt changed. */
  overlaps: {
    /** The path from the top of the repository. */
    path: string;
    /** The ids of the attempts that changed the file. */
    attempts: string[];
  }[];
}

/** The options of `compareAttempts`. */
export interface CompareOptions {
  /** Any folder in the repository whose attempts are compared if no id is given. Default: the current directory. */
  repo?: string | undefined;
}
