// Finds what has changed in the model's jobs since the last answer. Nothing runs between two calls.
import { within } from "../../core/async.js";
import { bestEffort } from "../../core/settle.js";
import type { Job } from "../../exec/job-types.js";
import type { JobEvent, JobMention, News, WatchedSession } from "./event.js";
import { type PendingEvent, WatchedJob } from "./watched-job.js";

const MAX_EVENTS = 10;
/** The events of one answer take at most this share of the limit for its output, but one event is always told. */
const MAX_SHARE_OF_OUTPUT = 1 / 8;
const JOBS_AT_ONCE = 16;
/** No further jobs are looked at after this long. They come first in the next answer. */
const LOOK_BUDGET_MS = 100;
/** A keeper or a host that is stuck delays an answer by no more than this. */
const LOOK_LIMIT_MS = 1000;
const ORDER: JobEvent["kind"][] = ["failed", "closed", "input", "ended", "port"];

/** The parts of a tool's result that tell the model about jobs. */
export interface AnswerAboutJobs extends JobMention {
  note: string;
  jobs?: JobMention[] | undefined;
  error?: { code: string } | undefined;
}

/** Watches the jobs that an answer has shown as running, until an answer has told of their end. */
export class JobEvents {
  readonly #session: WatchedSession;
  readonly #watched = new Map<string, WatchedJob>();
  /** The jobs whose end was told. A slower call may still show one of them as running. */
  readonly #ended = new WeakSet<Job>();

  constructor(session: WatchedSession) {
    this.#session = session;
  }

  /**
   * Returns the events that `answer` should end with, and counts them as told. `askedJobId` is the job that the call
   * named. The answer to a cancelled call is dropped, so it tells nothing. This never rejects.
   */
  async after(
    answer: AnswerAboutJobs,
    askedJobId: unknown,
    signal: AbortSignal,
    maxBytes: number,
  ): Promise<News | undefined> {
    if (signal.aborted) return undefined;
    const { queries } = this.#session;
    const all = [answer, ...(answer.jobs ?? [])].flatMap(splitOffAdopter);
    const mentions = all.filter(({ jobId }) => !queries.find(jobId));
    for (const { jobId, running } of all) {
      const query = queries.find(jobId);
      if (query && !running) query.isEndTold = true;
    }
    if (this.#watched.size === 0 && !mentions.some(({ running }) => running))
      return this.#tell(queries.untoldEnds(), maxBytes);
    const found = new Map<PendingEvent, { watched: WatchedJob; revision: number }>();
    const looking = this.#look(mentions, found);
    await within(LOOK_LIMIT_MS, bestEffort("look for changes in the jobs", looking));
    if (signal.aborted) return undefined;

    for (const mention of mentions) this.#hear(mention);
    // Another call may have answered meanwhile, and told the same.
    const pending = [...found].flatMap(([one, { watched, revision }]) => {
      const isEnd = one.event.kind === "ended" || one.event.kind === "failed";
      if (watched.isEndTold || (!isEnd && watched.revision !== revision)) return [];
      const isTheError = watched.job.id === askedJobId && answer.error && one.errorCode === answer.error.code;
      if (!isTheError) return [one];
      this.#markTold(one);
      return [];
    });
    return this.#tell([...pending, ...queries.untoldEnds()], maxBytes);
  }

  /** The jobs that the answer describes are not looked at again. */
  async #look(mentions: JobMention[], found: Map<PendingEvent, { watched: WatchedJob; revision: number }>) {
    const startedAt = performance.now();
    const unknown = mentions.filter(({ jobId = "", running }) => running && !this.#watched.has(jobId));
    const unknownIds = new Set(unknown.map(({ jobId }) => jobId));
    const listed = unknownIds.size > 0 ? await this.#session.shell.jobs() : [];
    for (const job of listed) if (unknownIds.has(job.id)) this.#watch(job);

    const described = new Set(mentions.map(({ jobId }) => jobId));
    const others = [...this.#watched.values()].filter(({ job }) => !described.has(job.id));
    const running: WatchedJob[] = [];
    await Promise.all(
      others.map(async (watched) => {
        const end = await watched.findEnd();
        if (end) found.set(end, { watched, revision: watched.revision });
        else running.push(watched);
      }),
    );
    running.sort((a, b) => a.lookedAt - b.lookedAt);
    do {
      const looks = running.splice(0, JOBS_AT_ONCE).map(async (watched) => {
        const { revision } = watched;
        for (const change of await watched.findChanges()) found.set(change, { watched, revision });
      });
      await bestEffort("look at a job", looks);
    } while (running.length > 0 && performance.now() - startedAt < LOOK_BUDGET_MS);
  }

  #watch(job: Job, toldPorts?: readonly number[]): void {
    if (!this.#watched.has(job.id) && !this.#ended.has(job))
      this.#watched.set(job.id, new WatchedJob(this.#session, job, toldPorts));
  }

  #hear(mention: JobMention): void {
    const watched = this.#watched.get(mention.jobId ?? "");
    if (!watched) return;
    if (mention.running) watched.hear(mention);
    else this.#forget(watched);
  }

  #forget(watched: WatchedJob): void {
    watched.isEndTold = true;
    this.#ended.add(watched.job);
    this.#watched.delete(watched.job.id);
  }

  #tell(pending: PendingEvent[], maxBytes: number): News | undefined {
    if (pending.length === 0) return undefined;
    pending.sort((a, b) => ORDER.indexOf(a.event.kind) - ORDER.indexOf(b.event.kind));
    let bytesLeft = maxBytes * MAX_SHARE_OF_OUTPUT;
    const told = pending.slice(0, MAX_EVENTS).filter(({ event }, index) => {
      bytesLeft -= Buffer.byteLength(JSON.stringify(event.message));
      return bytesLeft >= 0 || index === 0;
    });
    for (const one of told) this.#markTold(one);
    const events = told.map(({ event }) => event);
    return told.length < pending.length ? { events, moreEvents: pending.length - told.length } : { events };
  }

  #markTold({ event, adoptingJob, markTold }: PendingEvent): void {
    markTold();
    const watched = this.#watched.get(event.jobId);
    if (watched?.isEndTold) this.#forget(watched);
    if (adoptingJob) this.#watch(adoptingJob, watched?.ports);
  }
}

/** The lines with which the text of an answer ends. */
export function linesOfNews({ events = [], moreEvents }: News): string[] {
  const more = moreEvents ? [`${moreEvents} more changes come with the next answers, or at once with job_list.`] : [];
  return [...events.map(({ message }) => message), ...more].map((line) => `[${line}]`);
}

/** Returns one mention for each job whose state is given. The `jobId` of a SQL result comes with no state. */
function splitOffAdopter(mention: JobMention): JobMention[] {
  const { jobId, running, adoptedJobId, adoptedJobRunning, ports } = mention;
  const own = jobId !== undefined && running !== undefined ? [mention] : [];
  return adoptedJobId === undefined ? own : [...own, { jobId: adoptedJobId, running: adoptedJobRunning, ports }];
}
