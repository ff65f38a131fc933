// No SQL that fits in a request may hold up the server of the tools.
import { expect, onTestFinished, test, vi } from "vitest";
import { open } from "../../src/entries/sql.js";
import { DIALECTS } from "../../src/sql/lex.js";
import { openTarget } from "../../src/sql/open.js";
import { Script } from "../../src/sql/script.js";
import { findTarget } from "../../src/sql/target.js";
import { Connections } from "../../src/tools/sql/connections.js";
import { failureOf, scratchFolder } from "../support/outside.js";
import { newKit } from "../tools/kit.js";

const sqliteKit = (options = {}) =>
  newKit({ databases: { app: { url: `sqlite:${scratchFolder()}/app.db`, write: true } }, ...options });

test("a statement with too many tokens is refused before any runs, and a long string is one token", async () => {
  const { call } = await sqliteKit();
  const refusal = async (sql, name = "sql", input = {}) => (await call(name, { sql, ...input })).error?.message;
  // The last two tokens are the 1 and the semicolon.
  const withTokens = (count) => `select ${"/**/ ".repeat(count - 3)}1;`;
  expect(await refusal(withTokens(100_000))).toBeUndefined();
  const tooLong = [
    withTokens(100_001),
    `insert into t values ${"(1),".repeat(30_000)}(1);`,
    `select ${"(".repeat(200_000)}`,
    ";".repeat(200_000),
  ];
  for (const sql of tooLong)
    expect(await refusal(`create table t (a); ${sql}`)).toMatch(/^A statement has more than 100000 tokens/);
  expect((await call("sql", { sql: "select name from sqlite_schema" })).rows).toEqual([]);
  expect((await call("sql", { sql: `select length('${"a,''".repeat(100_000)}') as n` })).rows).toEqual([[300_000]]);
  expect(await refusal(`select ${"/*".repeat(200_000)}`, "sql", { db: "scratch" })).toMatch(/^A statement has more/);

  const script = "select 1;".repeat(40_000);
  expect(await refusal(script, "sql_export", { path: "a.csv" })).toMatch(/^The SQL has more than 100000/);
  expect(await refusal(script, "sql_materialize", { table: "t" })).toMatch(/^The SQL has more than 100000/);
  expect(await refusal(script, "sql", { params: [1] })).toMatch(/^The SQL has more than 100000/);
  expect(await refusal(`${script}\r`)).toMatch(/lone CR/);
});

test("a long script is checked in steps, is not overtaken, and can be cancelled meanwhile", async () => {
  const { call } = await sqliteKit();
  const sql = `begin; create table t (a); ${"insert into t values (1),(2),(3);".repeat(10_000)} commit`;
  const [, counted] = await Promise.all([call("sql", { sql }), call("sql", { sql: "select count(*) from t" })]);
  expect(counted.rows).toEqual([[30_000]]);

  const stop = new AbortController();
  const dropping = call("sql", { sql: `drop table t; ${"select 1;".repeat(300_000)}` }, { signal: stop.signal });
  for (let turn = 0; turn < 20; turn++) await new Promise(setImmediate);
  stop.abort();
  expect((await dropping).error).toEqual({ code: "ABORTED", message: "The call was cancelled." });
  expect((await call("sql", { sql: "select count(*) from t" })).rows).toEqual([[30_000]]);
});

test("a short statement that is cancelled behind the check of a long script never starts", async () => {
  const { call } = await sqliteKit();
  await call("sql", { sql: "create table t (a)" });
  const [stopLong, stopShort] = [new AbortController(), new AbortController()];
  const long = call("sql", { sql: "select 1;".repeat(300_000) }, { signal: stopLong.signal });
  const short = call("sql", { sql: "drop table t" }, { signal: stopShort.signal });
  for (let turn = 0; turn < 20; turn++) await new Promise(setImmediate);
  stopShort.abort();
  stopLong.abort();
  const cancelled = { code: "ABORTED", message: "The call was cancelled." };
  expect([(await long).error, (await short).error]).toEqual([cancelled, cancelled]);
  expect((await call("sql", { sql: "select count(*) from t" })).rows).toEqual([[0]]);
});

test("the guard of the SQL tools alone reads a long script to its end", async () => {
  const { call } = await newKit({ tools: ["sql"] });
  const { text } = await call("sql", { sql: `${"select (1);".repeat(10_000)} copy (select 1) to ('a' || '.csv')` });
  expect(text).toContain("COPY TO takes only a plain path");
});

test("SQL of over 1 MiB gets no hint, and the count of statements stops at 1,000", async () => {
  await using db = await open("sqlite::memory:", { write: true });
  await db.query("create table orders (a)");
  const suggestionsAt = async (length) =>
    (await failureOf(db.query("select * from order_s".padEnd(length)))).suggestions;
  expect([await suggestionsAt(2 ** 20), await suggestionsAt(2 ** 20 + 1)]).toEqual([["orders"], undefined]);

  const countIn = async (count) => (await failureOf(db.query("select ?;".repeat(count), { params: [1] }))).message;
  expect(await countIn(999)).toContain("the SQL has 999.");
  expect(await countIn(1500)).toContain("the SQL has at least 1000.");
  const after = vi.fn((_, before) => before);
  expect(() => new Script("select 1;".repeat(5000), { ...DIALECTS.sqlite, after }).requireOne("params")).toThrow();
  expect(after).toHaveBeenCalledTimes(999);
});

test("a script of over 256 KiB or 1,000 statements takes no spare connection, and neither does a later read", async () => {
  // A database logs in at its first query, and a query with an aborted signal never does.
  const target = await findTarget("postgres://app@127.0.0.1:1/shop");
  const openOne = () => openTarget(target, {});
  const connections = new Connections(
    { name: "app", write: false, timeoutMs: undefined, open: openOne },
    await openOne(),
  );
  onTestFinished(() => connections.close());
  const occupy = (sql) => failureOf(connections.query(sql, { signal: AbortSignal.abort() }));
  const long = (length) => "select 1".padEnd(length);
  const first = occupy("select 1");
  const scripts = [long(2 ** 18), long(2 ** 18 + 1), "select 1;".repeat(1000), "select 1;".repeat(1001)];
  expect(scripts.map((sql) => connections.connectionFor(sql, {}))).toEqual(["spare", "main", "spare", "main"]);
  const second = occupy(long(2 ** 18 + 1));
  expect(connections.connectionFor("select 1", {})).toBe("main");
  expect([(await first).code, (await second).code]).toEqual(["ABORTED", "ABORTED"]);
});
