import type { Column, QueryResult, Value } from "../types.js";

/** Turns query results into text, piece by piece. The caller may close a format at any point. */
export interface Format {
  /** Called before the statement that begins on `line` runs. */
  begin?(line: number): void;
  rows(rows: Value[][], columns: Column[]): string;
  /** Whether the format holds as many rows of this result as it may. */
  readonly isFull?: boolean;
  end(result: QueryResult): string;
  /** `error` is the failure that ended the output, in its JSON form. */
  close(error?: object): string;
  /** Messages for the user that do not belong in the output. The caller removes those that it has shown. */
  readonly remarks?: string[];
}

export function isNumeric({ kind }: Column): boolean {
  return kind === "integer" || kind === "float" || kind === "decimal";
}
