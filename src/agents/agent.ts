import { execute } from "../commands/execute.js";
import { type Cancel, onAbort, setPatientDeadline, within } from "../core/async.js";
import { debug } from "../core/debug.js";
import { traced } from "../core/diagnostics.js";
import { FirstCause } from "../core/first-cause.js";
import { jobIdOf } from "../core/identity.js";
import { bestEffort, settled } from "../core/settle.js";
import { checkNames } from "../core/validate.js";
import type { Execution } from "../exec/execution.js";
import { type CommandPlan, planParsedCommand } from "../exec/plan.js";
import type { PlanContext } from "../exec/tree-request.js";
import type { Result, RunOptions } from "../exec/types.js";
import { NO_REPOSITORY } from "../git/git.js";
import { notify } from "../output/observer.js";
import type { SandboxOption, SandboxOptions } from "../sandbox/types.js";
import type { Dialogue } from "./dialogue.js";
import { EventQueue } from "./event-queue.js";
import { type AgentPlan, planAgent, SETTING_NAMES } from "./plan.js";
import { type AgentStopReason, resultOf } from "./result.js";
import { Transcript } from "./transcript.js";
import type { Agent, AgentEvent, AgentOptions, AgentResult } from "./types.js";

const CANCEL_MARGIN_MS = 1000;

/** Starts an agent in a folder, and returns at once. A bad option throws. Any other failure rejects `result`. */
export function startAgent(options: AgentOptions): Agent {
  checkNames("option", options, ["with", "cwd", "resume", ...SETTING_NAMES]);
  return new RunningAgent(planAgent(options));
}

/** Runs an agent in a folder. Resolves once the agent has answered and all of its processes are gone. */
export async function runAgent(options: AgentOptions): Promise<AgentResult> {
  return startAgent(options).result;
}

export class RunningAgent implements Agent {
  readonly id: string;
  readonly result: Promise<AgentResult>;
  readonly #plan: AgentPlan;
  readonly #transcript: Transcript;
  #dialogue: Dialogue;
  #execution: Execution | undefined;
  readonly #queues = new Set<EventQueue>();
  #unreportedBytes = 0;
  readonly #stopReason = new FirstCause<AgentStopReason>();
  #cancelLinger: Cancel | undefined;
  #cancelIdle: Cancel | undefined;
  #ended = false;

