// The actions that SQLite's authorizer reports, with their numbers from sqlite3.h.

export interface AuthorizerAction {
  code: number;
  first: string | null;
  second: string | null;
  schema: string | null;
  /** The trigger or view that the action comes from. */
  trigger: string | null;
}

export const [ALLOW, DENY, IGNORE] = [0, 1, 2];
export type Authorizer = (action: AuthorizerAction) => number;

export const INSERT = 18;
export const PRAGMA = 19;
export const READ = 20;
export const SELECT = 21;
export const TRANSACTION = 22;
export const ATTACH = 24;
const DETACH = 25;
const ALTER_TABLE = 26;
export const FUNCTION = 31;
export const SAVEPOINT = 32;
const RECURSIVE = 33;
export const CREATE_TEMP_TRIGGER = 5;

/** The schema that an action changes, if it changes one. An action that is not known here counts as a change. */
export function schemaChangedBy({ code, first, second, schema }: AuthorizerAction): string | undefined {
  // A SELECT can write in two ways: by running ANALYZE, and by merging a full-text index.
  if (code === READ) return first?.toLowerCase() === "pragma_optimize" ? "main" : undefined;
  if (code === FUNCTION) return second === "optimize" ? "main" : undefined;
  if ([PRAGMA, SELECT, TRANSACTION, ATTACH, DETACH, SAVEPOINT, RECURSIVE].includes(code)) return undefined;
  if (code === CREATE_TEMP_TRIGGER) return "temp";
  return (code === ALTER_TABLE ? first : schema) ?? "main";
}
