import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { strToU8, zipSync } from "fflate";
import { expect, test } from "vitest";
import { database } from "../support/local.js";
import { failureOf, scratchFolder } from "../support/outside.js";

const RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const [DATE, MOMENT, TIME, DURATION] = [1, 2, 3, 4].map((style) => (days) => ({ xml: ` s="${style}"><v>${days}</v>` }));

/** A cell is a text, a number, null, or the XML that follows its place. */
function sheetXml(rows) {
  const body = (cell) =>
    cell.xml ?? (typeof cell === "number" ? `><v>${cell}</v>` : ` t="inlineStr"><is><t>${cell}</t></is>`);
  const cellXml = (cell, at, row) => (cell === null ? "" : `<c r="${"ABCDEFGH"[at]}${row}"${body(cell)}</c>`);
  return rows
    .map((cells, row) => `<row r="${row + 1}">${cells.map((cell, at) => cellXml(cell, at, row + 1)).join("")}</row>`)
    .join("");
}

function workbook(sheets, properties = "") {
  const names = Object.keys(sheets);
  const each = (xml) => names.map(xml).join("");
  const parts = {
    "xl/workbook.xml": `<workbook xmlns:r="${RELATIONS}">${properties}<sheets>${each((name, at) => `<sheet name="${name}" sheetId="${at + 1}" r:id="s${at}"/>`)}</sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": `<Relationships>${each((_, at) => `<Relationship Id="s${at}" Type="${RELATIONS}/worksheet" Target="worksheets/s${at}.xml"/>`)}</Relationships>`,
    "xl/styles.xml": `<styleSheet><cellXfs>${[0, 14, 22, 21, 46].map((id) => `<xf numFmtId="${id}"/>`).join("")}</cellXfs></styleSheet>`,
  };
  for (const [at, name] of names.entries()) {
    const rows = typeof sheets[name] === "string" ? sheets[name] : sheetXml(sheets[name]);
    parts[`xl/worksheets/s${at}.xml`] = `<worksheet><sheetData>${rows}</sheetData></worksheet>`;
  }
  return Buffer.from(zipSync(Object.fromEntries(Object.entries(parts).map(([name, xml]) => [name, strToU8(xml)]))));
}

async function start(files) {
  const cwd = scratchFolder();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content as Buffer);
  const db = await database("duckdb::memory:");
  const query = (sql, params?) => db.query(sql, { cwd, params });
  return { query, refusal: async (sql) => (await failureOf(query(sql))).message };
}

test("a sheet keeps its numbers, dates, empty cells and the values of its formulas", async () => {
  const sales = [
    ["id", "zip", "total", "sold", "at", "opens", "paid"],
    [
      1,
      "01234",
      { xml: "><f>A2*2.5</f><v>2.5</v>" },
      DATE(45306),
      MOMENT(45306.354166666664),
      TIME(0.375),
      { xml: ' t="b"><v>1</v>' },
    ],
    [],
    [2, 'a "b",\nc', null, null, MOMENT(45307), null, null],
  ];
  const { query, refusal } = await start({
    "book.xlsx": workbook({
      Sales: sales,
      "Q'2": [
        ["id", "n"],
        [2, 7],
      ],
    }),
  });
  const { rows, columns, warnings } = await query("from 'book.xlsx'");
  expect(columns.map(({ type }) => type).join()).toBe("BIGINT,VARCHAR,DOUBLE,DATE,TIMESTAMP,TIME,BOOLEAN");
  expect(rows.map((row) => row.map((value) => value && String(value)))).toEqual([
    ["1", "01234", "2.5", "2024-01-15", "2024-01-15T08:30:00", "09:00:00", "true"],
    ["2", 'a "b",\nc', null, null, "2024-01-16T00:00:00", null, null],
  ]);
  expect(warnings[0]?.message).toContain("To choose: read_xlsx('book.xlsx', sheet = 'Q''2')");
  const joined =
    "select q.n::int from book.xlsx join read_xlsx('book.xlsx', sheet = 'q''2') q on book.id = q.id where n = ?";
  expect((await query(joined, [7])).rows).toEqual([[7]]);
  expect((await query("describe 'book.xlsx'")).rowCount).toBe(7);
  expect((await query("select 'book.xlsx', 'old.xls'")).rows).toEqual([["book.xlsx", "old.xls"]]);
  expect(await refusal("from read_xlsx('book.xlsx', sheet = 'Nope')")).toContain(
    "no sheet 'Nope', only 'Sales', 'Q''2'",
  );
  expect(await refusal("create temp view v as from 'book.xlsx'")).toContain("use CREATE TABLE");
});

test("durations, the first days of 1900 and workbooks that count from 1904 come out right", async () => {
  const S = [
    ["day", "time", "took"],
    [DATE(15), TIME(0.5), DURATION(1.25)],
  ];
  const { query } = await start({ "a.xlsx": workbook({ S }), "b.xlsx": workbook({ S }, '<workbookPr date1904="1"/>') });
  expect((await query("from 'a.xlsx' union all from 'b.xlsx'")).rows).toEqual([
    ["1900-01-15", "12:00:00", 1.25],
    ["1904-01-16", "12:00:00", 1.25],
  ]);
});

test("a title, a row of totals, a word among numbers and a cell without a value are each named", async () => {
  const table = [
    ["name", "total", "n"],
    ["a", 2, 1],
    ["b", "n/a", 1],
    ["c", 3, 1],
    ["Total", 5, 3],
  ];
  const failed = [["v"], [1], [{ xml: ' t="e"><f>1/0</f><v>#DIV/0!</v>' }], [{ xml: "><f>A2</f><v/>" }]];
  const { query, refusal } = await start({
    "a.xlsx": workbook({ S: [["Report"], [], ...table] }),
    "b.xlsx": workbook({ S: failed }),
  });
  let source = "'a.xlsx'";
  for (const cause of ["header seems to be in row 3", "Row 7 is a row of totals", '"n/a" in cell B5']) {
    const message = await refusal(`select sum(total) from ${source}`);
    expect(message).toContain(cause);
    source = /Read it with: (.*)/.exec(message)?.[1] ?? "";
  }
  expect(await query(`select sum(total)::int from ${source}`)).toMatchObject({ rows: [[5]], warnings: [] });
  expect(await refusal("select sum(v) from 'b.xlsx'")).toContain(
    "Cell A3 has the error #DIV/0!. hawser reads 2 such cells as NULL.",
  );
  expect((await query("select v::int from read_xlsx('b.xlsx', ignore_errors = true)")).rows).toEqual([
    [1],
    [null],
    [null],
  ]);
});

test("a zip bomb, a vast sheet and other formats are refused", async () => {
  // The archive's directory declares each part's size 24 bytes into its entry.
  const declaring = (size) => {
    const bytes = workbook({ S: `${sheetXml([["a"]])}${" ".repeat(300_000)}` });
    const entry = bytes.lastIndexOf("PK\x01\x02", undefined, "latin1");
    bytes.writeUInt32LE(size, entry + 24);
    return bytes;
  };
  const { refusal } = await start({
    "bomb.xlsx": declaring(2 ** 30),
    "liar.xlsx": declaring(20),
    "vast.xlsx": workbook({ S: '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>' }),
    "deep.xlsx": workbook({ S: '<row r="1e10"></row>' }),
    "empty.xlsx": "",
  });
  expect(await refusal("from 'bomb.xlsx'")).toContain("unpacks to more than 200 MiB");
  expect(await refusal("from 'liar.xlsx'")).toContain("cannot read the workbook liar.xlsx");
  expect(await refusal("from 'vast.xlsx'")).toContain("more than 20 million cells");
  expect(await refusal("from 'deep.xlsx'")).toContain('a cell at "1e10"');
  expect(await refusal("from 'gone.xlsx'")).toContain("There is no such file");
  for (const name of ["empty.xlsx", "old.xls", "libre.ods"])
    expect(await refusal(`from '${name}'`)).toContain("save it as an Excel workbook (.xlsx)");
});

test("the advice about the excel extension comes only for a statement that needs the extension", async () => {
  const { refusal } = await start({ "a.xlsx": "" });
  for (const sql of ["create view v as from 'a.xlsx'", "from read_xlsx('a' || '.xlsx')"])
    expect(await refusal(sql)).toContain("Without DuckDB's excel extension");
  expect(await refusal("select error('excel extension: a.xlsx')")).not.toContain("Without DuckDB's");
  // A writable database would try to download the extension, but never for a check.
  const writable = await database("duckdb::memory:", { write: true });
  expect(JSON.stringify(await writable.check("copy (select 1) to 'new.xlsx'"))).toContain("Without DuckDB's");
});
