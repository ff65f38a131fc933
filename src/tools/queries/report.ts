// What the job tools say of a query that has become a job.
import * as z from "zod";
import { HawserError } from "../../core/errors.js";
import { JobReport, joinParts, type ReportPart } from "../jobs/report.js";
import { invalidInput } from "../parameters.js";
import { timeSpan } from "../phrases.js";
import { MAX_WAIT_MS, type ToolSession } from "../session.js";
import type { ToolCall } from "../tool.js";
import type { QueryEnd, QueryJob } from "./query-job.js";

/** The answer about a query has the fields of the tool that started it, which that tool's schema describes. */
export const JobOrQueryReport = z.looseObject({
  ...JobReport.shape,
  error: JobReport.shape.error.unwrap().loose().optional(),
});

export const CANNOT_EXTEND = "A query's timeout cannot be extended, because the database was given it at the start.";
const FOR_OUTPUT = ["untilText", "untilPort", "cursor", "search", "screen"] as const;

type ReadInput = { [Name in (typeof FOR_OUTPUT)[number]]?: unknown } & {
  [Name in "waitMs" | "extendMs" | "maxOutputBytes"]?: number | undefined;
};

/** A query has no output before its end, so a read waits unless it is told not to. */
export async function readQuery(job: QueryJob, input: ReadInput, call: ToolCall): Promise<JobReport> {
  const unfit = FOR_OUTPUT.find((name) => input[name]);
  if (unfit) throw invalidInput(`Job ${job.id} is a query, which has a result and no log. Leave out ${unfit}.`);
  call.progress.report(() => job.describe());
  await job.wait(Math.min(input.waitMs ?? call.session.settings.waitMs, MAX_WAIT_MS), call.signal);
  call.signal.throwIfAborted();
  if (!job.end) {
    const extension = { notes: input.extendMs === undefined ? [] : [CANNOT_EXTEND] };
    return joinParts({ waited: "timeout", notes: [] }, await queryState(call.session, job), extension);
  }
  if (input.maxOutputBytes === undefined) call.maxBytes = job.plan.maxBytes;
  call.relays = { lines: job.plan.lines, isError: job.end.is === "failed" };
  return endReport(job, job.end, call);
}

export async function stopQuery(job: QueryJob, call: ToolCall): Promise<JobReport> {
  job.stop();
  call.progress.report(() => job.describe());
  await job.wait(MAX_WAIT_MS, call.signal);
  call.signal.throwIfAborted();
  if (!job.end) return joinParts(await queryState(call.session, job));
  call.relays = { lines: job.plan.lines, isError: false };
  const report = endReport(job, job.end, call);
  if (job.end.is === "stopped") return report;
  return { ...report, note: `The job had already ${job.end.is}. ${report.note}` };
}

export function noInputError({ id }: QueryJob): HawserError {
  const message = `Job ${id} is a query, which takes no input and no signal. job_read gets its result, and job_stop cancels it.`;
  return new HawserError("INVALID_OPTION", message);
}

/** Describes a job without giving its result. */
export async function queryState({ queries }: ToolSession, job: QueryJob): Promise<ReportPart> {
  const { id, plan } = job;
  // The server's id for the statement would be a second job id in the same sentence.
  const stage = (await job.describe()).replace(/, job .*/, "");
  if (job.end) return { jobId: id, running: false, notes: [`${stateOf(job, [])}. job_read has the result.`] };
  const ahead = queries.ahead(job);
  if (job.signal.aborted)
    return { jobId: id, running: true, notes: [`Job ${id} is being cancelled, which is not confirmed yet.`] };
  const notes =
    ahead.length > 0
      ? [`Job ${id} waits for ${jobNames(ahead)}, which has the connection, and runs after it.`]
      : [`Job ${id} is running${stage === "running" ? "" : ` (${stage})`}.`];
  notes.push("Do not send it again: job_read waits for its result, and job_stop cancels it.");
  if (plan.timeoutMs < Infinity) notes.push(`Its timeout is ${timeSpan(plan.timeoutMs)}.`);
  return { jobId: id, running: true, notes };
}

/** Returns the job's row in `job_list`. */
export function queryRow({ queries }: ToolSession, job: QueryJob) {
  const { id, plan, end, ageMs, unreadBytes } = job;
  const state = stateOf(job, queries.ahead(job));
  return { jobId: id, command: plan.command, state, running: !end, ageMs: Math.round(ageMs), unreadBytes };
}

export function jobNames(jobs: readonly QueryJob[]): string {
  return jobs.map(({ id }) => `job ${id}`).join(" and ");
}

function stateOf({ end, plan, signal }: QueryJob, ahead: readonly QueryJob[]): string {
  if (end?.is === "failed") return `Failed with ${end.answer(plan.maxBytes).error?.code}`;
  if (end) return end.is === "finished" ? "Finished" : "Stopped";
  if (signal.aborted) return "Being cancelled";
  return ahead.length > 0 ? `Waiting for ${jobNames(ahead)}` : "Running";
}

/** In the call's own answer, `jobId` is the server's id for the statement. Here that id is `queryId`. */
function endReport(job: QueryJob, end: QueryEnd, { maxBytes }: ToolCall): JobReport {
  const { jobId: queryId, ...answer }: JobReport = end.answer(maxBytes);
  job.unreadBytes = 0;
  return { ...answer, ...(queryId !== undefined && { queryId }), jobId: job.id, running: false };
}
