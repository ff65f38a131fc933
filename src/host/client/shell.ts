import type { Socket } from "node:net";
import { HawserError, messageOf } from "../../core/errors.js";
import { stateFolder } from "../../core/state.js";
import { checkNames, oneOf } from "../../core/validate.js";
import { checkedEntries, directory } from "../../exec/inherit.js";
import type { Job } from "../../exec/job-types.js";
import type { Command, Result, RunOptions } from "../../exec/types.js";
import { reachService } from "../../process/service/start.js";
import { closedError } from "../../shell/core.js";
import { encodeEnv, encodeOptions, type ListedJob, PROTOCOL_VERSION } from "../protocol.js";
import type { ConnectedShell, ConnectOptions, HostStartOptions } from "../types.js";
import { RemoteCommand } from "./command.js";
import { isGone, RemoteJob, withDispose } from "./job.js";
import { HostLink } from "./link.js";

/** Of finished jobs, so that `jobs` gives the same handle again. */
const MAX_HANDLES = 1024;

/** Connects to the host, which is started if there is none. */
export async function connect(options: ConnectOptions = {}): Promise<ConnectedShell> {
  try {
    return await new RemoteShell(options).opened;
  } catch (error) {
    // A host that was idle may exit just as we come.
    if (!(error instanceof HawserError) || error.code !== "HOST_LOST") throw error;
    return new RemoteShell(options).opened;
  }
}

async function reachHost(): Promise<Socket> {
  try {
    return await reachService("host", stateFolder());
  } catch (cause) {
    throw new HawserError("HOST_UNAVAILABLE", `There is no host: ${messageOf(cause)}.`, { cause });
  }
}

/** It can be used at once: calls wait for the connection. */
export class RemoteShell implements ConnectedShell {
  readonly opened: Promise<RemoteShell>;
  readonly link: HostLink;
  readonly #handles = new Map<string, RemoteJob>();
  #closing: Promise<void> | undefined;

  constructor(options: ConnectOptions, reach: () => Promise<Socket> = reachHost) {
    checkNames("option", options, ["name", "cwd", "env", "maxFinishedJobs", "reconnectGraceMs"]);
    const shell = { cwd: directory(options.cwd), env: encodeEnv(Object.fromEntries(checkedEntries(options.env))) };
    this.link = new HostLink(reach());
    this.opened = this.link
      .request("open", { ...encodeOptions(options), ...shell, protocol: PROTOCOL_VERSION })
      .then(() => this);
    this.opened.catch((error: unknown) => error instanceof HawserError && this.link.close(error));
  }

  readonly run = async (command: Command, options: RunOptions = {}): Promise<Result> => {
    if (this.#closing) throw closedError();
    const remote = new RemoteCommand(this.link, command, options, undefined);
    const { id, ...result } = await remote.attend(this.link.request<Result & { id: string }>("run", remote.params));
    return withDispose(result as Result, this.link, id);
  };

  readonly start = (command: Command, given: HostStartOptions = {}): Job => {
    if (this.#closing) throw closedError();
    const { detached: asked, ...options } = given;
    const detached = oneOf("detached", asked, [false, true]);
    const remote = new RemoteCommand(this.link, command, options, { detached });
    const { id } = remote;
    const started = this.link.request("start", remote.params);
    // Sent at once, because the host may have forgotten a quick job by the time that we hear of its start.
    const ended = this.link.request<Result>("result", { id });
    ended.catch(() => undefined);
    return this.#remember(new RemoteJob(this.link, id, remote.attend(started.then(() => ended))));
  };

  async jobs(): Promise<Job[]> {
    if (this.#closing) return this.#closing.then(() => []);
    const listed = await this.link.request<ListedJob[]>("jobs", {});
    return listed.map(({ id, running }) => Object.assign(this.#handle(id), running || { ended: true }));
  }

  async job(id: string): Promise<Job> {
    await this.link.request("claim", { id });
    return this.#handle(id);
  }

  close(): Promise<void> {
    if (!this.#closing) for (const job of this.#handles.values()) job.askForResult();
    this.#closing ??= this.link
      .request<void>("close", {})
      .then(
        () => undefined,
        (error: unknown) => (isGone(error) ? undefined : Promise.reject(error)),
      )
      .finally(() => this.link.close(closedError()));
    return this.#closing;
  }

  disconnect(): void {
    this.#closing ??= Promise.resolve();
    this.link.close(closedError());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #handle(id: string): RemoteJob {
    return this.#handles.get(id) ?? this.#remember(new RemoteJob(this.link, id));
  }

  #remember(job: RemoteJob): RemoteJob {
    for (const old of this.#handles.size < MAX_HANDLES ? [] : this.#handles.values()) {
      if (old.ended && this.#handles.delete(old.id) && this.#handles.size < MAX_HANDLES) break;
    }
    this.#handles.set(job.id, job);
    return job;
  }
}
