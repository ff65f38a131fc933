import { sleep } from "../core/async.js";
import { HawserError } from "../core/errors.js";
import { abortSignal, checkNames } from "../core/validate.js";
import { didYouMean } from "../core/words.js";
import { logPath, readLogPart } from "./log.js";
import { locatedAttempts, runOf } from "./report.js";
import type { LocatedAttempt } from "./rounds.js";
import { RunHandle } from "./run-handle.js";
import type { StepResult, Where } from "./types.js";

const POLL_MS = 200;
/** Each read of a worker's log starts a workflow, so these reads are rarer. */
const TEMPORAL_POLL_MS = 2000;

/** The options of `readLogs`. */
export interface LogOptions extends Where {
  /** The step whose log is read. Default: all steps, and hawser's own tasks. */
  step?: string | undefined;
  /** Keeps reading new output until the run ends or `signal` is aborted. Default: false. */
  follow?: boolean | undefined;
  /** Ends the reading when it is aborted. The run continues. */
  signal?: AbortSignal | undefined;
}

/** A chunk of one attempt's log. */
export interface LogPart {
  /** The step's name. */
  step: string;
  /** The attempt's number, counted from 1. */
  attempt: number;
  /** The round, if this is the output of the step's repair. `attempt` then counts the attempts at that repair. */
  repair?: number;
  /** The output, exactly as it was logged. A chunk may end in the middle of a line or a character. */
  bytes: Uint8Array;
}

/** Yields the output of each attempt of a run. A log holds the first 64 MiB of the output, and its end. */
export async function* readLogs(id: string, options: LogOptions = {}): AsyncGenerator<LogPart> {
  checkNames("option", options, ["temporal", "step", "follow", "signal"]);
  const signal = abortSignal(options.signal);
  await using handle = await RunHandle.open(id, options);
  /** How many bytes of each log have been read, by path. The count is Infinity once the whole log is read. */
  const offsets = new Map<string, number>();

  async function* readNew(runKey: string, step: string, stored: LocatedAttempt): AsyncGenerator<LogPart> {
    const { attempt, task, numberInTask, repair } = stored;
    const { number, worker, output, phase, error } = attempt;
    const path = logPath(handle.home, runKey, task, numberInTask);
    const origin = { step, attempt: number, ...(repair && { repair }) };
    const isKnownEmpty = handle.temporal && phase === "done" && output === "" && !error;
    let from = offsets.get(path) ?? 0;
    while (from < Infinity && !isKnownEmpty) {
      const request = { worker, runKey, task, attempt: numberInTask, from };
      const bytes = (await readLogPart(path, from)) ?? (await handle.readWorkerLog(request));
      if (!bytes?.length) break;
      from += bytes.length;
      yield { ...origin, bytes };
    }
    if (from === 0 && phase === "done" && output !== "") {
      const notice = `hawser: the whole log is on ${worker}, and cannot be read. This is its end.\n`;
      yield { ...origin, bytes: Buffer.from(notice + output) };
    }
    offsets.set(path, phase === "done" ? Infinity : from);
  }

  while (!signal?.aborted) {
    const data = await handle.read();
    const { setup, steps } = runOf(data);
    const all = [...setup, ...steps];
    const attemptsOf = locatedAttempts(data);
    for (const { name } of options.step === undefined ? all : [findStep(options.step, all)]) {
      for (const attempt of attemptsOf(name)) yield* readNew(data.plan.source.runKey, name, attempt);
    }
    if (options.follow !== true || data.lifecycle !== "running") return;
    await sleep(handle.temporal ? TEMPORAL_POLL_MS : POLL_MS);
  }
}

export function findStep(name: string, steps: StepResult[]): StepResult {
  const found = steps.find((step) => step.name === name);
  if (found) return found;
  const names = steps.map((step) => step.name);
  throw new HawserError("INVALID_OPTION", `The run has no step "${name}". ${didYouMean(name, names) ?? ""}`.trim());
}
