import { identifier } from "../quote.js";

/** The types whose JSON DuckDB casts back exactly. */
const LEAF =
  /U?(?:TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|BOOLEAN|VARCHAR|FLOAT|DOUBLE|UUID|DATE|TIMESTAMP(?: WITH TIME ZONE)?|TIME|DECIMAL\(\d+, ?\d+\)/y;
const FIELD = /(?:"((?:[^"\0]|"")+)"|(\w+)) /y;

/** Reads a DuckDB list, array or struct type, and spells it anew. Nothing if any part of it is not understood. */
export function nestedType(text: string): string | undefined {
  let at = 0;
  function take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = at;
    const found = pattern.exec(text);
    if (found) at = pattern.lastIndex;
    return found;
  }
  function struct(): string | undefined {
    const fields: string[] = [];
    do {
      const [, quoted, bare] = take(FIELD) ?? [];
      const name = quoted?.replaceAll('""', '"') ?? bare;
      const member = name && type();
      if (!member) return undefined;
      fields.push(`${identifier(name)} ${member}`);
    } while (take(/, /y));
    return take(/\)/y) ? `STRUCT(${fields.join(", ")})` : undefined;
  }
  function type(): string | undefined {
    const element = take(/STRUCT\(/y) ? struct() : take(LEAF)?.[0];
    return element && element + (take(/(?:\[\d*\])+/y)?.[0] ?? "");
  }
  const spelled = type();
  return at === text.length ? spelled : undefined;
}
