import { loadLeaseSupport } from "../../commands/execute.js";
import { onAbort } from "../../core/async.js";
import { causesOf, HawserError } from "../../core/errors.js";
import { FirstCause } from "../../core/first-cause.js";
import { newJobId } from "../../core/identity.js";
import { throwFailures } from "../../core/scope.js";
import type { FailurePlan } from "../../exec/failure.js";
import { plan } from "../../exec/plan.js";
import { toBytes } from "../../exec/stdin.js";
import type { Command, Limits, RunOptions } from "../../exec/types.js";
import { ObserverQueue } from "../../output/observer.js";
import type { Stream } from "../../output/types.js";
import {
  encodeBytes,
  encodeEnv,
  encodeOptions,
  ObserverFailed,
  type OutputForm,
  type Params,
  WINDOW_BYTES,
} from "../protocol.js";
import type { HostConnection } from "./connection.js";
import { environmentForSandbox, refuseWrap } from "./protection.js";
import { byteLengthOf, StdinSource } from "./stdin.js";

/** Larger input is sent in chunks on request, which works only while the client is connected. */
const MAX_INLINE_BYTES = 8 * 1024 * 1024;
/** Less output than this share of the host's window is not worth a message. */
const ACKNOWLEDGE_SHARE = 1 / 2;

/** What a command needs from the client's shell. */
interface CommandHost {
  readonly connection: HostConnection;
  readonly requireKeeper: boolean;
  readonly limits: Limits | undefined;
  readonly checkpoint: RunOptions["checkpoint"];
  nextScriptId(): string;
  insistOnCheckpoints(): Promise<void>;
  insistOnKeeper(): Promise<void>;
  insistOnProtection(): Promise<unknown>;
}

/** The part of a command that stays in the client: its observers, its input and its signal. */
export class ClientCommand {
  readonly id: string;
  readonly params: Params | Promise<Params>;
  /** `throwOnFailure` is applied in the client, so the host sends an ordinary result. */
  readonly plan: FailurePlan;
  readonly #connection: HostConnection;
  readonly #signal: AbortSignal | undefined;
  readonly #carryStateUntil: AbortSignal | undefined;
  readonly #observers: ObserverQueue | undefined;
  readonly #stdin: StdinSource | undefined;
  readonly #observerFailure = new FirstCause();
  #unacknowledgedBytes = 0;
  #form: OutputForm = "base64";

