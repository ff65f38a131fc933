import { mkdirSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { database } from "../../support/local.js";
import { scratchFolder } from "../../support/outside.js";
import { CLI, startProcess } from "../../support/owner.js";
import { newKit } from "../../tools/kit.js";
import { failureOf, schemaContract } from "./contract.js";

for (const engine of ["duckdb", "sqlite"]) schemaContract(engine, () => `${engine}::memory:`);

test("data files are listed, and described as a query reads them", async () => {
  const cwd = scratchFolder();
  for (const folder of ["data", ".git"]) mkdirSync(`${cwd}/${folder}`);
  for (const name of ["it's.csv", ".git/a.csv", "notes.txt"])
    writeFileSync(`${cwd}/${name}`, "Unit Price,day\n1.5,2024-01-02\n");
  for (const name of ["package.json", "data/log.json"]) writeFileSync(`${cwd}/${name}`, '[{"a": {"b": 1}}]');
  const db = await database("duckdb::memory:", { write: true });
  await db.query("copy (from range(5)) to 'data/sales.parquet'; begin", { cwd });
  const names = (await db.tables({ cwd, files: true })).tables.map(({ name }) => name);
  expect(names).toEqual(["'it''s.csv'", "'data/log.json'", "'data/sales.parquet'"]);
  expect((await db.describe(names[0], { cwd })).columns).toMatchObject([
    { name: '"Unit Price"', type: "DOUBLE" },
    { type: "DATE" },
  ]);
  expect((await db.describe("data/log.json", { cwd })).columns[0].type).toMatch(/^STRUCT/);
  expect(await db.describe("data/sales.parquet", { cwd })).toMatchObject({ kind: "file", rows: 5 });
  const missing = { code: "TABLE_NOT_FOUND", suggestions: [names[2]] };
  expect(await failureOf(db.describe("sales.csv", { cwd }))).toMatchObject(missing);
  await db.query("commit");
  for (const sql of ["from sales", "from 'sale.parquet'"])
    expect((await failureOf(db.query(sql, { cwd }))).suggestions).toEqual([names[2]]);
  const column = await failureOf(db.query("select rnage from 'data/sales.parquet'", { cwd }));
  expect(column.message).toContain("'data/sales.parquet' has the columns range.");
});

test("SQLite counts no large table, and a broken view spoils no search", async () => {
  const db = await database("sqlite::memory:");
  await db.query(`create table big as with recursive c(n) as (select 1 union all select n + 1 from c limit 100001) select n from c;
    create view broken as select n from gone; create view fine as select n as wanted from big;
    create table p (id integer primary key); create table c (p references P, a); create unique index i on c (lower(a), p) where p > 0`);
  expect((await db.describe("big")).rows).toBeNull();
  await db.query("analyze");
  expect((await db.describe("BIG")).rows).toBe(100001);
  expect((await db.tables({ search: "wanted" })).tables).toMatchObject([{ name: "fine" }]);
  expect(await db.describe("c")).toMatchObject({
    foreignKeys: [{ referencedColumns: ["id"] }],
    uniqueKeys: [],
    indexes: [{ columns: ["lower(a)", "p"], where: "p > 0" }],
  });
});

test("the tool fits a long list and a wide table into its answer, and says how to narrow them", async () => {
  const { call } = await newKit();
  const many = (count, make) => Array.from({ length: count }, (_, at) => make(at));
  const long = "x".repeat(150);
  await call("sql", { sql: `create table wide (${many(300, (at) => `c${at}_${long} int`)})` });
  await call("sql", {
    sql: `begin; ${many(60, (at) => `create table t${at}_${long.repeat(4)} (a int);`).join("")} commit`,
  });
  const list = await call("sql_schema", {});
  expect(list).toMatchObject({
    total: 61,
    truncated: true,
    text: expect.stringContaining("Narrow the list with search"),
  });
  const wide = await call("sql_schema", { table: "wide" });
  expect(wide).toMatchObject({ truncated: true, text: expect.stringContaining("Add search") });
  for (const { text } of [list, wide]) expect(text).not.toContain("cut to fit");
  expect((await call("sql_schema", { table: "wide", search: "c299" })).table.columns).toHaveLength(1);
  expect(await call("sql_schema", { table: "wdie" })).toMatchObject({
    isError: true,
    error: { suggestions: ["wide"] },
  });
});

test("hawser sql lists and describes, as text and as JSON", async () => {
  const cwd = scratchFolder();
  await (await database(`sqlite:${cwd}/a.db`, { write: true })).query(
    "create table t (a int not null); create table u (b)",
  );
  const run = (...args) => startProcess([process.execPath, CLI, "sql", "--db", "sqlite:a.db", ...args], { cwd }).ended;
  expect(JSON.parse((await run("--tables", "b", "--json")).stdout)).toMatchObject({
    tables: [{ name: "u" }],
    total: 1,
  });
  expect((await run("--describe", "t", "--format", "table")).stdout).toMatch(/^t \(~0 rows\)\n {2}a INT not null\n/);
  const unknown = await run("--describe", "main.tt1", "--json");
  expect([unknown.code, JSON.parse(unknown.stdout).error.code]).toEqual([1, "TABLE_NOT_FOUND"]);
});
