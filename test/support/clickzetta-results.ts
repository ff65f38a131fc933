// Results for the ClickZetta stand-in. Apache's own library writes the Arrow data.
import { Field, Int32, makeData, RecordBatch, Schema, Struct, Table, tableToIPC, vectorFromArray } from "apache-arrow";

export const integers = (values) => ["n", "INT32", vectorFromArray(values, new Int32())];
export const ONE = [integers([1])];

/** Each batch is a list of `[name, type, vector]`, where `type` is a category or the metadata's whole description. */
export function arrowResult(...batches) {
  return { metadata: { format: "ARROW", fields: fieldsOf(batches[0]) }, parts: [arrowBytes(batches)] };
}

export function arrowBytes(batches) {
  // Apache's tables merge fields by name. A client takes the names from the metadata.
  const schema = new Schema(batches[0].map(([, , vector], index) => new Field(`c${index}`, vector.type, true)));
  const records = batches.map((columns) => {
    const children = columns.map(([, , vector]) => vector.data[0]);
    return new RecordBatch(schema, makeData({ type: new Struct(schema.fields), length: children[0].length, children }));
  });
  return tableToIPC(new Table(schema, records), "stream");
}

export function textResult(columns, parts, timeZone = undefined) {
  return {
    metadata: { format: "TEXT", timeZone, fields: fieldsOf(columns) },
    parts: parts.map((part) => Buffer.from(part)),
  };
}

function fieldsOf(columns) {
  return columns.map(([name, type]) => ({ name, type: typeof type === "string" ? { category: type } : type }));
}
