// Bounds the text that a task's record puts into Temporal's history. The attempts' logs have all of that text.
// The workflow imports this file, so it must stay pure.
import type { TaskRecord } from "../model.js";
import type { Failure, StepAttempt } from "../types.js";

/** The bytes that an attempt's output, its error's message and each warning's message may take. */
interface Budget {
  output: number;
  error: number;
  warning: number;
  /** How many warnings stay. So does the first warning of each code, because programs look for the codes. */
  warnings: number;
}

const LAST: Budget = { output: 8192, error: 2048, warning: 1024, warnings: 10 };
const EARLIER: Budget = { output: 512, error: 512, warning: 512, warnings: 3 };
/** The output is never dropped altogether, because an empty output means that there is no log to read. */
const TIGHT: Budget = { output: 16, error: 200, warning: 200, warnings: 0 };
const CUT = " […] See the log for the rest.";
const encoder = new TextEncoder();

export const boundRecord = (record: TaskRecord): TaskRecord => withBudgets(record, EARLIER, LAST);

/** Keeps as little text as is useful, for a run whose records together are too large for Temporal. */
export const shrinkRecord = (record: TaskRecord): TaskRecord => withBudgets(record, TIGHT, TIGHT);

function withBudgets(record: TaskRecord, earlier: Budget, last: Budget): TaskRecord {
  const attempts = record.attempts.map((one, at, all) => boundAttempt(one, at < all.length - 1 ? earlier : last));
  return { ...record, attempts, error: record.error && boundMessage(record.error, last.error) };
}

function boundAttempt(attempt: StepAttempt, budget: Budget): StepAttempt {
  const isKept = ({ code }: Failure, at: number, all: Failure[]) =>
    at < budget.warnings || all.findIndex((other) => other.code === code) === at;
  return {
    ...attempt,
    output: endOf(attempt.output, budget.output),
    error: attempt.error && boundMessage(attempt.error, budget.error),
    warnings: attempt.warnings.filter(isKept).map((warning) => boundMessage(warning, budget.warning)),
  };
}

function boundMessage<T extends Failure>(failure: T, maxBytes: number): T {
  if (sizeOf(failure.message) <= maxBytes) return failure;
  const start = takeBytes(Array.from(failure.message.slice(0, maxBytes)), maxBytes - sizeOf(CUT));
  return { ...failure, message: start.join("") + CUT };
}

function endOf(text: string, maxBytes: number): string {
  if (sizeOf(text) <= maxBytes) return text;
  return takeBytes(Array.from(text).reverse(), maxBytes).reverse().join("");
}

function takeBytes(characters: string[], maxBytes: number): string[] {
  let bytes = 0;
  const end = characters.findIndex((character) => {
    bytes += /[\w ]/.test(character) ? 1 : sizeOf(character);
    return bytes > maxBytes;
  });
  return end < 0 ? characters : characters.slice(0, end);
}

/** The size of a text as Temporal stores it, which is JSON in UTF-8. */
function sizeOf(text: string): number {
  return encoder.encode(JSON.stringify(text)).length - 2;
}
