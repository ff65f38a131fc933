import type { Socket } from "node:net";
import { setImmediate } from "node:timers/promises";
import { setDeadline, within } from "../../core/async.js";
import { debug } from "../../core/debug.js";
import { HawserError } from "../../core/errors.js";
import { JsonMeter } from "../../core/json-limits.js";
import { bestEffort, settled } from "../../core/settle.js";
import { byteCount, checkNames, period, systemText } from "../../core/validate.js";
import type { LocalJob } from "../../exec/job.js";
import type { ReadOptions } from "../../exec/job-types.js";
import { selectBackend } from "../../process/select.js";
import { closedError } from "../../shell/core.js";
import type { ShellOptions } from "../../shell/types.js";
import { Peer } from "../peer.js";
import {
  decodeEnv,
  decodeOptions,
  encodeError,
  FEATURES,
  type HostBackEnd,
  MAX_REQUEST_BYTES,
  type Params,
  PROTOCOL_VERSION,
  UnknownMethod,
} from "../protocol.js";
import { Commands, finishAll, inherited } from "./commands.js";
import { JOB_METHODS, LONG_RESPONSE_METHODS, PAGING_METHODS, toListedJob } from "./job-methods.js";
import type { HostedJob, JobClient, Registry } from "./registry.js";
import { MAX_UNREAD_BYTES, ResponseQueue } from "./responses.js";
import { SearchQueue } from "./search-queue.js";
import { type HostedShell, isAsProtected } from "./shells.js";
import type { SlowReaders } from "./unread.js";

const SHELL_OPTIONS = ["cwd", "env", "state", "profile", "maxFinishedJobs", "sandbox", "limits"];
const DEFAULT_RECONNECT_GRACE_MS = 15_000;
const MAX_PENDING_REQUESTS = 4096;
/** These methods have a higher limit, because a client that is at the limit needs them to get below it. */
const RELIEVING_METHODS = /^(abort|stopWaiting|cancel|outputTaken|observerFailed|ping|stop|dispose|close)$/;
/** The limit on the text that all of one client's `waitFor` requests may hold together. */
const MAX_RESERVED_BYTES = 64 * 1024 * 1024;
const FLUSH_WAIT_MS = 1000;
/** A client that is refused has this long to send its first request, and to read the reason. */
const REFUSAL_WAIT_MS = 5000;

export class HostClient implements JobClient {
  static #count = 0;
  reconnectGraceMs = DEFAULT_RECONNECT_GRACE_MS;
  isGone = false;
  readonly #searches = new SearchQueue();
  /** Resolves when the client has disconnected, and its `run` calls have been stopped. */
  readonly ended: Promise<void>;
  readonly #number = ++HostClient.#count;
  readonly #peer: Peer;
  readonly #registry: Registry;
  readonly #responses: ResponseQueue;
  /** The waits that `cancel` can abort, by the id of their request. */
  readonly #waits = new Map<unknown, AbortController>();
  #commands: Commands | undefined;
  #refusal: string | undefined;
  #isClosed = false;
  #pendingCount = 0;
  #reservedBytes = 0;

  constructor(socket: Socket, registry: Registry, slowReaders: SlowReaders) {
    debug("client connected", { client: this.#number });
    this.#registry = registry;
    this.#peer = new Peer(socket, {
      maxIncomingBytes: MAX_REQUEST_BYTES,
      maxOutgoingBytes: Infinity,
      unreadLimit: { bytes: MAX_UNREAD_BYTES, action: "stop reading" },
      admit: (line) => this.#admit(line),
      handle: (method, params, id) => this.#handle(method, params, id),
      closedError: () => new Error("its client has disconnected"),
      onWritten: () => this.#responses.count(),
    });
    this.#responses = new ResponseQueue(this.#peer.channel, slowReaders);
    this.ended = this.#peer.channel.closed.then(() => this.#onDisconnect());
  }

  /** Allows a moment to deliver the responses that are ready, and then closes the connection. */
  async disconnect(): Promise<void> {
    const { channel } = this.#peer;
    const flushed = this.#waitForResponses().then(() => channel.end());
    await within(FLUSH_WAIT_MS, flushed);
    channel.destroy();
    await this.ended;
  }

