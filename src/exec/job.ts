import { constants } from "node:os";
import { type Cancel, deferred, sleep, TIMED_OUT, within } from "../core/async.js";
import { debug } from "../core/debug.js";
import { HawserError, messageOf } from "../core/errors.js";
import * as is from "../core/rules.js";
import {
  abortSignal,
  byteCount,
  checked,
  checkNames,
  oneOf,
  pattern,
  period,
  terminalSize,
  timeout,
  wholeNumber,
} from "../core/validate.js";
import { readLast, readPage } from "../output/page.js";
import type { Recorder } from "../output/recorder.js";
import type { VirtualScreen } from "../output/screen.js";
import { findLines } from "../output/search.js";
import type { Verdict } from "../platform/types.js";
import { type Members, NO_MEMBERS } from "../process/backend.js";
import { signalHidden, signalProcesses } from "../process/guard.js";
import { isHidden } from "../process/hidepid.js";
import { inputWait } from "../process/input-wait.js";
import type { Execution } from "./execution.js";
import { resultForCaller } from "./failure.js";
import type * as api from "./job-types.js";
import { keySequence } from "./keys.js";
import { type CommandPlan, OUTPUT_LIMIT_BYTES, shownCommand } from "./plan.js";
import type { Command, Result, TerminalSize } from "./types.js";
import { DEFAULT_WAIT_MS, waitFor } from "./wait.js";

const DEFAULT_MAX_MATCHES = 100;
const RAW_PAGE_BYTES = 64 * 1024;
const PROMPT_BYTES = 1024;
const RECHECK_MS = 20;

export class LocalJob implements api.Job {
  readonly id: string;
  readonly plan: CommandPlan;
  readonly result: Promise<Result>;
  onDispose: (() => void) | undefined;
  /** The host sets this while it saves the output of a job that has ended. The spill files stay until it resolves. */
  lastReader: Promise<void> | undefined;
  readonly #execution: Execution;
  readonly #command: string;
  readonly #startedAt = performance.now();
  readonly #endListeners = new Set<() => void>();
  #endedAt: number | undefined;

