import * as z from "zod";
import type { Job } from "../../exec/job-types.js";
import type { Result } from "../../exec/types.js";
import type { Shell } from "../../shell/types.js";

/** A change in a job that no answer has told yet. */
export const JobEvent = z.object({
  jobId: z.string(),
  kind: z.enum(["ended", "failed", "port", "closed", "input"]),
  message: z.string(),
});
export type JobEvent = z.infer<typeof JobEvent>;

/** The fields that every tool's result can have. `moreEvents` counts those that wait for the next answer. */
export const NEWS_FIELDS = { events: z.array(JobEvent).optional(), moreEvents: z.number().optional() };
export type News = z.infer<z.ZodObject<typeof NEWS_FIELDS>>;

/** The part of a session that the search for events needs. */
export interface WatchedSession {
  readonly shell: Shell;
  readonly settings: { maxOutputBytes: number };
  readonly queries: {
    find(id: string | undefined): { isEndTold: boolean } | undefined;
    untoldEnds(): { event: JobEvent; markTold(): void }[];
  };
  track(job: Job): { shownCursor: number; takesInput: boolean };
  adoptingJob(result: Result): Promise<Job | undefined>;
}

/** What an answer says of one job. An answer has these fields itself, or in each entry of `jobs`. */
export interface JobMention {
  jobId?: string | undefined;
  running?: boolean | undefined;
  /** The ports of the job, or of the job that adopted its leftovers. */
  ports?: number[] | undefined;
  activity?: string | undefined;
  waitingForInput?: string | undefined;
  prompt?: string | undefined;
  adoptedJobId?: string | undefined;
  adoptedJobRunning?: boolean | undefined;
}
