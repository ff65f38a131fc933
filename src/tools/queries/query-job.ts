// SQL work that has outlasted its call. It lives in this process, so it ends with the tools even if the shell has a host.
import { deferred, onAbort, setDeadline } from "../../core/async.js";
import type { CancelledLease } from "../../core/cancelled.js";
import { newJobId } from "../../core/identity.js";

/** The parts of a SQL tool's result that the job tools look at. */
interface QueryAnswer {
  note: string;
  error?: { code: string; message: string } | undefined;
}

export interface QueryEnd {
  is: "finished" | "failed" | "stopped";
  /** The statements that were cancelled on a server. */
  leases?: CancelledLease[];
  /** Builds the answer that the call would have given, for an answer of this size. */
  answer(maxBytes: number): QueryAnswer;
}

export interface QueryJobPlan {
  /** The tool's name and the start of the SQL, on one line. */
  command: string;
  timeoutMs: number;
  mayWrite: boolean;
  /** The size of the answer that the call asked for. */
  maxBytes: number;
  /** Returns the lines that show the result, as the tool that started the job does. */
  lines: ((result: QueryAnswer) => string[]) | undefined;
}

/** One query of a job, while that query is in progress. */
export interface QueryInProgress {
  database: string;
  /** Queries on the same connection of a database take turns. Each `spare` is a connection of its own. */
  connection: "main" | "reader" | "spare";
  isQueued: boolean;
}

/** Every call of a SQL tool starts as one of these, and is listed only if it outlasts the call's wait. */
export class QueryJob {
  readonly id = newJobId();
  readonly plan: QueryJobPlan;
  readonly queries = new Set<QueryInProgress>();
  /** Returns the stage that the work has reached. */
  describe: () => string | Promise<string> = () => "starting";
  end: QueryEnd | undefined;
  /** Whether an answer has said that the job has ended. */
  isEndTold = false;
  /** The size of the answer, until the client has had it. */
  unreadBytes = 0;
  readonly #startedAt = performance.now();
  readonly #cancel = new AbortController();
  readonly #ended = deferred();
  #durationMs: number | undefined;

  constructor(plan: QueryJobPlan) {
    this.plan = plan;
  }

  get signal(): AbortSignal {
    return this.#cancel.signal;
  }

  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  get ageMs(): number {
    return this.#durationMs ?? performance.now() - this.#startedAt;
  }

  stop(): void {
    this.#cancel.abort();
  }

  finish(end: QueryEnd): void {
    this.end = end;
    this.#durationMs = this.ageMs;
    this.describe = () => end.is;
    this.#ended.resolve();
  }

  /** Resolves when the job ends, the time is over or `signal` aborts. */
  async wait(waitMs: number, signal: AbortSignal): Promise<void> {
    if (this.end || signal.aborted) return;
    const over = deferred();
    const releases = [setDeadline(waitMs, over.resolve), onAbort(signal, () => over.resolve())];
    await Promise.race([this.ended, over.promise]);
    for (const release of releases) release();
  }
}
