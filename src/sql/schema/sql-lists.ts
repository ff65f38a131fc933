// Reads the lists that a catalog gives only as SQL text.
import { type Dialect, tokens } from "../lex.js";

/** Splits the first list in brackets at its own commas. `rest` is the text after that list. */
export function firstList(sql: string, dialect: Dialect): { items: string[]; rest: string } {
  const items: string[] = [];
  let depth = 0;
  let from = 0;
  for (const { text, start, end } of tokens(sql, dialect)) {
    if (depth === 1 && (text === "," || text === ")")) items.push(sql.slice(from, start).trim());
    if ((depth === 0 && text === "(") || (depth === 1 && text === ",")) from = end;
    if (text === "(") depth++;
    if (text === ")" && --depth === 0) return { items, rest: sql.slice(end).trim() };
  }
  return { items, rest: "" };
}

/** Returns the values of a type such as `enum('a','b')`, or `undefined` for another type. */
export function enumValues(type: string, hasBackslashEscapes: boolean): string[] | undefined {
  if (!/^(enum|set)\(/i.test(type)) return undefined;
  const escapes: Record<string, string> = { n: "\n", r: "\r", 0: "\0" };
  return Array.from(type.matchAll(/'((?:[^']|'')*)'/g), ([, quoted = ""]) => {
    const text = quoted.replaceAll("''", "'");
    return hasBackslashEscapes ? text.replace(/\\(.)/gs, (_, letter: string) => escapes[letter] ?? letter) : text;
  });
}
