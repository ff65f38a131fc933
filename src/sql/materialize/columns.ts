// From a source's column to a DuckDB type. A source's type text picks among our own, and never reaches SQL itself.
import type { Column, Value } from "../types.js";
import { DecimalFit } from "./decimals.js";
import { always, BLOB, type Fit, matching, provided } from "./fit.js";
import { IntegerFit } from "./integers.js";
import { MomentFit, withoutPlus } from "./moments.js";
import { nestedType } from "./nested.js";
import { SqliteFit } from "./sqlite.js";

const DUCKDB_SCALARS =
  /^(U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|BIGNUM|FLOAT|DOUBLE|UUID|INTERVAL|BIT|JSON|TIME WITH TIME ZONE)$/;
const DUCKDB_MOMENTS = /^(DATE|TIME(_NS)?|TIMESTAMP(_S|_MS|_NS|TZ_NS| WITH TIME ZONE)?)$/;
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
/** PostgreSQL's default style. DuckDB does not read the `+` of one with mixed signs. */
const INTERVAL = /^(?=.)(-?\d+ years? ?)?(-?\d+ mons? ?)?(-?\d+ days? ?)?(-?\d{2,9}:\d\d:\d\d(\.\d{1,6})?)?$/;
const TEXT = { type: "VARCHAR" };

export function fitOf(column: Column, engine: string): Fit {
  const { kind, type } = column;
  const own = engine === "duckdb" ? duckdbFit(column) : undefined;
  if (own) return own;
  if (engine === "sqlite") return new SqliteFit(column);
  const name = type.toLowerCase();
  switch (kind) {
    case "integer":
      return new IntegerFit(name);
    case "float":
      return always({ type: /^(real|float|float32)$/.test(name) ? "FLOAT" : "DOUBLE" });
    case "decimal":
      return new DecimalFit(type);
    case "boolean":
      return always({ type: "BOOLEAN" });
    case "bytes":
      return always(BLOB);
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
      return always(TEXT);
  }
}

function duckdbFit({ kind, type }: Column): Fit | undefined {
  if (DUCKDB_SCALARS.test(type)) return always({ type });
  if (DUCKDB_MOMENTS.test(type)) return always({ type, decode: withoutPlus });
  if (kind !== "json") return undefined;
  const nested = nestedType(type);
  if (!nested) return always({ type: "JSON" });
  // The cast does not read a year past 9999 as ISO 8601 writes it.
  const hasDates = /DATE|TIMESTAMP/.test(nested);
  const holds = (value: Value) => !hasDates || !/"\+\d{6,}-/.test(String(value));
  return provided({ type: nested, decode: (value) => `CAST(${value} AS JSON)` }, holds, "JSON");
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
