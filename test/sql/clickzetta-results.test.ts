import { readFileSync } from "node:fs";
import { inspect } from "node:util";
import * as arrow from "apache-arrow";
import { expect, test } from "vitest";
import { exportQuery } from "../../src/entries/sql.js";
import { arrowRows } from "../../src/sql/server/clickzetta/arrow.js";
import { describeFields } from "../../src/sql/server/clickzetta/columns.js";
import { textRows } from "../../src/sql/server/clickzetta/text.js";
import { instantReader } from "../../src/sql/server/clickzetta/time.js";
import { HANG, respond } from "../support/clickzetta.js";
import { connected } from "../support/clickzetta-client.js";
import { arrowBytes, arrowResult, integers, textResult } from "../support/clickzetta-results.js";
import { failureOf, scratchFolder } from "../support/outside.js";

const { makeData, makeVector, vectorFromArray, Field } = arrow;
const raw = (type, length, data) => makeVector(makeData({ type, length, data }));
const micros = (zone, ...values) =>
  raw(new arrow.TimestampMicrosecond(zone), values.length, BigInt64Array.from(values));
const decimals = (...values) => {
  const words = BigUint64Array.from(values.flatMap((value) => [value, value >> 64n]));
  return raw(new arrow.Decimal(4, 38, 128), values.length, new Uint32Array(words.buffer));
};
const count = (from, length) => Array.from({ length }, (_, index) => from + index);
const byColumn = (rows) => rows[0].map((_, index) => rows.map((row) => row[index]));

async function decoded(decode, bytes, metadata) {
  async function* byteByByte() {
    for (const byte of bytes) yield Buffer.of(byte);
  }
  const rows = [];
  for await (const batch of decode(byteByByte(), describeFields(metadata).types, "")) rows.push(...batch);
  return rows;
}

test("Arrow values arrive without loss, embedded or downloaded", async () => {
  const { server, db } = await connected();
  const decimal = { category: "DECIMAL", decimalTypeInfo: { precision: "38", scale: "4" } };
  const cases = [
    ["INT64", vectorFromArray([2n ** 63n - 1n, null], new arrow.Int64()), ["9223372036854775807", null]],
    ["FLOAT32", vectorFromArray([0.1, -0], new arrow.Float32()), [0.1, "-0"]],
    ["DOUBLE", vectorFromArray([NaN, -Infinity], new arrow.Float64()), ["NaN", "-Infinity"]],
    [decimal, decimals(10n ** 38n - 1n, -5n), [`${"9".repeat(34)}.9999`, "-0.0005"]],
    ["BOOLEAN", vectorFromArray([false, null], new arrow.Bool()), [false, null]],
    ["STRING", vectorFromArray(["null", "\ufeff雪"]), ["null", "\ufeff雪"]],
    ["JSON", vectorFromArray(['{"n": 9007199254740993}', null], new arrow.Utf8()), ['{"n": 9007199254740993}', null]],
    ["BINARY", vectorFromArray([Uint8Array.of(0, 255), Uint8Array.of()], new arrow.Binary()), ["AP8=", ""]],
    ["DATE", raw(new arrow.DateDay(), 2, Int32Array.of(-719162, 2932897)), ["0001-01-01", "+010000-01-01"]],
    ["TIMESTAMP_LTZ", micros(null, -1n, 0n), ["1969-12-31T23:59:59.999999Z", "1970-01-01T00:00:00Z"]],
    [
      "TIMESTAMP_NTZ",
      micros("UTC", 253402300799999999n, 10_100_000n),
      ["9999-12-31T23:59:59.999999", "1970-01-01T00:00:10.1"],
    ],
    ["INTERVAL_YEAR_MONTH", raw(new arrow.IntervalYearMonth(), 2, Int32Array.of(14, -1)), ["P14M", "P-1M"]],
    [
      "INTERVAL_DAY_TIME",
      raw(
        new arrow.IntervalMonthDayNano(),
        2,
        new Int32Array(BigInt64Array.of(0n, 2n ** 60n + 1n, 3n << 32n, -500_000_000n).buffer),
      ),
      ["PT1152921504.606846977S", "P3DT-0.5S"],
    ],
    ["VOID", vectorFromArray([null, null], new arrow.Null()), [null, null]],
  ];
  server.result = arrowResult(cases.map(([type, vector]) => ["same", type, vector]));
  for (const presigned of [false, true]) {
    server.presigned = presigned;
    const { columns, rows } = await db.query("select 1");
    expect(byColumn(rows)).toEqual(cases.map(([, , values]) => values));
    expect(columns[3]).toEqual({ name: "same", type: "DECIMAL(38,4)", kind: "decimal" });
  }
  expect(Object.keys(server.seen("download")[0].headers).sort()).toEqual(["connection", "host"]);
});

