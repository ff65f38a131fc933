// Transactions, notices and quoting on the servers, checked against what each server holds afterwards.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { configure } from "../../src/entries/index.js";
import { materialize, open } from "../../src/entries/sql.js";
import { MARIADB, startMariadb } from "../support/mariadb.js";
import { MYSQL, startMysql } from "../support/mysql.js";
import { POSTGRES, startPostgres } from "../support/postgres.js";
import { startProxy } from "../support/proxy.js";
import { shareSupervisor } from "../support/shared-supervisor.js";
import { schemaContract } from "./schema/contract.js";

const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable("it succeeded"),
    (error) => error,
  );
const codes = ({ warnings = [] }) => warnings.map(({ code, serverCode }) => serverCode ?? code);
let tables = 0;
shareSupervisor();

/** Starts a server for the tests of one `describe`. */
function serverFor(start) {
  const at = {
    server: null,
    async connect(options = { write: true }, url = at.server.url) {
      const db = await open(url, options);
      onTestFinished(() => db.close());
      return db;
    },
    async table(columns = "a int primary key", more = "") {
      const name = `t${++tables}`;
      await at.server.sql(`create table ${name} (${columns}) ${more}`);
      await at.server.sql(`grant all on ${name} to app`);
      return { name, values: async () => (await at.server.sql(`select a from ${name} order by a`)).flat() };
    },
  };
  beforeAll(async () => {
    at.server = await start();
  }, 120_000);
  afterAll(() => at.server?.stop());
  return at;
}

function onEveryServer(at, { ownId, kill }) {
  test("each result says whether a transaction is open", async () => {
    const [db, { name, values }] = [await at.connect(), await at.table()];
    const states = [];
    for (const sql of [
      "select 1",
      "begin",
      `insert into ${name} values (1)`,
      "savepoint s",
      "rollback to s",
      "commit",
    ]) {
      states.push((await db.query(sql)).transaction);
    }
    expect([states, await values()]).toEqual([[undefined, "open", "open", "open", "open", undefined], [1]]);
  });

  test("closing with a transaction open warns of the rollback", async () => {
    const warnings = [];
    const before = configure({ onWarning: (warning) => warnings.push(warning) });
    onTestFinished(() => void configure(before));
    const [db, done, { name, values }] = [await at.connect(), await at.connect(), await at.table()];
    await done.query(`begin; insert into ${name} values (1); commit`);
    await db.query(`begin; insert into ${name} values (2)`);
    await Promise.all([db.close(), done.close()]);
    expect([codes({ warnings }), await values()]).toEqual([["TRANSACTION_ROLLED_BACK"], [1]]);
  });

  test("after a lost connection, COMMIT never succeeds", async () => {
    const [db, { name, values }] = [await at.connect(), await at.table()];
    const [[id]] = (await db.query(`begin; insert into ${name} values (1); ${ownId}`)).rows;
    await at.server.sql(kill(id));
    const lost = [await failureOf(db.query("select 1"))];
    // The first call may be the one that notices the loss.
    if (lost[0].code !== "STATE_LOST") lost.push(await failureOf(db.query("select 1")));
    for (const { transaction } of lost) expect(transaction).toBe("rolled-back");
    expect(await failureOf(db.query("commit"))).toMatchObject({ code: "TRANSACTION_ROLLED_BACK" });
    await db.query(`begin; insert into ${name} values (2); commit`);
    expect(await values()).toEqual([2]);
  });

  test("a connection that is lost during COMMIT leaves the outcome unknown", async () => {
    const proxy = await startProxy(at.server.port);
    const url = at.server.url.replace(`:${at.server.port}/`, `:${proxy.port}/`);
    const db = await at.connect({ write: true }, `${url}?${url.startsWith("mysql") ? "ssl-mode=disabled" : ""}`);
    await db.query("begin");
    proxy.holdText = "commit";
    const committing = failureOf(db.query("commit"));
    await expect.poll(() => proxy.held.length).toBeGreaterThan(0);
    proxy.holdText = undefined;
    proxy.cut();
    expect(await committing).toMatchObject({ code: "CONNECTION_LOST", transaction: "unknown" });
    expect(await failureOf(db.query("commit"))).toMatchObject({
      code: "STATE_LOST",
      transaction: "unknown",
      stateLost: ["an open transaction"],
    });
  });

  test("a statement warns if it ran on a second connection, or in a transaction of its own", async () => {
    const [db, reader, { name }] = [await at.connect(), await at.connect({}), await at.table()];
    expect(codes(await reader.query("begin"))).toEqual(["SETTING_WITHOUT_EFFECT"]);
    const count = () => db.query(`select count(*) from ${name}`, { readOnly: true });
    expect(codes(await count())).toEqual([]);
    await db.query(`begin; insert into ${name} values (1)`);
    const unseen = await count();
    expect([unseen.rows, unseen.transaction, codes(unseen)]).toEqual([[[0]], "open", ["SETTING_WITHOUT_EFFECT"]]);
    await db.query("rollback");
  });

  test("a position counts characters in the whole text, also for a check and a copy", async () => {
    const db = await at.connect({});
    const position = { character: 30, line: 2, column: 19 };
    const faulty = "\r\n/* é */ select 1, from, 2";
    expect((await failureOf(db.query(`select 1;${faulty}`))).position).toEqual(position);
    expect((await failureOf(db.query("select '😀', from, 2"))).position).toMatchObject({ column: 13 });
    expect((await db.check(`select 1;${faulty}`))[1].position).toEqual(position);
    const into = await at.connect({}, "duckdb::memory:");
    const copying = materialize({ from: db, sql: `-- a note${faulty}`, into, table: "t" });
    expect((await failureOf(copying)).position).toEqual(position);
  });

  test("a text with no statement does nothing", async () => {
    const db = await at.connect();
    for (const sql of ["", "\ufeff\r\n", "-- nothing", "/* a; b */ ; ;"]) {
      expect(await db.query(sql)).toMatchObject({ columns: [], rows: [], statementCount: 0, warnings: [] });
    }
    expect((await failureOf(db.query("-- nothing", { params: [1] }))).code).toBe("INVALID_OPTION");
  });
}

