import type { Access, Effect } from "../protocol.js";

/** What a statement may do, as far as can be told before it is bound. */
export interface Classification {
  effect: Effect;
  /** The lowest access that allows the statement. */
  needs: Access;
  /** The part of the statement that needs that access, worded as the subject of a sentence. */
  subject?: string | undefined;
  /** With `needs: "tables"`, the statement is harmless if the object that it changes turns out to be temporary. */
  mayBeTemporary?: boolean | undefined;
  /** The things to check or record when the statement has run. */
  followUps: FollowUp[];
  /** The name of a table function that the statement calls, and that the catalog does not have. */
  missing?: string | undefined;
  /** The statement returns at most one row. */
  oneRow?: boolean;
  /** The statement is an INSERT whose values are all literals. */
  insertsLiterals?: boolean;
}

export type FollowUp =
  /** Tables, variables, attached databases and so on may have come or gone. */
  | { is: "objects" }
  /** The same, but the statement cannot have made anything temporary. */
  | { is: "stored objects" }
  /** A name may now refer to another view or macro. */
  | { is: "definitions" }
  | { is: "secrets" }
  /** The statement may read a CSV file, in which DuckDB may skip lines. */
  | { is: "csv" }
  | { is: "copy from" }
  | { is: "transaction"; verb: string }
  | { is: "prepared"; name: string; sql: string }
  /** State that the catalog does not show. `key` tells apart pieces of state that have the same label. */
  | { is: "hidden state"; shared: boolean; label: string; key: string; undone?: boolean };

const EFFECTS: Effect[] = ["read", "state", "write"];
const ACCESSES: Access[] = ["read", "tables", "write"];

export const READ: Classification = { effect: "read", needs: "read", followUps: [] };
export const OBJECTS: FollowUp = { is: "objects" };
export const STORED_OBJECTS: FollowUp = { is: "stored objects" };
export const DEFINITIONS: FollowUp = { is: "definitions" };

export function stateful(...followUps: FollowUp[]): Classification {
  return { effect: "state", needs: "read", followUps };
}

export function changesTables(subject: string, ...followUps: FollowUp[]): Classification {
  return { effect: "write", needs: "tables", subject, mayBeTemporary: true, followUps };
}

export function changesDatabase(subject: string, ...followUps: FollowUp[]): Classification {
  return { effect: "write", needs: "tables", subject, followUps };
}

export function writesFiles(subject: string, ...followUps: FollowUp[]): Classification {
  return { effect: "write", needs: "write", subject, followUps };
}

export function hiddenState(scope: "own" | "shared", label: string, key = label, undone = false): FollowUp {
  return { is: "hidden state", shared: scope === "shared", label, key, undone };
}

export function allows(access: Access, { needs }: Classification): boolean {
  return ACCESSES.indexOf(access) >= ACCESSES.indexOf(needs);
}

/** Classifies a statement that does all of these things. */
export function combine(parts: Classification[]): Classification {
  const { needs, subject, missing } = parts.reduce((worst, next) => (allows(worst.needs, next) ? worst : next), READ);
  return {
    effect: EFFECTS.findLast((effect) => parts.some((part) => part.effect === effect)) ?? "read",
    needs,
    subject,
    missing,
    mayBeTemporary: parts.every((part) => part.needs === "read" || part.mayBeTemporary),
    followUps: parts.flatMap(({ followUps }) => followUps),
  };
}
