// DuckDB reads Excel files only with an extension that it would have to download, so hawser reads them for it.
import type { DuckdbInstance } from "../instance.js";
import type { WorkbookStatement } from "./copies.js";

const MAY_NAME_WORKBOOK = /\.(xls[xmb]?|ods|numbers)\b|read_xlsx/i;

/** Calls `run` with the statement's text, in which each sheet that it reads is replaced by a copy that DuckDB can read. */
export function withWorkbooks<T>(
  instance: DuckdbInstance,
  statement: WorkbookStatement,
  run: (sql: string) => Promise<T>,
): Promise<T> {
  if (!MAY_NAME_WORKBOOK.test(statement.sql)) return run(statement.sql);
  return import("./copies.js").then(({ withCopies }) => withCopies(instance, statement, run));
}
