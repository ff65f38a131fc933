// DuckDB would round some of its types as it writes Parquet. This file picks types that keep the values instead.
import { CAVEATS } from "../materialize/caveats.js";
import { type CopiedColumn, withCaveat } from "../materialize/incoming.js";
import type { RunQuery } from "../materialize/subquery.js";

/** Matches the quoted names and labels in a type too, so that a type's name inside them is left alone. */
const TYPE_PARTS = /"(?:[^"]|"")*"|'(?:[^']|'')*'|\b(?:U?HUGEINT|BIGNUM|INTERVAL|BIT|TIME WITH TIME ZONE|TIMETZ)\b/g;
const WIDE_INTEGER = /HUGEINT|BIGNUM/;
const ENUM_ORDER: string[] = [CAVEATS.enumText, CAVEATS.position];

/** Returns the column as the file will have it, with the SQL of its value. `rows` is the FROM clause of the staged rows. */
export async function parquetColumn(
  given: CopiedColumn,
  at: number,
  rows: string,
  ask: RunQuery,
): Promise<CopiedColumn & { value: string }> {
  const column = withoutOrder(given);
  const { type, decode } = column;
  const value = `CAST(${decode?.(`staged.c${at}`) ?? `staged.c${at}`} AS ${type})`;
  const replaced = (choose: (name: string) => string) =>
    type.replace(TYPE_PARTS, (part) => (/^["']/.test(part) ? part : choose(part)));
  const holdsAlways = async (test: string) =>
    (await ask(`SELECT 1 FROM ${rows} WHERE NOT (${test}) LIMIT 1`)).rows.length === 0;

  const asText = replaced(() => "VARCHAR");
  if (asText === type) return { ...column, value };
  if (type === "INTERVAL" && (await holdsAlways(fitsParquetInterval(value)))) return { ...column, value };
  const asDecimal = replaced((name) => (WIDE_INTEGER.test(name) ? "DECIMAL(38,0)" : "VARCHAR"));
  const through = (target: string) => `TRY_CAST(CAST(${value} AS ${asText}) AS ${target})`;
  const survives = `CAST(${through(asDecimal)} AS ${asText}) IS NOT DISTINCT FROM CAST(${value} AS ${asText})`;
  const chosen = asDecimal !== asText && (await holdsAlways(survives)) ? asDecimal : asText;
  const stored = { ...column, type: chosen, value: through(chosen) };
  if (chosen === replaced((name) => (WIDE_INTEGER.test(name) ? "DECIMAL(38,0)" : name))) return stored;
  return { ...withCaveat(stored, CAVEATS.text), value: stored.value, insteadOf: `Parquet's form of ${type}` };
}

/** Parquet's interval has three unsigned 32-bit numbers: months, days and milliseconds. */
function fitsParquetInterval(value: string): string {
  const part = (name: string) => `datepart('${name}', ${value})`;
  const micros = `(${part("hour")} * 3600000000 + ${part("minute")} * 60000000 + ${part("microseconds")})`;
  const isPositive = `least(${part("year")}, ${part("month")}, ${part("day")}, ${micros}) >= 0`;
  return `${isPositive} AND ${micros} % 1000 = 0 AND ${micros} < 4294967296000`;
}

/** Parquet has neither collations nor the order of an enum. */
function withoutOrder(column: CopiedColumn): CopiedColumn {
  const without = (dropped: string[]) => ({
    ...column,
    caveats: column.caveats?.filter((caveat) => !dropped.includes(caveat)),
  });
  if (column.collation) return withCaveat(without([CAVEATS.nearCollation]), CAVEATS.collation);
  return /\bENUM\(/.test(column.type) ? withCaveat(without(ENUM_ORDER), CAVEATS.position) : column;
}
