import type { Column, QueryResult, Value } from "../types.js";

/** Turns the results of a run into text, piece by piece. It may be closed at any point. */
export interface Format {
  /** A statement is about to run. */
  begin?(line: number): void;
  rows(rows: Value[][], columns: Column[]): string;
  end(result: QueryResult): string;
  /** `error` is the failure as JSON has it. */
  close(error?: object): string;
  /** What the reader must be told beside the text. The caller empties it. */
  readonly remarks?: string[];
}

export function isNumeric({ kind }: Column): boolean {
  return kind === "integer" || kind === "float" || kind === "decimal";
}
