import { debug } from "../core/debug.js";
import type { HawserError, Warning } from "../core/errors.js";
import type { Scope } from "../core/scope.js";
import { Echoes } from "./echo/echoes.js";
import { TURN_BYTES } from "./in-turns.js";
import { LineFilter } from "./line-filter.js";
import { type ObserverEvents, type ObserverOptions, ObserverQueue, type ObserverSink } from "./observer.js";
import { Recorder, type RecorderOptions } from "./recorder.js";
import { Redactor } from "./redact.js";
import { VirtualScreen } from "./screen.js";
import type { SpillFile } from "./spill-store.js";
import type { Capture, Stream } from "./types.js";

export interface OutputOptions extends RecorderOptions, ObserverOptions {
  /** The streams that are recorded. If stderr is not among them, it is merged into stdout. */
  streams: readonly [Stream, ...Stream[]];
  /** Whether hawser parses stdout, in which case that stream is not redacted. */
  parsedStdout?: boolean;
  /** The lines of hawser's wrapper around the script. Bash may echo them, and they are removed from the output. */
  wrapperLines?: readonly string[];
  /** Replaces `onOutput` and `onBytes` when these callbacks run in a client of the host. */
  clientObservers?: ((events: ObserverEvents) => ObserverSink) | undefined;
  terminal: { columns: number; rows: number } | undefined;
}

interface OutputEvents {
  guardFolder(path: string): void;
  setPaused(paused: boolean): void;
  keepOnlyTail(stream: Stream, tailBytes: number): void;
  onObserverFailure(reason: unknown): void;
  onTerminalReply(text: string): void;
}

interface Captured {
  captures: { output: Capture; stderr?: Capture };
  spillError: HawserError | undefined;
  warnings: Warning[];
}

interface StreamStages {
  filter: LineFilter | undefined;
  redactor: Redactor | undefined;
  recorder: Recorder;
  /** Whether the back end has been told that only the end of the stream is still needed. */
  tailOnly: boolean;
}

/** Redacts a command's output, and then passes it to the recorder, the screen and the observers. */
export class Output {
  /** Only a job with a terminal has a screen. */
  readonly screen: VirtualScreen | undefined;
  /** Only a job tracks the echo of its input. */
  readonly echoes: Echoes | undefined;
  readonly observers: ObserverSink | undefined;
  /** Whether `capture` removes the spill files instead of finishing them. */
  discardsFiles = false;
  /** When the command last printed, or else when it was planned, on the clock of `performance.now`. */
  lastOutputAt = performance.now();
  readonly #events: OutputEvents;
  readonly #streams = new Map<Stream, StreamStages>();
  #paused = false;
  /** The bytes that have been redacted since the output was last held back for that. */
  #redactedBytes = 0;

  constructor(options: OutputOptions, events: OutputEvents) {
    const { job, maxSpillBytes, redact, streams, terminal, wrapperLines = [] } = options;
    this.#events = events;
    const onDrain = () => this.#updateBackpressure();
    const ringBytes = job ? Math.floor(maxSpillBytes / streams.length) : undefined;
    const budget = { bytes: maxSpillBytes };
    const context = { budget, ringBytes, files: new Set<SpillFile>(), guardFolder: events.guardFolder, onDrain };
    for (const stream of streams) {
      const parsed = stream === "stdout" && options.parsedStdout;
      const redactor = redact.length > 0 && !parsed ? new Redactor(redact) : undefined;
      const filter = wrapperLines.length > 0 ? new LineFilter(wrapperLines, terminal ? "\r\n" : "\n") : undefined;
      const recorder = new Recorder(options, context);
      this.#streams.set(stream, { filter, redactor, recorder, tailOnly: false });
    }
    if (job) this.echoes = new Echoes(this.recorder("stdout"));
    if (job && terminal) this.screen = new VirtualScreen(terminal, { onDrain, onReply: events.onTerminalReply });
    const observerEvents = { onDrain, onFailure: events.onObserverFailure };
    if (options.onOutput || options.onBytes) this.observers = new ObserverQueue(options, observerEvents);
    else this.observers = options.clientObservers?.(observerEvents);
  }

