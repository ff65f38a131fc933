import { expect, test } from "vitest";
import { ENDLESS, openForTest, rowsOf, sqliteFolder } from "../support/sqlite.js";

const inMemory = () => openForTest("sqlite::memory:");

test("values come back whole", async () => {
  const db = await inMemory();
  const { columns, rows } = await db.query(`select 9007199254740991 a, -9223372036854775808 a, 0.1, 9e999, -9e999, -0.0,
    x'00ff', x'', 'é' || char(0) || '😀', null`);
  expect(rows).toEqual([
    [2 ** 53 - 1, "-9223372036854775808", 0.1, "Infinity", "-Infinity", "-0", "AP8=", "", "é\0😀", null],
  ]);
  expect(columns.slice(0, 2).map(({ name }) => name)).toEqual(["a", "a"]);
});

test("a text with a NUL is whole in any batch, and from a full-text table in UTF-16", async () => {
  const db = await inMemory();
  const many = await rowsOf(db, `${ENDLESS} select x, iif(x % 997, 'plain', char(0) || x) from c limit 30000`);
  expect(many.filter(([x, text]) => text !== (Number(x) % 997 ? "plain" : `\0${x}`))).toEqual([]);
  const wide = await sqliteFolder("pragma encoding = 'utf-16'; create virtual table f using fts5(a, b)").open({
    write: true,
  });
  await wide.query("insert into f values ('x', ?), (?, 'x')", { params: ["é\0a", "\0b"] });
  expect(await rowsOf(wide, "select b, a from f where f match 'x'")).toEqual([
    ["é\0a", "x"],
    ["x", "\0b"],
  ]);
});

test("parameters keep their types", async () => {
  const db = await inMemory();
  const cases: [unknown, string, unknown][] = [
    [2 ** 40, "integer", 2 ** 40],
    [2n ** 63n - 1n, "integer", "9223372036854775807"],
    [1.5, "real", 1.5],
    [1e-300, "real", 1e-300],
    [-Infinity, "real", "-Infinity"],
    [true, "integer", 1],
    [null, "null", null],
    ['a\0"é', "text", 'a\0"é'],
    [new Date(0), "text", "1970-01-01T00:00:00.000Z"],
    [new Uint8Array([0, 255]), "blob", "AP8="],
    [{ a: [1] }, "text", '{"a":[1]}'],
    [[1, "b", { c: 2 }], "text", '[1,"b",{"c":2}]'],
  ];
  for (const [param, ...row] of cases) expect(await rowsOf(db, "select typeof(?1), ?1", [param])).toEqual([row]);
  await expect(rowsOf(db, "select ?", [2n ** 63n])).rejects.toThrow(/does not fit/);
});

test("placeholders go by number or in order, and are counted", async () => {
  const db = await inMemory();
  expect(await rowsOf(db, "select $2, $1, $2", [1, 2])).toEqual([[2, 1, 2]]);
  expect(await rowsOf(db, "select ?2, ?, '?', ?1 -- ?", [1, 2, 3])).toEqual([[2, 3, "?", 1]]);
  expect(await rowsOf(db, "select :a, ?, @b, :a, ?1", [1, 2, 3])).toEqual([[1, 2, 3, 1, 1]]);
  await expect(rowsOf(db, "select ?, ?", [1])).rejects.toThrow("takes 2 parameters, and got 1");
  await expect(rowsOf(db, "select 1", [1])).rejects.toThrow("takes 0 parameters");
});

test("a column's type is as declared, and its kind is true of its values", async () => {
  const db = await inMemory();
  const { columns, rows } =
    await db.query(`create table k(i int, d date, b boolean, n numeric, w, e varchar(9), u date);
    insert into k values (x'01', '2024-01-02', 1, 1, 0.5, null, null), (1, null, 0, 1.5, 9007199254740993, null, null);
    select *, 1.0, null from k`);
  expect(columns.map(({ type, kind }) => `${type} ${kind}`)).toEqual([
    ...["INT other", "date text", "boolean integer", "numeric float", "ANY other", "varchar(9) text", "date other"],
    ...["REAL float", "NULL other"],
  ]);
  expect(rows[0]?.[0]).toBe("AQ==");
  const late = await db.query(`${ENDLESS} select iif(x < 50000, x, 'last') from c limit 50000`);
  expect(late.columns[0]?.kind).toBe("other");
});

test("a cap stops a read, but a write runs to its end", async () => {
  const db = await inMemory();
  expect(await db.query(`${ENDLESS} select x from c`, { maxRows: 2 })).toMatchObject({
    rows: [[1], [2]],
    truncated: true,
  });
  expect(await db.query(`${ENDLESS} select x from c`, { maxBytes: 1000 })).toMatchObject({ cutBy: "maxBytes" });
  expect(await db.query("create table t(a)")).not.toHaveProperty("affectedRows");
  const insert = `${ENDLESS} insert into t select x from c limit 500 returning a`;
  expect(await db.query(insert, { maxRows: 1 })).toMatchObject({ rowCount: 1, affectedRows: 500 });
  expect(await db.query("delete from t where a > 100")).toMatchObject({ affectedRows: 400 });
});

test("rows do not wait for a next one that is slow to come", async () => {
  const db = await inMemory();
  const onRows = (rows: unknown[]) => Promise.reject(new Error(JSON.stringify(rows[0])));
  const sql = `${ENDLESS} select char(0) || x from c where`;
  await expect(db.query(`${sql} x = 1`, { onRows })).rejects.toThrow(JSON.stringify(["\u00001"]));
  const { rows } = await db.query(`${sql} x in (1, 2, 1000000, 1000001) limit 4`);
  expect(rows.flat()).toEqual([1, 2, 1000000, 1000001].map((x) => `\0${x}`));
});
