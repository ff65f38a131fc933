import { EventEmitter } from "node:events";
import { Readable, Writable } from "node:stream";
import { start } from "../commands/run.js";
import { bestEffort, settled } from "../core/settle.js";
import { checkpointSentences } from "../exec/describe.js";
import type { Job } from "../exec/job-types.js";
import type { Command, Result, RunOptions } from "../exec/types.js";
import { reportFallback } from "../process/fallback.js";
import { linesAfter, notesOnProtection } from "./notes.js";

type Events = { exit: [code: number | null, signal: NodeJS.Signals | null]; error: [error: Error] };

/** A hawser job with those members of Node's `ChildProcess` that the Claude Agent SDK uses. */
export class ClaudeProcess extends EventEmitter<Events> {
  /** The process's input. A write waits until the process reads or ends. */
  readonly stdin: Writable;
  /** The process's output. The process is paused while this stream is full. */
  readonly stdout: Readable;
  /** The job's result, which has the end of stderr and the leftovers that were stopped. You need not await it. */
  readonly result: Promise<Result>;
  /** Whether `kill` was called or the request's signal stopped the process. */
  killed = false;
  /** The exit code, or `null` while the process runs or after a signal. It is -1 if the job failed with `error`. */
  exitCode: number | null = null;
  /** The signal that ended the process, or `null` if none did. */
  signalCode: NodeJS.Signals | null = null;
  readonly #job: Job;
  #stopSignal: NodeJS.Signals = "SIGTERM";
  #onReaderReady: (() => void) | undefined;

  constructor(command: Command, options: RunOptions) {
    super();
    const job = start(command, {
      ...options,
      interactive: true,
      stderr: "separate",
      onBytes: (bytes, stream) => (stream === "stdout" ? this.#pushStdout(bytes) : undefined),
    });
    this.#job = job;
    this.result = job.result;
    this.stdout = new Readable({ read: () => this.#onReaderReady?.() }).on("close", () => this.#onReaderReady?.());
    this.stdin = new Writable({
      // As on a pipe, a write waits for as long as the process lives.
      write: (chunk: Buffer, _, done) => job.write(chunk, { timeoutMs: Infinity }).then(() => done(), done),
      destroy: (error, done) => settled(job.endInput()).then(() => done(error)),
    });
    // A write fails only when the process has ended, and the `exit` or `error` event reports why.
    this.stdin.on("error", () => undefined);
    job.result
      .then(
        (result) => this.#onExit(result, options.onOutput),
        (reason: unknown) => this.#onFailure(reason),
      )
      .finally(() => {
        this.stdin.destroy();
        this.stdout.push(null);
      });
  }

  /** Sends a signal to the process group. SIGTERM, the default, and SIGKILL stop the whole process tree. */
  kill(signal: NodeJS.Signals = "SIGTERM"): boolean {
    if (this.exitCode !== null || this.signalCode !== null) return false;
    this.killed = true;
    if (signal === "SIGKILL") this.#stopSignal = signal;
    if (signal === "SIGTERM" || signal === "SIGKILL") {
      // A stop fails only with the job's own failure, which is reported once, as `error`.
      void settled(this.#job.stop(signal === "SIGKILL" ? { graceMs: 0 } : {}));
    } else {
      this.#job.signal(signal).catch((error: Error) => this.emit("error", error));
    }
    return true;
  }

  /** The returned promise pauses the process until the reader takes more output. */
  #pushStdout(bytes: Uint8Array): Promise<void> | undefined {
    if (this.stdout.destroyed || this.stdout.push(bytes)) return undefined;
    return new Promise((resolve) => {
      this.#onReaderReady = resolve;
    });
  }

  #onExit(result: Result, onOutput: RunOptions["onOutput"]): void {
    const { outcome } = result;
    const notes = linesAfter(result.stderr?.text ?? "", [...notesOnProtection(result), ...checkpointSentences(result)]);
    if (notes) void bestEffort("pass on the notes of a session", (async () => onOutput?.(notes, "stderr"))());
    reportFallback(result);
    if (outcome.kind === "exit") this.exitCode = outcome.code;
    else if (outcome.kind === "signal") this.signalCode = outcome.signal as NodeJS.Signals;
    else this.signalCode = outcome.kind === "lost" || outcome.kind === "limit" ? "SIGKILL" : this.#stopSignal;
    this.killed ||= outcome.kind === "aborted";
    this.emit("exit", this.exitCode, this.signalCode);
  }

  /** No `exit` event follows, because the SDK would report that event instead of the cause. */
  #onFailure(reason: unknown): void {
    this.exitCode = -1;
    // The SDK reads properties of the error, and an observer may throw `undefined`.
    this.emit("error", reason instanceof Error ? reason : new Error("An observer failed.", { cause: reason }));
  }
}
