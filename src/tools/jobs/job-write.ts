import * as z from "zod";
import { HawserError } from "../../core/errors.js";
import type { Job } from "../../exec/job-types.js";
import { invalidInput, untilOf, untilParameters, waitMs } from "../parameters.js";
import { noInputError } from "../queries/report.js";
import { MAX_WAIT_MS } from "../session.js";
import { sizeParameter } from "../size.js";
import type { ToolCall, ToolDefinition } from "../tool.js";
import { updateParts } from "./output.js";
import { caretOf, untilPrompt } from "./prompt.js";
import { JobReport, joinParts } from "./report.js";
import { type Typed, typeText, WRITE_TIMEOUT_MS } from "./typing.js";
import { waitPart } from "./wait.js";

/** The wait for a job that showed no prompt, or that got less than a line. */
const REPLY_WAIT_MS = 2000;
const LAST_LINE_MS = 250;

const Input = z.strictObject({
  jobId: z.string(),
  text: z.string().optional().describe("One or more lines. A newline is Enter."),
  keys: z.array(z.string()).optional().describe("Keys to press after text; needs pty: enter, tab, escape, up, ctrl-c…"),
  endInput: z.boolean().optional().describe("Close stdin, or press Ctrl-D."),
  signal: z.string().optional().describe("A signal to send, such as SIGINT."),
  resize: z.strictObject({ columns: z.int().min(1), rows: z.int().min(1) }).optional(),
  ...untilParameters,
  waitMs: waitMs.describe("The longest wait for the reply."),
  ...sizeParameter,
});
type Input = z.infer<typeof Input>;

export const jobWriteTool: ToolDefinition<typeof Input, typeof JobReport> = {
  name: "job_write",
  title: "Send input to a job",
  description:
    "Send input to a job that was started with interactive or pty, or a signal to any job. " +
    "Wait for its next prompt, and return the reply or a terminal's screen.",
  inputSchema: Input,
  outputSchema: JobReport,
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
  execute: writeToJob,
};

async function writeToJob(input: Input, call: ToolCall): Promise<JobReport> {
  const { session } = call;
  const until = untilOf(input);
  const query = session.queries.find(input.jobId);
  if (query) throw noInputError(query);
  const job = await session.job(input.jobId);
  const first = await caretOf(job);
  if (!first.screen && input.keys?.length) {
    throw new HawserError("NO_TERMINAL", `Job ${job.id} has no terminal, so nothing was sent. Use text or signal.`);
  }
  const isEntered = /[\r\n]$/.test(input.text ?? "") || /^(enter|ctrl.?[cdjm])$/i.test(input.keys?.at(-1) ?? "");
  const isLong = until !== undefined || (isEntered && first.prompt !== undefined);
  const waitMs = Math.min(input.waitMs ?? (isLong ? session.settings.waitMs : REPLY_WAIT_MS), MAX_WAIT_MS);
  const startedAt = performance.now();
  let typed: Typed = { before: first, notes: [] };
  call.progress.follow(job);
  await send(job, input, call.signal, async (text) => {
    if (first.screen) typed = await typeText(job, text, first, startedAt + waitMs, call.signal);
    else await job.write(text, { timeoutMs: WRITE_TIMEOUT_MS });
  });
  session.track(job).matchCursor = first.cursor;

  const { before, notes } = typed;
  // Only the time that earlier lines have spent waiting for their prompts counts against the wait.
  const leftMs =
    before === first ? waitMs : Math.max(waitMs - (performance.now() - startedAt), Math.min(waitMs, LAST_LINE_MS));
  const wait = { before, isEntered, endsAtSilence: input.waitMs === undefined };
  const waited =
    until || !session.track(job).takesInput
      ? await waitPart(call, job, { until, waitMs: leftMs, endsAtPrompt: false })
      : { waited: await untilPrompt(job, wait, leftMs, call.signal), notes: [] };
  const status = await job.status();
  const showsScreen = status.pty && status.running && (input.resize ? true : "new rows");
  return joinParts({ notes }, waited, ...(await updateParts(call, job, status, showsScreen)));
}

async function send(
  job: Job,
  { resize, text, keys, endInput, signal }: Input,
  cancelled: AbortSignal,
  write: (text: string) => Promise<void>,
): Promise<void> {
  const steps = new Map<string, () => Promise<void>>();
  if (resize) steps.set("resize", () => job.resize(resize));
  if (text) steps.set("text", () => write(text));
  if (keys?.length) steps.set("keys", () => job.press(...keys));
  if (endInput) steps.set("endInput", () => job.endInput());
  if (signal !== undefined) steps.set("signal", () => job.signal(signal));
  if (steps.size === 0) throw invalidInput("There is nothing to send. Give text, keys, endInput, signal or resize.");

  const sent: string[] = [];
  for (const [name, step] of steps) {
    cancelled.throwIfAborted();
    await step().catch((error: unknown) => {
      if (sent.length === 0 || !(error instanceof HawserError)) throw error;
      // A model that repeats the whole call would type the text twice.
      throw new HawserError(error.code, `${error.message} Already sent: ${sent.join(", ")}.`, { cause: error });
    });
    sent.push(name);
  }
}
