// Shows a list of tables and the description of one as lines, for the CLI and for a model.
import { counted, shorten } from "../../core/words.js";
import { literal } from "../quote.js";
import type { ForeignKey, TableColumn, TableDescription, TableIndex, TableList, TableSummary } from "./types.js";

const MAX_LISTED_COMMENT = 100;
const MAX_LISTED_COLUMNS = 8;
const MAX_SCHEMAS = 12;

/** Shortens the parts of an entry that can be long. */
export function compactSummary(table: TableSummary): TableSummary {
  const { comment, matchingColumns: columns } = table;
  const isLong = columns && columns.length > MAX_LISTED_COLUMNS;
  return {
    ...table,
    ...(comment && { comment: shorten(comment, MAX_LISTED_COMMENT) }),
    ...(isLong && { matchingColumns: [...columns.slice(0, MAX_LISTED_COLUMNS), "…"] }),
  };
}

export function summaryLine({ name, kind, rows, comment, matchingColumns }: TableSummary): string {
  const size = rows !== null ? `~${counted(rows, "row")}` : kind === "view" || kind === "file" ? "" : "rows unknown";
  const facts = [kind === "table" ? "" : kind, size].filter(Boolean).join(", ");
  return `${name} (${facts})${matchingColumns ? ` columns: ${matchingColumns.join(", ")}` : ""}${remark(comment)}`;
}

/** `howToNarrow` is the sentence for a list that was cut. */
export function listNote({ tables, total, schemas }: TableList, isSearch: boolean, howToNarrow: string): string {
  if (total === 0) return isSearch ? "No table, column or comment has that text." : "There are no tables.";
  if (tables.length === total) return `${counted(total, "name")}.`;
  const largest = schemas.toSorted((a, b) => b.tables - a.tables).slice(0, MAX_SCHEMAS);
  const counts = largest.map(({ name, tables }) => `${name} ${tables}`).join(", ");
  const more = schemas.length > largest.length ? ` and ${schemas.length - largest.length} more` : "";
  return `The first ${tables.length} of ${total} names. ${howToNarrow}${schemas.length > 1 ? ` By schema: ${counts}${more}.` : ""}`;
}

export function descriptionLines(table: Omit<TableDescription, "warnings">): string[] {
  const { columns, primaryKey, uniqueKeys, foreignKeys, referencedBy, indexes, definition } = table;
  return [
    summaryLine(table),
    ...columns.map(columnLine),
    ...(primaryKey.length > 0 ? [`primary key ${listed(primaryKey)}`] : []),
    ...uniqueKeys.map((key) => `unique ${listed(key)}`),
    ...foreignKeys.map((key) => `foreign key ${listed(key.columns)} references ${target(key)}`),
    ...referencedBy.map(
      (key) => `referenced by ${key.table} ${listed(key.columns)} on ${listed(key.referencedColumns)}`,
    ),
    ...indexes.map(indexLine),
    ...(definition ? `definition: ${definition}`.replaceAll("\t", "  ").split(/\r?\n/) : []),
  ];
}

function columnLine({ name, type, nullable, default: value, generated, comment, values }: TableColumn): string {
  const facts = [
    name,
    type,
    values && !/^(enum|set)\(/i.test(type) && `enum${listed(values.map(literal))}`,
    !nullable && "not null",
    value !== undefined && `default ${value}`,
    generated && `generated: ${generated}`,
  ];
  return `  ${facts.filter(Boolean).join(" ")}${remark(comment)}`;
}

function indexLine({ name, columns, unique, where }: TableIndex): string {
  return `${unique ? "unique " : ""}index ${name} ${listed(columns)}${where ? ` where ${where}` : ""}`;
}

function target({ referencedTable, referencedColumns }: ForeignKey): string {
  return `${referencedTable} ${listed(referencedColumns)}`;
}

function listed(items: string[]): string {
  return `(${items.join(", ")})`;
}

function remark(comment: string | undefined): string {
  return comment ? ` -- ${comment.replace(/\s+/g, " ")}` : "";
}
