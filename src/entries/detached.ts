// The functions of "hawser/agents" that start attempts in the host.
import { startInHost } from "../host/attempts/start.js";
import type {
  StartAttemptOptions,
  StartedAttempt,
  StartedFleet,
  StartFleetOptions,
  StartResumeOptions,
} from "../host/attempts/types.js";

/** The client is reached through its entry, so that the bundler keeps "hawser/host" in few files. */
const connect = async () => (await import("./host.js")).connect();

/**
 * Starts an attempt in the host, where it outlives this process. Resolves once the attempt is on record. A bad option,
 * repository, ref or CLI rejects. A later failure is the attempt's `error`.
 */
export async function startAttempt(options: StartAttemptOptions): Promise<StartedAttempt> {
  const { id, jobId } = await startInHost({ kind: "new", options }, connect);
  return { id, jobId };
}

/** Continues an attempt's session in the host, as `resumeAttempt` does in this process. */
export async function startResume(id: string, options: StartResumeOptions): Promise<StartedAttempt> {
  const started = await startInHost({ kind: "resume", id, options }, connect);
  return { id: started.id, jobId: started.jobId };
}

/** Starts several attempts at one task in the host, as `runFleet` does in this process. Resolves once all are on record. */
export function startFleet(options: StartFleetOptions): Promise<StartedFleet> {
  return startInHost({ kind: "fleet", options }, connect);
}
