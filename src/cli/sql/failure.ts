import type { CancelledLease } from "../../core/cancelled.js";
import { HawserError, messageOf } from "../../core/errors.js";
import { EXIT_HAWSER_FAILED } from "../main.js";

const EXIT_CODES: Record<string, number> = { QUERY_FAILED: 1, READ_ONLY: 1, QUERY_TIMEOUT: 124 };

/** The `error` of the JSON document. */
export interface Failure {
  code: string;
  message: string;
  errno?: string | undefined;
  serverCode?: string | undefined;
  /** Where the statement begins. */
  line?: number | undefined;
  jobId?: string | undefined;
  /** After an interrupt: all that this run submitted. */
  jobIds?: string[] | undefined;
  leases?: CancelledLease[] | undefined;
  exit?: HawserError["exit"] | undefined;
  stateLost?: HawserError["stateLost"] | undefined;
  written?: HawserError["written"] | undefined;
  holders?: HawserError["holders"] | undefined;
}

export function failureOf(error: unknown): Failure {
  if (!(error instanceof HawserError)) return { code: "INTERNAL", message: messageOf(error) };
  const { code, message, errno, serverCode, jobId, leases, exit, stateLost, written, holders } = error;
  return { code, message, errno, serverCode, jobId, leases, exit, stateLost, written, holders };
}

export function exitCodeOf(failure: Failure | undefined): number {
  return failure ? (EXIT_CODES[failure.code] ?? EXIT_HAWSER_FAILED) : 0;
}
