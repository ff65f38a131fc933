import type { HawserError } from "../core/errors.js";
import type { Scope } from "../core/scope.js";
import { ObserverQueue } from "./observer.js";
import { Recorder, type RecorderOptions } from "./recorder.js";
import { Redactor } from "./redact.js";
import type { Capture, Observers, Stream } from "./types.js";

export interface OutputOptions extends RecorderOptions, Observers {
  separateStderr: boolean;
  observerTimeoutMs: number;
}

export interface OutputEvents {
  guardFolder(path: string): void;
  setPaused(paused: boolean): void;
  /** Only so much of the end of a stream is still wanted. */
  skim(stream: Stream, tailBytes: number): void;
  onObserverFailure(reason: unknown): void;
}

export interface Captures {
  output: Capture;
  stderr?: Capture;
  spillError: HawserError | undefined;
}

/** The one path of a command's output: redaction first, then the window, the spill file and the observers. */
export class Output {
  readonly #events: OutputEvents;
  readonly #lanes = new Map<Stream, { recorder: Recorder; redactor: Redactor | undefined; skimming?: true }>();
  readonly #observers: ObserverQueue | undefined;
  #paused = false;

  constructor(options: OutputOptions, events: OutputEvents) {
    this.#events = events;
    const onDrain = () => this.#updatePressure();
    const context = { budget: { bytes: options.maxSpillBytes }, guardFolder: events.guardFolder, onDrain };
    for (const stream of options.separateStderr ? (["stdout", "stderr"] as const) : (["stdout"] as const)) {
      const redactor = options.redact.length > 0 ? new Redactor(options.redact) : undefined;
      this.#lanes.set(stream, { recorder: new Recorder(options, context), redactor });
    }
    if (options.onOutput || options.onBytes) {
      this.#observers = new ObserverQueue(options, options.observerTimeoutMs, {
        onDrain,
        onFailure: events.onObserverFailure,
      });
    }
  }

  /** Keeps no reference to `raw`. */
  push(raw: Buffer, stream: Stream): void {
    const lane = this.#lanes.get(stream);
    if (!lane) return;
    this.#pass(lane.redactor?.push(raw) ?? raw, stream, false);
    const tailBytes = lane.skimming || lane.redactor || this.#observers ? undefined : lane.recorder.tailWanted;
    if (tailBytes === undefined) return;
    lane.skimming = true;
    this.#events.skim(stream, tailBytes);
  }

  skip(count: number, stream: Stream): void {
    this.#lanes.get(stream)?.recorder.skip(count);
  }

  /** Call after the last `push`. Resolves to whether the observers got everything. */
  async end(): Promise<boolean> {
    for (const [stream, { redactor }] of this.#lanes) this.#pass(redactor?.end() ?? Buffer.alloc(0), stream, true);
    return (await this.#observers?.finish()) ?? true;
  }

  /** Call after `end`. */
  async capture(): Promise<Captures> {
    const recorders = [...this.#lanes.values()].map(({ recorder }) => recorder);
    const [output, stderr] = (await Promise.all(recorders.map((recorder) => recorder.finish()))) as [Capture, Capture?];
    return {
      output,
      ...(stderr && { stderr }),
      spillError: recorders.find(({ spillError }) => spillError)?.spillError,
    };
  }

  /** Gives the spill files so far to `scope`, which then holds nothing else of ours in memory. */
  giveFilesTo(scope: Scope): void {
    for (const { recorder } of this.#lanes.values()) {
      if (recorder.spill) scope.defer(recorder.spill.remove.bind(recorder.spill));
    }
  }

  abandonObservers(): void {
    this.#observers?.abandon();
  }

  closeObservers(): void {
    this.#observers?.close();
  }

  #pass(bytes: Buffer, stream: Stream, last: boolean): void {
    if (bytes.length === 0 && !last) return;
    this.#lanes.get(stream)?.recorder.push(bytes);
    this.#observers?.push(bytes, stream, last);
    this.#updatePressure();
  }

  #updatePressure(): void {
    let paused = this.#observers?.congested ?? false;
    for (const { recorder } of this.#lanes.values()) paused ||= recorder.spill?.congested ?? false;
    if (paused === this.#paused) return;
    this.#paused = paused;
    this.#events.setPaused(paused);
  }
}
