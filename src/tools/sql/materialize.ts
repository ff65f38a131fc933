import * as z from "zod";
import { HawserError } from "../../core/errors.js";
import { counted } from "../../core/words.js";
import { TRANSACTION_STATES } from "../../sql/explain.js";
import { timeSpan } from "../phrases.js";
import type { ToolDefinition } from "../tool.js";
import { asJobTool, jobFields, jobParameters, type SqlCall } from "./as-job.js";
import type { Databases } from "./databases.js";
import { withDenials } from "./denials.js";
import { explainFailure, fitWarnings, headerLine, SqlToolResult, takeFitting } from "./result.js";

const Input = z.strictObject({
  db: z.string().optional().describe("The database to read."),
  sql: z.string().describe("One read-only statement."),
  params: z.array(z.unknown()).optional(),
  table: z.string().min(1),
  mode: z.enum(["create", "replace", "append"]).optional(),
  maxRows: z.int().min(0).optional().describe("Fail above this many. Default: 2 million."),
  maxBytes: z.int().min(0).optional().describe("Default: 256 MiB."),
  timeoutMs: z.number().positive().optional(),
  ...jobParameters,
});

const Copied = SqlToolResult.extend({
  db: z.string().optional(),
  table: z.string().optional(),
  columns: z.array(z.object({ name: z.string(), type: z.string(), sourceType: z.string() })).optional(),
  rows: z.number().optional(),
  bytes: z.number().optional(),
  durationMs: z.number().optional(),
  ...jobFields,
});
type Copied = z.infer<typeof Copied>;

export function sqlMaterializeTool(databases: Databases): ToolDefinition<typeof Input, typeof Copied> {
  const { scratch, configured } = databases;
  const destructiveHint = configured.includes(scratch);
  return asJobTool(databases, {
    name: "sql_materialize",
    title: "Copy rows to the scratch database",
    description:
      `Copy all of a query's rows into a table of the DuckDB database ${scratch.settings.name}, without returning them. ` +
      "Then use sql to join the table to other copies or to files.",
    takesOneStatement: true,
    inputSchema: Input,
    outputSchema: Copied,
    annotations: { readOnlyHint: false, destructiveHint, idempotentHint: false, openWorldHint: true },
    execute: (input, call) => copy(databases, input, call),
    explainFailure: (failure, input, session) =>
      withDenials(explainFailure(failure, input, session.settings.maxOutputBytes), input, session),
    lines: ({ columns }) => (columns ? [headerLine(columns)] : []),
  });
}

async function copy(databases: Databases, given: z.infer<typeof Input>, call: SqlCall): Promise<Copied> {
  const { db, waitMs: _, background: __, ...input } = given;
  const { scratch } = databases;
  const source = databases.find(db);
  const { materializeVia } = await import("../../sql/materialize/materialize.js");
  const copied = await materializeVia(call.session.settings.sandbox?.stagingFolder, {
    ...input,
    from: await call.open(source),
    into: await call.open(scratch),
    timeoutMs: call.timeoutMs,
    cwd: call.session.cwd,
    signal: call.signal,
    onProgress: ({ state, rows }) => call.progress.report(() => `${state}, ${counted(rows, "row")}`),
  }).catch((error: unknown) => {
    const isReadOnly = error instanceof HawserError && error.code === "READ_ONLY";
    if (isReadOnly) error.message += " sql_materialize only reads its source.";
    throw error;
  });
  const { table, rows, bytes, durationMs, transaction } = copied;
  const { maxOutputBytes } = call.session.settings;
  const [columns] = takeFitting(copied.columns, maxOutputBytes / 2);
  const { warnings, lines } = fitWarnings(copied.warnings, input.sql, maxOutputBytes);
  const hidden = copied.columns.length - columns.length;
  const { name } = scratch.settings;
  const verb = input.mode === "append" ? "Appended" : "Copied";
  const notes = [`${verb} ${counted(rows, "row")} to ${JSON.stringify(table)}, in ${timeSpan(durationMs)}.`];
  notes.push(`To query the table, call sql with db "${name}".`);
  if (hidden > 0) notes.push(`It has ${counted(hidden, "more column")}.`);
  if (transaction) notes.push(TRANSACTION_STATES[transaction]);
  const note = [notes.join(" "), ...lines].join("\n");
  return { db: name, table, columns, rows, bytes, durationMs, transaction, warnings, note };
}
