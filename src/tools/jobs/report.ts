// The result of the tools that run commands and jobs, and the parts of it that describe a job's state.

import * as z from "zod";
import type { CancelledLease } from "../../core/cancelled.js";
import type { Warning } from "../../core/errors.js";
import { checkpointSentences, listLeftovers } from "../../exec/describe.js";
import type { InputWait, Job, JobStatus } from "../../exec/job-types.js";
import type { Result } from "../../exec/types.js";
import { isAboutCleaning } from "../../output/losses.js";
import { CHANGE_FIELDS, changePart } from "../checkpoints/changes.js";
import { denialPart } from "../denials.js";
import { messagesOf, oneLine, outcomePhrase, timeSpan } from "../phrases.js";
import type { ToolSession } from "../session.js";
import { leasePart, leasesOfFailure, ToolResult } from "../tool-result.js";
import {
  ActivitySchema,
  activityFields,
  bufferHint,
  describeActivity,
  listPorts,
  lookAt,
  portsOf,
} from "./activity.js";

const MAX_LEFTOVERS_NAMED = 3;

export const OutcomeSchema = z.object({
  kind: z.string(),
  code: z.number().optional(),
  signal: z.string().optional(),
  limit: z.string().optional(),
});

const JOB_STATE = {
  running: z.boolean().optional(),
  outcome: OutcomeSchema.optional(),
  checkpoint: z.string().optional(),
  adoptedJobId: z.string().optional(),
  adoptedJobRunning: z.boolean().optional(),
  ports: z.array(z.number()).optional(),
  activity: ActivitySchema.optional(),
  waited: z.enum(["matched", "exited", "input", "timeout"]).optional(),
  waitingForInput: z.enum(["yes", "maybe", "no", "unknown"]).optional(),
  prompt: z.string().optional(),
  cursor: z.number().optional(),
  truncated: z.boolean().optional(),
};
/** One of the jobs in the answer to a wait for several. */
export const AwaitedJob = z.object({ jobId: z.string(), ...JOB_STATE });

export const JobReport = ToolResult.extend({
  ...JOB_STATE,
  ...CHANGE_FIELDS,
  jobId: z.string().optional(),
  cwd: z.string().optional(),
  missedBytes: z.number().optional(),
  jobs: z.array(AwaitedJob).optional(),
  screen: z.object({ columns: z.number(), rows: z.number(), row: z.number(), column: z.number() }).optional(),
});
export type JobReport = z.infer<typeof JobReport>;

/** Some of a report's fields, and the sentences that say the same in the report's note. */
export type ReportPart = Omit<JobReport, "note"> & { notes: string[] };

export function joinParts(...parts: ReportPart[]): JobReport {
  const { notes: _, ...fields } = Object.assign({}, ...parts) as ReportPart;
  return { ...fields, note: parts.flatMap(({ notes }) => notes).join(" ") };
}

/** Take `status` before reading the output, so that a job that is reported as ended has no unread output. */
export async function statePart(session: ToolSession, job: Job, status: JobStatus): Promise<ReportPart> {
  if (!status.running) return { jobId: job.id, ...(await endPart(session, await job.result)) };
  if (status.awaitsCheckpoint) {
    const note = `Job ${job.id} starts once its checkpoint is made, which is slow only the first time in a project. Do not run it again: job_read waits for it, and job_stop cancels it.`;
    return { jobId: job.id, running: true, notes: [note] };
  }
  const tracked = session.track(job);
  const { timeoutMs = tracked.timeoutMs } = status;
  const { input, activity } = await lookAt(job, tracked.takesInput);
  const doing = describeActivity(activity);
  const notes = [describeRunning(job.id, input), ...(doing ? [`It is ${doing}.`] : [])];
  if (activity.buffering && !tracked.hadBufferHint) {
    tracked.hadBufferHint = true;
    notes.push(bufferHint(activity.buffering));
  }
  if (timeoutMs < Infinity) notes.push(`It times out in ${timeSpan(Math.max(timeoutMs - status.ageMs, 0))}.`);
  const prompt = input && "prompt" in input ? input.prompt : undefined;
  return { jobId: job.id, running: true, waitingForInput: input?.is, prompt, ...activityFields(activity), notes };
}

