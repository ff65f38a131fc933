import { causesOf, HawserError, type Warning } from "../../../core/errors.js";
import type { AgentReport } from "../../types.js";
import type { RunEnding } from "./types.js";

const MAX_LISTED = 100;

/** `warnings` are those that the run gave its caller. */
export type StoredEnding = RunEnding & { warnings?: Warning[] };

/** Returns what a process that waits needs in order to report the run as the run's own caller does. */
export function endingOf(
  report: (AgentReport & RunEnding) | undefined,
  failure: unknown,
  counts: RunEnding,
  otherWarnings: readonly Warning[],
): StoredEnding {
  const [error] = causesOf(failure);
  return {
    ...counts,
    denied: report?.denied.slice(0, MAX_LISTED) ?? [],
    leftovers: report?.leftovers.slice(0, MAX_LISTED) ?? [],
    lingered: report?.lingered ?? false,
    warnings: [...(report?.warnings ?? []), ...otherWarnings].slice(0, MAX_LISTED),
    cause: report?.cause,
    program: error instanceof HawserError ? error.program : undefined,
  };
}
