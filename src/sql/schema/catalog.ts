// The interface behind which each engine reads its own catalog. Everything else in this folder serves all engines.
import { hasCode, type Warning } from "../../core/errors.js";
import type { Dialect } from "../lex.js";
import type { Column, Value } from "../types.js";
import type { Names, QualifiedName } from "./names.js";
import type { TableColumn, TableDescription, TableKind } from "./types.js";

/** Runs hawser's own reads in a way that leaves the user's session as it was. */
export interface CatalogSession {
  engine: string;
  dialect: Dialect;
  /** Set if the reads go to a second connection, in which a name without a schema may mean another table. */
  isSecond: boolean;
  read(sql: string, params?: Value[]): Promise<CatalogRows>;
  /** Reads data files. Only DuckDB has it. */
  readFiles?: CatalogSession["read"];
}

export interface CatalogRows {
  rows: Value[][];
  columns: Column[];
  warnings: Warning[];
}

export interface Relation extends QualifiedName {
  kind: TableKind;
  rows: number | null;
  comment?: string | undefined;
  /** The engine's own handle for the relation. */
  id?: Value | undefined;
  /** A partition, or a table that serves another one. Only a search lists it. */
  isPart?: boolean;
}

export type TableDetails = Partial<Omit<TableDescription, "name" | "kind" | "rows" | "comment" | "columns">>;

export interface EngineCatalog {
  readonly names: Names;
  /** Lists the user's relations. With `named`, it lists all that have one of these names in any letter case. */
  relations(named?: string[]): Promise<Relation[]>;
  /** Lists the same relations faster, and leaves their kinds and comments to `estimate`. */
  bareRelations?(): Promise<Relation[]>;
  /** Finds the columns whose name or comment has the text. A row is the path of a relation, and then the column. */
  searchColumns(text: string): Promise<Value[][]>;
  /** Sets `rows`, on an engine where that costs too much to do for every relation. */
  estimate?(relations: Relation[]): Promise<void>;
  columns(relation: Relation): Promise<TableColumn[]>;
  details(relation: Relation): Promise<TableDetails>;
  /** Finds a table that the engine leaves out of its catalog. */
  unlisted?(path: string[]): Promise<Relation | undefined>;
}

/** The most rows that one read of a catalog returns. */
export const MAX_CATALOG_ROWS = 500_000;

/** A `catch` handler for a read that the engine may refuse. A timeout or an abort is thrown again. */
export function unlessFailed(error: unknown): undefined {
  if (!hasCode(error, "QUERY_FAILED")) throw error;
}

export function optionalText(value: Value | undefined): string | undefined {
  return value === null || value === undefined || value === "" ? undefined : String(value);
}

export function jsonList(value: Value | undefined): string[] {
  return typeof value === "string" ? JSON.parse(value) : [];
}

export function rowEstimate(value: Value | undefined): number | null {
  return value === null || value === undefined || Number(value) < 0 ? null : Math.round(Number(value));
}

/** Leaves out the fields that are `undefined`. */
export function present<T extends object>(fields: { [Key in keyof T]: T[Key] | undefined }): T {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;
}

/** Groups items by a key, in the order in which the keys first occur. */
export function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, [T, ...T[]]> {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** Groups rows by their first `width` values. */
export function groupRows(rows: Value[][], width: number): [Value[], ...Value[][]][] {
  return [...groupBy(rows, (row) => row.slice(0, width).join("\0")).values()];
}
