import { unlessAborted } from "../../core/async.js";
import { HawserError } from "../../core/errors.js";
import { settled } from "../../core/settle.js";
import { abortSignal } from "../../core/validate.js";
import { type FailurePlan, resultForCaller } from "../../exec/failure.js";
import type * as api from "../../exec/job-types.js";
import type { Result, TerminalSize } from "../../exec/types.js";
import { decodeResult, encodeBytes, encodeOptions, encodePattern, type Params } from "../protocol.js";
import type { HostConnection } from "./connection.js";
import { chunksOf } from "./stdin.js";

export class JobHandle implements api.Job {
  readonly id: string;
  /** Whether this client has learned that the job has ended. */
  hasEnded = false;
  readonly #connection: HostConnection;
  #result: Promise<Result> | undefined;
  /** For a job that this client started: the result after `throwOnFailure` has been applied. */
  readonly #callersResult: Promise<Result> | undefined;
  #isClaimed: boolean;

  /** `result` is given for a job that this client started. Any other job is claimed as borrowed at its first use. */
  constructor(connection: HostConnection, id: string, result?: Promise<Result>, plan?: FailurePlan) {
    this.id = id;
    this.#connection = connection;
    this.#isClaimed = result !== undefined;
    this.#callersResult = result && resultForCaller(this.#trackResult(result), plan);
  }

  /** The result is requested on first use, because a pending request keeps Node alive. */
  get result(): Promise<Result> {
    return this.#callersResult ?? this.#result ?? this.#trackResult(this.#call("result"));
  }

