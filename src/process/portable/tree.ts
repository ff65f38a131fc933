import { setDeadline, sleep } from "../../core/deadline.js";
import { deferred } from "../../core/deferred.js";
import { Scope } from "../../core/scope.js";
import {
  afterStop,
  neverStarted,
  type OutputSink,
  type Tree,
  type TreeCause,
  type TreeEnd,
  type TreeLeftover,
  type TreeRequest,
} from "../backend.js";
import { setUpError } from "../start-error.js";
import { Sweep } from "../sweep.js";
import { processTable } from "../table.js";
import { Outputs } from "./outputs.js";
import { discardForever, type Started, startCommand } from "./start.js";
import type { Watchdog } from "./watchdog.js";

/** For a process that let go of the output on its way to exit or exec. */
const SETTLE_MS = 250;
const SETTLE_LOOK_MS = 5;

/** A tree held from the owner's own event loop. */
export class PortableTree implements Tree {
  readonly #watchdog: Watchdog;
  readonly #request: TreeRequest;
  readonly #scope = new Scope();
  readonly #started = deferred<Started | undefined>();
  readonly #first = deferred<TreeEnd>();
  readonly #final: Promise<TreeEnd>;
  /** Why every wait should end now: the deadline, or a stop. */
  readonly #interrupted = deferred<TreeCause>();
  readonly #decision = deferred<"hand over" | "stop">();
  #stopGraceMs: number | undefined;
  #paused = false;
  #outputs: Outputs | undefined;
  #sweep: Sweep | undefined;

  constructor(watchdog: Watchdog, request: TreeRequest, sink: OutputSink) {
    this.#watchdog = watchdog;
    this.#request = request;
    this.#final = this.#live(sink);
  }

  get ended(): Promise<TreeEnd> {
    return this.#first.promise;
  }

  async write(bytes: Uint8Array): Promise<boolean> {
    const input = (await this.#started.promise)?.child.stdin;
    return input?.writable ? new Promise((resolve) => input.write(bytes, (error) => resolve(!error))) : false;
  }

  endInput(): void {
    void this.#started.promise.then((started) => started?.child.stdin?.end());
  }

  setPaused(paused: boolean): void {
    this.#paused = paused;
    this.#outputs?.setPaused(paused);
  }

  stop(graceMs: number): void {
    this.#stopGraceMs = Math.min(graceMs, this.#stopGraceMs ?? Infinity);
    this.#sweep?.shortenGrace(graceMs);
    this.#interrupted.resolve({ kind: "asked" });
    this.#decision.resolve("stop");
  }

  async handOver(): Promise<void> {
    this.#decision.resolve("hand over");
    await this.#final;
  }

  close(): Promise<TreeEnd> {
    this.stop(this.#request.graceMs);
    return this.#final;
  }

  async #live(sink: OutputSink): Promise<TreeEnd> {
    const { marker, graceMs } = this.#request;
    let end = neverStarted();
    let failure: unknown;
    try {
      this.#scope.defer(() => this.#watchdog.forget(marker));
      await this.#watchdog.watch({ marker, graceMs, since: await startTimeOf(process.pid) });
      if (this.#stopGraceMs === undefined) end = await this.#keep(await startCommand(this.#request), sink);
    } catch (error) {
      failure = setUpError(error);
    }
    this.#started.resolve(undefined);
    await this.#scope.release();
    if (failure) this.#first.reject(failure);
    this.#first.resolve(end);
    return end;
  }

  async #keep(started: Started, sink: OutputSink): Promise<TreeEnd> {
    const { marker, graceMs, holdLeftovers } = this.#request;
    const startedAt = performance.now();
    const outputs = new Outputs(started.outputs, sink);
    const firstCause = this.#firstCause(started, outputs);
    const root = { pid: started.pid, started: await startTimeOf(started.pid) };
    const sweep = new Sweep({ marker, root });
    this.#sweep = sweep;
    this.#watchdog.watch({ marker, graceMs, root }).catch(() => undefined); // a new one is told when it starts

    const cause = await firstCause;
    const exited = cause.kind === "exit" || cause.kind === "signal";
    const named = exited ? await this.#drain(outputs, sweep) : [];
    outputs.stopClock();
    const end = { ...neverStarted(), cause, drainCut: exited && outputs.open.length > 0 };

    if (holdLeftovers && named.length > 0 && this.#stopGraceMs === undefined) {
      await outputs.finish();
      const held = { ...end, held: true, leftovers: named, usage: { durationMs: performance.now() - startedAt } };
      this.#first.resolve(held);
      if ((await this.#decision.promise) === "hand over") {
        await Promise.allSettled(outputs.open.map(discardForever));
        return held;
      }
    }
    outputs.makeRoom();
    const { survivors, warnings } = await sweep.stop(this.#stopGraceMs ?? graceMs);
    await outputs.finish();
    const usage = { durationMs: performance.now() - startedAt };
    return { ...end, leftovers: afterStop(named, survivors), warnings, usage };
  }

  #firstCause(started: Started, outputs: Outputs): Promise<TreeCause> {
    const { child } = started;
    this.#outputs = outputs;
    this.#started.resolve(started);
    this.#scope.defer(() => {
      child.unref(); // it may be a survivor
      for (const socket of child.stdio) socket?.destroy();
      outputs.destroy();
    });
    this.#scope.defer(setDeadline(this.#request.timeoutMs, () => this.#interrupted.resolve({ kind: "timeout" })));
    outputs.setPaused(this.#paused);
    return new Promise((resolve) => {
      child.once("exit", (code, signal) =>
        resolve(signal ? { kind: "signal", signal } : { kind: "exit", code: code ?? 0 }),
      );
      outputs.startIdleClock(this.#request.idleTimeoutMs, () => resolve({ kind: "idle" }));
      void this.#interrupted.promise.then(resolve);
    });
  }

  /** Waits for the output to close and the leftovers to come to rest, and names them. */
  async #drain(outputs: Outputs, sweep: Sweep): Promise<TreeLeftover[]> {
    const expired = deferred();
    outputs.startDrainClock(this.#request.drainMs, expired.resolve);
    const over = Promise.race([expired.promise, this.#interrupted.promise]).then(() => true);
    let done = await Promise.race([over, outputs.closed.then(() => false)]);
    try {
      let members = await sweep.members();
      for (const until = performance.now() + SETTLE_MS; !done && members.length > 0; ) {
        done = await Promise.race([over, sleep(SETTLE_LOOK_MS).then(() => performance.now() >= until)]);
        members = await sweep.members();
        done ||= !members.some(({ busy }) => busy);
      }
      return await sweep.name(members, "kept");
    } catch {
      return []; // the stop that follows meets the same trouble, and reports it
    }
  }
}

/** Nothing, for a process that is already gone or cannot be read. */
async function startTimeOf(pid: number): Promise<number | undefined> {
  const statuses = await processTable.read([pid]).catch(() => []);
  return statuses[0]?.started;
}
