import * as z from "zod";
import { plainError } from "../../core/errors.js";
import type { Job } from "../../exec/job-types.js";
import { jsonBytes } from "../../output/json-size.js";
import { oneLine, outcomePhrase, timeSpan } from "../phrases.js";
import { queryRow } from "../queries/report.js";
import type { ToolSession } from "../session.js";
import { outputRoom, sizeParameter } from "../size.js";
import type { ToolDefinition } from "../tool.js";
import { leasePart, ToolResult } from "../tool-result.js";
import { ActivitySchema, activityFields, describeActivity, lookAt } from "./activity.js";
import { leasesOfJob, OutcomeSchema } from "./report.js";

const JOBS_AT_ONCE = 64;
/** After this long, the remaining jobs are listed without their ports and activity. */
const MAX_LOOKS_MS = 3000;

const Input = z.strictObject(sizeParameter);
const Row = z.object({
  jobId: z.string(),
  command: z.string(),
  state: z.string(),
  running: z.boolean(),
  outcome: OutcomeSchema.optional(),
  ports: z.array(z.number()).optional(),
  activity: ActivitySchema.optional(),
  waitingForInput: z.literal("yes").optional(),
  ageMs: z.number(),
  unreadBytes: z.number(),
});
type Row = z.infer<typeof Row>;
const Listing = ToolResult.omit({ output: true, denials: true }).extend({ jobs: z.array(Row).optional() });

export const jobListTool: ToolDefinition<typeof Input, typeof Listing> = {
  name: "job_list",
  title: "List jobs",
  description: "List the running jobs, and the finished ones whose output can still be read.",
  inputSchema: Input,
  outputSchema: Listing,
  annotations: { readOnlyHint: true, openWorldHint: false },
  async execute(_, call) {
    const { session } = call;
    const jobs = await session.shell.jobs();
    const rows: Row[] = [];
    const looksEndAt = performance.now() + MAX_LOOKS_MS;
    for (let at = 0; at < jobs.length; at += JOBS_AT_ONCE) {
      const looks = performance.now() < looksEndAt;
      rows.push(...(await Promise.all(jobs.slice(at, at + JOBS_AT_ONCE).map((job) => rowOf(session, job, looks)))));
    }
    const finished = jobs.filter((_, index) => !rows[index]?.running);
    const cancelled = (await Promise.all(finished.map(leasesOfJob))).flat();
    for (const query of session.queries.all) {
      rows.push(queryRow(session, query));
      cancelled.push(...(query.end?.leases ?? []));
    }
    const running = rows.filter((row) => row.running).length;
    const { leases, notes } = leasePart(cancelled.filter(({ confirmed }) => !confirmed));
    const counts = `${running} running, ${rows.length - running} finished.`;
    const shown = rowsThatFit(rows, outputRoom(call));
    const missing = rows.length - shown.length;
    if (missing > 0) notes.unshift(`${missing} did not fit. To list all, raise maxOutputBytes.`);
    return { jobs: shown, leases, note: [rows.length === 0 ? "No jobs." : counts, ...notes].join(" ") };
  },
  lines: ({ jobs = [] }) => jobs.map(lineOf),
};

/** Prefers running jobs, and then the newest. The end of a job that is left out is still told as an event. */
function rowsThatFit(rows: readonly Row[], maxBytes: number): Row[] {
  let bytesLeft = maxBytes;
  const preferred = rows.toReversed().sort((a, b) => Number(b.running) - Number(a.running));
  const fitting = new Set(
    preferred.filter((row, index) => {
      bytesLeft -= jsonBytes(`${lineOf(row)}\n`);
      return bytesLeft >= 0 || index === 0;
    }),
  );
  return rows.filter((row) => fitting.has(row));
}

async function rowOf(session: ToolSession, job: Job, looks: boolean): Promise<Row> {
  const { command, running, ageMs, bytes, awaitsCheckpoint } = await job.status();
  const { shownCursor, takesInput } = session.track(job);
  const unreadBytes = Math.max(bytes - shownCursor, 0);
  const row = { jobId: job.id, command: oneLine(command), running, ageMs: Math.round(ageMs), unreadBytes };
  if (awaitsCheckpoint) return { ...row, state: "Waiting for its checkpoint" };
  if (running) {
    const { input, activity = {} } = looks ? await lookAt(job, takesInput) : {};
    const fields = { ...row, ...activityFields(activity) };
    if (input?.is === "yes") return { ...fields, state: "Waiting for input", waitingForInput: "yes" };
    return { ...fields, state: "Running" };
  }
  return job.result.then(
    ({ outcome, limits }) => ({ ...row, state: outcomePhrase(outcome, limits), outcome }),
    (error: unknown) => ({ ...row, state: `Failed with ${plainError(error).code}` }),
  );
}

function lineOf({ jobId, state, ageMs, unreadBytes, command, ports, activity }: Row): string {
  const doing = describeActivity({ ports, state: activity });
  return `Job ${jobId}: ${state}${doing && ` (${doing})`}, ${timeSpan(ageMs)}${unreadBytes > 0 ? `, ${unreadBytes} bytes unread` : ""}: ${command}`;
}
