// Starts attempts that outlive their caller. The caller checks and records them, and names a detached job of the host as
// their owner. So it need not wait until that job, the role `attempt`, has loaded its code.
import { recordAttempt, recordResume } from "../../agents/attempts/attempt.js";
import type { Heir } from "../../agents/attempts/heir.js";
import type { StoredAttempt } from "../../agents/attempts/store.js";
import { insistOnProgram } from "../../agents/find-cli.js";
import { queueFleet } from "../../agents/fleet/fleet.js";
import { HawserError, messageOf } from "../../core/errors.js";
import { newJobId, ownerId, parseOwner } from "../../core/identity.js";
import * as is from "../../core/rules.js";
import { bestEffort, settled } from "../../core/settle.js";
import { abortSignal, checked } from "../../core/validate.js";
import type { Job } from "../../exec/job-types.js";
import { whileOwning } from "../../ledger/owners.js";
import { platform } from "../../platform/platform.js";
import { processTable } from "../../process/table.js";
import { type ProgramCommand, programCommand } from "../../programs/command.js";
import type { ConnectedShell } from "../types.js";
import { type DetachedRequest, type DetachedWork, encodeRequest, START_LIMIT_MS } from "./protocol.js";
import type { StartedFleet } from "./types.js";

/** The host takes no larger input for a detached job. */
const MAX_REQUEST_BYTES = 8 * 1024 * 1024;
const TELLING_PID = ["/bin/sh", "-c", 'echo "$$"; exec "$@"', "sh"] as const;

export async function startInHost(given: DetachedWork, connect: () => Promise<ConnectedShell>): Promise<StartedFleet> {
  const { signal, ...options } = checked("The options", given.options, is.object);
  const work = { ...given, options } as DetachedWork;
  const callback = ["onEvent", "observerTimeoutMs"].find((name) => Reflect.get(options, name) !== undefined);
  if (callback) throw refusal(`${callback} cannot be used for an attempt in the host. Follow it with readTranscript.`);
  if (abortSignal(signal)?.aborted) throw new HawserError("ABORTED", "The attempt was aborted before it began.");
  // The host starts while the repository is looked at.
  const opening = connect();
  void settled(opening);
  let job: Job | undefined;
  const heir: Heir = async (attempts) => {
    for (const { plan } of attempts) insistOnProgram(plan);
    const request = {
      work,
      ids: attempts.map(({ id }) => id),
      caller: ownerId(),
      env: { ...process.env },
      umask: platform.umask(),
    };
    job = startProgram(await opening, request);
    return ownerOf(job, signal);
  };
  try {
    await using _owning = whileOwning();
    const records = (await record(work, heir)).map((attempt) => attempt.record);
    const ids = records.map(({ id }) => id);
    const id = (work.kind === "fleet" ? records[0]?.fleet : ids[0]) as string;
    return { id, ids, jobId: job?.id as string };
  } catch (error) {
    await bestEffort("stop the job of an attempt that did not start", job?.dispose());
    throw error;
  } finally {
    void settled(opening.then((shell) => shell.disconnect()));
  }
}

async function record(work: DetachedWork, heir: Heir): Promise<StoredAttempt[]> {
  if (work.kind === "fleet") return queueFleet(work.options, heir);
  if (work.kind === "new") return [(await recordAttempt(newJobId(), work.options, heir)).attempt];
  return [(await recordResume(work.id, work.options, heir)).attempt];
}

function startProgram(shell: ConnectedShell, request: DetachedRequest): Job {
  const stdin = encodeRequest(request);
  if (Buffer.byteLength(stdin) > MAX_REQUEST_BYTES)
    throw refusal("The prompt of a detached attempt can be at most 8 MiB. Name a file in the prompt instead.");
  const { argv, env } = attemptProgram();
  // The program makes no TLS connection, and Node would take longer to read those certificates than to start.
  const options = { env: { ...env, NODE_EXTRA_CA_CERTS: undefined }, stdin, detached: true };
  return shell.start([...TELLING_PID, ...argv], { ...options, stderr: "separate", leftovers: "stop" });
}

/** Returns an owner id that has no lock, so that the pid and the start time of the job's process show if it is alive. */
async function ownerOf(job: Job, signal: AbortSignal | undefined): Promise<string> {
  const { text } = await job.waitFor({ text: "\n" }, { timeoutMs: START_LIMIT_MS, signal, cursor: 0 });
  const pid = Number.parseInt(text, 10);
  const [status] = pid > 0 ? await processTable.read([pid]) : [];
  if (!status || status.ended) {
    const { stderr } = await job.stop();
    throw notStarted(stderr?.text.trim() || "it did not begin to run.");
  }
  const [version, , , ...place] = ownerId().split("-");
  // A system that gives this process no start time in its id gives the job none either.
  return [version, pid, parseOwner(ownerId())?.started ? status.started : 0, ...place].join("-");
}

function attemptProgram(): ProgramCommand {
  try {
    return programCommand("attempt");
  } catch (error) {
    throw notStarted(`${messageOf(error)}.`);
  }
}

function notStarted(why: string): HawserError {
  return new HawserError("SPAWN_FAILED", `Cannot start the process that runs a detached attempt: ${why}`);
}

function refusal(message: string): HawserError {
  return new HawserError("INVALID_OPTION", message);
}
