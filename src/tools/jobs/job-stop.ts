import * as z from "zod";
import { JobOrQueryReport, stopQuery } from "../queries/report.js";
import type { ToolDefinition } from "../tool.js";
import { updateParts } from "./output.js";
import { type JobReport, joinParts } from "./report.js";

const Input = z.strictObject({ jobId: z.string() });

export const jobStopTool: ToolDefinition<typeof Input, typeof JobReport> = {
  name: "job_stop",
  title: "Stop a job",
  description: "Stop a job and every process that it started (SIGTERM, then SIGKILL), and return its last output.",
  inputSchema: Input,
  outputSchema: JobOrQueryReport,
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
  async execute(input, call) {
    const { session, progress } = call;
    const query = session.queries.find(input.jobId);
    if (query) return stopQuery(query, call);
    const job = await session.job(input.jobId);
    progress.follow(job);
    // The model often reads the log of a job that it had to stop.
    const result = await job.stop({ keepOutput: true });
    // Since the client last looked, a job such as `npm run dev &` may have ended and left its server to another job.
    await (await session.adoptingJob(result))?.stop({ keepOutput: true });
    return joinParts(...(await updateParts(call, job, await job.status())));
  },
};
