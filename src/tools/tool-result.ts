import { StringDecoder } from "node:string_decoder";
import * as z from "zod";
import { type CancelledLease, describeLease } from "../core/cancelled.js";
import { causesOf, HawserError, messageOf, plainError } from "../core/errors.js";
import { firstPaths } from "./checkpoints/changes.js";
import { DenialSchema } from "./denials.js";
import { NEWS_FIELDS } from "./events/event.js";

const MAX_LEASES_NAMED = 20;

const ToolError = z.object({
  code: z.string(),
  message: z.string(),
  errno: z.string().optional(),
  path: z.string().optional(),
  paths: z.array(z.string()).optional(),
  program: z.string().optional(),
  jobId: z.string().optional(),
  serverCode: z.string().optional(),
  exit: z
    .object({ engine: z.string(), code: z.number().optional(), signal: z.string().optional(), stderr: z.string() })
    .optional(),
  stateLost: z.array(z.string()).optional(),
  written: z.string().optional(),
  holders: z.array(z.object({ pid: z.number(), name: z.string() })).optional(),
});
const Lease = z.object({
  id: z.string(),
  work: z.string(),
  confirmed: z.boolean(),
  failure: z.string().optional(),
  reason: z.string().optional(),
});

/** Some clients show a model only the text, and others only these fields, so both must say everything. */
export const ToolResult = z.object({
  note: z.string(),
  output: z.string().optional(),
  error: ToolError.optional(),
  leases: z.array(Lease).optional(),
  denials: z.array(DenialSchema).optional(),
  ...NEWS_FIELDS,
});
export type ToolResult = z.infer<typeof ToolResult>;

/** The code is that of the first cause. The message also lists the failures of the cleanup that followed. */
export function failureResult(thrown: unknown, maxBytes: number): ToolResult {
  const error = { ...plainError(thrown), message: causesOf(thrown).map(messageOf).join("\n"), leases: undefined };
  if (error.paths) error.paths = firstPaths(error.paths);
  // A database's message can quote a whole value.
  const bytes = Buffer.from(error.message);
  if (bytes.length > maxBytes) error.message = `${new StringDecoder().write(bytes.subarray(0, maxBytes))}… (cut)`;
  const cancelled = leasesOfFailure(thrown);
  const { leases, notes } = leasePart(cancelled);
  const { code, message, jobId } = error;
  const job = jobId === undefined || cancelled.some(({ id }) => id === jobId) ? "" : ` (job ${jobId})`;
  return { note: [`${code}: ${message}${job}`, ...notes].join(" "), error, leases };
}

export function leasesOfFailure(thrown: unknown): CancelledLease[] {
  return [...new Set(causesOf(thrown).flatMap((cause) => (cause instanceof HawserError && cause.leases) || []))];
}

/** Unconfirmed cancels come first, so that they are the last to be left out. */
export function leasePart(all: readonly CancelledLease[]): { leases?: CancelledLease[]; notes: string[] } {
  if (all.length === 0) return { notes: [] };
  const rest = all.toSorted((a, b) => Number(a.confirmed) - Number(b.confirmed));
  const leases = rest.splice(0, MAX_LEASES_NAMED);
  const notes = leases.map((lease) => describeLease(lease));
  const unconfirmed = rest.filter(({ confirmed }) => !confirmed).length;
  const confirmed = rest.length - unconfirmed;
  if (unconfirmed > 0) notes.push(`${unconfirmed} more may still be running. Run hawser reconcile to list them.`);
  if (confirmed > 0) notes.push(`Cancelled ${confirmed} more, and confirmed that they have ended.`);
  return { leases, notes };
}
