import { shorten } from "../../core/words.js";
import type { JobEvent } from "../events/event.js";
import { oneLine } from "../phrases.js";
import type { QueryJob } from "./query-job.js";

export const MAX_RUNNING_QUERY_JOBS = 32;
/** A result holds a few MiB at most. */
const MAX_FINISHED_QUERY_JOBS = 32;
const MAX_COMMAND_CHARACTERS = 40;

/** The queries of one client that have become jobs, oldest first. */
export class QueryJobs implements AsyncDisposable {
  readonly #jobs = new Map<string, QueryJob>();

  get all(): QueryJob[] {
    return [...this.#jobs.values()];
  }

  get running(): QueryJob[] {
    return this.all.filter(({ end }) => !end);
  }

  find(id: string | undefined): QueryJob | undefined {
    return this.#jobs.get(id ?? "");
  }

  add(job: QueryJob): void {
    this.#jobs.set(job.id, job);
    void job.ended.then(() => this.#forgetOld(job));
  }

  /** Returns the jobs that hold a connection for which `job` is queued. */
  ahead(job: QueryJob): QueryJob[] {
    const queued = [...job.queries].filter(({ isQueued }) => isQueued);
    const isAhead = (other: QueryJob) =>
      [...other.queries].some(
        ({ database, connection, isQueued }) =>
          !isQueued && queued.some((own) => own.database === database && own.connection === connection),
      );
    return this.running.filter((other) => other !== job && isAhead(other));
  }

  /** Returns an event for each end that no answer has told. */
  untoldEnds(): { event: JobEvent; markTold(): void }[] {
    return this.all.flatMap((job) => {
      if (!job.end || job.isEndTold) return [];
      const { note } = job.end.answer(job.plan.maxBytes);
      const name = `Job ${job.id} (${shorten(job.plan.command, MAX_COMMAND_CHARACTERS)})`;
      const how = job.end.is === "stopped" ? "ended" : job.end.is;
      const message = `${name} ${how}: ${oneLine(note.split("\n", 1)[0] ?? "")} job_read has the result.`;
      const markTold = () => {
        job.isEndTold = true;
      };
      return { event: { jobId: job.id, kind: job.end.is === "finished" ? "ended" : "failed", message }, markTold };
    });
  }

  /** Cancels the running jobs, and waits until each has cleaned up. */
  async [Symbol.asyncDispose](): Promise<void> {
    const { running } = this;
    for (const job of running) job.stop();
    await Promise.all(running.map(({ ended }) => ended));
  }

  /** Results that the client has had go first. */
  #forgetOld(justEnded: QueryJob): void {
    const others = this.all.filter((job) => job.end && job !== justEnded);
    others.sort((a, b) => Number(b.unreadBytes === 0) - Number(a.unreadBytes === 0));
    for (const { id } of others.slice(0, 1 - MAX_FINISHED_QUERY_JOBS)) this.#jobs.delete(id);
  }
}
