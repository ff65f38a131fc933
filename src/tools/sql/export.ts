import * as z from "zod";
import { HawserError } from "../../core/errors.js";
import { counted } from "../../core/words.js";
import { accessTo } from "../../sandbox/rules.js";
import { timeSpan } from "../phrases.js";
import type { ToolSettings } from "../session.js";
import type { ToolDefinition } from "../tool.js";
import { asJobTool, jobFields, jobParameters, type SqlCall } from "./as-job.js";
import type { Databases } from "./databases.js";
import { withDenials } from "./denials.js";
import { folderRefusal, mayWriteFile } from "./folders.js";
import { explainFailure, fitWarnings, SqlToolResult } from "./result.js";

/** A query without an end would otherwise fill the disk. */
const DEFAULT_MAX_BYTES = 10 * 2 ** 30;

const Input = z.strictObject({
  db: z.string().optional(),
  sql: z.string(),
  params: z.array(z.unknown()).optional(),
  path: z.string().describe("Ends in .csv, .tsv, .jsonl, .json or .parquet."),
  overwrite: z.boolean().optional(),
  exact: z.boolean().optional().describe("CSV: do not escape formulas."),
  maxBytes: z.int().min(0).optional().describe("Default: 10 GiB."),
  timeoutMs: z.number().positive().optional(),
  ...jobParameters,
});

const Saved = SqlToolResult.extend({
  path: z.string().optional(),
  rows: z.number().optional(),
  bytes: z.number().optional(),
  durationMs: z.number().optional(),
  ...jobFields,
});

export function sqlExportTool(databases: Databases): ToolDefinition<typeof Input, typeof Saved> {
  return asJobTool(databases, {
    name: "sql_export",
    title: "Save rows to a file",
    description: "Save all of one query's rows to a file, without returning them.",
    takesOneStatement: true,
    inputSchema: Input,
    outputSchema: Saved,
    annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
    execute: (input, call) => save(databases, input, call),
    explainFailure: (failure, input, session) =>
      withDenials(explainFailure(failure, input, session.settings.maxOutputBytes), input, session),
  });
}

async function save(databases: Databases, given: z.infer<typeof Input>, call: SqlCall): Promise<z.infer<typeof Saved>> {
  const { db, waitMs: _, background: __, maxBytes = DEFAULT_MAX_BYTES, ...input } = given;
  const { settings, cwd } = call.session;
  const { exportIfAllowed } = await import("../../sql/export/export.js");
  const saved = await exportIfAllowed((path) => checkPath(settings, path), {
    ...input,
    from: await call.open(databases.find(db)),
    maxBytes,
    timeoutMs: call.timeoutMs,
    cwd,
    signal: call.signal,
    onProgress: ({ state, rows }) => call.progress.report(() => `${state}, ${counted(rows, "row")}`),
  });
  const { path, rows, bytes, durationMs } = saved;
  const { warnings, lines } = fitWarnings(saved.warnings, input.sql, settings.maxOutputBytes);
  const summary = `Saved ${counted(rows, "row")} to ${path} (${counted(bytes, "byte")}), in ${timeSpan(durationMs)}.`;
  return { path, rows, bytes, durationMs, warnings, note: [summary, ...lines].join("\n") };
}

/** The server itself writes the file, outside any sandbox, so it must keep to what a command could do. */
function checkPath(settings: ToolSettings, path: string): void {
  const refuse = (reason: string) => new HawserError("CALL_REFUSED", `Nothing was saved. ${reason}`, { path });
  if (!mayWriteFile(settings, path)) throw refuse(folderRefusal(settings, path));
  const rules = settings.sandbox?.shells?.rules();
  if (rules && accessTo(rules, path) !== "write")
    throw refuse(`The sandbox does not let commands write ${path}. Use another path, or ask the user to allow it.`);
}
