// The contract between a kind of owned thing and the loop in `reconcile.ts`.
import type { Claim } from "../process/claims.js";
import type { Endpoint } from "../sql/server/endpoint.js";

/** Each entry of the report is a `Result` together with a `Subject`, the fields that identify the item. */
export interface OwnedKind<Subject = object, Result extends { action: string } = { action: string }> {
  /** The key in the JSON report. A kind that has no key is not listed. */
  key?: string;
  /** Whether the JSON report has the key only if there are entries. */
  isOptional?: true;
  /** Completes the sentence "… were not reconciled". */
  title: string;
  /** Whether the items of one batch are handled at the same time. By default they are handled in order. */
  concurrent?: true;
  /** Yields batches of items, and changes nothing itself. The loop finishes each batch before it asks for the next. */
  list(context: ReconcileContext): AsyncIterable<OwnedItem<Subject, Result>[] | BulkCleanUp>;
  describe(entry: Subject & (Result | Unfinished)): string | string[];
  /** Whether an entry concerns another state folder. Its text then goes to stderr. */
  isForeign?(entry: Subject): boolean;
}

export interface ReconcileContext {
  home: string;
  /** The ids of leases to drop without a cancel, as for a server that no longer exists. */
  forget: readonly string[];
  /** The servers that the user named with --db, whose credentials can cancel recorded work. */
  endpoints: readonly Endpoint[];
  /** True for the run at a server's start. Nobody reads its report, so it passes over finished work, which could only be reported. */
  skipsHistory?: boolean;
  /** Says of each owner whether it is dead with no job left. A dry run does not wait for jobs that are being stopped. */
  claimsOf(owners: readonly string[]): Promise<Claim[]>;
}

export interface OwnedItem<Subject, Result> {
  subject: Subject;
  /** Decides what to do, and changes nothing. An item with no plan, such as that of a living owner, is not reported. */
  plan(): ItemPlan<Result> | undefined | Promise<ItemPlan<Result> | undefined>;
  /** Returns the outcome for an error, or `undefined` to report none. By default the outcome is "failed". */
  onError?(error: unknown): Result | Unfinished | undefined;
}

export interface ItemPlan<Result> {
  /** The outcome in a dry run, or if there is nothing to clean up. */
  outcome: Result | Unfinished;
  cleanUp?(): Promise<Result | Unfinished | undefined>;
}

/** Work that covers many items at once. A dry run skips the work, and its failure ends the kind. */
export type BulkCleanUp = () => Promise<unknown>;

interface Unfinished {
  action: "left" | "failed";
  reason: string;
}

export function leave(reason: string): ItemPlan<never> {
  return { outcome: { action: "left", reason } };
}

export function leftItem<Subject>(subject: Subject, reason: string): OwnedItem<Subject, never> {
  return { subject, plan: () => leave(reason) };
}
