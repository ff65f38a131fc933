import { AsyncResource } from "node:async_hooks";
import { StringDecoder } from "node:string_decoder";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { inspect } from "node:util";
import { type Cancel, deferred, setPatientDeadline, TIMED_OUT, within } from "../core/async.js";
import { HawserError } from "../core/errors.js";
import { warn } from "../core/settings.js";
import type { Observers, Stream } from "./types.js";

const CONGESTED_BYTES = 64 * 1024;
/** Beyond this many batches, a stream's chunks merge even across the other stream's, so that few calls are left. */
const MAX_BATCHES = 16;
/** Once hawser has stopped waiting for an observer, a queue of more than this size is dropped. */
export const MAX_ABANDONED_BYTES = 4 * 1024 * 1024;

export type ObserverOptions = Observers & { observerTimeoutMs: number };

export interface ObserverEvents {
  /** Called at most once, with the value that the observer threw. */
  onFailure(reason: unknown): void;
  /** Called when `congested` may have become false. */
  onDrain(): void;
}

export type ObserverSink = Pick<ObserverQueue, "congested" | "push" | "finish" | "abandon" | "close">;

interface Batch {
  stream: Stream;
  chunks: Buffer[];
  last: boolean;
}

/** Calls the user's observers one at a time, in order. Output that arrives during a call goes into the next call. */
export class ObserverQueue {
  readonly #options: ObserverOptions;
  readonly #events: ObserverEvents;
  /** Output arrives in the async context of a socket, which an earlier command may have opened. */
  readonly #context = new AsyncResource("HawserObserver");
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  readonly #settled = deferred();
  #batches: Batch[] = [];
  #queuedBytes = 0;
  #busy = false;
  #ending = false;
  #state: "awaited" | "abandoned" | "closed" = "awaited";
  #cancelTimeout: Cancel | undefined;

  constructor(options: ObserverOptions, events: ObserverEvents) {
    this.#options = options;
    this.#events = events;
  }

  get congested(): boolean {
    return this.#state === "awaited" && this.#queuedBytes >= CONGESTED_BYTES;
  }

  push(bytes: Buffer, stream: Stream, last = false): void {
    if (this.#state !== "closed") this.adopt(Buffer.from(bytes), stream, last);
  }

  /** The same as `push`, for bytes that the caller will not use again. */
  adopt(bytes: Buffer, stream: Stream, last: boolean): void {
    if (this.#state === "abandoned" && this.#queuedBytes > MAX_ABANDONED_BYTES) this.close();
    if (this.#state === "closed") return;
    let batch = this.#batches.slice(this.#batches.length < MAX_BATCHES ? -1 : -2).findLast((b) => b.stream === stream);
    if (!batch) {
      batch = { stream, chunks: [], last };
      this.#batches.push(batch);
    }
    batch.chunks.push(bytes);
    batch.last = last;
    this.#queuedBytes += bytes.length;
    if (!this.#busy) void this.#deliver();
  }

  /** Resolves to whether every call was made and has settled. */
  async finish(): Promise<boolean> {
    this.#ending = true;
    if (this.#busy) await this.#settled.promise;
    // An abandoned observer that does no I/O settles within one iteration of the event loop.
    if (this.#busy && this.#state === "abandoned") await yieldToEventLoop();
    const complete = !this.#busy && this.#state !== "closed";
    this.close();
    return complete;
  }

  /** Stops waiting for the observer, which is still called while the command is being stopped. */
  abandon(): void {
    if (this.#state === "awaited") this.#state = "abandoned";
    this.#cancelTimeout?.();
    this.#settled.resolve();
    this.#events.onDrain();
  }

  close(): void {
    this.#state = "closed";
    this.#batches = [];
    this.abandon();
  }

  async #deliver(): Promise<void> {
    const { onBytes, onOutput } = this.#options;
    this.#busy = true;
    try {
      for (let batch = this.#batches.shift(); batch; batch = this.#batches.shift()) {
        const { stream, chunks, last } = batch;
        const bytes = chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
        const text = onOutput && this.#decoders[stream][last ? "end" : "write"](bytes);
        this.#queuedBytes -= bytes.length;
        this.#events.onDrain();
        let pending = onBytes && bytes.length > 0 && this.#call("onBytes", () => onBytes(bytes, stream));
        if (pending) await pending;
        pending = text && this.#state !== "closed" ? this.#call("onOutput", () => onOutput(text, stream)) : undefined;
        if (pending) await pending;
      }
    } catch (reason) {
      this.#fail(reason);
    }
    this.#busy = false;
    if (this.#ending) this.#settled.resolve();
  }

  #call(name: string, call: () => unknown): Promise<unknown> | undefined {
    const returned = this.#context.runInAsyncScope(call);
    if (Object(returned) !== returned) return undefined;
    if (this.#state === "awaited") {
      const timeoutMs = this.#options.observerTimeoutMs;
      this.#cancelTimeout = setPatientDeadline(timeoutMs, () => this.#fail(observerTimeout(name, timeoutMs)));
    }
    // The new promise guards against a thenable that throws or calls back twice.
    return new Promise((resolve) => resolve(returned)).finally(this.#cancelTimeout);
  }

  #fail(reason: unknown): void {
    if (this.#state === "awaited") this.#events.onFailure(reason);
    else {
      const message = `An observer failed after hawser stopped waiting for it: ${show(reason)}`;
      warn({ code: "OBSERVER_FAILED_LATE", message });
    }
    this.close();
  }
}

/** Calls a user's `onEvent` and waits for it. Rejects with the value that it throws, or with `OBSERVER_TIMEOUT`. */
export async function notify<Event>(
  onEvent: ((event: Event) => unknown) | undefined,
  event: Event,
  timeoutMs: number,
): Promise<void> {
  const returned = onEvent?.(event);
  if (Object(returned) !== returned || (await within(timeoutMs, Promise.resolve(returned))) !== TIMED_OUT) return;
  throw observerTimeout("onEvent", timeoutMs);
}

function observerTimeout(name: string, timeoutMs: number): HawserError {
  const message = `A call of ${name} did not settle within ${timeoutMs} ms. Raise observerTimeoutMs if it needs longer.`;
  return new HawserError("OBSERVER_TIMEOUT", message);
}

function show(reason: unknown): string {
  try {
    return inspect(reason, { customInspect: false, depth: 1 });
  } catch {
    return "a value that cannot be shown";
  }
}
