import * as z from "zod";
import { invalidInput, patternOf, untilOf, untilParameters, waitMs } from "../parameters.js";
import { JobOrQueryReport, readQuery } from "../queries/report.js";
import { sizeParameter } from "../size.js";
import type { ToolCall, ToolDefinition } from "../tool.js";
import { extendPart } from "./extend.js";
import { pagePart, searchPart, updateParts } from "./output.js";
import { type JobReport, joinParts, type ReportPart, statePart } from "./report.js";
import { MAX_OTHER_JOBS, readSeveral } from "./several.js";
import { waitPart } from "./wait.js";

const Input = z.strictObject({
  jobId: z.string(),
  otherJobIds: z.array(z.string()).max(MAX_OTHER_JOBS).optional().describe("Wait for the first of jobId and these."),
  all: z.boolean().optional().describe("Wait for all, not the first."),
  ...untilParameters,
  untilExit: z.boolean().optional().describe("Wait for the job to end."),
  waitMs: waitMs.describe("The longest wait. By itself, it waits for the end or a prompt."),
  extendMs: z.number().positive().optional().describe("Add this to the job's timeout."),
  cursor: z.int().min(0).optional().describe("Read, search or wait from this byte offset. 0 is the start."),
  search: z.string().min(1).optional().describe("Search all output, and return the lines that contain this."),
  screen: z.boolean().optional().describe("Show a terminal's screen, not its log. Default: true while it runs."),
  ...sizeParameter,
});

export const jobReadTool: ToolDefinition<typeof Input, typeof JobReport> = {
  name: "job_read",
  title: "Read or wait for a job",
  description:
    "Return a job's state and unread output. To wait, give an until parameter instead of sleeping or polling. " +
    "The call returns as soon as that happens or the job ends. For older or cut output, give cursor or search.",
  inputSchema: Input,
  outputSchema: JobOrQueryReport,
  annotations: { readOnlyHint: true, openWorldHint: false },
  execute: readJob,
};

async function readJob(input: z.infer<typeof Input>, call: ToolCall): Promise<JobReport> {
  const { session } = call;
  const { cursor, screen } = input;
  const until = untilOf(input);
  const search = input.search === undefined ? undefined : patternOf("search", input.search, input.regex);
  if (screen && search !== undefined) throw invalidInput("search reads the log and not the screen. Leave out screen.");
  if (input.otherJobIds?.length) {
    if (cursor !== undefined || search !== undefined || screen)
      throw invalidInput("cursor, search and screen are for one job. Leave out otherJobIds.");
    return readSeveral(call, [input.jobId, ...input.otherJobIds], { ...input, until });
  }
  const query = session.queries.find(input.jobId);
  if (query) return readQuery(query, input, call);
  const job = await session.job(input.jobId);

  const waitMs = input.waitMs ?? (until ? session.settings.waitMs : 0);
  call.progress.follow(job);
  const parts: ReportPart[] = [await extendPart(session, job, input.extendMs)];
  if (until || waitMs > 0) parts.push(await waitPart(call, job, { until, waitMs, cursor, endsAtPrompt: !until }));
  const status = await job.status();
  // The result of a cancelled call is dropped, so its output must not count as shown.
  call.signal.throwIfAborted();
  if (search !== undefined) parts.push(await searchPart(call, job, search, cursor));
  else if (cursor !== undefined && !screen) parts.push(await pagePart(call, job, status, cursor));
  else return joinParts(...parts, ...(await updateParts(call, job, status, screen)));
  return joinParts(...parts, await statePart(session, job, status));
}
