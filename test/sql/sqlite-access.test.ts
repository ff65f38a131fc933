import { copyFileSync, readdirSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { open } from "../../src/entries/sql.js";
import { openForTest, rowsOf, sqliteFolder } from "../support/sqlite.js";

const SCHEMA = `create table t(a); insert into t values (1), (2); create index i on t(a);
  create virtual table words using fts5(body); insert into words values ('red fox');
  create virtual table old using fts4(body); insert into old values ('red hen'); insert into old values ('hen');
  create virtual table boxes using rtree(id, low, high); insert into boxes values (1, 0, 1)`;
const REFUSED = { code: "READ_ONLY", message: expect.stringContaining("To allow writes: --write, or write: true.") };
const READS = [
  "select 'drop table t'",
  "/* delete */ -- from t\n select * from t",
  "values (1)",
  "select * from words where words match 'fox'",
  "select * from old where old match 'hen'",
  "select id from boxes where low < 1",
  "select * from pragma_table_info('t')",
  "select * from json_each('[1]')",
  "select count(*) from dbstat",
  "pragma table_info(t)",
  "pragma journal_mode",
  "pragma integrity_check",
  "explain delete from t",
  "explain query plan select * from t",
];
const WRITES = [
  "with gone as (select 1) delete from t where a in gone",
  "insert into t values (3) returning a",
  "/* select */ update t set a = 0",
  "create table u(a)",
  "alter table t add b",
  "drop table t",
  "insert into words(words) values ('optimize')",
  "select optimize(old) from old limit 1",
  "select * from pragma_optimize(0x10002)",
  "analyze",
  "reindex",
  "vacuum",
  "vacuum into 'copy.db'",
  "vacuum main into (select 'copy.db')",
  "attach 'new.db' as n",
  "attach 'new' || '.db' as n",
  "attach 'file:new.db?mode=rwc' as n",
  "pragma journal_mode = wal",
  "pragma user_version = 3",
  "pragma query_only = 0",
  "PRAGMA Writable_Schema(1)",
  "explain pragma writable_schema = 1",
  "pragma temp_store_directory = '.'",
  "pragma optimize",
];
const outcome = (query: Promise<unknown>) => query.then(() => "ran").catch(({ code, message }) => ({ code, message }));

test("a read-only file answers reads, refuses writes, and stays as it was", async () => {
  const place = sqliteFolder(SCHEMA);
  const [before, db] = [place.disk(), await place.open()];
  for (const sql of READS) expect((await db.query(sql)).rowCount, sql).toBeGreaterThan(0);
  for (const sql of WRITES) expect(await outcome(db.query(sql, { cwd: place.folder })), sql).toEqual(REFUSED);
  expect(await rowsOf(db, "pragma writable_schema")).toEqual([[0]]);
  await db.close();
  expect(place.disk()).toEqual(before);
});

test("readOnly lets only reads through where writes are allowed", async () => {
  const place = sqliteFolder(SCHEMA);
  const [before, db] = [place.disk(), await place.open({ write: true })];
  const options = { readOnly: true, cwd: place.folder };
  for (const sql of READS) expect(await outcome(db.query(sql, options)), sql).toBe("ran");
  for (const sql of [...WRITES, "begin", "create temp table x(a)", "pragma foreign_keys = 0"]) {
    expect(await outcome(db.query(sql, options)), sql).toMatchObject({ code: "READ_ONLY" });
  }
  expect(place.disk()).toEqual(before);
});

test("a read-only connection has temporary objects, settings, transactions and attached databases", async () => {
  const place = sqliteFolder(SCHEMA);
  place.make("it's 100%.db", "create table o(a); insert into o values (7)");
  const [before, db] = [place.disk(), await place.open()];
  await db.query(
    `attach ':memory:' as m; attach database 'it''s 100%.db' as other; pragma cache_size = 99; begin;
    create temp table x as select id from boxes; alter table x add b; create index temp.xi on x(b);
    create temp view v as select * from x; create virtual table temp.f using fts5(a); drop table if exists temp.none;
    create temp trigger keep after delete on t begin select 1; end;
    create table m.y as select a from other.o; commit`,
    { cwd: place.folder },
  );
  expect(await rowsOf(db, "select id, a, cache_size from v, m.y, pragma_cache_size")).toEqual([[1, 7, 99]]);
  await db.query("create temp trigger spill after insert on x begin delete from t; end");
  for (const sql of ["insert into x values (1, 2)", "delete from other.o"]) {
    expect(await outcome(db.query(sql)), sql).toEqual(REFUSED);
  }
  await db.query("drop trigger keep; drop table x; detach other");
  expect(place.disk()).toEqual(before);
});

test("a database in memory takes tables, and writes no file unless asked", async () => {
  const { folder: cwd, disk } = sqliteFolder();
  const [before, db] = [disk(), await openForTest("sqlite::memory:")];
  await db.query("create table m(a); vacuum; attach 'main.db' as f; insert into m select a from f.t", { cwd });
  expect(await rowsOf(db, "select sum(a) from m")).toEqual([[3]]);
  const writes = ["delete from f.t", "vacuum f", "pragma f.user_version = 1", "pragma f.journal_mode = wal"];
  for (const sql of [...writes, "vacuum into 'c.db'", "attach 'n.db' as n", "pragma temp_store_directory = '.'"]) {
    expect(await outcome(db.query(sql, { cwd })), sql).toEqual(REFUSED);
  }
  expect(disk()).toEqual(before);
});

test("with write, all is allowed but extensions", async () => {
  const { folder: cwd, open, outsider } = sqliteFolder();
  const db = await open({ write: true });
  await db.query("vacuum into 'copy.db'; attach 'new.db' as n; create table n.u as select 5", { cwd });
  expect(outsider("copy.db").prepare("select count(*) from t").all()).toEqual([[2]]);
  expect(outsider("new.db").prepare("select * from u").all()).toEqual([[5]]);
  for (const sql of ["select load_extension('x')", "select HAWSER_WATCH(1)"]) {
    await expect(db.query(sql)).rejects.toThrow(/not authorized/);
  }
});

test("a text with a second statement is refused whole", async () => {
  const db = await sqliteFolder().open({ write: true });
  for (const text of ["delete from t; select 1", "pragma user_version = 1; select 1", "; delete from t;; select ';'"]) {
    await expect(db.query({ text, line: 1 })).rejects.toThrow(/more than one statement/);
  }
  await db.query({ text: "create trigger g after insert on t begin select ';'; select 2; end; -- a;b\n;", line: 1 });
  expect(await rowsOf(db, "select count(*), user_version from t, pragma_user_version")).toEqual([[2, 0]]);
});

test("check runs nothing, not even a PRAGMA", async () => {
  const place = sqliteFolder();
  const [before, db] = [place.disk(), await place.open({ write: true })];
  const checks = await db.check(`pragma foreign_keys = 0; delete from t where a = ?; select * from none;
    create table u(a); select * from u; selec u`);
  expect(checks.map(({ status }) => status)).toEqual(["ok", "ok", "failed", "ok", "unchecked", "failed"]);
  expect(await rowsOf(db, "pragma foreign_keys")).toEqual([[1]]);
  expect(place.disk()).toEqual(before);
});

test("a file that is no database fails at open", async () => {
  const { path } = sqliteFolder();
  writeFileSync(path, "a,b\n1,2\n".repeat(100));
  await expect(open(`sqlite:${path}`)).rejects.toMatchObject({ code: "CONNECTION_FAILED", path });
});

test("a reader of a WAL database leaves the file as it was, with an empty log and its index", async () => {
  const place = sqliteFolder("pragma journal_mode = wal; create table t(a); insert into t values (1)");
  const [before, db] = [place.disk(), await place.open()];
  expect(await rowsOf(db, "select * from t")).toEqual([[1]]);
  await db.close();
  expect(place.disk()).toMatchObject(before);
  expect(readdirSync(place.folder)).toEqual(["main.db", "main.db-shm", "main.db-wal"]);
});

test("a reader does not roll back a write that was cut short, and says how to", async () => {
  const { path, folder, outsider } = sqliteFolder();
  const writer = outsider();
  writer.exec("pragma cache_size = 1; begin; insert into t values (zeroblob(500000))");
  for (const end of ["", "-journal"]) copyFileSync(`${path}${end}`, `${folder}/cut.db${end}`);
  await expect(open(`sqlite:${folder}/cut.db`)).rejects.toThrow("To roll it back, open it once with --write");
  const db = await openForTest(`sqlite:${folder}/cut.db`, { write: true });
  expect(await rowsOf(db, "select count(*) from t")).toEqual([[2]]);
});
