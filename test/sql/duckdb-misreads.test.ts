// A CSV file that DuckDB misreads gets a message that names the cause, and a call that gives the clean file's answer.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { endsOf, isRegular } from "../../src/sql/local/duckdb/csv/regular.js";
import { database } from "../support/local.js";
import { failureOf, scratchFolder } from "../support/outside.js";

const HEADER = "id,region,total,sold\n";
const ROWS = "1,Süd,1250.5,2024-01-15\n2,NA,9.25,2024-02-03\n3,Süd,30,2024-11-05\n";
const CLEAN = HEADER + ROWS;
const SEMICOLONS = CLEAN.replaceAll(",", ";").replaceAll(".", ",");
const QUERY =
  "select region, count(*), sum(id)::int, sum(total), max(total), max(sold) from SOURCE group by all order by all";

async function start() {
  const cwd = scratchFolder();
  const db = await database("duckdb::memory:", { write: true });
  const write = (name, content) => writeFileSync(join(cwd, name), content);
  const query = (sql) => db.query(sql, { cwd });
  const said = (sql) =>
    query(sql).then(
      ({ warnings }) => warnings.map(({ message }) => message).join("\n"),
      ({ message }) => message,
    );
  return { cwd, write, query, said };
}

const callsIn = (message) => Array.from(message.matchAll(/ead it with: (.*)/g), ([, call]) => call);

test("the error names the line or value, and its call gives the clean answer with no warning", async () => {
  const { write, query } = await start();
  write("clean.csv", CLEAN);
  const clean = await query(QUERY.replace("SOURCE", "'clean.csv'"));
  expect(clean.warnings).toEqual([]);
  const dated = (...dates) => CLEAN.replace(/2024-.*/g, () => dates.shift());
  const variants: [string | Buffer, string][] = [
    [`Report,,,\n,,,\n${CLEAN}`, 'The header is on line 3, below "Report,,,"'],
    [`Who,,What,\n${CLEAN}`, "The header is on line 2"],
    [`\`\`\`csv\n${CLEAN}\`\`\`\n`, "Line 6 is a Markdown fence"],
    [CLEAN.replace("\n2", "\n\n  \n2"), "Line 4 has only spaces"],
    [CLEAN.replace("\n", "\r\n"), "Line 2 ends with LF, and line 1 with CRLF"],
    [`${CLEAN},,,\n`, "Line 5 has no values"],
    [`${CLEAN}Total,,1289.75,\n`, "Line 5 is a row of totals"],
    [`${HEADER},,EUR,\n${ROWS}`, '"total" has "EUR" on line 2'],
    [SEMICOLONS, '"total" has "1250,5" on line 2'],
    [SEMICOLONS.replace("1250", "1.250"), '"1.250,5"'],
    [SEMICOLONS.replace("1250", "1\u00a0250"), '"1\u00a0250,5"'],
    [CLEAN.replace("1250.5", '"1,250.5"'), '"1,250.5"'],
    [CLEAN.replace("1250.5", '"$1,250.50"'), '"$1,250.50"'],
    [CLEAN.replace("30", "３０"), '"３０" on line 4'],
    [CLEAN.replace("Süd", " Süd "), '" Süd " on line 2'],
    [CLEAN.replace("Süd", "Süd".normalize("NFD")), "on line 2 with a separate accent"],
    [CLEAN.replace("Süd", "SÜD"), '"SÜD" on line 2, which does not equal "Süd"'],
    [CLEAN.replace("Süd", "Süd."), '"Süd." on line 2'],
    [CLEAN.replaceAll(",", ", "), "the spaces count"],
    [dated("15 Jan 2024", "3 Feb 2024", "5 Nov 2024"), '"15 Jan 2024" on line 2'],
    [Buffer.from(CLEAN, "latin1"), "is not UTF-8"],
    [Buffer.from(`\ufeff${CLEAN}`, "utf16le"), "is not UTF-8"],
    [`Bericht;;;\r\n${SEMICOLONS} \nSumme;;1289,75;\n`, "The header is on line 2"],
  ];
  for (const [at, [content, cause]] of variants.entries()) {
    write(`it's ${at}.csv`, content);
    const { message } = await failureOf(query(QUERY.replace("SOURCE", `'it''s ${at}.csv'`)));
    expect.soft(message).toContain(cause);
    const [call = "'no call'"] = callsIn(message);
    const pasted = await query(QUERY.replace("SOURCE", () => call)).catch(() => message);
    expect.soft(pasted, message).toMatchObject({ rows: clean.rows, warnings: [] });
  }
});