  constructor(execution: Execution, command: Command) {
    this.id = execution.id;
    this.plan = execution.plan;
    this.#execution = execution;
    this.#command = shownCommand({ command, output: execution.plan.output });
    this.result = resultForCaller(execution.result, execution.plan);
    const onEnd = () => {
      this.#endedAt = performance.now();
      for (const listener of this.#endListeners) listener();
    };
    execution.result.then(onEnd, onEnd);
  }

  get running(): boolean {
    return this.#endedAt === undefined;
  }

  onEnd(listener: () => void): Cancel {
    this.#endListeners.add(listener);
    return () => this.#endListeners.delete(listener);
  }

  async status(): Promise<api.JobStatus> {
    const { plan, output } = this.#execution;
    const status: api.JobStatus = {
      id: this.id,
      command: this.#command,
      running: this.running,
      adopted: plan.adopted,
      pty: plan.tree.terminal !== undefined,
      ageMs: Math.round((this.#endedAt ?? performance.now()) - this.#startedAt),
      bytes: output.recorder("stdout").total,
    };
    if (!plan.adopted && plan.tree.timeoutMs < Infinity) status.timeoutMs = plan.tree.timeoutMs;
    if (this.#execution.awaitsCheckpoint) status.awaitsCheckpoint = true;
    return status;
  }

  async activity(options: { sampleMs?: number | undefined } = {}): Promise<api.JobActivity> {
    if (this.#execution.awaitsCheckpoint) return {};
    return (await import("./activity.js")).activityOf(this.#execution, options);
  }

  async extendTimeout(extraMs: number): Promise<boolean> {
    checked("extraMs", extraMs, is.timeout);
    const { plan, leases } = this.#execution;
    const tree = await this.#execution.tree;
    if (!tree || plan.adopted) return tree !== undefined;
    // The lease goes first, because its deadline must never come before the command's.
    await leases.extend(extraMs);
    const isExtended = await tree.extendTimeout(extraMs).catch((cause: unknown) => {
      const message = `hawser cannot tell whether the timeout of job ${this.id} was extended: ${messageOf(cause)}.`;
      throw new HawserError("SIGNAL_FAILED", message, { cause });
    });
    if (isExtended) plan.tree.timeoutMs += extraMs;
    return isExtended;
  }

  async read(options: api.ReadOptions = {}): Promise<api.Page> {
    const { recorder, cursor, maxBytes } = this.#readOptions(options, ["maxBytes"]);
    if (this.#execution.hasFailed) await this.result;
    const ended = !this.running;
    const page = await readPage(recorder, cursor, maxBytes);
    return { ...page, done: ended && page.cursor === recorder.total };
  }

  /** Reads the output without cleaning it, for display in a terminal. Waits up to `waitMs` for new output. */
  async bytes(options: api.ReadOptions, waitMs: number): Promise<{ from: number; bytes: Buffer; done: boolean }> {
    const { recorder, cursor } = this.#readOptions(options, []);
    if (waitMs > 0 && this.running && cursor === recorder.total) {
      const { promise: changed, resolve } = deferred<unknown>();
      const cancel = this.onEnd(() => resolve(undefined));
      recorder.listeners.add(resolve);
      await within(waitMs, changed);
      recorder.listeners.delete(resolve);
      cancel();
    }
    if (this.#execution.hasFailed) await this.result;
    const ended = !this.running;
    const { from, bytes } = await recorder.read(cursor, RAW_PAGE_BYTES);
    return { from, bytes, done: ended && from + bytes.length === recorder.total };
  }

  async *lines(options: api.LinesOptions = {}): AsyncIterableIterator<string> {
    yield* (await import("./job-lines.js")).linesOf(this, options);
  }

  [Symbol.asyncIterator](): AsyncIterator<string> {
    return this.lines();
  }

  async search(text: string | RegExp, options: api.SearchOptions = {}): Promise<api.Found> {
    const { recorder, cursor } = this.#readOptions(options, ["maxMatches", "signal"]);
    if (this.#execution.hasFailed) await this.result;
    const wanted = pattern("The pattern", text);
    const maxMatches = wholeNumber("maxMatches", options.maxMatches ?? DEFAULT_MAX_MATCHES, 1, Infinity);
    const signal = abortSignal(options.signal) ?? new AbortController().signal;
    return findLines(recorder, wanted, cursor, maxMatches, signal).catch((error: unknown) => {
      if (!signal.aborted) throw error;
      throw new HawserError("ABORTED", `The search of job ${this.id} was aborted.`, { cause: signal.reason });
    });
  }

  async waitFor(until: api.Until, options: api.WaitOptions = {}): Promise<api.Waited> {
    const { recorder, cursor, maxBytes } = this.#readOptions(options, ["maxBytes", "timeoutMs", "signal"]);
    const target = { job: this, execution: this.#execution, recorder, cursor };
    const { reason, at, warnings } = await waitFor(until, options, target);
    if (this.#execution.hasFailed) await this.result;
    const waited: api.Waited = { reason, ...(await readLast(recorder, cursor, at ?? recorder.total, maxBytes)) };
    return warnings.length > 0 ? { ...waited, warnings: [...warnings, ...(waited.warnings ?? [])] } : waited;
  }

  async write(data: string | Uint8Array, options: { timeoutMs?: number | undefined } = {}): Promise<void> {
    const { plan, input } = this.#execution;
    const waitMs = timeout("timeoutMs", options.timeoutMs, DEFAULT_WAIT_MS);
    if (!plan.interactive)
      throw new HawserError("INPUT_CLOSED", `Job ${this.id} takes no input. Start it with interactive or pty.`);
    let waiting = true;
    const written = this.running && input.write(data, () => waiting);
    const taken = written && (await within(waitMs, written));
    waiting = false;
    if (!taken)
      throw new HawserError("INPUT_CLOSED", `Job ${this.id} has ended or its stdin is closed, so it takes no input.`);
    if (taken !== TIMED_OUT) return;
    const message = `Job ${this.id} has not read its input within ${waitMs} ms. The data is still queued.`;
    throw new HawserError("INPUT_TIMEOUT", message);
  }

  async press(...keys: string[]): Promise<void> {
    const applicationKeys = await this.#screen().wantsApplicationKeys();
    await this.write(keys.map((key) => keySequence(key, applicationKeys)).join(""));
  }

  async endInput(): Promise<void> {
    if (this.running && this.plan.interactive) void this.#execution.input.end();
  }

  async signal(name: string): Promise<void> {
    const signal = `${name}`.toUpperCase().replace(/^(SIG)?/, "SIG") as NodeJS.Signals;
    if (!Object.hasOwn(constants.signals, signal))
      throw new HawserError("INVALID_OPTION", `Unknown signal ${JSON.stringify(name)}. Give a name such as SIGINT.`);
    try {
      const { foreground, foregroundHidden, processes } = await this.#processes();
      // A kernel that hides the foreground still delivers the signal of a key to it.
      const modes = foregroundHidden ? await (await this.#execution.tree)?.terminalModes?.() : undefined;
      const key = modes?.keyFor(signal);
      if (key !== undefined && this.plan.interactive) return await this.write(Uint8Array.of(key));
      const group = processes.filter(({ group }) => group === foreground);
      const targets = group.length > 0 ? group : processes;
      debug("signalling a job", { id: this.id, signal, pids: targets.map(({ pid }) => pid).join() });
      await signalProcesses(targets, [signal]);
      for (const { pid } of targets.filter(isHidden)) signalHidden({ pid }, signal);
    } catch (cause) {
      throw new HawserError("SIGNAL_FAILED", `Cannot send ${signal} to job ${this.id}: ${messageOf(cause)}`, { cause });
    }
  }

  async resize(size: TerminalSize): Promise<void> {
    const { columns, rows } = terminalSize("size", size);
    await this.#screen().resize(columns, rows);
    (await this.#execution.tree)?.resize?.(columns, rows);
  }

  async screen(): Promise<api.Screen> {
    return this.#screen().view((text) => this.#execution.output.recorder("stdout").redact(text));
  }

  async waitingForInput(): Promise<api.InputWait> {
    let verdict = await this.#checkInput();
    if (verdict.is === "yes" || verdict.is === "maybe") {
      // Input that was just sent may not have woken its reader yet, and a new prompt may not have arrived here.
      await sleep(RECHECK_MS);
      verdict = await this.#checkInput();
    }
    if (verdict.is === "unknown") return verdict;
    if (verdict.is === "no") return { is: "no" };
    // Programs often prompt on stderr, so that stream is checked first.
    const recorders = this.plan.output.streams.toReversed().map((stream) => this.#execution.output.recorder(stream));
    const ends = await Promise.all(recorders.map((recorder) => readLast(recorder, 0, recorder.total, PROMPT_BYTES)));
    const text = (ends.find((end) => /[^\n]$/.test(end.text)) ?? ends.at(-1))?.text ?? "";
    return { is: verdict.is, prompt: text.split("\n").findLast((line) => line.trim() !== "") ?? "" };
  }

  async stop(options: { graceMs?: number | undefined; keepOutput?: boolean | undefined } = {}): Promise<Result> {
    checkNames("option", options, ["graceMs", "keepOutput"]);
    const { plan, output } = this.#execution;
    const graceMs = period("graceMs", options.graceMs, plan.tree.graceMs);
    if (!options.keepOutput && !plan.output.keepSpill && !this.lastReader) output.discardsFiles = true;
    if (this.running) this.#execution.stop("stopped", graceMs);
    const result = await this.#execution.result;
    await this.lastReader;
    if (!options.keepOutput) await result.dispose();
    return result;
  }

  /** Throws only if cleanup fails. The job's own failure is reported through `result`. */
  async dispose(): Promise<void> {
    await this.stop().catch((error: unknown) => this.#execution.hasFailed || Promise.reject(error));
    this.onDispose?.();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }

  async #processes(): Promise<Members> {
    return (await (await this.#execution.tree)?.inspect()) ?? NO_MEMBERS;
  }

  async #checkInput(): Promise<Verdict> {
    if (!this.plan.tree.stdin || this.#execution.awaitsCheckpoint) return { is: "no" };
    try {
      return inputWait(await this.#processes());
    } catch (error) {
      return { is: "unknown", reason: messageOf(error) };
    }
  }

  #screen(): VirtualScreen {
    const { screen } = this.#execution.output;
    if (!screen) throw new HawserError("NO_TERMINAL", `Job ${this.id} has no terminal. Start it with pty.`);
    return screen;
  }

  #readOptions(options: api.ReadOptions, others: string[]): { recorder: Recorder; cursor: number; maxBytes: number } {
    checkNames("option", options, ["cursor", "stream", ...others]);
    const { plan, output } = this.#execution;
    const recorder = output.recorder(oneOf("stream", options.stream, plan.output.streams));
    return {
      recorder,
      cursor: byteCount("cursor", options.cursor, 0, recorder.total),
      maxBytes: byteCount("maxBytes", options.maxBytes, plan.output.maxOutputBytes, OUTPUT_LIMIT_BYTES),
    };
  }
}