  recorder(stream: Stream): Recorder {
    return this.#streams.get(stream)?.recorder as Recorder;
  }

  /** Keeps no reference to `raw`. */
  push(raw: Buffer, stream: Stream): void {
    const stages = this.#streams.get(stream);
    if (!stages) return;
    this.lastOutputAt = performance.now();
    const bytes = stages.filter?.push(raw) ?? raw;
    if (stages.redactor) this.#paceRedaction(bytes.length, stages.recorder);
    this.#distribute(stages.redactor?.push(bytes) ?? bytes, stream, stages.recorder, false);
    const tailBytes = stages.tailOnly || stages.redactor || this.observers ? undefined : stages.recorder.tailWanted;
    if (tailBytes === undefined) return;
    debug("keeping only the end of a stream", { stream, tailBytes });
    stages.tailOnly = true;
    this.#events.keepOnlyTail(stream, tailBytes);
  }

  skip(count: number, stream: Stream): void {
    this.#streams.get(stream)?.recorder.skip(count);
  }

  /** Call after the last `push`. Waits for the observers, and resolves to a warning if they did not get everything. */
  async end(): Promise<Warning[]> {
    for (const [stream, { filter, redactor, recorder }] of this.#streams) {
      const held = filter?.end();
      if (held) this.#distribute(redactor?.push(held) ?? held, stream, recorder, false);
      recorder.ended = true;
      this.#distribute(redactor?.end() ?? Buffer.alloc(0), stream, recorder, true);
    }
    this.screen?.end();
    if (!this.observers || (await this.observers.finish())) return [];
    return [{ code: "OBSERVER_ABANDONED", message: "The observer was still busy, and may have missed output." }];
  }

  /** Call after `end`. */
  async capture(): Promise<Captured> {
    const stdoutRecorder = this.recorder("stdout");
    const stderrRecorder = this.#streams.get("stderr")?.recorder;
    const [output, stderr] = await Promise.all([
      stdoutRecorder.finish(this.discardsFiles),
      stderrRecorder?.finish(this.discardsFiles),
    ]);
    const warnings = stdoutRecorder.warnings("The output", output);
    if (stderrRecorder && stderr) warnings.push(...stderrRecorder.warnings("Stderr", stderr));
    const spillError = stdoutRecorder.spillError ?? stderrRecorder?.spillError;
    return { captures: stderr ? { output, stderr } : { output }, spillError, warnings };
  }

  /** Makes `scope` remove the spill files. A closure in place of `bind` would keep all of the output in memory. */
  giveFilesTo(scope: Scope): Scope {
    for (const { recorder } of this.#streams.values()) {
      if (recorder.spill) scope.defer(recorder.spill.remove.bind(recorder.spill));
    }
    return scope;
  }

  /** The runtime reads megabytes in one turn of the event loop, and redacting that many secrets would hold it up. */
  #paceRedaction(count: number, recorder: Recorder): void {
    this.#redactedBytes += count;
    if (this.#redactedBytes < TURN_BYTES) return;
    this.#redactedBytes = 0;
    setImmediate(recorder.hold());
  }

  #distribute(bytes: Buffer, stream: Stream, recorder: Recorder, last: boolean): void {
    if (bytes.length === 0 && !last) return;
    recorder.push(bytes);
    if (bytes.length > 0) this.screen?.push(bytes);
    if (stream === "stdout") this.echoes?.push(bytes);
    for (const listener of recorder.listeners) listener(bytes);
    this.observers?.push(bytes, stream, last);
    this.#updateBackpressure();
  }

  #updateBackpressure(): void {
    let paused = Boolean(this.observers?.congested || this.screen?.congested);
    for (const { recorder } of this.#streams.values())
      paused ||= recorder.isHeld || (recorder.spill?.congested ?? false);
    if (paused === this.#paused) return;
    this.#paused = paused;
    this.#events.setPaused(paused);
  }
}
