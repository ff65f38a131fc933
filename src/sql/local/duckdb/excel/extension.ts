// DuckDB's errors have no code, so the need for its excel extension is told from the statement and the catalog.
import { dottedName, tablePositions } from "../csv/scans.js";
import type { DuckdbInstance } from "../instance.js";
import { wordsOf } from "../references.js";
import { queryRows } from "../results.js";

const WORKBOOK = /\.xls[xm]$/i;
const READERS = "from system.main.duckdb_functions() where function_name = 'read_xlsx' and internal limit 1";

/** Whether a statement reads or writes a workbook through DuckDB itself, which has not loaded the extension for that. */
export async function lacksExtension(instance: DuckdbInstance, sql: string): Promise<boolean> {
  if (!usesWorkbook(sql)) return false;
  // The failure may have aborted the transaction of the session's own connection.
  const connection = await instance.connect();
  try {
    return (await queryRows(connection, `select 1 ${READERS}`)).length === 0;
  } finally {
    instance.disconnect(connection);
  }
}

function usesWorkbook(sql: string): boolean {
  const words = wordsOf(sql);
  const isCopy = words[0]?.word === "copy";
  const format = isCopy ? words.findLastIndex(({ word }) => word === "format") : -1;
  const isCopied = (name: string, at: number) =>
    format >= 0 ? at === format + 1 && name === "xlsx" : words[at - 1]?.word === "to" && WORKBOOK.test(name);
  return (
    (isCopy && words.some(({ name }, at) => isCopied(name, at))) ||
    tablePositions(words).some(
      (at) => words[at]?.name === "read_xlsx" || WORKBOOK.test(dottedName(words, at).join(".")),
    )
  );
}
