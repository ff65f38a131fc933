import { causesOf, HawserError } from "../../../core/errors.js";
import type { AgentReport } from "../../types.js";
import type { RunEnding } from "./types.js";

const MAX_LISTED = 100;

/** Returns what a process that waits needs in order to report the run as the run's own caller does. */
export function endingOf(
  report: (AgentReport & RunEnding) | undefined,
  failure: unknown,
  counts: RunEnding,
): RunEnding {
  const [error] = causesOf(failure);
  return {
    ...counts,
    denied: report?.denied.slice(0, MAX_LISTED) ?? [],
    leftovers: report?.leftovers.slice(0, MAX_LISTED) ?? [],
    lingered: report?.lingered ?? false,
    cause: report?.cause,
    program: error instanceof HawserError ? error.program : undefined,
  };
}
