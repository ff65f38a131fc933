import type { LogicalType, PreparedStatement, Value } from "@duckdb/node-bindings";
import { HawserError } from "../../../core/errors.js";
import { counted } from "../../../core/words.js";
import type { Param } from "../../params.js";
import { duckdb } from "./library.js";
import type { TypeName } from "./shapes.js";

/** Each holds all values of those before it, as far as JavaScript can tell. */
const NUMBERS: TypeName[] = ["INTEGER", "BIGINT", "HUGEINT", "BIGNUM", "DOUBLE"];

export function bind(prepared: PreparedStatement, params: Param[]): void {
  const count = duckdb.nparams(prepared);
  if (count !== params.length) {
    const message = `The statement takes ${counted(count, "parameter")}, and got ${params.length}.`;
    throw new HawserError("QUERY_FAILED", message);
  }
  for (const [at, param] of params.entries()) {
    const type = typeOf([param]);
    // As an instant, a Date would be shifted into the session's zone on its way into such a column.
    const zoneless = param instanceof Date && duckdb.param_type(prepared, at + 1) === duckdb.Type.TIMESTAMP;
    duckdb.bind_value(prepared, at + 1, zoneless ? duckdb.create_timestamp(microsOf(param)) : toValue(param, type));
  }
}

/** A scalar's type, or in brackets that of a list's items. */
type ParamType = TypeName | [ParamType];

function typeOf(params: Param[]): ParamType {
  const present = params.filter((param) => param !== null);
  if (present.length > 0 && present.every(Array.isArray)) return [typeOf(present.flat() as Param[])];
  const names = new Set(present.map(scalarTypeOf));
  if (names.size <= 1) return [...names][0] ?? "SQLNULL";
  if ([...names].every((name) => NUMBERS.includes(name)))
    return NUMBERS.findLast((name) => names.has(name)) ?? "DOUBLE";
  throw new HawserError(
    "QUERY_FAILED",
    `An array parameter must have items of one type, not ${[...names].join(" and ")}.`,
  );
}

function scalarTypeOf(param: Param): TypeName {
  if (typeof param === "boolean") return "BOOLEAN";
  if (typeof param === "number" && (!Number.isSafeInteger(param) || Object.is(param, -0))) return "DOUBLE";
  if (typeof param === "number") return (param | 0) === param ? "INTEGER" : "BIGINT";
  if (typeof param === "bigint") {
    if (BigInt.asIntN(64, param) === param) return "BIGINT";
    return BigInt.asIntN(128, param) === param ? "HUGEINT" : "BIGNUM";
  }
  if (Array.isArray(param)) return "LIST";
  if (param instanceof Date) return "TIMESTAMP_TZ";
  return param instanceof Uint8Array ? "BLOB" : "VARCHAR";
}

function toValue(param: Param, type: ParamType): Value {
  if (param === null) return duckdb.create_null_value();
  if (Array.isArray(param)) {
    const [item] = type as [ParamType];
    return duckdb.create_list_value(
      logical(item),
      param.map((each) => toValue(each, item)),
    );
  }
  if (param instanceof Date) return duckdb.create_timestamp_tz(microsOf(param));
  if (param instanceof Uint8Array) return duckdb.create_blob(param);
  if (typeof param === "object") return duckdb.create_varchar(param.json);
  if (typeof param === "string") return duckdb.create_varchar(param);
  if (typeof param === "boolean") return duckdb.create_bool(param);
  if (type === "DOUBLE") return duckdb.create_double(Number(param));
  if (type === "INTEGER") return duckdb.create_int32(Number(param));
  if (type === "BIGINT") return duckdb.create_int64(BigInt(param));
  return type === "HUGEINT" ? duckdb.create_hugeint(BigInt(param)) : duckdb.create_bignum(BigInt(param));
}

function logical(type: ParamType): LogicalType {
  return Array.isArray(type)
    ? duckdb.create_list_type(logical(type[0]))
    : duckdb.create_logical_type(duckdb.Type[type]);
}

function microsOf(date: Date): { micros: bigint } {
  return { micros: BigInt(date.getTime()) * 1000n };
}
