import * as z from "zod";
import { HawserError } from "../../core/errors.js";
import { counted } from "../../core/words.js";
import { jsonBytes } from "../../output/json-size.js";
import { TRANSACTION_STATES } from "../../sql/explain.js";
import type { QueryResult } from "../../sql/types.js";
import { timeSpan } from "../phrases.js";
import { outputRoom, sizeParameter } from "../size.js";
import type { ToolDefinition } from "../tool.js";
import { asJobTool, jobFields, jobParameters, type SqlCall } from "./as-job.js";
import { AnswerRows } from "./clip.js";
import type { Databases, ServedDatabase } from "./databases.js";
import { withDenials } from "./denials.js";
import { explainFailure, fitWarnings, headerLine, SqlToolResult, takeFitting } from "./result.js";

/** A local database's timeout leaves out the time in its queue, which may take as long again, and at least this. */
const MIN_QUEUE_MS = 55_000;
const DEFAULT_MAX_ROWS = 200;
const FOR_THE_REST = "For the rest, raise maxOutputBytes, select a substr, or use sql_export.";
const MAX_LISTING_CHARACTERS = 500;

const Input = z.strictObject({
  db: z.string().optional().describe("The database's name."),
  sql: z.string().describe("Statements run in order. The last one's rows are returned."),
  params: z
    .array(z.unknown())
    .optional()
    .describe("Values for $1, $2 on postgres, and for ? elsewhere. Send big integers as strings."),
  timeoutMs: z.number().positive().optional().describe("Cancel after this long, even as a job."),
  waitMs: jobParameters.waitMs.describe("Return a job after this long."),
  background: jobParameters.background.describe("Return a job soon, with no default timeout."),
  maxRows: z.int().min(0).optional().describe(`Default: ${DEFAULT_MAX_ROWS}.`),
  ...sizeParameter,
});

const Rows = SqlToolResult.extend({
  columns: z.array(z.object({ name: z.string(), type: z.string(), kind: z.string() })).optional(),
  rows: z.array(z.array(z.union([z.string(), z.number(), z.boolean(), z.null()]))).optional(),
  rowCount: z.number().optional(),
  truncated: z.boolean().optional(),
  affectedRows: z.number().optional(),
  clipped: z.array(z.object({ row: z.number(), column: z.number(), shown: z.number(), length: z.number() })).optional(),
  ...jobFields,
  durationMs: z.number().optional(),
  queuedMs: z.number().optional(),
  executionMs: z.number().optional(),
});
type Rows = z.infer<typeof Rows>;

export function sqlTool(databases: Databases): ToolDefinition<typeof Input, typeof Rows> {
  const { listing, defaultDatabase, configured } = databases;
  const isWritable = configured.some(({ settings }) => settings.write);
  const names = listing.length > MAX_LISTING_CHARACTERS ? "call without db to list them" : listing;
  return asJobTool(databases, {
    name: "sql",
    title: "Run SQL",
    description:
      "Run SQL, and return columns and rows. Big integers, decimals, dates and JSON are strings; bytes are base64. " +
      "DuckDB reads CSV, Parquet and JSON files: from 'sales.csv'. " +
      `Databases: ${names}.${defaultDatabase ? ` Default: ${defaultDatabase.settings.name}.` : ""}`,
    inputSchema: Input,
    outputSchema: Rows,
    // The scratch database is always writable, but it holds none of the operator's data.
    annotations: { readOnlyHint: false, destructiveHint: isWritable, idempotentHint: false, openWorldHint: true },
    execute: (input, call) => runSql(databases, input, call),
    explainFailure: (failure, input, session) =>
      withDenials(explainFailure(failure, input, session.settings.maxOutputBytes), input, session),
    lines: ({ columns = [], rows = [] }) => [
      ...(columns.length > 0 ? [headerLine(columns)] : []),
      ...rows.map((row) => JSON.stringify(row)),
    ],
  });
}

