import type { Socket } from "node:net";
import { HawserError, hasCode, messageOf } from "../../core/errors.js";
import { jobIdAfter, newJobId } from "../../core/identity.js";
import { settled } from "../../core/settle.js";
import { stateFolder } from "../../core/state.js";
import { checkNames, oneOf } from "../../core/validate.js";
import { checkedCheckpoint } from "../../exec/checkpoint-option.js";
import { resultForCaller } from "../../exec/failure.js";
import { checkedEntries, resolveDirectory } from "../../exec/inherit.js";
import type { Job } from "../../exec/job-types.js";
import { checkedLimits } from "../../exec/limits.js";
import type { Command, Limits, Result, RunOptions } from "../../exec/types.js";
import { reachService } from "../../process/service/start.js";
import { checkedPolicy } from "../../sandbox/policy.js";
import { closedError } from "../../shell/core.js";
import { checkedStateOptions } from "../../shell/state-options.js";
import { encodeEnv, encodeOptions, type ListedJob, PROTOCOL_VERSION } from "../protocol.js";
import type { ConnectedShell, ConnectOptions, HostStartOptions } from "../types.js";
import { insistOnHostKeeper } from "./back-end.js";
import { ClientCommand } from "./command.js";
import { HostConnection } from "./connection.js";
import { ignoreIfGone, JobHandle, withDispose } from "./job.js";
import {
  environmentForSandbox,
  insistOnHostCheckpoints,
  insistOnHostProtection,
  insistOnHostState,
  refuseWrap,
} from "./protection.js";

/** How many handles are cached, so that `jobs` returns the same handle for a finished job again. */
const MAX_HANDLES = 1024;
const REFUSALS = ["SANDBOX_UNAVAILABLE", "HOST_UNAVAILABLE", "CHECKPOINT_FAILED"] as const;
const OPTION_NAMES = [
  "name",
  "cwd",
  "env",
  "state",
  "profile",
  "maxFinishedJobs",
  "reconnectGraceMs",
  "requireKeeper",
  "sandbox",
  "limits",
  "checkpoint",
];

/** Opens a shell in the host, the background process that owns jobs for its clients. Starts the host if there is none. */
export function connect(options: ConnectOptions = {}): Promise<ConnectedShell> {
  return openInHost(options);
}

/** The same as `connect`, for the callers that need the connection too. */
export async function openInHost(options: ConnectOptions): Promise<ShellClient> {
  const client = new ShellClient(options);
  try {
    return await client.opened;
  } catch (error) {
    // An idle host may exit just as this client connects. One that is silent would only make a second try wait as long.
    if (!hasCode(error, "HOST_LOST") || client.connection.isSilent) throw error;
    return new ShellClient(options).opened;
  }
}

async function reachHost(): Promise<Socket> {
  try {
    return await reachService("host", stateFolder());
  } catch (cause) {
    const message = `hawser could not reach or start the host: ${messageOf(cause)}.`;
    throw new HawserError("HOST_UNAVAILABLE", message, { cause });
  }
}

/** A shell in the host. The shell can be used at once, because calls wait for the connection. */
export class ShellClient implements ConnectedShell {
  readonly opened: Promise<ShellClient>;
  readonly connection: HostConnection;
  readonly requireKeeper: boolean;
  readonly limits: Limits | undefined;
  readonly checkpoint: boolean | "optional";
  readonly #handles = new Map<string, JobHandle>();
  #lastScriptId = newJobId();
  #closing: Promise<void> | undefined;
  #keeperCheck: Promise<void> | undefined;
  #checkpointCheck: Promise<void> | undefined;
  #protectionCheck: Promise<unknown> | undefined;

