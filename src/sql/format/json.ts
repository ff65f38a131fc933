import type { Column, QueryResult, Value } from "../types.js";
import type { Format } from "./format.js";

/** Writes one document, one row to a line. The document opens at the first result, so an early error stands alone. */
export class JsonFormat implements Format {
  readonly #several: boolean;
  #line: number | undefined;
  #results = 0;
  /** Set while a result's array of rows is open. */
  #rowCount: number | undefined;

  /** With `several`, the document has an array of results. */
  constructor(several: boolean) {
    this.#several = several;
  }

  begin(line: number): void {
    this.#line = line;
  }

  rows(rows: Value[][], columns: Column[]): string {
    const before = this.#rowCount === undefined ? this.#openResult(columns) : ",";
    this.#rowCount = (this.#rowCount ?? 0) + rows.length;
    return `${before}\n${rows.map((row) => JSON.stringify(row)).join(",\n")}`;
  }

  end(result: QueryResult): string {
    // Most results of a long script are of this kind, and copying their fields would take longer than writing them.
    if (this.#several && this.#results > 0 && this.#rowCount === undefined && result.columns.length === 0) {
      const text = localChangeJson(result) ?? JSON.stringify(result).slice(1);
      if (result.rowCount === 0) return `,\n{"line":${this.#line},${text}`;
    }
    const { columns, rows: _, ...rest } = result;
    return this.#rowCount === undefined
      ? `${this.#openResult(columns)}${this.#closeResult(rest)}`
      : `\n${this.#closeResult(rest)}`;
  }

  close(error?: object): string {
    const partial =
      this.#rowCount === undefined ? "" : `\n${this.#closeResult({ rowCount: this.#rowCount, truncated: true })}`;
    const failure = error ? `"error":${JSON.stringify(error)}` : "";
    if (this.#results === 0) return `{${[this.#several && '"results":[]', failure].filter(Boolean).join()}}\n`;
    return `${partial}${this.#several ? "\n]" : ""}${failure && `,\n${failure}`}}\n`;
  }

  #openResult(columns: Column[]): string {
    const before = this.#results++ === 0 ? '{"results":[\n' : ",\n";
    return `${this.#several ? `${before}{"line":${this.#line},` : "{"}"columns":${JSON.stringify(columns)},"rows":[`;
  }

  /** A single result is the document itself, so its object stays open in case an error follows. */
  #closeResult(fields: object): string {
    this.#rowCount = undefined;
    return `],${JSON.stringify(fields).slice(1, -1)}${this.#several ? "}" : ""}`;
  }
}

/** The JSON, after its opening brace, of a local statement's result that has only a count of rows and its times. */
function localChangeJson(result: QueryResult): string | undefined {
  const { affectedRows, transaction, durationMs, queuedMs, executionMs, warnings, truncated } = result;
  if (affectedRows === undefined || queuedMs === undefined || warnings.length > 0 || truncated) return undefined;
  const state = transaction ? `"transaction":"${transaction}",` : "";
  return `"columns":[],"rows":[],"rowCount":0,"truncated":false,"affectedRows":${affectedRows},${state}"durationMs":${durationMs},"queuedMs":${queuedMs},"executionMs":${executionMs},"warnings":[]}`;
}
