import { type Cancel, setDeadline } from "../../core/async.js";
import { debug } from "../../core/debug.js";
import { HawserError } from "../../core/errors.js";
import { bestEffort } from "../../core/settle.js";
import type { LocalJob } from "../../exec/job.js";
import { keepLog } from "../../output/spill-store.js";
import type { Stream } from "../../output/types.js";
import { type HostedShell, Shells } from "./shells.js";

/** How long a finished detached job stays readable after its client has gone. Its saved log lasts longer. */
const FINISHED_DETACHED_MS = 10 * 60_000;
const MAX_FINISHED_DETACHED = 100;

/** The part of a client that decides how long its jobs live. */
export interface JobClient {
  readonly reconnectGraceMs: number;
  readonly isGone: boolean;
}

export interface HostedJob {
  job: LocalJob;
  shell: HostedShell;
  detached: boolean;
  client: JobClient;
  /** Whether the client only came across the job in a listing, and so does not stop the job when it closes. */
  borrowed?: boolean;
  cancelExpiry?: Cancel | undefined;
}

/** Holds all of the host's shells and jobs, and disposes of a job whose client does not come back. */
export class Registry {
  readonly shells = new Shells((job) => this.#forget(job));
  readonly #entries = new Map<string, HostedJob>();
  readonly #finishedDetached = new Set<HostedJob>();
  readonly #onForget: () => void;

  constructor(onForget: () => void) {
    this.#onForget = onForget;
  }

  get entries(): HostedJob[] {
    return [...this.#entries.values()];
  }

  has(id: string): boolean {
    return this.#entries.has(id);
  }

  find(id: unknown): HostedJob {
    const entry = this.#entries.get(id as string);
    if (entry) return entry;
    const reasons =
      "It was disposed, newer jobs replaced it, its client did not reconnect in time, or an earlier host ended with it.";
    throw new HawserError("JOB_NOT_FOUND", `The host has no job ${JSON.stringify(id)}. ${reasons}`);
  }

  add(entry: HostedJob): void {
    this.#entries.set(entry.job.id, entry);
    this.scheduleExpiry(entry);
    if (!entry.detached) return;
    const save = () => bestEffort(`save the log of job ${entry.job.id}`, saveLog(entry.job), "CLEANUP_FAILED");
    entry.job.lastReader = entry.job.result.then(save, () => undefined).then(() => this.scheduleExpiry(entry));
  }

  /** Gives a job to `client` if its own client is gone. A detached job needs no client, and is never taken over. */
  claim(entry: HostedJob, client: JobClient, borrowed: boolean): void {
    if (entry.client === client && !borrowed) entry.borrowed = false;
    if (!entry.client.isGone || entry.detached) return;
    debug("a client took over a job", { job: entry.job.id, borrowed });
    entry.client = client;
    entry.borrowed = borrowed;
    entry.cancelExpiry?.();
    entry.cancelExpiry = undefined;
  }

  /** Starts the time limit of a job whose client is gone. */
  scheduleExpiry(entry: HostedJob): void {
    const { job, detached, client } = entry;
    if (!client.isGone || entry.cancelExpiry || (detached && job.running) || !this.#entries.has(job.id)) return;
    const limitMs = detached ? FINISHED_DETACHED_MS : client.reconnectGraceMs;
    entry.cancelExpiry = setDeadline(limitMs, () => this.#expire(entry));
    if (!detached) return;
    const [oldest] = this.#finishedDetached.add(entry);
    if (oldest && this.#finishedDetached.size > MAX_FINISHED_DETACHED) this.#expire(oldest);
  }

  /** Disposes of a job, and forgets the job even if its files cannot be removed. */
  #expire(entry: HostedJob): void {
    const { job } = entry;
    this.#finishedDetached.delete(entry);
    debug("disposing of a job whose client is gone", { job: job.id, detached: entry.detached });
    void bestEffort(`dispose of job ${job.id}`, job.dispose(), "CLEANUP_FAILED").then(() => this.#forget(job));
  }

  #forget(job: LocalJob): void {
    const entry = this.#entries.get(job.id);
    if (entry?.job !== job) return;
    entry.cancelExpiry?.();
    this.#entries.delete(job.id);
    this.#finishedDetached.delete(entry);
    this.#onForget();
  }
}

async function saveLog(job: LocalJob): Promise<void> {
  const { streams, maxSpillBytes } = job.plan.output;
  for (const stream of streams) {
    await keepLog(job.id, stream, Math.min((await job.status()).bytes, maxSpillBytes), readPages(job, stream));
  }
}

async function* readPages(job: LocalJob, stream: Stream): AsyncGenerator<Buffer> {
  for (let cursor = 0; ; ) {
    const { from, bytes, done } = await job.bytes({ cursor, stream }, 0);
    if (from > cursor) yield Buffer.from(`[hawser: ${from - cursor} bytes were not kept]\n`);
    yield bytes;
    if (done) return;
    cursor = from + bytes.length;
  }
}