  constructor(options: ConnectOptions, reach: () => Promise<Socket> = reachHost) {
    refuseWrap((options as RunOptions | null)?.wrap);
    checkNames("option", options, OPTION_NAMES);
    // `requireKeeper` and `checkpoint` go with each command, because another client may have created the shell.
    const { requireKeeper, checkpoint, state: _state, profile: _profile, ...sent } = options;
    // The defaults are not sent, so that an older host can serve them.
    const kept = checkedStateOptions(options);
    if (kept) Object.assign(sent, { state: kept.state, profile: kept.profile && encodeOptions(kept.profile) });
    this.requireKeeper = oneOf("requireKeeper", requireKeeper, [false, true]);
    this.checkpoint = checkedCheckpoint(checkpoint);
    const cwd = resolveDirectory(options.cwd);
    const env = encodeEnv(Object.fromEntries(checkedEntries(options.env)));
    const policy = options.sandbox === undefined ? undefined : checkedPolicy(options.sandbox, cwd, process.env.HOME);
    this.limits = checkedLimits(options.limits);
    const isProtected = policy !== undefined || this.limits !== undefined;
    const inherit = policy && { env: environmentForSandbox() };
    const params = { ...encodeOptions(sent), cwd, env, limits: this.limits, inherit, protocol: PROTOCOL_VERSION };
    this.connection = new HostConnection(reach());
    const checks = [
      isProtected && insistOnHostProtection(this.connection),
      kept && insistOnHostState(this.connection),
      this.checkpoint && this.insistOnCheckpoints(),
    ].filter(Boolean);
    const checked = checks.length > 0 ? Promise.all(checks).then(() => params) : params;
    this.opened = this.connection.request("open", checked).then(() => this);
    if (checks.length > 0) this.connection.holdUntil(this.opened);
    this.opened.catch((error: unknown) => {
      if (error instanceof HawserError) this.connection.close(error);
    });
  }

  readonly run = async (command: Command, options: RunOptions = {}): Promise<Result> => {
    if (this.#closing) throw closedError();
    const clientCommand = new ClientCommand(this, command, options);
    const response = this.connection.request<Result & { id: string }>("run", clientCommand.params);
    const { id, ...result } = await clientCommand.serveUntil(response);
    return resultForCaller(Promise.resolve(withDispose(result as Result, this.connection, id)), clientCommand.plan);
  };

  readonly start = (command: Command, given: HostStartOptions = {}): Job => {
    if (this.#closing) throw closedError();
    const { detached: detachedOption, ...options } = given;
    const detached = oneOf("detached", detachedOption, [false, true]);
    const clientCommand = new ClientCommand(this, command, options, { detached });
    const { id } = clientCommand;
    const started = this.connection.request("start", clientCommand.params);
    // The result is requested at once, because the host may forget a quick job before `start` is answered.
    const ended = this.connection.request<Result>("result", { id });
    void settled(ended);
    const result = clientCommand.serveUntil(started.then(() => ended));
    return this.#remember(new JobHandle(this.connection, id, result, clientCommand.plan));
  };

  /** The host starts a bash ahead for the id that it expects next. */
  nextScriptId(): string {
    this.#lastScriptId = jobIdAfter(this.#lastScriptId);
    return this.#lastScriptId;
  }

  insistOnKeeper(): Promise<void> {
    this.#keeperCheck ??= insistOnHostKeeper(this.connection).catch((error: unknown) => {
      this.#keeperCheck = undefined;
      throw error;
    });
    return this.#keeperCheck;
  }

  insistOnProtection(): Promise<unknown> {
    this.#protectionCheck ??= insistOnHostProtection(this.connection);
    return this.#protectionCheck;
  }

  insistOnCheckpoints(): Promise<void> {
    this.#checkpointCheck ??= insistOnHostCheckpoints(this.connection);
    return this.#checkpointCheck;
  }

  /** Resolves once a job of this client's has its sandbox and has started, or has failed. It never rejects. */
  launched({ id }: Job): Promise<void> {
    return settled(this.connection.request("launched", { id }));
  }

  async jobs(): Promise<Job[]> {
    if (this.#closing) return this.#closing.then(() => []);
    const listed = await this.connection.request<ListedJob[]>("jobs", {});
    return listed.map(({ id, running }) => {
      const job = this.#handle(id);
      if (!running) job.hasEnded = true;
      return job;
    });
  }

  async job(id: string): Promise<Job> {
    await this.connection.request("claim", { id });
    return this.#handle(id);
  }

  close(): Promise<void> {
    if (!this.#closing) for (const job of this.#handles.values()) job.requestResult();
    this.#closing ??= this.connection
      .request<void>("close", {})
      .then(
        () => undefined,
        // A shell that was refused has nothing to close.
        (error: unknown) => (REFUSALS.some((code) => hasCode(error, code)) ? undefined : ignoreIfGone(error)),
      )
      .finally(() => this.connection.close(closedError()));
    return this.#closing;
  }

  disconnect(): void {
    this.#closing ??= Promise.resolve();
    this.connection.close(closedError());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #handle(id: string): JobHandle {
    return this.#handles.get(id) ?? this.#remember(new JobHandle(this.connection, id));
  }

  #remember(job: JobHandle): JobHandle {
    for (const old of this.#handles.values()) {
      if (this.#handles.size < MAX_HANDLES) break;
      if (old.hasEnded) this.#handles.delete(old.id);
    }
    this.#handles.set(job.id, job);
    return job;
  }
}
