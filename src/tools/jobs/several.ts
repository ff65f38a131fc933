// Waits for the first or for all of several jobs, and reports each of them.
import { setMaxListeners } from "node:events";
import { deferred, onAbort } from "../../core/async.js";
import { plainError } from "../../core/errors.js";
import { settled } from "../../core/settle.js";
import type { Job, Until } from "../../exec/job-types.js";
import { QueryJob } from "../queries/query-job.js";
import { CANNOT_EXTEND, queryState } from "../queries/report.js";
import { MAX_WAIT_MS } from "../session.js";
import { outputRoom } from "../size.js";
import type { ToolCall } from "../tool.js";
import { extendPart } from "./extend.js";
import { unreadOutput } from "./log.js";
import { AwaitedJob, type JobReport, joinParts, type ReportPart, statePart } from "./report.js";
import { type ToolWait, waitPart } from "./wait.js";

export const MAX_OTHER_JOBS = 32;

/** The usual size of the heading and the note for one job. */
const NOTE_BYTES = 200;

type AnyJob = Job | QueryJob;

interface SeveralWait {
  until: Until | undefined;
  waitMs?: number | undefined;
  all?: boolean | undefined;
  extendMs?: number | undefined;
}

/** Shows the output of the jobs whose wait is over, or of all jobs if there is none. They share the size of one answer. */
export async function readSeveral(call: ToolCall, ids: readonly string[], options: SeveralWait): Promise<JobReport> {
  const { session } = call;
  const { until, waitMs = session.settings.waitMs, all = false } = options;
  const jobs = await Promise.all([...new Set(ids)].map(async (id) => session.queries.find(id) ?? session.job(id)));
  const extensions = await Promise.all(jobs.map((job) => extend(call, job, options.extendMs)));
  const waits = await waitForJobs(call, jobs, { until, waitMs, endsAtPrompt: !until }, all);
  call.signal.throwIfAborted();

  const done = jobs.filter((job) => (waits.get(job)?.waited ?? "timeout") !== "timeout");
  const shown = all || done.length === 0 ? jobs : done;
  const maxBytes = Math.floor(Math.max(outputRoom(call) - jobs.length * NOTE_BYTES, call.maxBytes / 4) / shown.length);
  const reports = await Promise.all(
    jobs.map(async (job, index) => {
      const parts = [extensions[index], waits.get(job), ...(await partsOf(call, job, shown.includes(job) && maxBytes))];
      return { ...joinParts(...parts.filter((part) => part !== undefined)), jobId: job.id };
    }),
  );
  const count = `${done.length} of ${jobs.length} jobs ${until && !("exit" in until) ? "matched or ended" : "ended"}`;
  const hasPrompt = reports.some(({ waited }) => waited === "input");
  const timedOut = !hasPrompt && done.length < (all ? jobs.length : 1);
  const summary = `${count}${hasPrompt ? " or asked for input" : ""}${timedOut ? " in time" : ""}.`;
  const leases = reports.flatMap((report) => report.leases ?? []);
  const denials = reports.flatMap((report) => report.denials ?? []);
  return {
    jobs: reports.map((report) => AwaitedJob.parse(report)),
    waited: timedOut ? "timeout" : hasPrompt ? "input" : done.map((job) => waits.get(job)?.waited)[0],
    output: reports.map(sectionOf).join(""),
    leases: leases.length > 0 ? leases : undefined,
    denials: denials.length > 0 ? denials : undefined,
    note: [
      summary,
      ...reports.map(({ jobId, note }) => (note.startsWith("Job ") ? note : `Job ${jobId}: ${note}`)),
    ].join(" "),
  };
}

async function extend({ session }: ToolCall, job: AnyJob, extendMs: number | undefined): Promise<ReportPart> {
  if (job instanceof QueryJob) return { notes: extendMs === undefined ? [] : [CANNOT_EXTEND] };
  return extendPart(session, job, extendMs);
}

async function waitForOne(call: ToolCall, job: AnyJob, wait: ToolWait): Promise<ReportPart> {
  if (job instanceof QueryJob) {
    await job.wait(Math.min(wait.waitMs, MAX_WAIT_MS), call.signal);
    call.signal.throwIfAborted();
    return { waited: job.end ? "exited" : "timeout", notes: [] };
  }
  return waitPart(call, job, wait).catch(async (error: unknown) => {
    if (call.signal.aborted || (await job.status()).running) throw error;
    // The job itself failed, which ends its wait as an exit would.
    return { waited: "exited", notes: [] };
  });
}

/** A job that asks for input ends even a wait for all, because it would never end unanswered. */
async function waitForJobs(call: ToolCall, jobs: AnyJob[], wait: ToolWait, all: boolean) {
  const waits = new Map<AnyJob, ReportPart>();
  const over = deferred();
  const race = new AbortController();
  setMaxListeners(0, race.signal);
  call.signal.throwIfAborted();
  const stopListening = onAbort(call.signal, () => race.abort());
  const waiting = jobs.map(async (job) => {
    const part = await waitForOne({ ...call, signal: race.signal }, job, wait);
    waits.set(job, part);
    if (!all || part.waited === "input" || waits.size === jobs.length) over.resolve();
  });
  try {
    await Promise.race([over.promise, Promise.all(waiting)]);
  } finally {
    stopListening();
    race.abort();
    await settled(...waiting);
  }
  return waits;
}

/** `maxBytes` is false for a job whose output stays unread. */
async function partsOf({ session }: ToolCall, job: AnyJob, maxBytes: number | false): Promise<ReportPart[]> {
  if (job instanceof QueryJob) return [await queryState(session, job)];
  const status = await job.status();
  const failure = status.running ? undefined : await job.result.then(() => undefined, plainError);
  if (failure) return [{ running: false, notes: [`Failed with ${failure.code}: ${failure.message}`] }];
  const output = maxBytes === false ? [] : [(await unreadOutput(session, job, maxBytes)).part];
  return [await statePart(session, job, status), ...output];
}

function sectionOf({ jobId, output }: JobReport): string {
  return output ? `==> job ${jobId} <==\n${output}${output.endsWith("\n") ? "" : "\n"}` : "";
}
