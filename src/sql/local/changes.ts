// The owner's side of a run of plain changes, which goes to the helper as one task.
import { roundedMs } from "../../core/async.js";
import type { QueryCall } from "../call.js";
import { headOfLiteralInsert, insertsLiterals } from "../changes.js";
import { withWarnings } from "../notices.js";
import type { Script } from "../script.js";
import type { QueryResult, Statement } from "../types.js";
import type { LocalQuery } from "./local-query.js";
import { type FinishedChanges, type HelperState, type HelperTask, TRANSACTION } from "./protocol.js";

/** Runs the changes as a part of one call, whose result is that of a later statement. */
export async function runChanges(query: LocalQuery, task: HelperTask, script: Script, changes: Statement[]) {
  let at = 0;
  try {
    await query.runChanges(taskOf(task, changes), ({ counts }) => (at += counts.length));
  } catch (error) {
    script.stoppedAt(changes[at]);
    throw error;
  }
}

/** Runs the changes as if each were a call. */
export async function reportChanges(
  { query, call, task }: { query: LocalQuery; call: QueryCall; task: HelperTask },
  changes: Statement[],
  onResult: (result: QueryResult) => void,
): Promise<void> {
  let queuedMs: number | undefined;
  let reported = 0;
  function report({ counts, durationsMs, state }: FinishedChanges): void {
    reported += counts.length;
    queuedMs ??= roundedMs(call.queuedMs);
    query.startAfresh();
    const warnings = query.takeWarnings();
    for (let at = 0; at < counts.length; at++) {
      const result = resultOf(counts[at] ?? undefined, state, queuedMs, durationsMs[at] ?? 0);
      if (at === counts.length - 1) result.warnings = warnings;
      queuedMs = 0;
      onResult(result);
    }
  }
  try {
    const last = await query.runChanges(taskOf(task, changes), report, () => describeDoubt(changes, reported));
    const executionMs = roundedMs(call.elapsedMs - call.queuedMs);
    const result = resultOf(last.affectedRows, last.state, queuedMs ?? roundedMs(call.queuedMs), executionMs);
    onResult({ ...result, warnings: query.takeWarnings() });
  } catch (error) {
    throw withWarnings(error, query.takeWarnings());
  }
}

/** The helper reports quick inserts in groups, so it may have ended in any that follows the last report. */
function describeDoubt(changes: Statement[], reported: number): string {
  const head = headOfLiteralInsert(changes[reported - 1]?.text ?? "");
  if (head === undefined) return "";
  const unreported = changes.slice(reported);
  const end = unreported.findIndex(({ text }) => !insertsLiterals(text, head));
  const [first, ...later] = end < 0 ? unreported : unreported.slice(0, end);
  const last = later.at(-1);
  return first && last
    ? ` It was running one of the inserts on lines ${first.line} to ${last.line}, and which one is unknown.`
    : "";
}

function taskOf(task: HelperTask, changes: Statement[]): HelperTask {
  const following = changes.map(({ text }) => text);
  return { ...task, sql: following.shift() ?? "", following };
}

/** The fields are set one by one, which is faster than spreading them, and in the order in which `query` gives them. */
function resultOf(count: number | undefined, { own }: HelperState, queuedMs: number, executionMs: number): QueryResult {
  const result: Partial<QueryResult> = { columns: [], rows: [], rowCount: 0, truncated: false };
  if (count !== undefined) result.affectedRows = count;
  if (own.includes(TRANSACTION)) result.transaction = "open";
  result.durationMs = roundedMs(queuedMs + executionMs);
  result.queuedMs = queuedMs;
  result.executionMs = executionMs;
  result.warnings = [];
  return result as QueryResult;
}