export async function endPart(session: ToolSession, result: Result): Promise<ReportPart> {
  const { outcome, durationMs, leftovers, warnings } = result;
  const adoptingJob = await session.adoptingJob(result);
  const isAdopterRunning = (await adoptingJob?.status())?.running;
  const adopted = listLeftovers(leftovers, "adopted", MAX_LEFTOVERS_NAMED);
  const survived = listLeftovers(leftovers, "survived", MAX_LEFTOVERS_NAMED);
  // A guard's lease passes to the job that adopts the leftovers.
  const adoptedLeases = adoptingJob && !isAdopterRunning ? await leasesOfJob(adoptingJob) : [];
  const { leases, notes: leaseNotes } = leasePart([...result.leases, ...adoptedLeases]);
  // The model does not expect a job that it stopped to change the shell. Warnings about cleaning go with the output.
  const isWorthShowing = (warning: Warning) =>
    !(warning.code === "STATE_NOT_CAPTURED" && outcome.kind === "stopped") && !isAboutCleaning(warning);

  const notes = [
    outcome.kind === "timeout"
      ? `Timed out after ${timeSpan(durationMs)}, and was stopped. Raise timeoutMs, or set background.`
      : `${outcomePhrase(outcome, result.limits)}.`,
  ];
  if (outcome.kind === "limit") {
    const setting = session.settings.setBy === "flag" ? `--max-${outcome.limit}` : "the option limits";
    notes.push(`Only the user can raise that limit, with ${setting}.`);
  }
  const { notes: denialNotes, ...denials } = denialPart(result.denials, session);
  const { notes: changeNotes, ...changes } = changePart(result);
  notes.push(...denialNotes, ...changeNotes);
  const ports = adoptingJob && isAdopterRunning ? await portsOf(adoptingJob) : undefined;
  if (isAdopterRunning) {
    const listening = ports?.length ? `, listening on ${listPorts(ports)}` : "";
    notes.push(`Left running as job ${adoptingJob?.id}: ${adopted}${listening}. Use job_read or job_stop.`);
  } else if (adoptingJob) notes.push(`The job that adopted its leftover processes, job ${adoptingJob.id}, has ended.`);
  if (survived) notes.push(`These processes could not be stopped: ${survived}.`);
  notes.push(...leaseNotes, ...messagesOf(warnings.filter(isWorthShowing).filter(session.isNews)));
  // The job that adopted the leftovers has a checkpoint of its own, for what changed after the command's end.
  const later = adoptingJob && !isAdopterRunning ? await adoptingJob.result.then(checkpointSentences, () => []) : [];
  if (later.length > 0) notes.push(`Job ${adoptingJob?.id}:`, ...later);
  const adopter = { adoptedJobId: adoptingJob?.id, adoptedJobRunning: isAdopterRunning, ...activityFields({ ports }) };
  return { running: false, outcome, ...adopter, leases, ...denials, ...changes, notes };
}

/** Lists the cancelled leases of a job that has ended, even if the job failed. */
export function leasesOfJob(job: Job): Promise<CancelledLease[]> {
  return job.result.then(({ leases }) => leases, leasesOfFailure);
}

function describeRunning(id: string, input: InputWait | undefined): string {
  if (!input || !("prompt" in input)) return `Job ${id} is running. job_read waits for more output; job_stop ends it.`;
  const prompt = oneLine(input.prompt);
  const state = input.is === "yes" ? "is waiting" : "is running, and may be waiting";
  return `Job ${id} ${state} for input${prompt ? ` at ${JSON.stringify(prompt)}` : ""}. Answer with job_write.`;
}
