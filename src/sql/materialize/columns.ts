// From a source's column to a DuckDB type. A source's type text picks among our own, and never reaches SQL itself.
import type { Column, Value } from "../types.js";
import { always, type Fit, matching, provided } from "./fit.js";
import { MomentFit } from "./moments.js";
import { nestedType } from "./nested.js";
import { DecimalFit, NumberFit } from "./numbers.js";

const INTEGERS: [RegExp, string][] = [
  [/^tinyint/, "TINYINT"],
  [/^(smallint|year)/, "SMALLINT"],
  [/^(int|integer|mediumint|int32)( unsigned)?$/, "INTEGER"],
];
const DUCKDB_SCALARS =
  /^(U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|BIGNUM|FLOAT|DOUBLE|UUID|INTERVAL|BIT|JSON|TIME WITH TIME ZONE)$/;
const DUCKDB_MOMENTS = /^(TIMESTAMP_(S|MS|NS)|TIME_NS|TIMESTAMPTZ_NS)$/;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
/** PostgreSQL's default style. DuckDB does not read the `+` of one with mixed signs. */
const INTERVAL = /^(?=.)(-?\d+ years? ?)?(-?\d+ mons? ?)?(-?\d+ days? ?)?(-?\d{2,9}:\d\d:\d\d(\.\d{1,6})?)?$/;
const TEXT = { type: "VARCHAR" };

export function fitOf(column: Column, engine: string): Fit {
  const { kind, type } = column;
  const own = engine === "duckdb" ? duckdbFit(column) : undefined;
  if (own) return own;
  // Whatever its declared type, an SQLite number has 64 bits.
  const name = engine === "sqlite" ? "" : type.toLowerCase();
  switch (kind) {
    case "integer":
      return new NumberFit(integerType(name));
    case "float":
      return new NumberFit(/^(real|float|float32)$/.test(name) ? "FLOAT" : "DOUBLE");
    case "decimal":
      return new DecimalFit(type);
    case "boolean":
      return provided({ type: "BOOLEAN" }, (value) => typeof value === "boolean" || value === 0 || value === 1);
    case "bytes":
      return provided({ type: "BLOB", decode: (value) => `from_base64(${value})` }, isBase64);
    case "json":
      return provided({ type: "JSON" }, isJson);
    case "date":
    case "time":
    case "timestamp":
    case "instant":
      return new MomentFit(kind);
    case "text":
      return always(TEXT);
    default:
      if (name === "uuid") return provided({ type: "UUID" }, matching(UUID));
      if (name === "interval") return provided({ type: "INTERVAL" }, matching(INTERVAL));
      return engine === "sqlite" ? new NumberFit(undefined) : always(TEXT);
  }
}

function duckdbFit({ kind, type }: Column): Fit | undefined {
  if (DUCKDB_SCALARS.test(type))
    return always({ type, readAs: /^(BIGINT|INTEGER|DOUBLE)$/.test(type) ? type : undefined });
  if (DUCKDB_MOMENTS.test(type) && (kind === "timestamp" || kind === "time" || kind === "instant")) {
    return new MomentFit(kind, type);
  }
  if (kind !== "json") return undefined;
  const nested = nestedType(type);
  if (!nested) return always({ type: "JSON" });
  // The cast does not read a year past 9999 as ISO 8601 writes it.
  const hasDates = /DATE|TIMESTAMP/.test(nested);
  const holds = (value: Value) => !hasDates || !/"\+\d{6,}-/.test(String(value));
  return provided({ type: nested, decode: (value) => `CAST(${value} AS JSON)` }, holds, "JSON");
}

function integerType(name: string): string {
  const signed = INTEGERS.find(([pattern]) => pattern.test(name))?.[1] ?? "BIGINT";
  return /unsigned$|^bit\(64/.test(name) ? `U${signed}` : signed;
}

function isBase64(value: Value): boolean {
  return typeof value === "string" && value.length % 4 === 0 && BASE64.test(value);
}

/** DuckDB refuses half of a surrogate pair, which JavaScript and PostgreSQL's `json` allow. */
function isJson(value: Value): boolean {
  const text = String(value);
  const check = (key: string, item: unknown) => {
    if (!key.isWellFormed() || (typeof item === "string" && !item.isWellFormed())) throw new SyntaxError();
    return item;
  };
  try {
    JSON.parse(text, /\\ud/i.test(text) ? check : undefined);
    return true;
  } catch {
    return false;
  }
}
