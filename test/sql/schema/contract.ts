// What `tables`, `describe` and the hints in errors do on every engine.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { open } from "../../../src/entries/sql.js";

const ODD_NAMES = ["Mixed Case", "a.b", `q"u'o\`te`, "select", "Ünï", "x'); drop table people; --", "100%"];

export const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable("it succeeded"),
    (error) => error,
  );

/** `urlOf` gives a writable database in which the user may make the schema `billing`. */
export function schemaContract(engine, urlOf) {
  const mark = engine === "mysql" ? "`" : '"';
  const quoted = (name) => mark + name.replaceAll(mark, mark + mark) + mark;
  const hasComments = engine !== "sqlite";
  let db = null;

  describe(`the schema on ${engine}`, () => {
    beforeAll(async () => {
      db = await open(await urlOf(), { write: true });
      const mood = { mysql: "enum('sad', 'it''s ok')", sqlite: "text" }[engine] ?? "mood";
      const inline = (text) => (engine === "mysql" ? `comment '${text}'` : "");
      const statements = [
        engine === "sqlite" ? "attach ':memory:' as billing" : "create schema billing",
        mood === "mood" && "create type mood as enum ('sad', 'it''s ok')",
        `create table people (region int not null, num int not null, email varchar(50) unique ${inline("Où écrire")},
          feeling ${mood} default 'sad', primary key (num, region)) ${inline("Our clients")}`,
        `create table orders (id int primary key, buyer int, place int, amount int default 7, parent int,
          foreign key (buyer, place) references people (num, region), foreign key (parent) references orders (id))`,
        "create index by_amount on orders (amount, place)",
        "create view big_orders as select id from orders where amount > 5",
        "create table billing.payments (id int, amount int)",
        "insert into people (region, num) values (1, 1), (1, 2), (1, 3)",
        engine === "mysql" ? "analyze table people" : "analyze people",
        mood === "mood" && "comment on table people is 'Our clients'; comment on column people.email is 'Où écrire'",
        ...ODD_NAMES.map((name) => `create table ${quoted(name)} (${quoted(name)} int)`),
      ];
      await db.query(statements.filter(Boolean).join(";"));
    }, 60_000);
    afterAll(() => db?.close());
    const found = async (search) => (await db.tables({ search })).tables.map(({ name }) => name);
    // SQLite finds a name in every attached database.
    const payments = engine === "sqlite" ? "payments" : "billing.payments";

    test("the list has tables and views of every schema, with estimates, and says when it is cut", async () => {
      const { tables, total, truncated } = await db.tables();
      expect([total, truncated]).toEqual([tables.length, false]);
      expect(tables).toContainEqual({
        name: "people",
        kind: "table",
        rows: 3,
        ...(hasComments && { comment: "Our clients" }),
      });
      expect(tables).toContainEqual({ name: "big_orders", kind: "view", rows: null });
      const cut = await db.tables({ maxTables: 2 });
      expect(cut).toMatchObject({ tables: tables.slice(0, 2), total, truncated: true });
      expect(cut.schemas).toContainEqual({ name: "billing", tables: 1 });
    });

    test("a search is plain text in names, columns and comments", async () => {
      expect(await found("ORDERS")).toEqual(["orders", "big_orders"]);
      expect((await db.tables({ search: "mount" })).tables).toMatchObject([
        { matchingColumns: ["amount"] },
        { matchingColumns: ["amount"] },
      ]);
      expect([await found("%"), await found("p_ople"), await found("*"), await found("\\")]).toEqual([
        [quoted("100%")],
        [],
        [],
        [],
      ]);
      expect([await found("billing."), await found("üNÏ")]).toEqual([[payments], [quoted("Ünï")]]);
      if (hasComments) expect([await found("CLIENTS"), await found("ÉCRIRE")]).toEqual([["people"], ["people"]]);
    });

    test("a table has its columns, its keys in both directions and its indexes", async () => {
      const key = {
        table: "orders",
        columns: ["buyer", "place"],
        referencedTable: "people",
        referencedColumns: ["num", "region"],
      };
      const people = await db.describe("people");
      expect(people).toMatchObject({
        name: "people",
        rows: 3,
        columns: [
          { name: "region", type: expect.stringMatching(/^int/i), nullable: false },
          { name: "num" },
          { name: "email", nullable: true, ...(hasComments && { comment: "Où écrire" }) },
          { default: expect.stringContaining("'sad'"), ...(hasComments && { values: ["sad", "it's ok"] }) },
        ],
        primaryKey: ["num", "region"],
        uniqueKeys: [["email"]],
        foreignKeys: [],
        referencedBy: [key],
        warnings: [],
      });
      expect(people.columns[2]).not.toHaveProperty("default");
      const orders = await db.describe("orders");
      const own = { table: "orders", columns: ["parent"], referencedTable: "orders", referencedColumns: ["id"] };
      expect([new Set(orders.foreignKeys), orders.referencedBy]).toEqual([new Set([key, own]), [own]]);
      expect(orders.columns[3]).toMatchObject({ name: "amount", default: "7" });
      expect(orders.indexes).toContainEqual({ name: "by_amount", columns: ["amount", "place"], unique: false });
      const view = { kind: "view", columns: [{ name: "id" }], definition: expect.stringContaining("amount") };
      expect(await db.describe("big_orders")).toMatchObject(view);
    });

    test("odd names work with and without quotes, and can be pasted", async () => {
      for (const typed of ODD_NAMES) {
        const { name, columns } = await db.describe(typed);
        expect([name, (await db.describe(name)).name]).toEqual([quoted(typed), name]);
        expect((await db.query(`select ${columns[0].name} from ${name}`)).columns[0].name).toBe(typed);
      }
      expect((await db.describe(`${quoted("billing")} . payments`)).name).toBe(payments);
    });

    test("an unknown name gets the nearest real ones, after the engine's own text", async () => {
      const typo = await failureOf(db.query("with c as (select 1) select * from c, orders o join poeple p on true"));
      expect(typo).toMatchObject({ code: "QUERY_FAILED", serverCode: expect.any(String), suggestions: ["people"] });
      expect(typo.message).toMatch(/^.*poeple.*\nDid you mean people\?$/s);
      expect((await failureOf(db.query("select * from billing.orders"))).suggestions).toEqual(["orders"]);
      expect((await failureOf(db.query("select * from mixed_case"))).suggestions).toEqual([quoted("Mixed Case")]);
      if (engine !== "sqlite")
        expect((await failureOf(db.query("select * from payments"))).suggestions).toEqual([payments]);
      expect(await failureOf(db.describe("paymnets"))).toMatchObject({
        code: "TABLE_NOT_FOUND",
        suggestions: [payments],
      });
      const column = await failureOf(db.query("select 1 from people; select o.amont from orders o, billing.payments"));
      expect(column.suggestions).toEqual(["amount"]);
      expect(column.message.split("\n").slice(-2)).toEqual([
        "orders has the columns id, buyer, place, amount, parent.",
        `${payments} has the columns id, amount.`,
      ]);
      expect((await failureOf(db.query("insert into people (emial) values (1)"))).suggestions).toEqual(["email"]);
      expect((await db.check("select * from poeple"))[0].message).toMatch(/Did you mean people\?$/);
      for (const command of ["\\dt", "\\d people", ".tables"])
        expect((await failureOf(db.query(command))).message).toContain("hawser sql --tables");
    });

    test("the session's own tables are seen, and its transaction is left as it was", async () => {
      await db.query("create temporary table notes (words int); begin; insert into billing.payments values (1, 1)");
      expect((await db.describe("notes")).columns).toMatchObject([{ name: "words" }]);
      expect((await failureOf(db.describe("nothing_like_it"))).transaction ?? "open").toBe("open");
      await db.query("commit; begin; insert into billing.payments values (2, 2)");
      const failure = await failureOf(db.query("select emial from people"));
      const isAborted = engine === "postgres" || engine === "duckdb";
      expect(failure).toMatchObject({ suggestions: ["email"], transaction: isAborted ? "failed" : "open" });
      const { columns, warnings } = await db.describe("people");
      expect([columns.length, warnings.length]).toEqual([4, Number(isAborted)]);
      const ending = await db.query("commit").catch((error) => error);
      expect(ending.code).toBe(isAborted ? "TRANSACTION_ROLLED_BACK" : undefined);
      expect((await db.query("select id from billing.payments")).rowCount).toBe(isAborted ? 1 : 2);
      expect((await db.query("select * from notes")).warnings).toEqual([]);
    });

    test.runIf(engine === "mysql")(
      "among many tables, the keys that point to one are still found",
      async ({ skip }) => {
        skip(!(await db.query("select version()")).rows[0][0].includes("MariaDB"));
        await db.query(Array.from({ length: 200 }, (_, at) => `create view billing.v${at} as select 1`).join(";"));
        expect(await db.describe("people")).toMatchObject({ referencedBy: [{ table: "orders" }], warnings: [] });
      },
    );

    test.runIf(engine === "mysql")("with autocommit off, no transaction is left open", async () => {
      await db.query("set autocommit = 0, sql_select_limit = 1");
      expect((await db.describe("people")).columns).toHaveLength(4);
      expect((await db.describe("people")).primaryKey).toHaveLength(2);
      expect((await db.query("do 0")).transaction).toBeUndefined();
    });

    test.runIf(engine === "postgres")(
      "a lookup that is blocked ends, and harms neither error nor transaction",
      async () => {
        await using other = await open(await urlOf(), { write: true });
        await other.query("begin; lock table orders");
        await db.query("begin; create table fresh (a int)");
        // The server locks a view's tables to print its definition.
        const blocked = await failureOf(db.describe("big_orders", { timeoutMs: 300 }));
        expect(blocked).toMatchObject({ code: "QUERY_TIMEOUT", transaction: "open" });
        expect((await db.describe("fresh")).name).toBe("fresh");
        await other.query("rollback");
        await db.query("commit; select * from fresh");
      },
    );

    test.runIf(engine === "postgres")("partitions, identities, expressions and partial indexes", async () => {
      await db.query(`create table events (id int generated always as identity, kinds mood[], twice int generated always as (id * 2) stored,
          who int references orders) partition by range (id);
        create table events_1 partition of events default; insert into events (kinds) values (null), (null); analyze events_1;
        create index recent on events ((id + 1)) where id > 5`);
      expect((await db.tables()).tables.filter(({ name }) => name.startsWith("events"))).toEqual([
        { name: "events", kind: "table", rows: 2 },
      ]);
      expect(await db.describe("EVENTS")).toMatchObject({
        columns: [{ generated: "always as identity" }, { values: ["sad", "it's ok"] }, { generated: "(id * 2)" }, {}],
        indexes: [{ name: "recent", columns: ["(id + 1)"], where: "id > 5" }],
      });
      expect((await db.describe("orders")).referencedBy.map(({ table }) => table)).toEqual(["events", "orders"]);
    });
  });
}
