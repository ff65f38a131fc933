import { counted } from "../../core/words.js";
import { exportQuery } from "../../sql/export/export.js";
import type { SqlCommandContext } from "./context.js";
import type { OutputFile } from "./flags.js";

/** Saves a query's rows to a file, for --output. */
export async function saveOutput(context: SqlCommandContext, sql: string, output: OutputFile): Promise<void> {
  const { database, printer, wait, params, limits } = context;
  const saved = await exportQuery({ ...wait, ...limits, ...output, exact: printer.exact, from: database, sql, params });
  printer.warn(saved.warnings);
  await printer.answer(saved, [
    `Saved ${counted(saved.rows, "row")} to ${saved.path} (${counted(saved.bytes, "byte")}).`,
  ]);
}
