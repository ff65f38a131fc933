import type { Column, Value } from "../types.js";

/** How a staged column becomes a DuckDB column. */
export interface Storage {
  type: string;
  /** SQL around the value that was read, before the cast to `type`. */
  decode?: ((value: string) => string) | undefined;
  /** The type that the source's would have given, had it held every value. */
  insteadOf?: string | undefined;
}

/** Sees all of a column's values, and then names a type that holds each of them exactly. */
export interface Fit {
  see(values: readonly Value[]): void;
  /** `column` is as the source describes it after the last row. */
  settle(column: Column): Storage;
}

export const BLOB: Storage = { type: "BLOB", decode: (value) => `from_base64(${value})` };

export function always(storage: Storage): Fit {
  return { see: () => undefined, settle: () => storage };
}

/** `storage`, unless a value fails the test. */
export function provided(storage: Storage, holds: (value: Value) => boolean, otherwise = "VARCHAR"): Fit {
  let fits = true;
  return {
    see(values) {
      fits &&= values.every((value) => value === null || holds(value));
    },
    settle: () => (fits ? storage : { type: otherwise, insteadOf: storage.type }),
  };
}

export function matching(pattern: RegExp): (value: Value) => boolean {
  return (value) => typeof value === "string" && pattern.test(value);
}
