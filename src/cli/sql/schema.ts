// `hawser sql --tables` and `--describe`.
import { compactSummary, descriptionLines, listNote, summaryLine } from "../../sql/schema/text.js";
import type { SqlCommandContext } from "./context.js";

const HOW_TO_NARROW = "Narrow the list with --tables TEXT, or raise --max-rows.";

export async function printTables({ database, printer, wait, limits }: SqlCommandContext, search: string) {
  // A database in memory has no tables yet, and serves only to read files.
  const files = database.label === "duckdb::memory:";
  const list = await database.tables({ ...wait, search, files, maxTables: limits.maxRows });
  await printer.answer(list, list.tables.map(compactSummary).map(summaryLine));
  if (list.truncated || list.total === 0)
    printer.warn([{ code: "SCHEMA_INCOMPLETE", message: listNote(list, search !== "", HOW_TO_NARROW) }]);
  printer.warn(list.warnings);
}

export async function printDescription({ database, printer, wait }: SqlCommandContext, name: string) {
  const table = await database.describe(name, wait);
  await printer.answer(table, descriptionLines(table));
  printer.warn(table.warnings);
}
