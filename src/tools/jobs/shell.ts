import { setImmediate } from "node:timers/promises";
import * as z from "zod";
import { Scope, throwFailures } from "../../core/scope.js";
import type { Job } from "../../exec/job-types.js";
import type { Result } from "../../exec/types.js";
import type { Policy } from "../../sandbox/policy.js";
import { BACKGROUND_WAIT_MS, directoryOf, invalidInput, untilOf, untilParameters, waitMs } from "../parameters.js";
import { timeSpan } from "../phrases.js";
import { MAX_WAIT_MS, type ToolSession, type ToolSettings } from "../session.js";
import { outputRoom, sizeParameter } from "../size.js";
import type { ToolCall, ToolDefinition } from "../tool.js";
import { resultOutput, unreadOutput } from "./log.js";
import { updateParts } from "./output.js";
import { endPart, JobReport, joinParts, type ReportPart } from "./report.js";
import { type ToolWait, waitPart } from "./wait.js";

const PROMPT_QUIET_MS = 1000;
/** Without a reason, each abort would make an error with a stack. */
const WAIT_ENDED = "The call has stopped waiting.";

const Input = z.strictObject({
  command: z.string().describe("A bash script."),
  cwd: z.string().optional().describe("The directory for this command only."),
  description: z.string().optional().describe("What it does, for the user."),
  background: z
    .boolean()
    .optional()
    .describe("For servers and watchers: return soon, with no default timeout. untilText and untilPort imply it."),
  ...untilParameters,
  waitMs: waitMs.describe(`How long to wait before returning a job. At most ${MAX_WAIT_MS}.`),
  timeoutMs: z.number().positive().optional().describe("Kill the command after this long, even as a job."),
  stdin: z.string().optional().describe("The command's whole input. Default: /dev/null."),
  interactive: z.boolean().optional().describe("Keep stdin open for job_write."),
  pty: z.boolean().optional().describe("Run in a terminal, for REPLs, password prompts and full-screen programs."),
  ...sizeParameter,
});

export function shellTool({
  waitMs,
  timeoutMs,
  sandbox,
  state,
}: ToolSettings): ToolDefinition<typeof Input, typeof JobReport> {
  const limit = timeoutMs === Infinity ? "" : ` The default timeout is ${timeSpan(timeoutMs)}.`;
  const lasting = state === "full" ? ", variables, functions and aliases" : " and exported variables";
  return {
    name: "shell",
    title: "Run a command",
    description:
      `Run a bash command, and return its stdout, stderr and exit code. The directory${lasting} carry ` +
      "over between calls, unless the command becomes a job. Pagers, editors and credential prompts are off. " +
      `A command becomes a job if it waits for input or still runs after ${timeSpan(waitMs)}.${limit} ` +
      "Processes left running with & become a job too. Long output is cut; job_read can read or search all of it." +
      (sandbox?.shells ? describeSandbox(sandbox.shells.roots.policy) : ""),
    inputSchema: Input,
    outputSchema: JobReport,
    annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
    execute: runCommand,
  };
}

function describeSandbox({ extends: base, allowWrite, allowedDomains }: Policy): string {
  const places = [
    ...(base === "workspace" ? ["the project"] : []),
    ...(allowWrite.length > 0 ? ["the paths that the user allowed"] : []),
    "$TMPDIR",
  ];
  const network = allowedDomains.length > 0 ? "reach only the hosts that the user allowed" : "have no network";
  return ` Commands run in a sandbox: they ${network}, and can write only to ${places.join(" and ")}. Use $TMPDIR, not /tmp.`;
}

