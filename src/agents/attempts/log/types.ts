import type { AgentEvent, AgentName } from "../../types.js";
import type { Attempt, AttemptEvent } from "../types.js";

/** What an entry of a transcript says, without its place and time. Later releases may add types. */
export type TranscriptEvent =
  | Exclude<AgentEvent, Record<"type", "unknown" | "missed">>
  | Extract<AttemptEvent, Record<"type", "setup" | "check">>
  | {
      /** A run of the attempt has begun. */
      type: "run";
      /** The number of the run, counted from 1. */
      run: number;
      /** The agent that works on the attempt. */
      agent: AgentName;
      /** The prompt of this run. */
      text: string;
    }
  | ({
      /** A run has ended. The other fields are those that the attempt had then. */
      type: "end";
    } & Pick<Attempt, "error" | "check" | "costUsd" | "usage" | "durationMs">)
  | {
      /** A part of the transcript is missing here. */
      type: "cut";
      /** How many entries are missing, or `null` if that is not known. */
      entries: number | null;
      /** A sentence that says what is missing, and why. */
      text: string;
    };

/** One entry of an attempt's transcript, with secrets redacted. */
export type TranscriptEntry = TranscriptEvent & {
  /** The number of the entry. It rises from one entry to the next, also across resumes. */
  seq: number;
  /** When the entry was written, in ISO 8601 form. */
  at: string;
  /** How many bytes were cut out of this entry's long texts. It is absent if the entry is whole. */
  cutBytes?: number;
};

/** The options of `readTranscript`. */
export interface TranscriptOptions {
  /** Keeps reading until no process works on the attempt. Default: `false`. */
  follow?: boolean | undefined;
  /** Leaves out the entries up to the one with this `seq`. Default: 0. */
  after?: number | undefined;
  /** Aborting this signal ends the reading with `ABORTED`. The attempt goes on. */
  signal?: AbortSignal | undefined;
}
