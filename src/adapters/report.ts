import { constants } from "node:os";
import { describeLeases } from "../core/cancelled.js";
import { shorten } from "../core/words.js";
import type { Leftover, Outcome, Result } from "../exec/types.js";

const MAX_NAMED_LEFTOVERS = 5;
const MAX_COMMAND_CHARACTERS = 80;
const SIGNAL_NUMBERS: Readonly<Record<string, number | undefined>> = { ...constants.signals };

const FATES: Record<Leftover["fate"], (named: string, jobId: string | undefined) => string> = {
  adopted: (named, jobId) =>
    `still running in the background as job ${jobId}: ${named}. Stop it with kill. Its later output is not shown: to read that, start it with output redirected to a file`,
  kept: (named) => `left running, with its output discarded: ${named}`,
  stopped: (named) => `stopped what the command left running: ${named}`,
  survived: (named) => `could not stop: ${named}`,
};

/** As bash would report it, with 128+n for a signal. `null` if the command did not end by itself. */
export function exitCodeOf(outcome: Outcome): number | null {
  if (outcome.kind === "exit") return outcome.code;
  const number = outcome.kind === "signal" ? SIGNAL_NUMBERS[outcome.signal] : undefined;
  return number === undefined ? null : 128 + number;
}

/** What a model must know and can tell from neither the output nor the exit code. */
export function notesOn({ outcome, leftovers, leases, warnings }: Result): string[] {
  const fates = Object.entries(FATES).flatMap(([fate, say]) => {
    const those = leftovers.filter((leftover) => leftover.fate === fate);
    return those[0] ? [say(name(those), those[0].jobId)] : [];
  });
  return [
    ...causeOf(outcome),
    ...fates,
    ...describeLeases(leases, MAX_NAMED_LEFTOVERS),
    ...warnings.map(({ message }) => message),
  ];
}

/** The notes as lines that can follow `text`. */
export function linesAfter(text: string, notes: readonly string[]): string {
  const lines = notes.map((note) => `[hawser: ${note}]\n`).join("");
  return lines === "" || text === "" || text.endsWith("\n") ? lines : `\n${lines}`;
}

function causeOf(outcome: Outcome): string[] {
  switch (outcome.kind) {
    case "exit":
      return [];
    case "signal":
      return [`ended by ${outcome.signal}`];
    case "timeout":
      return ["stopped at its timeout. Allow it longer, or start it in the background with &"];
    case "idle":
      return ["stopped, because it printed nothing for too long"];
    case "aborted":
    case "stopped":
      return [`${outcome.kind} before it finished`];
    case "lost":
      return ["its keeper was killed, so how it ended is unknown"];
  }
}

function name(leftovers: readonly Leftover[]): string {
  const named = leftovers
    .slice(0, MAX_NAMED_LEFTOVERS)
    .map(({ pid, command }) => `pid ${pid} (${shorten(command, MAX_COMMAND_CHARACTERS).replace(/\s+/g, " ")})`);
  const more = leftovers.length - named.length;
  return `${named.join(", ")}${more > 0 ? ` and ${more} more` : ""}`;
}
