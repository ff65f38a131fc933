// The stand-in parses no SQL, so an SQLite database with the documented views answers the queries of the catalog.
import { expect, test } from "vitest";
import { connected } from "../../support/clickzetta-client.js";
import { textResult } from "../../support/clickzetta-results.js";
import { database } from "../../support/local.js";
import { failureOf } from "./contract.js";

test("the list, a description and a hint come from information_schema", async () => {
  const [{ server, db }, catalog] = await Promise.all([connected(), database("sqlite::memory:")]);
  await catalog.query(`attach ':memory:' as information_schema;
    create table information_schema.tables (table_catalog, table_schema, table_name, table_type, row_count, comment);
    create table information_schema.columns (table_catalog, table_schema, table_name, column_name, data_type, is_nullable, is_primary_key, comment);
    insert into tables values ('shop', 'public', 'orders', 'MANAGED_TABLE', 12, 'Sales'), ('shop', 'old', 'no_such_table', 'VIRTUAL_VIEW', 0, null);
    insert into columns values ('shop', 'public', 'orders', 'id', 'bigint', 'false', 'true', 'The number')`);
  server.intercept("submit", async ({ body }, serve) => {
    const [sql] = body.jobDesc.sqlJob.query;
    if (!sql.includes("information_schema")) return serve();
    const { columns, rows } = await catalog.query(sql.replace("current_schema()", "'public'"));
    const text = rows.map((row) => `${row.map((value) => value ?? "null")}\n`).join("");
    server.result = textResult(
      columns.map((_, at) => [`c${at}`, "STRING"]),
      [text],
    );
    // The stand-in fails every statement that has this name.
    body.jobDesc.sqlJob.query = ["select 1"];
    return serve();
  });
  expect((await db.tables()).tables).toEqual([
    { name: "`orders`", kind: "table", rows: 12, comment: "Sales" },
    { name: "`old`.`no_such_table`", kind: "view", rows: null },
  ]);
  expect((await db.tables({ search: "NUMBER" })).tables).toMatchObject([{ matchingColumns: ["`id`"] }]);
  expect(await db.describe("Orders")).toMatchObject({
    columns: [{ name: "`id`", type: "bigint", nullable: false, comment: "The number" }],
    primaryKey: ["`id`"],
    warnings: [{ code: "SCHEMA_INCOMPLETE" }],
  });
  const failure = await failureOf(db.query("select * from no_such_table"));
  expect(failure).toMatchObject({ serverCode: "CZLH-42000", suggestions: ["`old`.`no_such_table`"] });
});

test("a lookup that fails leaves the first error as it was", async () => {
  const { server, db } = await connected();
  const failure = await failureOf(db.query("select * from no_such_table"));
  expect(server.statements().at(-1)).toContain("information_schema");
  expect(failure).toMatchObject({
    jobId: [...server.jobs.keys()][0],
    message: expect.stringMatching(/no_such_table\.?$/),
  });
});