test("arrays, maps and structs become JSON text with exact members", async () => {
  const { server, db } = await connected();
  const list = new arrow.List(new Field("item", new arrow.Int64(), true));
  const entries = new arrow.Struct([
    new Field("key", new arrow.Int32()),
    new Field("value", new arrow.Float64(), true),
  ]);
  const members = [decimals(15000n, 0n), micros("UTC", 1n, 0n)];
  const struct = new arrow.Struct(members.map(({ type }) => new Field("__proto__", type)));
  server.result = arrowResult([
    [
      "a",
      { category: "ARRAY", arrayTypeInfo: { elementType: { category: "INT64" } } },
      vectorFromArray([[1n, null, 2n ** 60n], null], list),
    ],
    ["m", "MAP", vectorFromArray([new Map([[1, NaN]]), new Map()], new arrow.Map_(new Field("entries", entries)))],
    ["s", "STRUCT", makeVector(makeData({ type: struct, length: 2, children: members.map(({ data }) => data[0]) }))],
  ]);
  const { columns, rows } = await db.query("select 1");
  expect(columns[0]).toEqual({ name: "a", type: "ARRAY<INT64>", kind: "json" });
  expect(rows).toEqual([
    [
      '[1,null,"1152921504606846976"]',
      '{"1":"NaN"}',
      '{"__proto__":"1.5000","__proto__":"1970-01-01T00:00:00.000001Z"}',
    ],
    [null, "{}", '{"__proto__":"0.0000","__proto__":"1970-01-01T00:00:00Z"}'],
  ]);
});

test("text values arrive without loss, and a quoted null is a word", async () => {
  const types = ["INT64", "DOUBLE", "DECIMAL", "BOOLEAN", "STRING", "BINARY", "TIMESTAMP_NTZ", "ARRAY"];
  const text =
    '9007199254740993,-inf,1.10,true,"雪,\n""b""",00ff,2024-01-02 03:04:05.123450,"[1,2]"\n\n,NaN,NULL,null,"null",,null,[]';
  const { metadata, parts } = textResult(
    types.map((type) => ["c", type]),
    [text],
  );
  expect(await decoded(textRows, parts[0], metadata)).toEqual([
    ["9007199254740993", "-Infinity", "1.10", true, '雪,\n"b"', "AP8=", "2024-01-02T03:04:05.12345", "[1,2]"],
    [null, "NaN", null, null, "null", "", null, "[]"],
  ]);
  const { server, db } = await connected();
  server.result = textResult([["at", "TIMESTAMP_LTZ"]], ["2024-01-01 07:00:00.000001\n", "null"], "Asia/Shanghai");
  expect((await db.query("select 1")).rows).toEqual([["2023-12-31T23:00:00.000001Z"], [null]]);
});

test.for([
  ["America/New_York", "2024-03-10 03:30:00", "2024-03-10T07:30:00Z"],
  ["America/New_York", "2024-11-03 01:30:00", "2024-11-03T05:30:00Z"],
  ["UTC+8", "2024-01-01 00:00:00.000", "2023-12-31T16:00:00Z"],
  ["Asia/Tokyo", "2024-01-01T00:00:00.5Z", "2024-01-01T00:00:00.5Z"],
])("in %s, the text %s is the instant %s", ([zone, text, instant]) => {
  expect(instantReader(zone)(text)).toBe(instant);
});

