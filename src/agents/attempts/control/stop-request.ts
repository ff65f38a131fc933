// A request to stop is a file that the attempt's owner looks for. A signal would reach all of the owner's other work too,
// and could not reach an owner in another container.
import { existsSync, promises as fs } from "node:fs";
import { join } from "node:path";
import { type Cancel, onAbort } from "../../../core/async.js";
import { causesOf, HawserError } from "../../../core/errors.js";
import { FirstCause } from "../../../core/first-cause.js";
import { parseOwner } from "../../../core/identity.js";
import { bestEffort } from "../../../core/settle.js";
import { privateFolder } from "../../../core/state.js";
import type { StoredAttempt } from "../store.js";
import { POLL_MS } from "./wait.js";

const REQUESTS = ["run", "stop-v1"];

/** The owner's pid is a part of the name, so that a request which was left behind cannot stop a later resume. */
function requestPath({ store, record }: StoredAttempt): string {
  return join(store.home, ...REQUESTS, `${record.id}.${parseOwner(record.owner)?.pid}`);
}

export async function requestStop(attempt: StoredAttempt): Promise<void> {
  await privateFolder(attempt.store.home, ...REQUESTS);
  await fs.writeFile(requestPath(attempt), "", { mode: 0o600 });
}

export function isStopRequested(attempt: StoredAttempt): boolean {
  return existsSync(requestPath(attempt));
}

export async function removeStopRequest(attempt: StoredAttempt): Promise<void> {
  if (isStopRequested(attempt)) await bestEffort("remove a request to stop", fs.unlink(requestPath(attempt)));
}

export function stoppedError(by = "`hawser agent stop` or `stopAttempt`"): HawserError {
  return new HawserError("ATTEMPT_STOPPED", `The attempt was stopped by ${by}.`);
}

/** Calls `onStop` once another process asks for a stop. It serves an attempt that is queued, and so has no run yet. */
export function onStopRequest(attempt: StoredAttempt, onStop: (reason: HawserError) => void): Cancel {
  const timer = setInterval(() => isStopRequested(attempt) && onStop(stoppedError()), POLL_MS).unref();
  return () => clearInterval(timer);
}

/** The signal of one run. It aborts when the caller's signal does, or when another process asks for a stop. */
export class RunStop {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  readonly #callers: AbortSignal | undefined;
  readonly #cause = new FirstCause();

  constructor(callers: AbortSignal | undefined) {
    this.#callers = callers;
  }

  watch(attempt: StoredAttempt): AsyncDisposable {
    const callers = this.#callers;
    const look = () => {
      if (callers?.aborted) this.#abort(callers.reason);
      else if (isStopRequested(attempt)) this.#abort(stoppedError());
    };
    const timer = setInterval(look, POLL_MS).unref();
    const stopListening = callers && onAbort(callers, look);
    look();
    return {
      async [Symbol.asyncDispose]() {
        clearInterval(timer);
        stopListening?.();
        await removeStopRequest(attempt);
      },
    };
  }

  /** The parts of a run know only that their signal aborted. This gives their failure the cause of that abort. */
  explain(failure: unknown): unknown {
    const [first, ...cleanup] = causesOf(failure);
    const cause = this.#cause.reason;
    const isStop = cause instanceof HawserError && cause.code === "ATTEMPT_STOPPED";
    if (!isStop || !(first instanceof HawserError) || first.code !== "ABORTED") return failure;
    const stopped = new HawserError("ATTEMPT_STOPPED", cause.message, { cause: first });
    if (first.agent) stopped.agent = first.agent;
    return cleanup.length > 0 ? new AggregateError([stopped, ...cleanup], stopped.message) : stopped;
  }

  #abort(cause: unknown): void {
    if (this.#cause.set(cause)) this.#controller.abort(this.#callers?.reason);
  }
}
