import type { Warning } from "../../core/errors.js";

/** What a name stands for. Later releases may add kinds. */
export type TableKind = "table" | "view" | "materialized view" | "foreign table" | "file";

/** A table, a view or a data file. */
export interface TableSummary {
  /** The name as it must be written in SQL, with quotes and a schema wherever it needs them. */
  name: string;
  /** What the name stands for. */
  kind: TableKind;
  /** An estimate of the number of rows, which may be stale. It is `null` if only a scan could tell. */
  rows: number | null;
  /** The comment that is stored with the table. */
  comment?: string;
  /** In a search, the columns whose name or comment has the text. */
  matchingColumns?: string[];
}

/** The result of `Database.tables`. */
export interface TableList {
  /** The tables and views, and then the data files. In a search, those whose name matches come first. */
  tables: TableSummary[];
  /** The number of matches, including those that were left out. */
  total: number;
  /** Whether matches were left out because of `maxTables`. */
  truncated: boolean;
  /** The number of matching tables and views in each schema. */
  schemas: {
    /** The schema's name, as it must be written in SQL. */
    name: string;
    /** The number of matching tables and views in the schema. */
    tables: number;
  }[];
  /** Says what the list may lack. */
  warnings: Warning[];
}

/** One column of a table. */
export interface TableColumn {
  /** The name as it must be written in SQL. */
  name: string;
  /** The type as the engine names it. It is empty for an SQLite column that has no type. */
  type: string;
  /** Whether the column may hold NULL. */
  nullable: boolean;
  /** The default value, as SQL. */
  default?: string;
  /** How the engine computes the value: an expression, or its own words, such as `auto_increment`. */
  generated?: string;
  /** The comment that is stored with the column. */
  comment?: string;
  /** The values of an enum, in their order. */
  values?: string[];
}

/** A foreign key. All names are as they must be written in SQL. */
export interface ForeignKey {
  /** The table that has the key. */
  table: string;
  /** The key's columns in `table`. */
  columns: string[];
  /** The table that the key points to. */
  referencedTable: string;
  /** The columns of `referencedTable`, in the order of `columns`. */
  referencedColumns: string[];
}

/** An index, other than that of the primary key. */
export interface TableIndex {
  /** The name as it must be written in SQL. */
  name: string;
  /** The indexed columns or expressions, in their order. */
  columns: string[];
  /** Whether the index refuses duplicates. */
  unique: boolean;
  /** The condition of a partial index. */
  where?: string;
}

/** The result of `Database.describe`. */
export interface TableDescription extends Omit<TableSummary, "matchingColumns"> {
  /** The columns, in their order. */
  columns: TableColumn[];
  /** The columns of the primary key. It is empty if there is none. */
  primaryKey: string[];
  /** The other sets of columns that are unique in the whole table. */
  uniqueKeys: string[][];
  /** The keys with which this table points to others. */
  foreignKeys: ForeignKey[];
  /** The keys with which other tables point to this one. */
  referencedBy: ForeignKey[];
  /** The indexes, other than that of the primary key. */
  indexes: TableIndex[];
  /** The SQL of a view. On SQLite a table has it too, because only that text holds its comments and checks. */
  definition?: string;
  /** Says what the description may lack, or what is odd about a file. */
  warnings: Warning[];
}
