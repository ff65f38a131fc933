import type { FieldDef } from "pg";
import { intervalValue } from "../../intervals.js";
import type { Notices } from "../../notices.js";
import { identifier } from "../../quote.js";
import type { Column, ColumnKind, Value } from "../../types.js";
import { bytesValue, dateTimeValue, floatValue, integerValue } from "../../values.js";

/** Composite and array types are left out, because each of perhaps millions of tables has both. */
export const TYPE_NAMES = `select oid, typarray, pg_catalog.format_type(oid, null) from pg_catalog.pg_type
  where typtype <> 'c' and typcategory <> 'A'`;

export type TypeNames = Map<number, string>;
type Decode = (text: string) => Value;

export const same: Decode = (text) => text;
/** The keys are oids, which are fixed for the built-in types. */
const KINDS = new Map<number, [ColumnKind, Decode]>([
  [16, ["boolean", (text) => text === "t"]],
  [17, ["bytes", (text) => bytesValue(byteaBytes(text))]],
  ...each([20, 21, 23, 26], "integer", integerValue),
  ...each([700, 701], "float", (text) => floatValue(Number(text))),
  ...each([18, 19, 25, 1042, 1043], "text", same),
  ...each([114, 3802], "json", same),
  [1082, ["date", dateTimeValue]],
  [1083, ["time", same]],
  [1114, ["timestamp", dateTimeValue]],
  [1184, ["instant", dateTimeValue]],
  [1186, ["other", intervalValue]],
  [1700, ["decimal", same]],
]);
const ISO_STYLE = /^(?:\d{4}|-?infinity)/;
/** A type's modifier counts the header of a value too. */
const HEADER_BYTES = 4;

function each(oids: number[], kind: ColumnKind, decode: Decode): [number, [ColumnKind, Decode]][] {
  return oids.map((oid) => [oid, [kind, decode]]);
}

export function typeNamesOf(rows: (string | null)[][]): TypeNames {
  const names = new Map<number, string>();
  for (const [oid, array, name] of rows) names.set(Number(oid), `${name}`).set(Number(array), `${name}[]`);
  return names;
}

export function describeFields(fields: FieldDef[], names: TypeNames, notices: Notices | undefined) {
  const columns: Column[] = [];
  const decoders: Decode[] = [];
  for (const { name, dataTypeID, dataTypeModifier } of fields) {
    const [kind, decode] = decodingOf(dataTypeID);
    const type = `${names.get(dataTypeID) ?? "unknown"}${sizeOf(kind, dataTypeModifier - HEADER_BYTES)}`;
    columns.push({ name, type, kind });
    decoders.push(decode === dateTimeValue ? dateDecoder(name, notices) : decode);
  }
  return { columns, decoders };
}

export function decodingOf(oid: number): [ColumnKind, Decode] {
  return KINDS.get(oid) ?? ["other", same];
}

/** The session's DateStyle is ISO when a statement begins, but the statement can change it. */
function dateDecoder(column: string, notices: Notices | undefined): Decode {
  let warned = false;
  return (text) => {
    if (!warned && !ISO_STYLE.test(text)) {
      warned = true;
      const message = `The column ${identifier(column)} is not in ISO 8601, because the statement changed DateStyle while it ran. Change DateStyle in a statement of its own.`;
      notices?.add({ code: "MEANING_CHANGED", message });
    }
    return dateTimeValue(text);
  };
}

function sizeOf(kind: ColumnKind, modifier: number): string {
  if (modifier < 0) return "";
  // The scale is 11 bits with a sign.
  if (kind === "decimal") return `(${modifier >> 16},${((modifier & 0x7ff) ^ 0x400) - 0x400})`;
  return kind === "text" ? `(${modifier})` : "";
}

/** Decodes both of the formats that `bytea_output` chooses between. */
function byteaBytes(text: string): Buffer {
  if (text.startsWith("\\x")) return Buffer.from(text.slice(2), "hex");
  const byteOf = (_: string, code: string) => (code === "\\" ? code : String.fromCharCode(Number.parseInt(code, 8)));
  return Buffer.from(text.replace(/\\(\\|\d{3})/g, byteOf), "latin1");
}
