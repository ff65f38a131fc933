import { byteCount, callback } from "../core/validate.js";
import type { Column, QueryResult, RowOptions, Value } from "./types.js";

export const DEFAULT_MAX_ROWS = 1_000_000;
const DEFAULT_MAX_BYTES = 128 * 1024 * 1024;
/** The size that a value counts as, if it is not a string. */
export const SCALAR_BYTES = 8;
/** hawser's own `onRows` callbacks return this to refuse a batch, which ends the result as `maxBytes` would. */
export const ENOUGH_ROWS = Symbol("enough rows");

/** Rows as PostgreSQL sent them, for a receiver that is quicker without their values. */
export interface WireRows {
  /** Whole DataRow messages. They are valid only during the call. */
  messages: Buffer;
  count: number;
  /** For each column, the function that makes a value of its text, or `undefined` if the text is the value. */
  decoders: (((text: string) => Value) | undefined)[];
}

/** An `onRows` of hawser's own. A driver that can call `onWireRows` calls that instead, and applies no limits. */
export type RowReceiver = NonNullable<RowOptions["onRows"]> & {
  onWireRows?: (rows: WireRows, columns: Column[]) => unknown;
};

/** Collects one statement's rows up to `maxRows` and `maxBytes`, or passes them to `onRows`. */
export class RowCollector {
  columns: Column[] = [];
  readonly #rows: Value[][] = [];
  readonly maxRows: number;
  readonly #maxBytes: number;
  readonly #onRows: RowReceiver | undefined;
  #count = 0;
  #bytes = 0;
  #cutBy: QueryResult["cutBy"];

  constructor({ maxRows, maxBytes, onRows }: RowOptions) {
    this.#onRows = callback("onRows", onRows);
    this.maxRows = byteCount("maxRows", maxRows, onRows ? Infinity : DEFAULT_MAX_ROWS);
    this.#maxBytes = byteCount("maxBytes", maxBytes, onRows ? Infinity : DEFAULT_MAX_BYTES);
  }

  /** Whether a limit has left a row out. */
  get full(): boolean {
    return this.#cutBy !== undefined;
  }

  get takesWireRows(): boolean {
    return this.#onRows?.onWireRows !== undefined;
  }

  /** Passes on the return value of `onRows`, and any error that it throws. */
  add(rows: Value[][] | WireRows): unknown {
    if (!Array.isArray(rows)) {
      this.#count += rows.count;
      return this.#onRows?.onWireRows?.(rows, this.columns);
    }
    const taken = this.#withinLimits(rows);
    if (taken.length === 0) return undefined;
    if (this.#onRows) {
      const returned = this.#onRows(taken, this.columns);
      if (returned !== ENOUGH_ROWS) return returned;
      this.#count -= taken.length;
      this.#cutBy = "maxBytes";
      return undefined;
    }
    for (const row of taken) this.#rows.push(row);
    return undefined;
  }

  result(): Pick<QueryResult, "columns" | "rows" | "rowCount" | "truncated" | "cutBy"> {
    const result = { columns: this.columns, rows: this.#rows, rowCount: this.#count, truncated: this.full };
    return this.#cutBy ? { ...result, cutBy: this.#cutBy } : result;
  }

  #withinLimits(rows: Value[][]): Value[][] {
    const before = this.#count;
    for (const row of this.full ? [] : rows) {
      if (this.#maxBytes < Infinity) this.#bytes += rowBytes(row);
      if (this.#count === this.maxRows) this.#cutBy = "maxRows";
      else if (this.#bytes > this.#maxBytes) this.#cutBy = "maxBytes";
      if (this.full) break;
      this.#count++;
    }
    return this.#count - before === rows.length ? rows : rows.slice(0, this.#count - before);
  }
}

export function discardRows(): RowCollector {
  return new RowCollector({ onRows: () => undefined });
}

export function rowBytes(row: readonly Value[]): number {
  let bytes = 0;
  for (const value of row) bytes += typeof value === "string" ? Buffer.byteLength(value) : SCALAR_BYTES;
  return bytes;
}