async function runSql(databases: Databases, input: z.infer<typeof Input>, call: SqlCall) {
  const { sql, params, maxRows = DEFAULT_MAX_ROWS } = input;
  const served = databases.find(input.db);
  const database = await call.open(served);
  const { timeoutMs, maxBytes, session } = call;
  const kept = new AnswerRows(maxBytes);
  try {
    const result = await database.query(sql, {
      params,
      maxRows,
      onRows: kept.onRows,
      timeoutMs,
      queueTimeoutMs: Math.max(timeoutMs, MIN_QUEUE_MS),
      cwd: call.session.cwd,
      signal: call.signal,
      onProgress: ({ state, jobId }) => call.progress.report(() => (jobId ? `${state}, job ${jobId}` : state)),
    });
    // A pattern in a hidden folder matches nothing, and some of DuckDB's functions do not call that an error.
    const mayBeHidden =
      served.engine === "duckdb" && kept.count === 0 && /[*?[]|\b(read_text|read_blob|glob)\b/i.test(sql);
    return (answerBytes: number) => {
      const rows = rowsResult(result, kept, sql, answerBytes, maxBytes);
      return mayBeHidden ? withDenials(rows, input, session) : rows;
    };
  } catch (error) {
    if (error instanceof HawserError && error.code === "READ_ONLY")
      error.message += ` ${howToWrite(databases, served, call)}`;
    throw error;
  }
}

function howToWrite({ configured }: Databases, served: ServedDatabase, { session }: SqlCall): string {
  const { name, write } = served.settings;
  const hasFlags = session.settings.setBy === "flag";
  if (!configured.includes(served))
    return "The scratch database can store tables, but cannot write files. Use sql_export to write a file.";
  if (write && session.settings.sandbox?.shells && /^(duckdb|sqlite)$/.test(served.engine))
    return `The sandbox cannot write the folder of ${name}, so SQL can change that database but write no other file. Only the user can allow that, with ${hasFlags ? "--allow-write" : "allowWrite"} and the folder.`;
  const how = hasFlags ? `by starting hawser mcp with --write ${name}` : `with write: true in databases.${name}`;
  return `Only the operator can allow writes, ${how}.`;
}

/** `keptBytes` is the size of the answer for which the rows were collected. */
function rowsResult(result: QueryResult, kept: AnswerRows, sql: string, maxBytes: number, keptBytes: number): Rows {
  const { affectedRows, transaction, statementCount = 1, jobId, durationMs, queuedMs, executionMs } = result;
  const { warnings, lines } = fitWarnings(result.warnings, sql, maxBytes);
  const half = (outputRoom({ maxBytes }) - jsonBytes(lines.join("\n"))) / 2;
  const [columns, room] = takeFitting(result.columns, half);
  const hidden = result.columns.length - columns.length;
  const { rows, clipped } = kept.fit(columns.length, half + room);
  const cutBy = rows.length < kept.count ? "maxBytes" : result.cutBy;
  const limit = rows.length < kept.count ? maxBytes : keptBytes;

  const counts = columns.length > 0 ? [counted(rows.length, "row")] : [];
  if (affectedRows !== undefined) counts.push(`${counted(affectedRows, "row")} affected`);
  const notes = [`${counts.join(", ") || "Done"}, in ${timeSpan(durationMs)}.`];
  if (statementCount === 0) notes.push("The SQL is empty or holds only comments, so nothing ran.");
  if (statementCount > 1) notes.push(`That is the last of ${statementCount} statements.`);
  if (cutBy === "maxRows") notes.push("There are more rows. Raise maxRows, or narrow the query.");
  if (cutBy === "maxBytes") notes.push(`The remaining rows did not fit in ${limit} bytes. Select less data.`);
  if (clipped.length > 0) notes.push(`Clipped ${counted(clipped.length, "value")} to fit. ${FOR_THE_REST}`);
  if (hidden > 0) notes.push(`The last ${counted(hidden, "column")} did not fit.`);
  if (transaction) notes.push(TRANSACTION_STATES[transaction]);
  return {
    columns,
    rows,
    rowCount: rows.length,
    truncated: cutBy !== undefined || hidden > 0 || clipped.length > 0,
    clipped: clipped.length > 0 ? clipped : undefined,
    affectedRows,
    transaction,
    warnings: warnings.length > 0 ? warnings : undefined,
    jobId,
    durationMs,
    queuedMs,
    executionMs,
    note: [notes.join(" "), ...lines].join("\n"),
  };
}