test("a result is exported", async () => {
  const { server, db } = await connected();
  server.result = textResult([["a", "STRING"]], ["x\n", "=y\n"]);
  const { path } = await exportQuery({ from: db, sql: "select 1", path: `${scratchFolder()}/a.csv` });
  expect(readFileSync(path, "utf8")).toBe("a\nx\n'=y\n");
});

test("an Arrow stream is read wherever its chunks are cut", async () => {
  const batches = [[integers([1, 2])], [integers([])], [integers([null, 3])]];
  expect(await decoded(arrowRows, arrowBytes(batches), arrowResult(...batches).metadata)).toEqual([
    [1],
    [2],
    [null],
    [3],
  ]);
});

test("a damaged result is an error, never fewer rows", async () => {
  const { server, db } = await connected();
  const { metadata, parts } = arrowResult([integers([1, 2, 3])]);
  const results = [
    { metadata, parts: [parts[0].subarray(0, -12)] },
    { metadata, parts: [Buffer.from("<html>no</html>")] },
    { metadata: { ...metadata, format: "PARQUET" }, parts },
    textResult([["a", "STRING"]], ["x,y\n"]),
    textResult([["a", "STRING"]], ['"open']),
  ];
  for (server.result of results)
    await expect(db.query("select 1")).rejects.toMatchObject({
      code: "QUERY_FAILED",
      message: expect.stringContaining("cannot be read"),
    });
});

test("no more is downloaded while rows are being taken, or once a cap is reached", async () => {
  const { server, db } = await connected();
  const parts = [0, 3, 6].map((from) => arrowBytes([[integers(count(from, 3))]]));
  Object.assign(server, { presigned: true, result: { ...server.result, parts } });
  const downloads = [];
  const onRows = () =>
    new Promise((resolve) => setTimeout(resolve, 30)).then(() => downloads.push(server.seen("download").length));
  expect(await db.query("select 1", { onRows })).toMatchObject({ rowCount: 9, truncated: false });
  expect(downloads).toEqual([1, 2, 3]);
  expect(await db.query("select 1", { maxRows: 4 })).toMatchObject({ rows: [[0], [1], [2], [3]], cutBy: "maxRows" });
  expect(server.seen("download")).toHaveLength(5);
});

test("rows come before their file has ended, and a broken download goes on where it was", async () => {
  const { server, db } = await connected();
  Object.assign(server, {
    presigned: true,
    result: arrowResult([integers(count(0, 3000))], [integers(count(3000, 500))]),
  });
  server.intercept("download", ({ response }) => HANG(response.write(server.result.parts[0].subarray(0, -100))), 1);
  const taken = [];
  const onRows = (rows) => taken.push(...rows.flat()) && server.seen("download")[0].response.destroy();
  await db.query("select 1", { onRows });
  expect([taken, server.seen("download").length]).toEqual([count(0, 3500), 2]);
});

test("a download ends at a deadline or an abort, and its failure does not show its signature", async () => {
  const { server, db } = await connected();
  await db.query("select 1");
  server.presigned = true;
  const controller = new AbortController();
  server.intercept("download", HANG, 1);
  server.intercept("download", () => controller.abort() ?? HANG(), 1);
  server.intercept("download", ({ url }) => respond(`bad signature in ${url}`, 403), 1);
  await expect(db.query("select 1", { timeoutMs: 400 })).rejects.toMatchObject({ code: "QUERY_TIMEOUT" });
  await expect(db.query("select 1", { signal: controller.signal })).rejects.toMatchObject({ code: "ABORTED" });
  await expect.poll(() => server.seen("download").map(({ response }) => response.destroyed)).toEqual([true, true]);
  const error = await failureOf(db.query("select 1"));
  expect(error).toMatchObject({ code: "QUERY_FAILED", serverCode: "HTTP 403" });
  expect(inspect(error, { depth: 9 })).not.toContain("presigned-secret");
  expect(server.seen("cancel")).toEqual([]);
});