describe.skipIf(!POSTGRES)("PostgreSQL", () => {
  const at = serverFor(() => startPostgres(["max_prepared_transactions=2"]));
  onEveryServer(at, { ownId: "select pg_backend_pid()", kill: (id) => `select pg_terminate_backend(${id}, 5000)` });
  schemaContract("postgres", () => at.server.url);

  test.for(["commit", "END", "/* keep */ commit work", "prepare transaction 'x'", "commit and chain"])(
    "%s fails in a transaction that has failed",
    async (commit) => {
      const [db, { name, values }] = [await at.connect(), await at.table()];
      expect((await failureOf(db.query(`begin; insert into ${name} values (1); select nope`))).transaction).toBe(
        "failed",
      );
      const { code, transaction } = await failureOf(db.query(commit));
      const after = commit.endsWith("chain") ? "open" : "rolled-back";
      expect([code, transaction, await values()]).toEqual(["TRANSACTION_ROLLED_BACK", after, []]);
      await db.query("rollback");
    },
  );

  test("a savepoint rescues a transaction from an abort, and a deferred constraint rolls one back", async () => {
    const [db, { name, values }] = [await at.connect(), await at.table("a int unique deferrable initially deferred")];
    await db.query(`begin; insert into ${name} values (1); savepoint s`);
    const [slow, abort] = [at.server.slow(), new AbortController()];
    const aborted = failureOf(db.query(slow.sql, { signal: abort.signal }));
    await slow.started();
    abort.abort();
    expect(await aborted).toMatchObject({ code: "ABORTED", transaction: "failed" });
    await db.query("rollback to s; commit");
    const refused = await failureOf(db.query(`begin; insert into ${name} values (2), (2); commit`));
    expect([refused.serverCode, refused.transaction, await values()]).toEqual(["23505", "rolled-back", [1]]);
  });

  test.for([false, true])("notices come in order, also before an error (write: %s)", async (write) => {
    const db = await at.connect({ write });
    const raise = (what) => `do $$ begin raise ${what}; end $$;`;
    expect(
      (await db.query(`${raise("notice 'a'")} ${raise("warning 'b' using hint = 'c'")} select 1`)).warnings,
    ).toMatchObject([
      { code: "SERVER_NOTICE", severity: "NOTICE", message: "a", context: expect.stringMatching(/line 1 at RAISE$/) },
      { code: "SERVER_WARNING", severity: "WARNING", message: "b\nHint: c" },
    ]);
    expect(await failureOf(db.query(raise("info 'first'; perform 1/0")))).toMatchObject({
      context: expect.stringMatching(/line 1 at PERFORM$/),
      warnings: [{ message: "first" }],
    });
    expect((await db.query("select 1")).warnings).toEqual([]);
  });

  test("a flood of notices is counted, and hides no warning", async () => {
    const flood = "for i in 1..500 loop raise notice '%', repeat('x', 20000); end loop";
    const { warnings } = await (await at.connect()).query(`do $$ begin ${flood}; raise warning 'last'; end $$`);
    expect([warnings.length, warnings[0].message.length]).toEqual([102, 8193]);
    expect(warnings.slice(-2)).toMatchObject([{ message: "last" }, { message: expect.stringMatching(/^400 more/) }]);
  });

  test("a copy passes the source's notices on, once", async () => {
    await at.server.sql(
      "create function noisy() returns int language plpgsql as 'begin raise warning ''odd''; return 1; end'",
    );
    const into = await at.connect({}, "duckdb::memory:");
    const { warnings } = await materialize({ from: at.server.url, sql: "select noisy()", into, table: "t" });
    expect(warnings).toMatchObject([{ code: "SERVER_WARNING", message: "odd" }]);
  });

  test.for([
    "analyze",
    "notify jobs",
    "select pg_notify('jobs', '')",
    "select txid_current(), lo_create(0)",
    "select lo_create(0)",
  ])("a read-only connection does not take the undone `%s` for a success", async (sql) => {
    await at.server.sql("create table if not exists sampled as select 1 as a; alter table sampled owner to app");
    expect((await failureOf((await at.connect({})).query(sql))).code).toBe("READ_ONLY");
  });

  test("a read-only statement that only may have written succeeds, with a warning", async () => {
    await at.server.sql("create view health as select txid_current() > 0 as ok; grant select on health to app");
    const db = await at.connect({});
    const warnings = [{ code: "TRANSACTION_ROLLED_BACK" }];
    expect(await db.query("select ok from health")).toMatchObject({ rows: [[true]], warnings });
    for (const body of ["notify jobs", "if false then perform pg_notify('jobs', ''); end if"]) {
      expect(await db.query(`do $$ begin ${body}; end $$`)).toMatchObject({ warnings });
    }
    for (const sql of ["select txid_current()", "select pg_notify('jobs', '') where false", "select 'pg_notify()'"]) {
      expect(codes(await db.query(sql))).toEqual([]);
    }
  });

  const ESCAPED = String.raw`select 'it\'s'; select 'a\';b'`;
  test.for([
    [`set standard_conforming_strings = off; ${ESCAPED}`, "a';b"],
    [`select set_config('standard_' || 'conforming_strings', 'off', false); ${ESCAPED}`, "a';b"],
    [`begin; set local standard_conforming_strings = off; ${ESCAPED}; commit; select '\\'; select ';'`, ";"],
    ["begin; set standard_conforming_strings = off; rollback; select '\\'; select ';'", ";"],
  ])("a script is split as the session reads it: %s", async ([sql, last]) => {
    expect((await (await at.connect()).query(sql)).rows).toEqual([[last]]);
  });

  test("quoting that is set at the login holds for the first query, and for a copy", async () => {
    const url = `${at.server.url}?options=${encodeURIComponent("-c standard_conforming_strings=off")}`;
    expect((await (await at.connect({}, url)).query(ESCAPED)).rows).toEqual([["a';b"]]);
    const into = await at.connect({}, "duckdb::memory:");
    await materialize({ from: url, sql: String.raw`select 'a\';b' as a`, into, table: "t" });
    expect((await into.query("from t")).rows).toEqual([["a';b"]]);
  });
});