  /** An invalid option throws here, as it does in a local shell. */
  constructor(shell: CommandHost, command: Command, options: RunOptions, job?: { detached: boolean }) {
    const { connection } = shell;
    this.id = typeof command === "string" ? shell.nextScriptId() : newJobId();
    const context = { cwd: "/", env: {}, requireKeeper: shell.requireKeeper, limits: shell.limits };
    const { output, tree, requireKeeper, throwOnFailure } = plan(command, options, {
      job: job !== undefined,
      shell: context,
    });
    this.plan = { command, output, throwOnFailure };
    refuseWrap(options.wrap);
    const { onOutput, onBytes, signal, carryStateUntil, stdin, env, lease, guard, config, ...plain } = options;
    const isStreamed = stdin !== undefined && byteLengthOf(stdin) > MAX_INLINE_BYTES;
    if (job?.detached && isStreamed) {
      const message = `A detached job's stdin must be text or bytes, and at most ${MAX_INLINE_BYTES} bytes long. Have the command read a file.`;
      throw new HawserError("INVALID_OPTION", message);
    }
    this.#connection = connection;
    this.#signal = signal;
    this.#carryStateUntil = carryStateUntil;
    this.#stdin = isStreamed ? new StdinSource(stdin) : undefined;
    const events = { onFailure: (reason: unknown) => this.#fail(reason), onDrain: () => this.#acknowledge() };
    this.#observers = (onOutput || onBytes) && new ObserverQueue(output, events);
    const inlineStdin = isStreamed || stdin === undefined ? undefined : encodeBytes(toBytes(stdin));
    const sent = {
      ...encodeOptions(plain),
      throwOnFailure: undefined,
      // A released host refuses these two names, even with the value false.
      requireKeeper: requireKeeper || undefined,
      checkpoint: (options.checkpoint ?? shell.checkpoint) || undefined,
      limits: options.limits && tree.limits,
      env: encodeEnv(env),
      stdin: inlineStdin,
      lease: lease && encodeOptions(lease),
    };
    const params = {
      id: this.id,
      command,
      options: sent,
      ...job,
      aborted: signal?.aborted,
      // A host that cannot send raw output takes "raw" for true.
      observe: this.#observers ? "raw" : false,
      stdinFollows: isStreamed,
      inherit: { env: options.sandbox ? environmentForSandbox() : { ...process.env }, umask: tree.umask },
    };
    // The host has neither the client's variables nor its config file, so it gets a guard URL that needs neither.
    const guardUrl = guard === undefined ? guard : loadLeaseSupport().then((leases) => leases.guardUrl(guard, config));
    const checks = [
      ...(options.sandbox || sent.limits ? [shell.insistOnProtection()] : []),
      ...(sent.checkpoint ? [shell.insistOnCheckpoints()] : []),
      ...(requireKeeper ? [shell.insistOnKeeper()] : []),
    ];
    const withGuard = ([url]: [string | undefined, ...unknown[]]) => ({ ...params, options: { ...sent, guard: url } });
    this.params = guardUrl || checks.length > 0 ? Promise.all([guardUrl, ...checks]).then(withGuard) : params;
  }

  /** Serves the host's messages until `response` settles. Errors get back the causes that only this client has. */
  async serveUntil<T>(response: Promise<T>): Promise<T> {
    const { id } = this;
    this.#connection.handlers.set(id, (method, params) => this.#onMessage(method, params));
    const abort = () => {
      this.#observers?.abandon();
      this.#connection.notify("abort", { id });
    };
    // An older host ignores this notification.
    const stopWaiting = () => this.#connection.notify("stopWaiting", { id });
    if (this.#carryStateUntil?.aborted) stopWaiting();
    const stopWatchingWait = this.#carryStateUntil && onAbort(this.#carryStateUntil, stopWaiting);
    const stopWatchingSignal = this.#signal && onAbort(this.#signal, abort);
    try {
      const result = await response;
      if (this.#observerFailure.isSet) throw new ObserverFailed();
      return result;
    } catch (error) {
      const [first, ...cleanup] = causesOf(error);
      throwFailures([this.#withLocalCause(first), ...cleanup]);
      throw error;
    } finally {
      stopWatchingSignal?.();
      stopWatchingWait?.();
      this.#connection.handlers.delete(id);
      this.#observers?.close();
      this.#stdin?.release();
    }
  }

  #withLocalCause(error: unknown): unknown {
    if (this.#observerFailure.isSet) return this.#observerFailure.reason;
    if (!(error instanceof HawserError && error.code === "STDIN_FAILED" && this.#stdin?.failure.isSet)) return error;
    return new HawserError("STDIN_FAILED", error.message, { cause: this.#stdin.failure.reason });
  }

  #onMessage(method: string, params: Params): unknown {
    if (method === "stdin") return this.#stdin?.next().then((chunk) => chunk && encodeBytes(chunk));
    if (method === "outputEnd") return this.#observers?.finish();
    if (method === "outputAbandoned") return this.#observers?.abandon();
    if (method !== "output") return undefined;
    this.#form = Buffer.isBuffer(params.raw) ? "raw" : "base64";
    const bytes = Buffer.isBuffer(params.raw) ? params.raw : Buffer.from(params.base64 as string, "base64");
    this.#unacknowledgedBytes += bytes.length;
    this.#observers?.adopt(bytes, params.stream as Stream, params.last === true);
    return this.#acknowledge();
  }

  #acknowledge(): void {
    if (this.#observers?.congested || this.#unacknowledgedBytes < ACKNOWLEDGE_SHARE * WINDOW_BYTES[this.#form]) return;
    this.#connection.notify("outputTaken", { id: this.id, bytes: this.#unacknowledgedBytes });
    this.#unacknowledgedBytes = 0;
  }

  #fail(reason: unknown): void {
    this.#observerFailure.set(reason);
    this.#connection.notify("observerFailed", { id: this.id });
  }
}