async function runCommand(input: z.infer<typeof Input>, call: ToolCall): Promise<JobReport> {
  const { shell, settings } = call.session;
  const { command, stdin, pty = false } = input;
  const takesInput = pty || input.interactive === true;
  if (takesInput && stdin !== undefined) {
    throw invalidInput("stdin cannot be combined with interactive or pty. Send the input with job_write instead.");
  }
  const until = untilOf(input);
  const background = input.background ?? until !== undefined;
  const timeoutMs = input.timeoutMs ?? (background ? Infinity : settings.timeoutMs);
  const defaultWaitMs = background && !until ? Math.min(BACKGROUND_WAIT_MS, settings.waitMs) : settings.waitMs;
  const quietMs = until || input.waitMs !== undefined ? undefined : PROMPT_QUIET_MS;

  const { leaseOptions, checkpoint } = settings;
  const maxOutputBytes = Math.max(call.maxBytes, settings.maxOutputBytes);
  const waiting = new AbortController();
  const options = { ...leaseOptions, checkpoint, stdin, interactive: takesInput, pty, timeoutMs, maxOutputBytes };
  const cwd = directoryOf(input.cwd);
  const job = shell.start(command, { ...options, cwd, redact: settings.redact, carryStateUntil: waiting.signal });
  if (checkpoint) call.session.checkpoints.follow(job);
  Object.assign(call.session.track(job), { takesInput, timeoutMs });
  try {
    const wait = { until, waitMs: input.waitMs ?? defaultWaitMs, endsAtPrompt: true, quietMs };
    const report = await waitAndReport(call, job, wait, waiting);
    call.signal.throwIfAborted();
    return report;
  } catch (error) {
    throwFailures([error, ...(await discard(call.session, job))]);
    throw error;
  }
}

/** Aborts `waiting` when the wait ends, so that a job that continues cannot change the shell's state. */
async function waitAndReport(call: ToolCall, job: Job, wait: ToolWait, waiting: AbortController): Promise<JobReport> {
  const { session } = call;
  const deadline = performance.now() + Math.min(wait.waitMs, MAX_WAIT_MS);
  let waited = await waitPart(call, job, wait).finally(() => waiting.abort(WAIT_ENDED));
  // A command that changed the shell's state just before the abort has its result after this, and is reported as ended.
  await setImmediate();
  const status = await job.status();
  if (status.running) return joinParts(waited, ...(await updateParts(call, job, status)));

  const result = await job.result;
  const adoptingJob = await session.adoptingJob(result);
  const waitsOn = adoptingJob && wait.until && waited.waited === "exited";
  const room = outputRoom(call) / (waitsOn ? 2 : 1);
  const output = await resultOutput(session, job, result, room);
  // The shell keeps a limited number of finished jobs, so keeping this job would push out an older one.
  if (output.jobId === undefined) await job.dispose();
  if (waitsOn) {
    // After `npm run dev &`, a leftover process opens the port.
    waited = await waitPart(call, adoptingJob, { ...wait, waitMs: deadline - performance.now() });
    const { part, cleaningNotes } = await unreadOutput(session, adoptingJob, room);
    output.output += part.output ?? "";
    output.notes.push(...cleaningNotes.filter((note) => !output.notes.includes(note)));
    if (part.truncated) output.notes.push(`For more output, use job_read on job ${adoptingJob.id} from cursor 0.`);
  }
  const end = await endPart(session, result);
  return joinParts(wait.until ? waited : { notes: [] }, end, output, directoryPart(session, result));
}

/** Reports the shell's directory in the note only if it has changed. */
function directoryPart(session: ToolSession, { shell }: Result): ReportPart {
  if (!shell) return { notes: [] };
  const notes = shell.cwd === session.cwd ? [] : [`Directory: ${shell.cwd}`];
  session.cwd = shell.cwd;
  return { cwd: shell.cwd, notes };
}

/** Disposes of a job that the client will never learn of, and of the job that adopted its leftovers. Returns failures. */
function discard(session: ToolSession, job: Job): Promise<unknown[]> {
  const scope = new Scope();
  scope.defer(async () => {
    // A job that failed has no adopted leftovers, and the caller already has its failure.
    const result = await job.result.catch(() => undefined);
    if (result) await (await session.adoptingJob(result))?.dispose();
  });
  scope.defer(() => job.dispose());
  return scope.release();
}
