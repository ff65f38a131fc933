// The words in which the CLI, the MCP server and the adapters describe the end of a command, and its changes.
import type { Warning } from "../core/errors.js";
import { shorten } from "../core/words.js";
import { clean } from "../output/clean.js";
import { UNCHANGED } from "./checkpoint-option.js";
import type { Leftover, Limits, Outcome, Result } from "./types.js";

const PHRASES = {
  timeout: "timed out",
  idle: "was silent for too long",
  aborted: "was aborted",
  stopped: "was stopped",
  lost: "was stopped because its keeper was killed",
};

/** Returns the end of a sentence that starts with the command's name, such as "timed out". */
export function describeOutcome(outcome: Outcome, limits?: Limits): string {
  if (outcome.kind === "limit") return `${describeExcess(outcome.limit, limits)}, and was killed`;
  if (outcome.kind === "exit") return `exited with ${outcome.code}`;
  return outcome.kind === "signal" ? `was killed by ${outcome.signal}` : PHRASES[outcome.kind];
}

function describeExcess(limit: "memory" | "processes" | "cpu", { memoryBytes, processes, cpuMs }: Limits = {}): string {
  if (limit === "processes") return processes ? `had more than ${processes} processes` : "had too many processes";
  if (limit === "cpu") return cpuMs ? `used more than ${cpuMs / 1000} s of CPU time` : "used too much CPU time";
  if (!memoryBytes) return "used too much memory";
  const power = Math.min(Math.floor(Math.log2(memoryBytes) / 10), UNITS.length - 1);
  return `used more than ${Number((memoryBytes / 1024 ** power).toFixed(2))} ${UNITS[power]} of memory`;
}

const UNITS = ["bytes", "KiB", "MiB", "GiB", "TiB"];
const MAX_COMMAND_CHARACTERS = 120;

/** Names the leftovers that met this fate, as in `pid 42 (npm run dev) and 2 more`. Returns "" if there are none. */
export function listLeftovers(leftovers: readonly Leftover[], fate: Leftover["fate"], maxNamed: number): string {
  const matching = leftovers.filter((leftover) => leftover.fate === fate);
  const names = matching
    .slice(0, maxNamed)
    .map(({ pid, command }) => `pid ${pid} (${shorten(clean(command.replace(/\s+/g, " ")), MAX_COMMAND_CHARACTERS)})`);
  return `${names.join(", ")}${matching.length > maxNamed ? ` and ${matching.length - maxNamed} more` : ""}`;
}

const CHECKPOINT_WARNINGS: Warning["code"][] = [
  "NOT_RESTORABLE",
  "HEAD_MOVED",
  "CHANGES_UNCERTAIN",
  "CHECKPOINT_FAILED",
];

/** Returns the id of the command's checkpoint, unless the command changed nothing. */
export function storedCheckpoint({ checkpoint }: Pick<Result, "checkpoint">): string | undefined {
  return checkpoint === UNCHANGED ? undefined : checkpoint;
}

/** Returns one sentence, such as `Deleted 214 files under src/ (checkpoint k3x9a01b).`, or none if no file changed. */
export function changeSentences({ changes, changeSummary, checkpoint }: Result): string[] {
  if (changeSummary) return [`${changeSummary} (checkpoint ${checkpoint}).`];
  // The comparison failed, and a warning says why. The files from before the command can still be put back.
  return checkpoint && !changes ? [`Its checkpoint is ${checkpoint}.`] : [];
}

/** The same with the checkpoint's warnings, for a text that does not list all of the result's warnings. */
export function checkpointSentences(result: Result): string[] {
  const warnings = result.warnings.filter(({ code }) => CHECKPOINT_WARNINGS.includes(code));
  return [...changeSentences(result), ...warnings.map(({ message }) => message)];
}
