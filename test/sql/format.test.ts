import { parse } from "csv-parse/sync";
import fc from "fast-check";
import stringWidth from "string-width";
import { expect, test } from "vitest";
import { CsvFormat } from "../../src/sql/format/csv.js";
import { JsonFormat } from "../../src/sql/format/json.js";
import { TableFormat } from "../../src/sql/format/table.js";

const columnsOf = (kinds) => Object.entries(kinds).map(([name, kind]) => ({ name, type: kind, kind }));
function print(format, columns, rows) {
  const body = rows.length > 0 ? format.rows(rows, columns) : "";
  return body + format.end({ columns, rows: [], rowCount: rows.length, truncated: false, warnings: [] });
}

test("JSON is one document wherever it is closed", () => {
  const columns = columnsOf({ n: "integer" });
  fc.assert(
    fc.property(fc.array(fc.nat(2), { maxLength: 3 }), fc.option(fc.nat(2)), (finished, failsAfter) => {
      const count = finished.length + (failsAfter === null ? 0 : 1);
      fc.pre(count > 0);
      const format = new JsonFormat(count > 1);
      const batches = (length) => Array.from({ length }, () => format.rows([[1], [2]], columns)).join("");
      format.begin(1);
      const text = finished.map((length) => batches(length) + print(format, columns, [])).join("");
      const error = failsAfter === null ? undefined : { code: "ABORTED" };
      const document = JSON.parse(text + batches(failsAfter ?? 0) + format.close(error));
      const results = document.results ?? (document.rows ? [document] : []);
      expect(document.error).toEqual(error);
      expect(results.map(({ rows }) => rows.length / 2)).toEqual([...finished, ...(failsAfter ? [failsAfter] : [])]);
    }),
  );
});

test("CSV defuses formulas, keeps numbers, and tells NULL from the empty string", () => {
  const rows = [
    ["=1+1", -1],
    ["-5", "-1.50"],
    [" @x", "-Infinity"],
    ["", null],
    [true, -1e-7],
    ["a;=b\r", 0],
  ];
  expect(print(new CsvFormat(), columnsOf({ "+text": "text", n: "decimal" }), rows)).toBe(
    `'+text,n\n'=1+1,-1\n'-5,-1.50\n' @x,'-Infinity\n"",\ntrue,-1e-7\n"a;'=b\r",0\n`,
  );
});

test("CSV gives any text back, but for the apostrophe", () => {
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(...'a,"\r\n\t=é ') }), (text) => {
      const [, [back]] = parse(print(new CsvFormat(), columnsOf({ a: "text", b: "text" }), [[text, "b"]]));
      expect(back.replaceAll("'", "")).toBe(text.replaceAll("'", ""));
    }),
  );
});

test("a table lines up wide characters and numbers, and shows controls and NULL for what they are", () => {
  const rows = [
    ["日本語", 1],
    ["\x1b[2J\n\u202e", "10.5"],
    ["NULL", null],
  ];
  expect(print(new TableFormat({ width: 80, colour: false }), columnsOf({ name: "text", n: "decimal" }), rows)).toBe(
    String.raw`name            |    n
----------------+-----
日本語          |    1
\x1b[2J\n\u202e | 10.5
"NULL"          | NULL
(3 rows)
`.replace("\u202e", "\\u202e"),
  );
});

test("a table fits any width, and says so whenever it lost something", () => {
  const value = fc.string({ unit: fc.constantFrom("a", "語", "👩‍👩‍👧", "e\u0301"), minLength: 1, maxLength: 40 });
  fc.assert(
    fc.property(fc.array(value, { minLength: 1, maxLength: 12 }), fc.integer({ min: 8, max: 120 }), (row, width) => {
      const format = new TableFormat({ width, colour: false });
      const lines = print(format, columnsOf(Object.fromEntries(row.map((_, at) => [at, "text"]))), [row]).split("\n");
      expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThanOrEqual(width);
      const whole = lines[2].replaceAll(" ", "") === row.join("|");
      expect(format.remarks).toHaveLength(whole ? 0 : 1);
    }),
  );
});

test("a table cuts a value that is too large to keep, and shows the rows after it", () => {
  const format = new TableFormat({ width: Infinity, colour: false, maxBytes: 5000 });
  const text = print(format, columnsOf({ a: "text" }), [["x".repeat(6000)], ["y".repeat(2000)]]);
  expect(text.split("\n").slice(2, 4)).toEqual([`${"x".repeat(1000)}…`, "y".repeat(2000)]);
  expect(format.remarks).toEqual([expect.stringContaining("cut 1 very large value")]);
  format.rows(Array(9).fill(["z".repeat(900)]), columnsOf({ a: "text" }));
  expect(format.isFull).toBe(true);
});
