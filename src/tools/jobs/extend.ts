import type { Job } from "../../exec/job-types.js";
import { timeSpan } from "../phrases.js";
import type { ToolSession } from "../session.js";
import type { ReportPart } from "./report.js";

/** Adds `extendMs` to the job's timeout, if the call has that parameter. */
export async function extendPart(session: ToolSession, job: Job, extendMs: number | undefined): Promise<ReportPart> {
  if (extendMs === undefined) return { notes: [] };
  if ((await job.status()).awaitsCheckpoint)
    return { notes: ["The timeout has not begun. Extend it once the job has started."] };
  if (!(await job.extendTimeout(extendMs))) return { notes: ["It was too late to extend the timeout."] };
  session.track(job).timeoutMs += extendMs;
  const hasTimeout = (await job.status()).timeoutMs !== undefined;
  return { notes: [hasTimeout ? `Added ${timeSpan(extendMs)} to the timeout.` : "The job has no timeout to extend."] };
}
