import * as z from "zod";
import { counted, shorten } from "../../core/words.js";
import { compactSummary, descriptionLines, listNote, summaryLine } from "../../sql/schema/text.js";
import type { TableDescription, TableList, TableSummary } from "../../sql/schema/types.js";
import { outputRoom } from "../size.js";
import type { ToolDefinition } from "../tool.js";
import { asJobTool, jobFields, type SqlCall } from "./as-job.js";
import type { Databases } from "./databases.js";
import { withDenials } from "./denials.js";
import { explainFailure, fitWarnings, SqlToolResult, takeFitting } from "./result.js";

const MAX_TEXT = 500;
const MAX_DEFINITION = 4000;
const MAX_ENUM_VALUES = 100;

const Input = z.strictObject({
  db: z.string().optional().describe("The database's name."),
  table: z.string().optional().describe("A table, view or data file to describe."),
  search: z.string().optional().describe("Plain text to find in table names, column names and comments."),
});

/** The nested fields are left open, because every client pays tokens for a schema. */
const Schema = SqlToolResult.extend({
  tables: z.array(z.custom<TableSummary>()).optional(),
  table: z.custom<Omit<TableDescription, "warnings">>().optional(),
  total: z.number().optional(),
  truncated: z.boolean().optional(),
  ...jobFields,
});
type Schema = z.infer<typeof Schema>;
const Named = z.looseObject({ name: z.string() });
const Output = Schema.extend({ tables: z.array(Named).optional(), table: Named.optional() });

export function sqlSchemaTool(databases: Databases): ToolDefinition<typeof Input, z.ZodType<Schema>> {
  return asJobTool(databases, {
    name: "sql_schema",
    title: "List and describe tables",
    description:
      "List a database's tables, or give one table's columns, keys and indexes. Names are ready to paste into SQL.",
    inputSchema: Input,
    outputSchema: Output as unknown as z.ZodType<Schema>,
    annotations: { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: true },
    execute: (input, call) => call.inTurn(databases.find(input.db), explore(databases, input, call)),
    explainFailure(failure, { table }, session) {
      const input = { sql: "", params: [table?.replace(/^(['"])(.*)\1$/s, "$2")] };
      return withDenials(explainFailure(failure, input, session.settings.maxOutputBytes), input, session);
    },
    lines: ({ table, tables = [] }) => (table ? descriptionLines(table) : tables.map(summaryLine)),
  });
}

async function explore(databases: Databases, { db, table, search }: z.infer<typeof Input>, call: SqlCall) {
  const served = databases.find(db);
  const database = await served.open();
  const options = { timeoutMs: call.timeoutMs, signal: call.signal, cwd: call.session.cwd };
  if (table) return fitDescription(await database.describe(table, options), search, call);
  return fitList(await database.tables({ ...options, search, files: served === databases.scratch }), search, call);
}

function fitList(list: TableList, search: string | undefined, call: SqlCall): Schema {
  const { warnings, lines } = fitWarnings(list.warnings, "", call.maxBytes);
  const [tables] = takeFitting(list.tables.map(compactSummary), outputRoom(call));
  const narrow = `Narrow the list with ${search ? "a longer search" : "search"}, which matches tables, columns and comments.`;
  const note = [listNote({ ...list, tables }, Boolean(search), narrow), ...lines].join("\n");
  return { tables, total: list.total, truncated: tables.length < list.total, ...(warnings[0] && { warnings }), note };
}

/** Each list of keys gets a small share first, so that neither many columns nor many keys push the others out. */
function fitDescription(whole: TableDescription, search: string | undefined, call: SqlCall): Schema {
  const { warnings: given, ...table } = whole;
  const { warnings, lines } = fitWarnings(given, "", call.maxBytes);
  const cuts: string[] = [];
  let room = outputRoom(call);
  function fit<T>(items: T[], noun: string, share: number): T[] {
    const [kept, left] = takeFitting(items, room * share);
    room -= room * share - left;
    if (kept.length < items.length) cuts.push(`${counted(items.length - kept.length, `more ${noun}`)} did not fit.`);
    return kept;
  }
  function clip(text: string, length = MAX_TEXT): string {
    if (text.length > length) cuts.push("Text that ends in … was clipped.");
    return shorten(text, length);
  }
  if (table.comment) table.comment = clip(table.comment);
  if (table.definition) table.definition = clip(table.definition, Math.min(MAX_DEFINITION, Math.floor(room / 8)));
  room -= Buffer.byteLength(JSON.stringify([table.name, table.comment, table.definition, table.primaryKey]));
  table.foreignKeys = fit(table.foreignKeys, "foreign key", 1 / 6);
  table.referencedBy = fit(table.referencedBy, "incoming key", 1 / 6);
  table.uniqueKeys = fit(table.uniqueKeys, "unique key", 1 / 10);
  table.indexes = fit(table.indexes, "index definition", 1 / 6);
  const wanted = search?.toLowerCase() ?? "";
  const matching = table.columns.filter(({ name, comment = "" }) =>
    `${name}\n${comment}`.toLowerCase().includes(wanted),
  );
  const columns = matching.map((column) => {
    const short = { ...column };
    for (const field of ["type", "default", "generated", "comment"] as const) {
      const text = short[field];
      if (text) short[field] = clip(text);
    }
    const { values = [], name } = column;
    if (values.length > MAX_ENUM_VALUES) {
      short.values = values.slice(0, MAX_ENUM_VALUES);
      cuts.push(`${name} has ${values.length} values, of which the first ${MAX_ENUM_VALUES} are shown.`);
    }
    return short;
  });
  table.columns = fit(columns, "column", 1);
  const notes = [
    `${counted(whole.columns.length, "column")}${search ? `, of which the search matches ${matching.length}` : ""}.`,
    ...new Set(cuts),
  ];
  if (table.columns.length < columns.length) notes.push("Add search to see only the columns that match.");
  return {
    table,
    truncated: cuts.length > 0,
    ...(warnings[0] && { warnings }),
    note: [notes.join(" "), ...lines].join("\n"),
  };
}
