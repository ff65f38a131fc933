import { messageOf } from "../core/errors.js";
import { warn } from "../core/settings.js";
import type { LocalJob } from "../exec/job.js";

/** A shell's jobs: all that run, and those that finished last. */
export class JobTable {
  readonly #all = new Set<LocalJob>();
  readonly #finished = new Set<LocalJob>();
  readonly #maxFinished: number;
  readonly #onForget: ((job: LocalJob) => void) | undefined;

  constructor(maxFinished: number, onForget?: (job: LocalJob) => void) {
    this.#onForget = onForget;
    this.#maxFinished = maxFinished;
  }

  list(): LocalJob[] {
    return [...this.#all];
  }

  add(job: LocalJob): LocalJob {
    this.#all.add(job);
    job.onDispose = () => this.#forget(job);
    const finish = () => this.#onFinished(job);
    job.result.then(finish, finish);
    return job;
  }

  #onFinished(job: LocalJob): void {
    if (this.#all.has(job)) this.#finished.add(job);
    for (const oldest of this.#finished) {
      if (this.#finished.size <= this.#maxFinished) break;
      this.#forget(oldest);
      oldest.dispose().catch((error: unknown) => warn({ code: "CLEANUP_FAILED", message: messageOf(error) }));
    }
  }

  #forget(job: LocalJob): void {
    if (this.#all.delete(job)) this.#onForget?.(job);
    this.#finished.delete(job);
  }
}
