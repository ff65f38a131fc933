import { sleep } from "../core/deadline.js";
import { HawserError } from "../core/errors.js";
import { abortSignal, checkNames } from "../core/validate.js";
import { didYouMean } from "../core/words.js";
import { FoundRun } from "./found.js";
import { logPath, readLogPart } from "./log.js";
import { type RunData, runOf } from "./report.js";
import type { LogRequest } from "./temporal/protocol.js";
import type { StepAttempt, StepResult, Where } from "./types.js";

const FOLLOW_PAUSE_MS = 200;
/** Each read of a worker's log is a workflow. */
const REMOTE_FOLLOW_PAUSE_MS = 2000;

export interface LogOptions extends Where {
  /** Default: all of them. */
  step?: string | undefined;
  /** Goes on until the run ends, or `signal` is aborted. */
  follow?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

export interface LogPart {
  step: string;
  attempt: number;
  bytes: Uint8Array;
}

/** The output of each attempt, as it was written. */
export async function* readLogs(id: string, options: LogOptions = {}): AsyncGenerator<LogPart> {
  checkNames("option", options, ["temporal", "step", "follow", "signal"]);
  const signal = abortSignal(options.signal);
  await using found = await FoundRun.find(id, options);
  const reader = new LogReader(found);
  for (let more = true; more && !signal?.aborted; ) {
    const data = await found.read();
    const { setup, steps } = runOf(data);
    const chosen = options.step === undefined ? [...setup, ...steps] : [stepNamed(options.step, [...setup, ...steps])];
    for (const { name, attempts } of chosen) for (const attempt of attempts) yield* reader.news(data, name, attempt);
    more = options.follow === true && data.life === "running";
    if (more) await sleep(found.temporal ? REMOTE_FOLLOW_PAUSE_MS : FOLLOW_PAUSE_MS);
  }
}

export function stepNamed(name: string, steps: StepResult[]): StepResult {
  const step = steps.find((one) => one.name === name);
  if (step) return step;
  const names = steps.map((one) => one.name);
  throw new HawserError("INVALID_OPTION", `The run has no step "${name}". ${didYouMean(name, names) ?? ""}`.trim());
}

class LogReader {
  readonly #found: FoundRun;
  /** By path: the bytes read so far, or Infinity once that is all. */
  readonly #offsets = new Map<string, number>();
  readonly #silentWorkers = new Set<string>();

  constructor(found: FoundRun) {
    this.#found = found;
  }

  async *news({ plan }: RunData, step: string, attempt: StepAttempt): AsyncGenerator<LogPart> {
    const { runKey } = plan.source;
    const { number, worker, output, phase } = attempt;
    const path = logPath(this.#found.home, runKey, step, number);
    let from = this.#offsets.get(path) ?? 0;
    while (from < Infinity && (phase !== "done" || output !== "" || attempt.error || !this.#found.temporal)) {
      const bytes =
        (await readLogPart(path, from)) ??
        (await this.#fromWorker({ worker, runKey, task: step, attempt: number, from }));
      if (!bytes?.length && from === 0 && phase === "done" && output !== "") {
        const note = `hawser: the whole log, on ${worker}, cannot be had. This is its end.\n`;
        yield { step, attempt: number, bytes: Buffer.from(note + output) };
      }
      if (!bytes?.length) break;
      from += bytes.length;
      yield { step, attempt: number, bytes };
    }
    this.#offsets.set(path, phase === "done" ? Infinity : from);
  }

  async #fromWorker(request: LogRequest): Promise<Buffer | undefined> {
    if (!this.#found.temporal || this.#silentWorkers.has(request.worker)) return undefined;
    const bytes = await this.#found.server().then(
      (server) => server.readLog(request),
      () => undefined,
    );
    if (!bytes) this.#silentWorkers.add(request.worker);
    return bytes;
  }
}