  constructor(plan: AgentPlan) {
    this.#plan = plan;
    const transcript = new Transcript(plan);
    this.#transcript = transcript;
    const read = (bytes: Uint8Array) => transcript.push(bytes);
    this.#dialogue = { args: plan.args, stdin: plan.prompt, read, end: () => transcript.end() };
    const command = this.#planCommand();
    this.id = jobIdOf(command.tree.marker);
    const describe = () => ({ agent: plan.name, model: plan.model });
    this.result = traced("agent", describe, () => this.#run(command));
    // The caller need not await the result, so a failure must not become an unhandled rejection.
    void settled(this.result);
  }

  events(): AsyncIterableIterator<AgentEvent> {
    const queue = new EventQueue();
    if (this.#ended) queue.end();
    else this.#queues.add(queue);
    return queue.read(() => this.#queues.delete(queue));
  }

  async stop(): Promise<void> {
    if (!this.#ended) this.#stopFor("aborted");
    await settled(this.result);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  #planCommand(context?: PlanContext): CommandPlan {
    const plan = this.#plan;
    const { args, stdin, readableFile, cancel } = this.#dialogue;
    // A dialogue that can cancel gets the first chance to. The back end's timeouts still hold if this process is blocked.
    const cancelMs = cancel ? plan.graceMs + CANCEL_MARGIN_MS : 0;
    const options: RunOptions = {
      cwd: plan.cwd,
      timeoutMs: plan.timeoutMs + cancelMs,
      idleTimeoutMs: plan.idleTimeoutMs + cancelMs,
      graceMs: plan.graceMs,
      sandbox: plan.sandbox && readableFile ? alsoReading(plan.sandbox, readableFile) : plan.sandbox,
      limits: plan.limits,
      redact: plan.redact,
      signal: cancel ? undefined : plan.signal,
      env: { ...NO_REPOSITORY, ...plan.env },
      stdin,
      stderr: "separate",
      // The CLI's own output is still delivered, but hawser does not wait for the output of its leftover processes.
      drainMs: 0,
      maxOutputBytes: 0,
      maxSpillBytes: 0,
      observerTimeoutMs: Infinity,
      onBytes: (bytes, stream) => (stream === "stdout" ? this.#read(bytes) : this.#readStderr(bytes)),
    };
    return planParsedCommand([plan.program, ...args], options, context);
  }

  async #run(command: CommandPlan): Promise<AgentResult> {
    const { adapter, signal, timeoutMs } = this.#plan;
    const stopListening = signal && onAbort(signal, () => this.#stopFor("aborted"));
    let cancelTimeout: Cancel | undefined;
    try {
      const hangUp = () => this.#stopFor("hung-up");
      if (adapter.open) this.#dialogue = await adapter.open({ ...this.#plan, transcript: this.#transcript, hangUp });
      const planned = adapter.open ? this.#planCommand({ marker: command.tree.marker }) : command;
      if (signal?.aborted) this.#stopReason.set("aborted");
      // After a stop that came while the dialogue was being opened, the CLI must not start.
      this.#execution = execute(this.#stopReason.isSet ? { ...planned, signal: AbortSignal.abort() } : planned);
      if (this.#dialogue.cancel) cancelTimeout = setPatientDeadline(timeoutMs, () => this.#stopFor("timeout"));
      this.#restartIdleTimer();
      const result = this.#withOwnOutcome(await this.#execution.result);
      const stopReason = this.#stopReason.reason;
      await this.#report(this.#dialogue.end(result));
      return resultOf(this.#plan, this.#transcript, result, stopReason);
    } finally {
      this.#ended = true;
      for (const cancel of [stopListening, cancelTimeout, this.#cancelLinger, this.#cancelIdle]) cancel?.();
      for (const queue of this.#queues) queue.end();
      await bestEffort("close the dialogue with an agent", Promise.resolve(this.#dialogue.close?.()));
    }
  }

  /** A CLI that was asked to cancel may exit by itself, but the reason for asking is still what ended the run. */
  #withOwnOutcome(result: Result): Result {
    const kind = this.#stopReason.reason;
    const wasCancelled = this.#dialogue.cancel && (kind === "aborted" || kind === "timeout" || kind === "idle");
    return wasCancelled ? { ...result, ok: false, outcome: { kind } } : result;
  }

  async #read(bytes: Uint8Array): Promise<void> {
    this.#cancelIdle?.();
    const reading = this.#dialogue.read(bytes);
    const events = Array.isArray(reading) ? reading : await reading;
    const resume = this.#transcript.hasReplacedSession ? undefined : this.#plan.resume;
    // In the wrong session the agent lacks the earlier conversation, so it is stopped before it can do any work.
    if (resume !== undefined && events.some((event) => event.type === "session" && event.sessionId !== resume)) {
      this.#stopFor("other-session");
    }
    if (events.some(({ type }) => type === "result") || !this.#transcript.turnResult) this.#restartLingerTimer();
    this.#unreportedBytes += bytes.length;
    await this.#report(events);
    this.#restartIdleTimer();
  }

  #readStderr(bytes: Uint8Array): void {
    this.#transcript.stderr.push(bytes);
    this.#restartIdleTimer();
  }

  #restartIdleTimer(): void {
    this.#cancelIdle?.();
    if (!this.#dialogue.cancel || this.#ended) return;
    this.#cancelIdle = setPatientDeadline(this.#plan.idleTimeoutMs, () => this.#stopFor("idle"));
  }

  #restartLingerTimer(): void {
    this.#cancelLinger?.();
    const linger = () => this.#stopFor("lingered");
    this.#cancelLinger = this.#transcript.turnResult && setPatientDeadline(this.#plan.lingerMs, linger);
  }

  async #report(events: AgentEvent[]): Promise<void> {
    if (events.length === 0) return;
    for (const queue of this.#queues) queue.push(events, this.#unreportedBytes);
    this.#unreportedBytes = 0;
    const { onEvent, observerTimeoutMs } = this.#plan;
    if (!onEvent) return;
    for (const event of events) if (!this.#ended) await notify(onEvent, event, observerTimeoutMs);
  }

  #stopFor(reason: AgentStopReason): void {
    if (this.#stopReason.set(reason)) debug("stopping an agent", { id: this.id, reason });
    this.#transcript.stopAt = Math.min(this.#transcript.stopAt, performance.now());
    const stop = () => (reason === "aborted" ? this.#execution?.stop(reason) : this.#execution?.stopTree("aborted"));
    if (this.#dialogue.cancel) void within(this.#plan.graceMs, this.#dialogue.cancel()).then(stop, stop);
    else stop();
  }
}

function alsoReading(sandbox: SandboxOption, file: string): SandboxOptions {
  const options: SandboxOptions = typeof sandbox === "string" ? { extends: sandbox } : sandbox;
  const allowRead = [...(options.filesystem?.allowRead ?? []), file];
  return { ...options, filesystem: { ...options.filesystem, allowRead } };
}