for (const [title, program, start] of [
  ["MariaDB", MARIADB, startMariadb],
  ["MySQL", MYSQL, startMysql],
]) {
  describe.skipIf(!program)(title, () => {
    const at = serverFor(start);
    onEveryServer(at, { ownId: "select connection_id()", kill: (id) => `kill connection ${id}` });
    schemaContract("mysql", () => at.server.sql("grant all on billing.* to app").then(() => at.server.url));

    test.for(["commit", "rollback"])("a deadlock rolls back, and a later %s does not hide that", async (end) => {
      const [victim, winner, { name, values }] = [await at.connect(), await at.connect(), await at.table()];
      // The server rolls back the transaction that has changed fewer rows.
      await winner.query(`begin; insert into ${name} values (1), (3), (4), (5)`);
      await victim.query(`begin; insert into ${name} values (2)`);
      const blocked = winner.query(`insert into ${name} values (2); rollback`);
      const { serverCode, transaction } = await failureOf(victim.query(`insert into ${name} values (1)`));
      expect([serverCode, transaction]).toEqual(["1213", "rolled-back"]);
      await blocked;
      expect((await victim.query(`insert into ${name} values (9)`)).transaction).toBeUndefined();
      const said = end === "commit" ? await failureOf(victim.query(end)) : (await victim.query(end)).warnings[0];
      expect([said.message, await values()]).toEqual([expect.stringContaining("1 statement ran outside"), [9]]);
    });

    test("an ordinary error leaves the transaction open", async () => {
      const [db, { name, values }] = [await at.connect(), await at.table()];
      const insert = `insert into ${name} values (1)`;
      expect((await failureOf(db.query(`set autocommit = 0; ${insert}; ${insert}`))).transaction).toBe("open");
      expect([codes(await db.query("commit")), await values()]).toEqual([[], [1]]);
    });

    test.for([
      "create table made (a int)",
      "create table TABLE_NAME (a int)",
      "/*!40000 alter table TABLE_NAME enable keys */",
      "start transaction",
      "set autocommit = 1",
      "lock tables TABLE_NAME read",
    ])("the implicit commit of `%s` is reported", async (sql) => {
      const [db, { name, values }] = [await at.connect(), await at.table()];
      await db.query(`set autocommit = 0; insert into ${name} values (1)`);
      const outcome = await db.query(sql.replace("TABLE_NAME", name)).catch((error) => error);
      await db.query("rollback; unlock tables");
      expect([codes(outcome), await values()]).toEqual([expect.arrayContaining(["TRANSACTION_ENDED"]), [1]]);
    });

    test("warnings come with their statement, and only once", async () => {
      const [db, { name }] = [await at.connect(), await at.table("a char(2)", "engine = MyISAM")];
      const both = await db.query(`insert ignore into ${name} values ('abcdef'); select a, 1/0 from ${name}`);
      expect([both.rows, codes(both)]).toEqual([[["ab", null]], ["1265", "1365"]]);
      expect(await db.query("show warnings")).toMatchObject({
        rows: [["Warning", 1365, "Division by 0"]],
        warnings: [],
      });
      expect(codes(await db.query("select 1"))).toEqual([]);
      expect((await db.query("drop table if exists absent")).warnings).toMatchObject([{ code: "SERVER_NOTICE" }]);
      const mixed = await at.table();
      const undone = `begin; insert into ${mixed.name} values (1); insert into ${name} values ('x'); rollback`;
      expect(codes(await db.query(undone))).toContain("1196");
      expect(codes(await (await at.connect({})).query("select 1/0"))).toEqual(["1365"]);
    });

    test("warnings past the bound are counted", async () => {
      const [db, { name }] = [await at.connect(), await at.table()];
      const { warnings } = await db.query(`insert ignore into ${name} values ${Array(2001).fill("(1)")}`);
      expect(warnings.length - 1 + Number.parseInt(warnings.at(-1).message, 10)).toBe(2000);
    });

    test("ROW_COUNT() and FOUND_ROWS() describe the user's last statement, also after a warning", async () => {
      const [db, { name, values }] = [await at.connect(), await at.table()];
      const after = async (rows, sql) => db.query(`insert ignore into ${name} values ${rows}; ${sql}`);
      expect(await after("(10), (10), (11)", "/* now */ select ROW_COUNT( ), 'row_count()' as a")).toMatchObject({
        columns: [{ name: "ROW_COUNT( )" }, { name: "a" }],
        rows: [[2, "row_count()"]],
      });
      expect((await after("(10)", "with c as (select row_count() as n) select n from c")).rows).toEqual([[0]]);
      await after("(10), (12)", `insert into ${name} values (row_count())`);
      expect(await values()).toEqual([1, 10, 11, 12]);
      await failureOf(after("(13)", "select nope"));
      expect((await db.query("select row_count()")).rows).not.toEqual([[1]]);
      await after("(10)", `create procedure count_${name}() begin delete from ${name}; select row_count(); end`);
      expect((await db.query(`call count_${name}()`)).rows).toEqual([[5]]);
      const found = `select sql_calc_found_rows a, 'execute' from ${name} limit 1; select found_rows()`;
      expect((await after("(1), (2)", found)).rows).toEqual([[2]]);
    });

    test.for([
      [String.raw`set sql_mode = 'NO_BACKSLASH_ESCAPES'; select 'a\'; select ';\'`, ";\\"],
      [String.raw`set @m = 'no_backslash_escapes'; /*!40101 set sql_mode = @m */; select 'a\'; select ';'`, ";"],
      [String.raw`prepare s from 'set sql_mode = ansi'; execute s; select 1 as "a\"; select ';'`, ";"],
      [String.raw`set sql_mode = ansi_quotes; set sql_mode = default; select 1; select "\";"`, '";'],
      ["delimiter $$\nselect 1$$\nselect 'a'$$ select 2 $$\ndelimiter ;\nselect 1 as a$$b; select ';'", ";"],
    ])("a script is split as the session reads it: %s", async ([sql, last]) => {
      expect((await (await at.connect()).query(sql)).rows).toEqual([[last]]);
    });

    test("without running a script, a plain SET is still followed", async () => {
      const db = await at.connect();
      const sql = String.raw`set sql_mode = 'NO_BACKSLASH_ESCAPES'; select 'a\'; set sql_mode = ''; select '\';'`;
      expect(db.statements(sql).length).toBe(4);
      expect((await db.check(sql)).map(({ status }) => status)).toEqual(["ok", "unchecked", "ok", "ok"]);
    });

    test("the server's own mode holds for the first query", async () => {
      await at.server.sql("set global sql_mode = 'NO_BACKSLASH_ESCAPES'");
      onTestFinished(() => at.server.sql("set global sql_mode = default"));
      expect((await (await at.connect({})).query(String.raw`select 'a\'; select ';'`)).rows).toEqual([[";"]]);
    });

    if (title !== "MySQL") return;
    test.for([
      ["", "$$", ";"],
      ["", "$body$", ";"],
      ["delimiter //\n", "$$", "//"],
      ["delimiter $$\n", "$js$", "$$"],
    ])("a routine's body stays whole: %j", async ([first, quote, end]) => {
      const [name, body] = [`p${++tables}`, " let a = 1; // it's\n a++ "];
      const create = `create procedure ${name}() language javascript as ${quote}${body}${quote}`;
      expect((await (await at.connect()).query(`${first}${create}${end} select 1${end}`)).statementCount).toBe(2);
      const stored = "select routine_definition from information_schema.routines where routine_name = ?";
      expect(await at.server.sql(stored, [name])).toEqual([[body]]);
    });
  });
}