  /** Answers every request with `HOST_UNAVAILABLE`. A client whose connection just closed would think that the host had ended. */
  refuse(message: string): void {
    this.#refusal = message;
    void this.ended.then(setDeadline(REFUSAL_WAIT_MS, () => this.#peer.channel.destroy()));
  }

  /** Refuses a request that would take so long to parse that the other clients would notice. */
  #admit(line: string): boolean {
    const meter = new JsonMeter();
    meter.push(line);
    const { id, excess } = meter;
    if (excess === undefined) return true;
    const error = encodeError(new HawserError("INVALID_OPTION", `The request ${excess}. Pass large data on stdin.`));
    if (id === undefined) this.#peer.channel.destroy();
    else this.#peer.channel.send({ jsonrpc: "2.0", id, error });
    return false;
  }

  async #handle(method: string, params: Params, requestId: unknown): Promise<unknown> {
    if (this.#pendingCount >= MAX_PENDING_REQUESTS * (RELIEVING_METHODS.test(method) ? 4 : 1)) {
      const limit = `A client may have at most ${MAX_PENDING_REQUESTS} requests under way.`;
      throw new HawserError("INVALID_OPTION", `${limit} Wait for some of them to finish.`);
    }
    this.#pendingCount++;
    try {
      return await this.#dispatch(method, params, requestId);
    } catch (error) {
      debug("a request failed", { client: this.#number, error });
      throw error;
    } finally {
      this.#pendingCount--;
    }
  }

  #dispatch(method: string, params: Params, requestId: unknown): unknown {
    if (this.#refusal) throw new HawserError("HOST_UNAVAILABLE", this.#refusal);
    if (method === "ping") return null;
    if (method === "backEnd") return describeBackEnd();
    if (method === "features") return FEATURES;
    if (method === "open") return this.#open(params);
    const commands = this.#commands;
    if (!commands) throw new HawserError("INVALID_OPTION", 'The first request must be "open".');
    const { id } = params;
    switch (method) {
      case "run":
      case "start":
        if (this.#isClosed) throw closedError();
        return method === "run" ? this.#responses.addResult(commands.run(params)) : commands.start(params);
      case "abort":
        return commands.find(id)?.execution.stop("aborted");
      case "launched":
        return commands.find(id)?.execution.tree.then(() => null);
      case "stopWaiting":
        return commands.find(id)?.waiting.abort();
      case "outputTaken":
        return commands.find(id)?.observers?.acknowledge(params.bytes);
      case "observerFailed":
        return commands.find(id)?.observers?.fail();
      case "cancel":
        return this.#waits.get(params.request)?.abort();
      case "release":
        return this.#release(commands, id);
      case "claim":
        return this.#registry.claim(this.#registry.find(id), this, params.borrow === true);
      case "jobs":
        return Promise.all(
          this.#registry.entries.filter((entry) => params.all || this.#canSee(entry, commands.shell)).map(toListedJob),
        );
      case "close":
        return this.#close(commands);
      default:
        return this.#callJob(method, params, requestId);
    }
  }

  #open(params: Params): object {
    checkNames("parameter", params, ["protocol", "name", "reconnectGraceMs", "inherit", ...SHELL_OPTIONS]);
    const { protocol, name, reconnectGraceMs, inherit, ...rest } = params;
    if (protocol !== PROTOCOL_VERSION) {
      throw new HawserError("HOST_UNAVAILABLE", `This host supports only protocol ${PROTOCOL_VERSION}.`);
    }
    if (this.#commands) throw new HawserError("INVALID_OPTION", "This connection has already opened its one shell.");
    this.reconnectGraceMs = period("reconnectGraceMs", reconnectGraceMs, DEFAULT_RECONNECT_GRACE_MS);
    const options = decodeOptions(rest as ShellOptions);
    const shellName = name === undefined ? name : systemText("name", name);
    const decoded = {
      ...options,
      env: decodeEnv(options.env),
      profile: typeof options.profile === "object" ? decodeOptions(options.profile) : options.profile,
      limits: options.limits && decodeOptions(options.limits),
    };
    const shell = this.#registry.shells.open(shellName, decoded, inherited(inherit).env);
    this.#commands = new Commands(this.#peer, this.#registry, shell, this);
    return { protocol: PROTOCOL_VERSION, pid: process.pid };
  }

  /** A client without a shell name can find its earlier jobs only among the unnamed jobs whose client is gone. */
  #canSee({ shell, client }: HostedJob, own: HostedShell): boolean {
    if (shell === own || client === this) return true;
    return client.isGone && shell.name === undefined && own.name === undefined && isAsProtected(shell, own);
  }

  async #callJob(method: string, params: Params, requestId: unknown): Promise<unknown> {
    const table = [JOB_METHODS, PAGING_METHODS].find((methods) => Object.hasOwn(methods, method));
    if (!table) throw new UnknownMethod(`There is no method ${JSON.stringify(method.slice(0, 40))}.`);
    const { job } = this.#registry.find(params.id);
    const wait = method === "waitFor" || method === "search" ? new AbortController() : undefined;
    const bytes = method === "waitFor" ? this.#reserveBytes(job, params) : 0;
    if (wait) this.#waits.set(requestId, wait);
    const call = () => table[method]?.(job, params, wait?.signal);
    try {
      if (method === "search") return await this.#searches.run(call, () => this.#peer.channel.waitForReader());
      if (table === PAGING_METHODS) return await this.#responses.add(call);
      const result = await call();
      return LONG_RESPONSE_METHODS.includes(method) ? await this.#responses.add(() => result) : result;
    } finally {
      this.#reservedBytes -= bytes;
      if (wait) this.#waits.delete(requestId);
    }
  }

  #reserveBytes({ plan }: LocalJob, { options }: Params): number {
    const bytes = byteCount("maxBytes", (options as ReadOptions | undefined)?.maxBytes, plan.output.maxOutputBytes);
    if (this.#reservedBytes > 0 && this.#reservedBytes + bytes > MAX_RESERVED_BYTES) {
      const limit = `The maxBytes of a client's waits may add up to at most ${MAX_RESERVED_BYTES}.`;
      throw new HawserError("INVALID_OPTION", `${limit} Lower maxBytes, or let some waits finish.`);
    }
    this.#reservedBytes += bytes;
    return bytes;
  }