test("a word among numbers is a warning in a listing, and the call keeps the same word in a column of text", async () => {
  const { write, query, said } = await start();
  write("na.csv.gz", gzipSync('id,note,total\n1,"a\nb",2.5\n2,c,n/a\n'));
  const { rows, warnings } = await query("select total from 'na.csv.gz'");
  expect(rows).toEqual([["2.5"], ["n/a"]]);
  expect(warnings).toEqual([{ code: "FILE_MISREAD", message: expect.stringContaining('"total" has "n/a" on line 4') }]);
  write("namibia.csv", CLEAN.replace("30", "NA"));
  const [call] = callsIn(await said("from 'namibia.csv'"));
  expect((await query(`select count(region)::int, sum(total) from ${call}`)).rows).toEqual([[3, 1259.75]]);
  write("broken.csv", CLEAN.replace("30", "#DIV/0!"));
  expect(await said("from 'broken.csv'")).toContain("If it stands for a value, correct line 4.");
  expect(await said("from read_csv('broken.csv', all_varchar = true)")).toBe("");
});

test("a statement fails only if the misread changes its answer", async () => {
  const { write, query } = await start();
  write("na.csv", CLEAN.replace("30", "n/a"));
  write("case.csv", CLEAN.replace("Süd", "SÜD"));
  write("totals.csv", `${CLEAN}Total,,1289.75,\n`);
  write("empty.csv", `${CLEAN},,,\n`);
  write("title.csv", `Report,,,\n,,,\n${CLEAN}`);
  write("houses.csv", "street,house\nA,1\nB,12a\nC,3\n");
  write("days.csv", "id,sold\n1,01/02/2024\n");
  write("points.csv", "id,total\n1,1.234\n2,12\n");
  await query("create view v as from 'na.csv'; create macro most() as table select max(total) from 'na.csv'");
  const refused = [
    "select max(total) from 'na.csv'",
    "select id from 'na.csv' order by id, total, region",
    "select total from 'na.csv' order by 1",
    `select * from 'na.csv' n where n."TOTAL" > '5'`,
    "select max(total) from v",
    "select count(total) from v",
    "from most()",
    "summarize 'na.csv'",
    "create table t as from v",
    "copy (from 'na.csv') to 'na.parquet'",
    "select distinct region from 'case.csv'",
    "select count(*) from 'case.csv' where region = 'Süd'",
    "select sum(total) from 'totals.csv'",
    "select count(*) from 'empty.csv'",
    "from 'title.csv' limit 2",
    "from 'days.csv'",
    "select sold from 'days.csv'",
  ];
  const answered = [
    "from 'na.csv'",
    "select id, total from 'na.csv' where id > 1",
    "select sum(id), count(*) from v",
    "select max(try_cast(total as double)) from 'na.csv'",
    "select count(*) from 'na.csv' where total <> 'n/a'",
    "create table ids as select * exclude (total) from 'na.csv'",
    "create table labels as from 'case.csv'",
    "select lower(region), count(*) from 'case.csv' group by all",
    "create table houses as from 'houses.csv'",
    "from 'totals.csv'",
    "select sum(total) from 'totals.csv' where id <> 'Total'",
    "select sum(total) from 'empty.csv'",
    "describe 'title.csv'",
    "from 'title.csv' limit 0",
    "select count(*) from 'days.csv'",
    "select sum(total) from 'points.csv'",
  ];
  const outcomeOf = (sql) =>
    query(sql).then(
      ({ warnings }) => warnings.map(({ code }) => code).join(),
      ({ code, message }) => `${code}: ${message}`,
    );
  for (const sql of refused)
    expect.soft(await outcomeOf(sql), sql).toMatch(/^QUERY_FAILED: The answer would be wrong.*line/is);
  for (const sql of answered) expect.soft(await outcomeOf(sql), sql).toContain("FILE_MISREAD");
  expect(await outcomeOf("select max(total) from read_csv('na.csv', auto_detect = true)")).toBe("");
});

test("an ambiguous date or number gets a call for each meaning", async () => {
  const { write, query, said } = await start();
  const meanings = async (content) => {
    write("a.csv", content);
    const answers: unknown[] = [];
    for (const call of callsIn(await said("from 'a.csv'"))) {
      const { rows, warnings } = await query(`select v from ${call}`);
      expect(warnings).toEqual([]);
      answers.push(rows[0]?.[0]);
    }
    return answers;
  };
  expect(await meanings("id,v\n1,01/02/2024\n2,03/04/2024\n")).toEqual(["2024-02-01", "2024-01-02"]);
  expect(await meanings("id,v\n1,01/02/24\n")).toEqual(["2024-02-01", "2024-01-02", "2001-02-24"]);
  expect(await meanings("id;v\n1;1.234\n2;12\n")).toEqual([1.234, 1234]);
  expect(await meanings('id,v\n1,"1,234"\n2,12\n')).toEqual([1234, 1.234]);
  expect(await meanings("id,v\n1,01/02/2024\n2,13/04/2024\n")).toEqual([]);
});

