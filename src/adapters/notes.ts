import { existsSync } from "node:fs";
import { constants } from "node:os";
import { describeLeases } from "../core/cancelled.js";
import { changeSentences, describeOutcome, listLeftovers } from "../exec/describe.js";
import type { Outcome, Result } from "../exec/types.js";
import { isFallback } from "../process/fallback.js";
import { explainDenials } from "../sandbox/explain.js";

const MAX_NAMED = 5;
const OUTCOME_NOTES = {
  timeout: "stopped at its timeout. Give the command a longer timeout, or start it in the background with &",
  idle: "stopped, because the command printed nothing for too long",
  aborted: "aborted before the command finished",
  stopped: "stopped before the command finished",
  lost: "the process that watched the command was killed, so the command's outcome is unknown",
};
const FATE_NOTES = [
  ["kept", "these processes are still running, and their output is discarded"],
  ["stopped", "stopped the processes that the command left running"],
  ["survived", "could not stop these processes"],
] as const;

/** Returns the exit code as bash would, with 128+n for a signal. It is 1 if the command did not end by itself. */
export function exitCodeOf(outcome: Outcome): number {
  if (outcome.kind === "exit") return outcome.code;
  const number = outcome.kind === "signal" ? constants.signals[outcome.signal as NodeJS.Signals] : undefined;
  return number === undefined ? 1 : 128 + number;
}

/** Lists the facts that a model needs, and can learn from neither the output nor the exit code. */
export function notesOn(result: Result): string[] {
  const { outcome, leftovers, leases, warnings } = result;
  const notes: string[] = [];
  if (outcome.kind === "signal") notes.push(`ended by ${outcome.signal}`);
  else if (outcome.kind !== "exit" && outcome.kind !== "limit") notes.push(OUTCOME_NOTES[outcome.kind]);
  notes.push(...notesOnProtection(result), ...changeSentences(result));
  const adopted = leftovers.find(({ fate }) => fate === "adopted");
  if (adopted) {
    const names = listLeftovers(leftovers, "adopted", MAX_NAMED);
    const advice = "Stop it with kill. Its later output is not shown. To read that output, redirect it to a file";
    notes.push(`still running in the background as job ${adopted.jobId}: ${names}. ${advice}`);
  }
  for (const [fate, note] of FATE_NOTES) {
    const names = listLeftovers(leftovers, fate, MAX_NAMED);
    if (names) notes.push(`${note}: ${names}`);
  }
  const forModel = warnings.filter((warning) => !isFallback(warning));
  return [...notes, ...describeLeases(leases, MAX_NAMED), ...forModel.map(({ message }) => message)];
}

/** Says which limit the command passed, and what its sandbox refused. */
export function notesOnProtection({ outcome, limits, denials = [] }: Result): string[] {
  const passed = outcome.kind === "limit" ? [`the command ${describeOutcome(outcome, limits)}`] : [];
  return [...passed, ...explainDenials(denials, "field", existsSync)];
}

/** Formats notes as lines that can be appended to `text`. */
export function linesAfter(text: string, notes: readonly string[]): string {
  const lines = notes.map((note) => `[hawser: ${note}]\n`).join("");
  return lines === "" || text === "" || text.endsWith("\n") ? lines : `\n${lines}`;
}
