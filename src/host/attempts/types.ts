import type { AttemptOptions, ResumeOptions } from "../../agents/attempts/types.js";
import type { FleetOptions } from "../../agents/fleet/types.js";

/** The options of `startAttempt`. `signal` ends only the start. For the events, use `readTranscript`. */
export type StartAttemptOptions = Omit<AttemptOptions, "onEvent" | "observerTimeoutMs">;

/** The options of `startResume`. `signal` ends only the start. */
export type StartResumeOptions = Omit<ResumeOptions, "onEvent" | "observerTimeoutMs">;

/** An attempt that runs in the host. */
export interface StartedAttempt {
  /** The attempt's id, which every function for attempts accepts at once. */
  id: string;
  /** The id of the host's job that runs the attempt, as `hawser ps` shows it. */
  jobId: string;
}

/** The options of `startFleet`. `signal` ends only the start. */
export type StartFleetOptions = Omit<FleetOptions, "onEvent" | "observerTimeoutMs">;

/** A fleet that runs in the host. */
export interface StartedFleet {
  /** The fleet's id, which is also the field `fleet` of each attempt. */
  id: string;
  /** The ids of the attempts, in the order in which they were queued. */
  ids: string[];
  /** The id of the host's job that runs the fleet, as `hawser ps` shows it. */
  jobId: string;
}
