/** What one cause does to the table that DuckDB reads. */
export type Damage = { to: "table" } | ExtraRow | ColumnDamage;

/** A row of totals, or else a row without values, counts as data. */
export interface ExtraRow {
  to: "rows";
  /** The label of a row of totals, the column that has the label, and the columns that are empty in that row. */
  totals?: { label: string; column: string; blank: string[] };
}

export type ColumnDamage =
  /** Numbers or dates have become text: because of how they are written, or because of an `odd` value among them. */
  | { to: "type"; column: string; value: string; odd?: "missing" | "word"; isEdited?: boolean }
  /** Equal labels differ. If `labels` is given, no other label is affected. */
  | { to: "spelling"; column: string; value: string; labels?: string[] }
  /** Some cells have another value than the file means. With `late`, only cells beyond DuckDB's sample do. */
  | { to: "values"; column: string; late?: boolean };

/** The table that DuckDB makes of a file, with the options that the statement gives. */
export interface FileLayout {
  columns: { name: string; type: string }[];
  /** Whether the whole file was parsed, so that the fields of its last row are certain. */
  isWhole: boolean;
}

export interface Misread {
  /** The causes, and the call that reads the file. */
  message: string;
  damages: Damage[];
  /** The files that have the damages. */
  files: string[];
  layout?: FileLayout | undefined;
}