  /** Requests the result before the host forgets the job or this client disconnects. The job is not claimed. */
  requestResult(): void {
    if (!this.#result) this.#trackResult(this.#connection.request("result", { id: this.id }));
  }

  status(): Promise<api.JobStatus> {
    return this.#connection.request("status", { id: this.id });
  }

  read(options: api.ReadOptions = {}): Promise<api.Page> {
    return this.#callForOutput("read", { options: encodeOptions(options) });
  }

  /** Reads the output without cleaning it. Waits up to `waitMs` for new output. */
  async bytes(given: api.ReadOptions, waitMs: number): Promise<{ from: number; bytes: Buffer; done: boolean }> {
    const options = encodeOptions(given);
    await this.#callForOutput("waitForBytes", { options, waitMs });
    const { base64, ...page } = await this.#callForOutput<{ from: number; base64: string; done: boolean }>("bytes", {
      options,
    });
    return { ...page, bytes: Buffer.from(base64, "base64") };
  }

  async *lines(options: api.LinesOptions = {}): AsyncIterableIterator<string> {
    yield* (await import("../../exec/job-lines.js")).linesOf(this, options);
  }

  [Symbol.asyncIterator](): AsyncIterator<string> {
    return this.lines();
  }

  async search(pattern: string | RegExp, { signal, ...options }: api.SearchOptions = {}): Promise<api.Found> {
    const params = { pattern: encodePattern(pattern), options: encodeOptions(options) };
    return this.#callUntilAborted("search", params, signal, `The search of job ${this.id} was aborted.`);
  }

  async waitFor(until: api.Until, { signal, ...options }: api.WaitOptions = {}): Promise<api.Waited> {
    const condition =
      "text" in Object(until) ? { ...until, text: encodePattern((until as { text: unknown }).text) } : until;
    const params = { until: condition, options: encodeOptions(options) };
    const message = `The wait for job ${this.id} was aborted. The job was not stopped.`;
    return this.#callUntilAborted("waitFor", params, signal, message);
  }

  #callUntilAborted<T>(method: string, params: Params, given: AbortSignal | undefined, message: string): Promise<T> {
    const signal = abortSignal(given);
    let request: number | undefined;
    const waiting = this.#callForOutput<T>(method, params, (requestId) => (request = requestId));
    if (!signal) return waiting;
    return unlessAborted(signal, waiting).catch((error: unknown) => {
      if (!signal.aborted) throw error;
      this.#connection.notify("cancel", { request });
      throw new HawserError("ABORTED", message, { cause: signal.reason });
    });
  }

  async write(data: string | Uint8Array, options: { timeoutMs?: number | undefined } = {}): Promise<void> {
    await Promise.all(
      chunksOf(data).map((chunk) => this.#call("write", { data: encodeBytes(chunk), options: encodeOptions(options) })),
    );
  }

  async press(...keys: string[]): Promise<void> {
    await this.#call("press", { keys });
  }

  async endInput(): Promise<void> {
    await this.#call("endInput");
  }

  async signal(name: string): Promise<void> {
    await this.#call("signal", { name });
  }

  async resize(size: TerminalSize): Promise<void> {
    await this.#call("resize", { size });
  }

  screen(): Promise<api.Screen> {
    return this.#call("screen");
  }

  waitingForInput(): Promise<api.InputWait> {
    return this.#call("waitingForInput");
  }

  /** Like `status`, this does not claim the job. */
  activity(options: { sampleMs?: number | undefined } = {}): Promise<api.JobActivity> {
    return this.#connection.request("activity", { id: this.id, options: encodeOptions(options) });
  }

  extendTimeout(extraMs: number): Promise<boolean> {
    return this.#call("extendTimeout", encodeOptions({ extraMs }) as Params);
  }

  async stop(options: { graceMs?: number | undefined; keepOutput?: boolean | undefined } = {}): Promise<Result> {
    const result = this.#result ?? this.result;
    try {
      await this.#call("stop", { options: encodeOptions(options) });
    } catch (error) {
      if (error instanceof HawserError && error.code === "INVALID_OPTION") throw error;
      await result;
      ignoreIfGone(error);
    }
    return result;
  }

  /** Succeeds too if the host has forgotten the job or has ended, because the job then holds no resources. */
  async dispose(): Promise<void> {
    this.requestResult();
    await this.#call("dispose").catch(ignoreIfGone);
    await settled(this.#result);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }

  #trackResult(response: Promise<Result>): Promise<Result> {
    this.#result = response.then((result) => withDispose(result, this.#connection, this.id));
    void settled(this.#result).then(() => (this.hasEnded = true));
    return this.#result;
  }

  /** If the job itself failed, throws that failure, because only this client has the value that its observer threw. */
  async #callForOutput<T>(method: string, params: Params, onSent?: (id: number) => void): Promise<T> {
    try {
      return await this.#call(method, params, onSent);
    } catch (error) {
      if (!(error instanceof HawserError) || error.code === "JOB_NOT_FOUND") await this.#result;
      throw error;
    }
  }

  #call<T>(method: string, params: Params = {}, onSent?: (id: number) => void): Promise<T> {
    if (!this.#isClaimed) this.#connection.notify("claim", { id: this.id, borrow: true });
    this.#isClaimed = true;
    return this.#connection.request(method, { id: this.id, ...params }, onSent);
  }
}

/** Adds `dispose` to a result. The host owns the spill files, so the client names the job and never a path. */
export function withDispose(result: Result, connection: HostConnection, id: string): Result {
  const hasFiles = Boolean(result.output.path ?? result.stderr?.path);
  async function dispose(): Promise<void> {
    if (hasFiles) await connection.request("release", { id }).catch(ignoreIfGone);
  }
  const method = { value: dispose, writable: true, configurable: true };
  return Object.defineProperties(decodeResult(result), { dispose: method, [Symbol.asyncDispose]: method });
}

/** Rethrows an error, unless it says that the job, the shell or the host no longer exists. */
export function ignoreIfGone(error: unknown): void {
  const codes = ["JOB_NOT_FOUND", "SHELL_CLOSED", "HOST_LOST", "HOST_UNAVAILABLE"];
  if (!(error instanceof HawserError && codes.includes(error.code))) throw error;
}