test("a real fault is named, and no call is offered that would hide it", async () => {
  const { write, said } = await start();
  for (const [content, cause] of [
    [CLEAN.replace("\n", "\r\n").replace("9.25", "9,25"), "Line 3 has 5 fields, and line 1 has 4"],
    [CLEAN.replace("9.25", '"9,25"'), "do not all use the same decimal sign"],
    [CLEAN.replace("9.25", "$9").replace("30", "€30"), "different units: $ and €"],
    [HEADER, "has only a header"],
    ["", "is empty"],
  ]) {
    write("a.csv", content);
    const message = await said("select sum(total) from 'a.csv'");
    expect.soft(message).toContain(cause);
    expect.soft(callsIn(message)).toEqual([]);
  }
});

test("a value beyond DuckDB's sample and a last line of totals are found in a long file", async () => {
  const { write, query, said } = await start();
  const long = `name,total\n${"a,1\n".repeat(30_000)}`;
  for (const [end, cause] of [
    ["b,n/a\n", '"n/a" on line 30002'],
    ["Total,30000\n", "The last line is a row of totals"],
  ]) {
    write("a.csv", long + end);
    const message = await said("select sum(total) from 'a.csv'");
    expect(message).toContain(cause);
    expect((await query(`select sum(total)::int from ${callsIn(message)[0]}`)).rows).toEqual([[30_000]]);
  }
});

test("a fraction that DuckDB rounds beyond its sample gets an error and a call, and is never stored", async () => {
  const { write, query, said } = await start();
  const long = `id,total\n${"1,1\n".repeat(30_000)}`;
  write("long.csv", long);
  expect(await said("select sum(total) from 'long.csv'")).toBe("");
  write("long.csv", `${long}2,1.5\n`);
  write("first.csv", "id,total\n1,1\n");
  for (const [source, file, sum] of [
    ["long.csv", "long.csv", 30_001.5],
    ["*.csv", "long.csv", 30_002.5],
  ]) {
    const { message } = await failureOf(query(`select sum(total) from '${source}'`));
    expect(message).toContain(`${file}: Column "total" has 1.5`);
    expect(await query(`select sum(total) from ${callsIn(message)[0]}`)).toMatchObject({ rows: [[sum]], warnings: [] });
  }
  await failureOf(query("create table t as from 'long.csv'"));
  expect((await query("show tables")).rows).toEqual([]);
  expect((await query("from 'long.csv' limit 2")).rows).toHaveLength(2);
});

test("ordinary files give no warning, the common ones need no diagnosis, and a transaction survives one", async () => {
  const { cwd, write, query, said } = await start();
  for (const content of [
    CLEAN,
    CLEAN.replaceAll("\n", "\r\n"),
    CLEAN.replace(/[^,\n]+/g, '"$&"'),
    CLEAN.replace("9.25", ""),
  ]) {
    write("a.csv", content);
    expect(isRegular(endsOf(join(cwd, "a.csv"))), content).toBe(true);
  }
  for (const content of [
    "zip,phone\n01234,+4930123\n99999,n/a\n",
    "code,n\n101,1\nA12,2\nB7,3\n",
    ",a\n0,x\n1,y\n",
    "1,2\n3,4\n",
    "id,weight\n1,1.234\n2,0.125\n",
    'id,text\n1,"a\r\nb"\n2,12 Main St \n',
    "name\nAnn\n\nBob\n",
    HEADER,
  ]) {
    write("a.csv", content);
    expect.soft(await said("from 'a.csv'"), content).toBe("");
  }
  write("a.csv", SEMICOLONS);
  await query("begin");
  expect((await failureOf(query("create table t as from 'a.csv'"))).message).toContain("decimal_separator");
  await query("commit");
  const { position } = await failureOf(query("select 1,\n  sum(total) from 'a.csv'"));
  expect(position).toMatchObject({ line: 2, column: 3 });
});

test("the cause is also named while the database's file does not exist yet", async () => {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, "a.csv"), SEMICOLONS);
  const db = await database(`duckdb:${join(cwd, "new.duckdb")}`, { write: true });
  const { message } = await failureOf(db.query("select sum(total) from 'a.csv'", { cwd }));
  expect(callsIn(message)).toEqual(["read_csv('a.csv', decimal_separator = ',')"]);
});
