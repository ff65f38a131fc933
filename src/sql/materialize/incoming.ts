import type { Warning } from "../../core/errors.js";
import { identifier } from "../quote.js";
import type { Column, Value } from "../types.js";
import type { ColumnStorage, TypeChooser } from "./chooser.js";

/** Everything that is known about a column after its last row. */
export interface CopiedColumn extends ColumnStorage {
  name: string;
  source: Column;
  /** Whether the column has only nulls, or no rows at all. */
  isEmpty: boolean;
  /** The alphabets that contain every character of the column's text. */
  alphabets: Alphabet[];
  endsInSpace: boolean;
}

/** The sets of characters for which a DuckDB collation can match the source's exactly. Each set includes `plain`. */
const ALPHABETS = {
  plain: /^[A-Za-z\d ./-]*$/,
  ascii: /^[\t\n\r -~]*$/,
  // The characters between Z and a sort differently when letters are folded to upper case instead of lower case.
  withoutBrackets: /^[\t\n\r -Za-~]*$/,
  // Each of these letters is an ASCII letter with an accent.
  latin: /^[\t\n\r -~À-ÅÇ-ÏÑ-ÖÙ-Ýà-åç-ïñ-öù-ýÿ]*$/,
  // Before version 6, Unicode sorted the caret and the backtick differently.
  olderLatin: /^[\t\n\r -\]_a-~À-ÅÇ-ÏÑ-ÖÙ-Ýà-åç-ïñ-öù-ýÿ]*$/,
};
export type Alphabet = keyof typeof ALPHABETS;

export class IncomingColumn {
  readonly #name: string;
  readonly #chooser: TypeChooser;
  readonly #traits = { isEmpty: true, alphabets: Object.keys(ALPHABETS) as Alphabet[], endsInSpace: false };

  constructor(name: string, chooser: TypeChooser) {
    this.#name = name;
    this.#chooser = chooser;
  }

  observe(values: Value[]): void {
    this.#chooser.observe(values);
    const traits = this.#traits;
    traits.isEmpty &&= values.every((value) => value === null);
    const unusual = values.filter(
      (value): value is string => typeof value === "string" && !ALPHABETS.plain.test(value),
    );
    traits.alphabets = traits.alphabets.filter((name) => unusual.every((value) => ALPHABETS[name].test(value)));
    traits.endsInSpace ||= values.some((value) => typeof value === "string" && value.endsWith(" "));
  }

  finish(source: Column): CopiedColumn {
    return { name: this.#name, source, ...this.#traits, ...this.#chooser.choose(source) };
  }
}

/** Returns one warning for each caveat, which names the affected columns. A column with only nulls is not affected. */
export function caveatWarnings(columns: readonly CopiedColumn[]): Warning[] {
  const names = new Map<string, string[]>();
  for (const { name, source, caveats = [], isEmpty } of columns) {
    const label = `${identifier(name)} (${source.type})`;
    for (const caveat of new Set(isEmpty ? [] : caveats)) names.set(caveat, [...(names.get(caveat) ?? []), label]);
  }
  return Array.from(names, ([caveat, named]) => ({
    code: "MEANING_CHANGED",
    message: `The copy changes the meaning of the column${named.length > 1 ? "s" : ""} ${named.join(", ")}. ${caveat}`,
  }));
}

export function widenedWarning({ name, type, insteadOf }: CopiedColumn): Warning | undefined {
  if (insteadOf === undefined) return undefined;
  const message = `The column ${identifier(name)} is ${type}, because ${insteadOf} cannot hold all of its values.`;
  return { code: "TYPE_WIDENED", message };
}

export function withCaveat(column: CopiedColumn, caveat: string | undefined): CopiedColumn {
  return caveat === undefined ? column : { ...column, caveats: [...(column.caveats ?? []), caveat] };
}