  async #waitForResponses(): Promise<void> {
    await setImmediate();
    await this.#responses.written;
    await this.#searches.caughtUp;
  }

  async #release(commands: Commands, id: unknown): Promise<void> {
    if ((await commands.release(id)) || !this.#registry.has(id as string)) return;
    const { job, client, borrowed } = this.#registry.find(id);
    // A client that only watches a job must not remove the output that the job's own client may still read.
    if (!job.running && client === this && !borrowed) await job.stop();
  }

  async #close(commands: Commands): Promise<void> {
    this.#isClosed = true;
    const own = this.#registry.entries.filter((entry) => entry.client === this && !entry.detached && !entry.borrowed);
    // The client must get the results of its jobs before the response to `close`.
    const stopped = [commands.end(), ...own.map(({ job }) => job.dispose())];
    const left = settled(...stopped).then(() => this.#registry.shells.leave(commands.shell));
    await finishAll([...stopped, left]).finally(() => this.#waitForResponses());
  }

  async #onDisconnect(): Promise<void> {
    debug("client disconnected", { client: this.#number, closedItsShell: this.#isClosed });
    this.isGone = true;
    for (const wait of this.#waits.values()) wait.abort();
    for (const entry of this.#registry.entries) if (entry.client === this) this.#registry.scheduleExpiry(entry);
    const commands = this.#commands;
    const ended = commands?.end().finally(() => this.#registry.shells.leave(commands.shell));
    await bestEffort("clean up after a client of the host", ended, "CLEANUP_FAILED");
  }
}

async function describeBackEnd(): Promise<HostBackEnd> {
  const { backend, reason } = await selectBackend();
  return { containment: backend.name, reason, warnings: backend.fallback ? [backend.fallback] : [] };
}
