import type { Column, Value } from "../types.js";
import type { Format } from "./format.js";

/** Writes one result with a JSON object for each row, and one object to a line. */
export class ObjectsFormat implements Format {
  readonly #inArray: boolean;
  readonly #namesOf: (columns: Column[]) => string[];
  /** The text before each value. Building an object instead would reorder names that are numbers. */
  #keys: string[] | undefined;

  /** With `inArray`, the lines form one JSON document. `namesOf` must return a unique name for each column. */
  constructor(inArray: boolean, namesOf: (columns: Column[]) => string[]) {
    this.#inArray = inArray;
    this.#namesOf = namesOf;
  }

  rows(rows: Value[][], columns: Column[]): string {
    const before = this.#keys ? ",\n" : "[\n";
    this.#keys ??= this.#namesOf(columns).map((name, at) => `${at === 0 ? "" : ","}${JSON.stringify(name)}:`);
    const keys = this.#keys;
    const lines = rows.map((row) => {
      let members = "";
      for (let at = 0; at < keys.length; at++) members += keys[at] + JSON.stringify(row[at]);
      return `{${members}}`;
    });
    return this.#inArray ? before + lines.join(",\n") : `${lines.join("\n")}\n`;
  }

  end(): string {
    if (!this.#inArray) return "";
    return this.#keys ? "\n]\n" : "[]\n";
  }

  close(): string {
    return "";
  }
}
