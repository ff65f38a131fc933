import * as z from "zod";
import { HawserError } from "../../core/errors.js";
import { counted } from "../../sql/format/format.js";
import type { QueryResult } from "../../sql/types.js";
import type { Connections } from "../connections.js";
import { invalidInput } from "../parameters.js";
import { timeSpan } from "../phrases.js";
import { Answer, type Call, type Tool } from "../tool.js";

/** Clients give up on a call after 60 s. The rest is for cancelling. */
const DEFAULT_TIMEOUT_MS = 45_000;
const DEFAULT_MAX_ROWS = 200;
const MAX_LISTING_CHARACTERS = 500;

const Input = z.strictObject({
  db: z.string().optional().describe("The database's name. Needed if there are several."),
  sql: z.string().describe("Several statements run in turn, and the last one's rows are returned."),
  params: z.array(z.unknown()).optional().describe("Values for $1, $2 on postgres, and for ? elsewhere."),
  timeoutMs: z.number().positive().optional().describe(`Cancel after this long. Default: ${DEFAULT_TIMEOUT_MS}.`),
  maxRows: z.int().min(0).optional().describe(`Default: ${DEFAULT_MAX_ROWS}.`),
});

const Rows = Answer.omit({ output: true }).extend({
  columns: z.array(z.object({ name: z.string(), type: z.string(), kind: z.string() })).optional(),
  rows: z.array(z.array(z.union([z.string(), z.number(), z.boolean(), z.null()]))).optional(),
  rowCount: z.number().optional(),
  truncated: z.boolean().optional(),
  affectedRows: z.number().optional(),
  jobId: z.string().optional(),
  durationMs: z.number().optional(),
});
type Rows = z.infer<typeof Rows>;

export function sqlTool(databases: readonly Connections[]): Tool<typeof Input, typeof Rows> {
  const writes = databases.some(({ served }) => served.write);
  const listing = databases
    .map(({ served, engine }) => `${served.name} (${engine}, ${served.write ? "writable" : "read-only"})`)
    .join(", ");
  const named = listing.length > MAX_LISTING_CHARACTERS ? "a call without db lists them" : listing;
  return {
    name: "sql",
    title: "Run SQL",
    description:
      "Run SQL; get columns and rows. Big integers, decimals, dates and JSON come as strings, bytes as base64. " +
      `A query that times out is cancelled on the server. Databases: ${named}.`,
    inputSchema: Input,
    outputSchema: Rows,
    annotations: { readOnlyHint: !writes, destructiveHint: writes, idempotentHint: !writes, openWorldHint: true },
    answer(input, call) {
      const only = databases.length === 1 ? databases[0] : undefined;
      const database = input.db === undefined ? only : databases.find(({ served }) => served.name === input.db);
      if (!database) throw invalidInput(`db must be one of: ${listing}.`);
      return runSql(database, input, call);
    },
    text({ columns = [], rows = [], note }) {
      const header = columns[0] ? [columns.map(({ name, type }) => `${JSON.stringify(name)} ${type}`).join(", ")] : [];
      return [...header, ...rows.map((row) => JSON.stringify(row)), `[${note}]`].join("\n");
    },
  };
}

async function runSql(database: Connections, input: z.infer<typeof Input>, call: Call): Promise<Rows> {
  const { sql, params, maxRows = DEFAULT_MAX_ROWS } = input;
  const { name, timeoutMs: ownTimeoutMs = Infinity } = database.served;
  const maxBytes = call.session.settings.maxOutputBytes;
  try {
    const result = await database.query(sql, {
      params,
      maxRows,
      maxBytes,
      timeoutMs: input.timeoutMs ?? Math.min(ownTimeoutMs, DEFAULT_TIMEOUT_MS),
      signal: call.signal,
      onProgress: ({ state, jobId }) => call.progress.tell(() => (jobId ? `${state}, job ${jobId}` : state)),
    });
    return answerOf(result, database.count(sql), maxBytes);
  } catch (error) {
    if (error instanceof HawserError && error.code === "READ_ONLY") {
      error.message += ` Here only the operator can do that, by starting hawser mcp with --write ${name}.`;
    }
    throw error;
  }
}

function answerOf(result: QueryResult, statements: number, maxBytes: number): Rows {
  const { affectedRows, jobId, durationMs, warnings } = result;
  // The query's own cap counts values alone, and JSON adds to them.
  const [columns, room] = fitting(result.columns, maxBytes / 2);
  const hidden = result.columns.length - columns.length;
  const narrowed = result.rows.map((row) => row.slice(0, columns.length));
  const [rows] = fitting(narrowed, maxBytes / 2 + room);
  const cutBy = rows.length < narrowed.length ? "maxBytes" : result.cutBy;

  const what = [
    columns[0] && counted(rows.length, "row"),
    affectedRows !== undefined && `${counted(affectedRows, "row")} affected`,
  ];
  const says = [
    `${what.filter(Boolean).join(", ") || "Done"}, in ${timeSpan(durationMs)}.`,
    statements > 1 && `That is the last of ${statements} statements.`,
    cutBy === "maxRows" && "There are more rows: raise maxRows, or narrow the query.",
    cutBy === "maxBytes" && `The next row was cut, with all after it, to fit ${maxBytes} bytes: select less.`,
    hidden > 0 && `The last ${counted(hidden, "column")} did not fit.`,
    ...warnings.map(({ message }) => message),
  ];
  const truncated = cutBy !== undefined || hidden > 0;
  const note = says.filter(Boolean).join(" ");
  return { columns, rows, rowCount: rows.length, truncated, affectedRows, jobId, durationMs, note };
}

/** The first items whose JSON fits, and the bytes that are left. */
function fitting<T>(items: T[], bytes: number): [T[], number] {
  let left = bytes;
  for (const [at, item] of items.entries()) {
    const size = Buffer.byteLength(JSON.stringify(item)) + 1;
    if (size > left) return [items.slice(0, at), left];
    left -= size;
  }
  return [items, left];
}
