import { HawserError } from "../../core/errors.js";
import { newJobId } from "../../core/identity.js";
import * as is from "../../core/rules.js";
import { Scope, throwFailures } from "../../core/scope.js";
import { settled } from "../../core/settle.js";
import { checked, checkNames, oneOf, wholeNumber } from "../../core/validate.js";
import type { Execution } from "../../exec/execution.js";
import { checkedEntries } from "../../exec/inherit.js";
import { LocalJob } from "../../exec/job.js";
import type { Command, Env, RunOptions } from "../../exec/types.js";
import type { ObserverEvents } from "../../output/observer.js";
import { platform } from "../../platform/platform.js";
import type { Peer } from "../peer.js";
import { decodeBytes, decodeEnv, decodeOptions, encodeResult, type Params } from "../protocol.js";
import { ClientObservers } from "./observers.js";
import type { JobClient, Registry } from "./registry.js";
import type { HostedShell } from "./shells.js";

const PARAMS = ["id", "command", "options", "detached", "observe", "stdinFollows", "inherit", "aborted"];
const MAX_RUNNING = 4096;
const JOB_ID = is.matching("8 digits or lower-case letters", /^[0-9a-z]{8}$/);

interface RunningCommand {
  execution: Execution;
  observers: ClientObservers | undefined;
  isJob: boolean;
  /** Aborts when the client stops waiting or leaves. The command can then no longer change the shell's state. */
  waiting: AbortController;
}

/** The commands that one client has started, and the resources that end with its connection. */
export class Commands {
  readonly shell: HostedShell;
  readonly #peer: Peer;
  readonly #registry: Registry;
  readonly #client: JobClient;
  readonly #running = new Map<string, RunningCommand>();
  /** The spill files of finished `run` calls, by id. The host keeps no other part of such a call. */
  readonly #spillFiles = new Map<string, Scope>();

  constructor(peer: Peer, registry: Registry, shell: HostedShell, client: JobClient) {
    this.#peer = peer;
    this.#registry = registry;
    this.shell = shell;
    this.#client = client;
  }

  async run(params: Params): Promise<{ id: string }> {
    const { id, execution } = this.#execute(params, false);
    const result = await execution.result;
    if (!execution.plan.output.keepSpill && (result.output.path ?? result.stderr?.path)) {
      this.#spillFiles.set(id, execution.output.giveFilesTo(new Scope()));
    }
    return { ...encodeResult(result), id };
  }

  start(params: Params): { id: string } {
    const { id, execution, register } = this.#execute(params, true);
    register(this.shell.core.jobs.add(new LocalJob(execution, params.command as Command)));
    return { id };
  }

  find(id: unknown): RunningCommand | undefined {
    return this.#running.get(id as string);
  }

  /** Removes the spill files of a `run` call. Resolves to false if `id` names no such call. */
  async release(id: unknown): Promise<boolean> {
    throwFailures((await this.#spillFiles.get(id as string)?.release()) ?? []);
    return this.#spillFiles.delete(id as string);
  }

  /** Stops the `run` calls, because no other client can take them over, and removes their spill files. */
  async end(): Promise<void> {
    const all = [...this.#running.values()];
    for (const { waiting } of all) waiting.abort();
    const runs = all.filter(({ isJob }) => !isJob).map(({ execution }) => execution);
    for (const execution of runs) execution.stop("stopped");
    if (this.#client.isGone) for (const { observers } of all) observers?.close();
    await settled(...runs.map(({ result }) => result));
    await finishAll([...this.#spillFiles.keys()].map((id) => this.release(id)));
  }

  #execute(params: Params, isJob: boolean): { id: string; execution: Execution; register(job: LocalJob): void } {
    checkNames("parameter", params, isJob ? PARAMS : PARAMS.filter((name) => name !== "detached"));
    if (this.#running.size >= MAX_RUNNING) {
      const limit = `A client may run at most ${MAX_RUNNING} commands and jobs at once.`;
      throw new HawserError("INVALID_OPTION", `${limit} Stop some of them, or let them finish.`);
    }
    const id = this.#unusedId(params.id);
    const detached = oneOf("detached", params.detached, [false, true]);
    const register = (job: LocalJob) => this.#registry.add({ job, shell: this.shell, detached, client: this.#client });
    let observers: ClientObservers | undefined;
    const observe = (events: ObserverEvents) => {
      observers = new ClientObservers(this.#peer, id, params.observe === "raw" ? "raw" : "base64", events);
      return observers;
    };
    const client = { jobId: id, ...inherited(params.inherit), observers: params.observe ? observe : undefined };
    const waiting = new AbortController();
    const execution = this.shell.core.execute(
      params.command as Command,
      { ...this.#options(id, params), carryStateUntil: waiting.signal },
      { job: isJob, client },
      register,
    );
    this.#running.set(id, { execution, observers, isJob, waiting });
    const forget = () => this.#running.delete(id);
    execution.result.then(forget, forget);
    return { id, execution, register };
  }

  #unusedId(given: unknown = newJobId()): string {
    const id = checked("id", given as string, JOB_ID);
    const isInUse = this.#running.has(id) || this.#spillFiles.has(id) || this.#registry.has(id);
    if (isInUse) throw new HawserError("INVALID_OPTION", `The id ${id} is in use. Choose another at random.`);
    return id;
  }

  #options(id: string, params: Params): RunOptions {
    const options = decodeOptions(params.options as RunOptions | undefined);
    const stdin = params.stdinFollows ? this.#pullStdin(id) : decodeBytes(options.stdin);
    const signal = params.aborted ? AbortSignal.abort() : undefined;
    const lease = options.lease && decodeOptions(options.lease);
    const limits = options.limits && decodeOptions(options.limits);
    return { ...options, signal, env: decodeEnv(options.env), stdin, lease, limits };
  }

  async *#pullStdin(id: string): AsyncGenerator<Uint8Array> {
    for (;;) {
      const data = await this.#peer.request("stdin", { id });
      if (data === null) return;
      // The code that writes to the command checks the type of each chunk.
      yield decodeBytes(data) as Uint8Array;
    }
  }
}

/** Waits for all of the work, even if a part fails, and then throws every failure. */
export async function finishAll(work: Promise<unknown>[]): Promise<void> {
  await settled(...work);
  const failures: unknown[] = [];
  for (const part of work) await part.catch((error: unknown) => failures.push(error));
  throwFailures(failures);
}

export function inherited(inherit: unknown): { env: Env; umask: number } {
  const { env, umask = platform.umask() } = Object(inherit) as { env?: Env; umask?: number };
  return {
    env: env ? Object.fromEntries(checkedEntries(env)) : process.env,
    umask: wholeNumber("inherit.umask", umask, 0, 0o777),
  };
}
