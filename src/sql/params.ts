import { types } from "node:util";
import { invalid } from "../core/validate.js";

/** A checked parameter. An array or a plain object is for an array or a JSON column. */
export type Param = Scalar | Param[] | { json: string };
export type Scalar = null | string | number | bigint | boolean | Date | Uint8Array;

const EXPECTED = "null, a string, a number, a bigint, a boolean, a valid Date, bytes, an array or a plain object";

export function checkedParams(params: unknown): Param[] {
  if (params === undefined) return [];
  if (!Array.isArray(params)) throw invalid("params", "an array", params);
  return Array.from(params, (param, index) => checked(`params[${index}]`, param));
}

function checked(name: string, value: unknown): Param {
  if (value === null || ["string", "number", "bigint", "boolean"].includes(typeof value)) return value as Scalar;
  if (types.isUint8Array(value) || (types.isDate(value) && !Number.isNaN(value.getTime()))) return value;
  if (Array.isArray(value)) return Array.from(value, (item, index) => checked(`${name}[${index}]`, item));
  if (Object.prototype.toString.call(value) !== "[object Object]") throw invalid(name, EXPECTED, value);
  try {
    return { json: JSON.stringify(value) };
  } catch {
    throw invalid(name, "an object that JSON.stringify accepts", value);
  }
}
