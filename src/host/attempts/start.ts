// Starts attempts that outlive their caller. Each start is a detached job of the host, which runs the role `attempt`.
import { type ErrorCode, HawserError, messageOf } from "../../core/errors.js";
import * as is from "../../core/rules.js";
import { bestEffort } from "../../core/settle.js";
import { abortSignal, checked } from "../../core/validate.js";
import type { Job } from "../../exec/job-types.js";
import { type ProgramCommand, programCommand } from "../../programs/command.js";
import { checkFirstOutput } from "../../programs/handshake.js";
import { quietEnv } from "../../shell/quiet.js";
import { openInHost } from "../client/shell.js";
import { type DetachedAnswer, type DetachedWork, encodeRequest } from "./protocol.js";
import type {
  StartAttemptOptions,
  StartedAttempt,
  StartedFleet,
  StartFleetOptions,
  StartResumeOptions,
} from "./types.js";

const START_LIMIT_MS = 60_000;
/** The host takes no larger input for a detached job. */
const MAX_REQUEST_BYTES = 8 * 1024 * 1024;
const MAX_ANSWER_BYTES = 1024 * 1024;
/** This matches the end of the answer's line, and never the handshake. */
const ANSWER_END = /[\]}]\}\n/;

/**
 * Starts an attempt in the host, where it outlives this process. Resolves once the attempt is on record. A bad option,
 * repository, ref or CLI rejects. A later failure is the attempt's `error`.
 */
export async function startAttempt(options: StartAttemptOptions): Promise<StartedAttempt> {
  const { id, jobId } = await startInHost({ kind: "new", options });
  return { id, jobId };
}

/** Continues an attempt's session in the host, as `resumeAttempt` does in this process. */
export async function startResume(id: string, options: StartResumeOptions): Promise<StartedAttempt> {
  const started = await startInHost({ kind: "resume", id, options });
  return { id: started.id, jobId: started.jobId };
}

/** Starts several attempts at one task in the host, as `runFleet` does in this process. Resolves once all are on record. */
export function startFleet(options: StartFleetOptions): Promise<StartedFleet> {
  return startInHost({ kind: "fleet", options });
}

export async function startInHost(work: DetachedWork): Promise<StartedFleet> {
  const { signal, ...options } = checked("The options", work.options, is.object);
  const callback = ["onEvent", "observerTimeoutMs"].find((name) => Reflect.get(options, name) !== undefined);
  if (callback) throw refusal(`${callback} cannot be used for an attempt in the host. Follow it with readTranscript.`);
  if (abortSignal(signal)?.aborted) throw new HawserError("ABORTED", "The attempt was aborted before it began.");
  const program = attemptProgram();
  // The program makes no TLS connection, and Node would take longer to read those certificates than to start.
  const env = { ...program.env, NODE_EXTRA_CA_CERTS: undefined };
  const stdin = encodeRequest({ work: { ...work, options } as DetachedWork, env: callersValues(env) });
  if (Buffer.byteLength(stdin) > MAX_REQUEST_BYTES)
    throw refusal("The prompt of a detached attempt can be at most 8 MiB. Name a file in the prompt instead.");
  // A shell would switch pagers and prompts off, which an attempt in the foreground does not.
  const shell = await openInHost({ env: callersValues(quietEnv()) });
  try {
    const job = shell.start(program.argv, { env, stdin, stderr: "separate", leftovers: "stop", detached: true });
    try {
      return { ...(await answerOf(job, signal)), jobId: job.id };
    } catch (error) {
      await bestEffort("stop the job of an attempt that did not start", job.dispose());
      throw error;
    }
  } finally {
    shell.disconnect();
  }
}

async function answerOf(job: Job, signal: AbortSignal | undefined): Promise<{ id: string; ids: string[] }> {
  const wait = { timeoutMs: START_LIMIT_MS, signal, cursor: 0, maxBytes: MAX_ANSWER_BYTES };
  const { reason, text } = await job.waitFor({ text: ANSWER_END }, wait);
  if (reason === "timeout") throw notStarted(`it did not answer within ${START_LIMIT_MS / 1000} s`);
  const [, line] = text.split("\n");
  if (!line) {
    await job.result;
    throw notStarted(`it ended before it answered. ${(await job.read({ stream: "stderr" })).text.trim()}`.trim());
  }
  const fault = checkFirstOutput("attempt", Buffer.from(text));
  if (fault) throw notStarted(fault.message);
  const answer = JSON.parse(line) as DetachedAnswer;
  if (!("error" in answer)) return answer;
  const { code, message, ...details } = answer.error;
  throw code === "INTERNAL" ? new Error(message) : new HawserError(code as ErrorCode, message, details);
}

function attemptProgram(): ProgramCommand {
  try {
    return programCommand("attempt");
  } catch (error) {
    throw notStarted(messageOf(error));
  }
}

function callersValues(variables: object): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.keys(variables).map((name) => [name, process.env[name]]));
}

function notStarted(why: string): HawserError {
  return new HawserError("SPAWN_FAILED", `Cannot start the process that runs a detached attempt: ${why}`);
}

function refusal(message: string): HawserError {
  return new HawserError("INVALID_OPTION", message);
}
