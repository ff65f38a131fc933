// What every server with sessions must do, as its own list of queries shows it.
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { exportQuery, open } from "../../src/entries/sql.js";
import { MARIADB, startMariadb } from "../support/mariadb.js";
import { MYSQL, mysqlSeries, startMysql } from "../support/mysql.js";
import { scratchFolder } from "../support/outside.js";
import { IMPORT_SQL, inOwner, js, startOwner } from "../support/owner.js";
import { POSTGRES, startPostgres } from "../support/postgres.js";
import { startProxy } from "../support/proxy.js";
import { ledgerLeases } from "../support/supervisor.js";

const ENGINES = [
  {
    engine: "postgres",
    program: POSTGRES,
    start: startPostgres,
    placeholder: "$1::text",
    // In the select list, so that rows come as they are made.
    series: (count) => `(select generate_series(1, ${count}) as seq) as series`,
    remember: "set lock_timeout = '7s'",
    recall: "show lock_timeout",
    raise: (message) => `do $$ begin raise exception '${message}'; end $$`,
    makeWritable: "set default_transaction_read_only = off",
    sessions: "select pid from pg_stat_activity where usename = 'app' and application_name <> 'hawser cancel'",
    ownId: "select pg_backend_pid()",
    interrupt: (id) => `select pg_cancel_backend(${id})`,
  },
  {
    engine: "mysql",
    title: "MariaDB",
    program: MARIADB,
    start: startMariadb,
    placeholder: "?",
    series: (count) => `seq_1_to_${count}`,
    remember: "set @kept = '7s'",
    recall: "select @kept",
    raise: (message) => `signal sqlstate '45000' set message_text = '${message}'`,
    makeWritable: "set session transaction read write",
    sessions: "select id from information_schema.processlist where user = 'app'",
    ownId: "select connection_id()",
    interrupt: (id) => `kill query ${id}`,
  },
];
ENGINES.push({
  ...ENGINES[1],
  title: "MySQL",
  program: MYSQL, // TLS would hide from the proxy the text that it must hold back.
  async start() {
    const server = await startMysql(["tls_version="]);
    return { ...server, url: `${server.url}?get-server-public-key=true` };
  },
  series: mysqlSeries,
  returning: "",
});

const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable("it succeeded"),
    (error) => error,
  );
const newName = () => `name_${randomBytes(6).toString("hex")}`;

for (const { engine, title = engine, program, start, series, returning = "returning a", ...sql } of ENGINES) {
  describe.skipIf(!program)(title, () => {
    let server = null;
    beforeAll(async () => {
      server = await start();
    }, 120_000);
    afterAll(() => server?.stop());

    async function connect(options = {}, url = server.url) {
      const db = await open(url, options);
      onTestFinished(() => db.close());
      return db;
    }
    async function throughProxy() {
      const proxy = await startProxy(server.port);
      return { proxy, url: server.url.replace(`:${server.port}/`, `:${proxy.port}/`) };
    }
    async function newTable() {
      const name = newName();
      await server.sql(`create table ${name} (a int)`);
      await server.sql(`grant all on ${name} to app`);
      return { name, values: async () => (await server.sql(`select a from ${name} order by a`)).flat() };
    }
    const valueIn = async (db, text) => (await db.query(text)).rows[0][0];
    const sessions = async () => (await server.sql(sql.sessions)).flat();

    test("an export sees the session's tables, changes nothing, and leaves the session usable when it fails", async () => {
      const [from, cwd, table] = [await connect({ write: true }), scratchFolder(), await newTable()];
      const save = (path, text, options = {}) => exportQuery({ from, cwd, path, sql: text, ...options });
      await from.query(`insert into ${table.name} values (1); create temporary table kept as select -2 as a`);
      const writes = [`delete from ${table.name}`, `with x as (delete from ${table.name} returning a) select * from x`];
      for (const text of [...writes, "select 1 into other"]) await failureOf(save("no.csv", text));
      // The rows are wide, so that few are in transit. A busy machine could not read many before the interrupt's limit.
      const tooMany = save("no.csv", `select repeat('x', 1000) from ${series(100_000_000)}`, { maxRows: 3000 });
      expect(await failureOf(tooMany)).toMatchObject({ code: "TOO_LARGE" });
      await save("a.csv", `select a, ${sql.placeholder} as p from kept`, { params: ["@x"] });
      expect(await save("a.parquet", "select a from kept")).toMatchObject({ rows: 1, warnings: [] });
      expect(readFileSync(`${cwd}/a.csv`, "utf8")).toBe("a,p\n-2,'@x\n");
      expect([readdirSync(cwd).sort(), await table.values()]).toEqual([["a.csv", "a.parquet"], [1]]);
    });

    describe("statements", () => {
      test("a result has columns, rows and a job id", async () => {
        const db = await connect();
        expect(db.engine).toBe(engine);
        expect(await db.query("select 1 as a, 'é😀' as a, 1.50 as b, null as c")).toMatchObject({
          columns: [{ name: "a", kind: "integer" }, { name: "a", kind: "text" }, { kind: "decimal" }, { name: "c" }],
          rows: [[1, "é😀", "1.50", null]],
          rowCount: 1,
          truncated: false,
          jobId: expect.stringMatching(/^hawser-/),
        });
        expect(await db.query("select 1 as a where 1 = 0")).toMatchObject({ columns: [{ name: "a" }], rows: [] });
      });

      test("parameters stay data", async () => {
        const [db, table] = [await connect({ write: true }), await newTable()];
        for (const text of [`'; insert into ${table.name} values (1); --`, "\\' or 1 = 1 #", "? $1 $$"]) {
          expect((await db.query(`select ${sql.placeholder}`, { params: [text] })).rows).toEqual([[text]]);
        }
        expect(await failureOf(db.query(`select ${sql.placeholder}`))).toMatchObject({ code: "QUERY_FAILED" });
        expect(await table.values()).toEqual([]);
      });

      test("nothing is written unless that was asked for", async () => {
        const [db, table] = [await connect(), await newTable()];
        const insert = `insert into ${table.name} values (1)`;
        const ways = ["commit", "rollback", sql.makeWritable, "start transaction read write"];
        for (const text of [insert, `create table ${newName()} (a int)`, ...ways.map((way) => `${way}; ${insert}`)]) {
          expect(await failureOf(db.query(text)), text).toMatchObject({ code: "READ_ONLY" });
        }
        expect(await failureOf(db.query({ text: `commit; ${insert}`, line: 1 }))).toHaveProperty("code");
        expect(await table.values()).toEqual([]);
        expect(await valueIn(db, "begin; commit; select 2")).toBe(2);
      });

      test("writes commit at once, or with their transaction", async () => {
        const [db, table] = [await connect({ write: true }), await newTable()];
        expect(await db.query(`insert into ${table.name} values (1), (2)`)).toMatchObject({ affectedRows: 2 });
        expect(await db.query(`update ${table.name} set a = a`)).toMatchObject({ affectedRows: 2 });
        await db.query(`begin; delete from ${table.name}; rollback`);
        await db.query(`begin; insert into ${table.name} values (3)`);
        expect(await table.values()).toEqual([1, 2]);
        await db.query("commit");
        expect(await table.values()).toEqual([1, 2, 3]);
      });

      test("several statements run in turn, up to the first that fails", async () => {
        const [db, { name, values }] = [await connect({ write: true }), await newTable()];
        expect((await db.query(`insert into ${name} values (1); select ';', a from ${name};`)).rows).toEqual([
          [";", 1],
        ]);
        const error = await failureOf(db.query(`insert into ${name} values (2); select nothing; delete from ${name}`));
        expect(error).toMatchObject({ code: "QUERY_FAILED", serverCode: expect.any(String) });
        expect(await values()).toEqual([1, 2]);
      });

      test("a run of changes shares its leases, commits each, and stops at the first that fails", async () => {
        const [db, { name, values }] = [await connect({ write: true }), await newTable()];
        const inserts = Array.from({ length: 200 }, (_, at) => `insert into ${name} values (${at});\n`).join("");
        const script = `${inserts}  insert into ${name} values (1,,);\n${inserts}`;
        const error = await failureOf(db.query(script));
        const alone = await failureOf(db.query({ text: `insert into ${name} values (1,,)`, line: 1 }));
        expect(error).toMatchObject({ serverCode: alone.serverCode, message: alone.message });
        expect(error.position).toMatchObject({ line: 201, column: alone.position.column + 2 });
        expect((await values()).length).toBe(200);
        const results = [];
        await db.queryEach(db.statements(inserts), {}, (result) => results.push(result));
        expect(results.map(({ affectedRows }) => affectedRows)).toEqual(Array(200).fill(1));
        expect(new Set(results.map(({ jobId }) => jobId)).size).toBeLessThan(200);
        await expect.poll(() => ledgerLeases()).toEqual([]);
      });

      test.for(["an abort", "its client's death"])("%s ends a run of changes at the slow one", async (ending) => {
        const [{ name, values }, slow] = [await newTable(), server.slow()];
        const insert = (value) => `insert into ${name} values (${value});`;
        const script = `${insert(1)} ${insert(2)} insert into ${name} select 3 from (${slow.sql}) s where ${slow.mark} is not null; ${insert(4)}`;
        if (ending === "an abort") {
          const abort = new AbortController();
          const failing = failureOf((await connect({ write: true })).query(script, { signal: abort.signal }));
          await slow.started();
          abort.abort();
          const error = await failing;
          expect(error).toMatchObject({ code: "ABORTED", leases: [{ id: error.jobId, confirmed: true }] });
        } else {
          const client = startOwner(
            `${IMPORT_SQL} await (await open(${js(server.url)}, { write: true })).query(${js(script)});`,
          );
          await slow.started();
          client.kill("SIGKILL");
        }
        await expect.poll(slow.running).toEqual([]);
        expect(await values()).toEqual([1, 2]);
      });

      test("the server's own error keeps its code whatever it says, and nothing is cancelled", async () => {
        const db = await connect();
        const error = await failureOf(db.query(sql.raise("timeout: aborted, connection lost")));
        expect(error).toMatchObject({ code: "QUERY_FAILED", message: "timeout: aborted, connection lost" });
        expect([typeof error.jobId, error.leases]).toEqual(["string", undefined]);
        await expect.poll(ledgerLeases).toEqual([]);
      });

      test("check runs nothing, and tells a mistake from what an earlier statement would make", async () => {
        const [db, table, made] = [await connect({ write: true }), await newTable(), newName()];
        const checks = await db.check(`insert into ${table.name} values (1);
          create table ${made} (a int); select a from ${made};
          selec a from ${made}; select * from missing`);
        expect(checks.map(({ line, status }) => `${line} ${status}`)).toEqual([
          "1 ok",
          "2 ok",
          "2 unchecked",
          "3 failed",
          "3 failed",
        ]);
        expect(await table.values()).toEqual([]);
        await expect(server.sql(`select * from ${made}`)).rejects.toThrow(made);
      });
    });

    describe("rows", () => {
      test("a cap says that it cut, and only if it did", async () => {
        const db = await connect();
        const three = `select repeat('x', 10) from ${series(3)}`;
        expect(await db.query(three, { maxRows: 3 })).toMatchObject({ rowCount: 3, truncated: false });
        expect(await db.query(three, { maxRows: 2 })).toMatchObject({ rowCount: 2, truncated: true, cutBy: "maxRows" });
        expect(await db.query(three, { maxBytes: 15 })).toMatchObject({ rowCount: 1, cutBy: "maxBytes" });
      });

      test("a read that is cut stops on the server, and its session stays", async () => {
        const [db, mark] = [await connect(), newName()];
        await db.query(sql.remember);
        const result = await db.query(`select seq as ${mark}, repeat('x', 200) from ${series(2e9)}`, { maxRows: 2 });
        expect(result).toMatchObject({ rowCount: 2, cutBy: "maxRows", warnings: [] });
        expect(await server.running(mark)).toEqual([]);
        expect(await valueIn(db, sql.recall)).toBe("7s");
      });

      // MySQL has no RETURNING, so its writes give no rows to cut.
      test.skipIf(!returning)("a write is never cut short", async () => {
        const [db, { name }] = [await connect({ write: true }), await newTable()];
        const insert = `insert into ${name} select seq from ${series(150_000)} ${returning}`;
        const { cutBy, affectedRows } = await db.query(insert, { maxRows: 1 });
        expect([cutBy, affectedRows]).toEqual(["maxRows", 150_000]);
        expect(Number((await server.sql(`select count(*) from ${name}`))[0][0])).toBe(150_000);
      });

      test("the server waits for a slow onRows, which gets every row in order", async () => {
        const [db, mark, seen] = [await connect(), newName(), []];
        let [calls, meanwhile] = [0, {}];
        const onRows = async (rows) => {
          // What was read during the wait would come as one large batch.
          expect(rows.length).toBeLessThan(100);
          for (const [seq] of rows) seen.push(seq);
          if (++calls > 1) return;
          await sleep(600);
          meanwhile = { running: (await server.running(mark)).length, calls };
        };
        const result = await db.query(`select seq as ${mark}, repeat('x', 8000) from ${series(5000)}`, { onRows });
        expect(meanwhile).toEqual({ running: 1, calls: 1 });
        expect(result).toMatchObject({ rows: [], rowCount: 5000 });
        expect(seen).toEqual(Array.from({ length: 5000 }, (_, index) => index + 1));
      });

      test("what onRows throws ends the query, and comes back as it is", async () => {
        const [db, mark, thrown] = [await connect(), newName(), new Error("disk full")];
        const onRows = () => Promise.reject(thrown);
        expect(
          await failureOf(db.query(`select seq as ${mark}, repeat('x', 200) from ${series(2e9)}`, { onRows })),
        ).toBe(thrown);
        expect(await server.running(mark)).toEqual([]);
        expect(await valueIn(db, "select 2")).toBe(2);
      });

      test("an onRows that never returns does not hold up the deadline", async () => {
        const [db, mark] = [await connect(), newName()];
        await db.query(sql.remember);
        const options = { onRows: () => new Promise(() => undefined), timeoutMs: 1500 };
        const error = await failureOf(db.query(`select seq as ${mark}, repeat('x', 200) from ${series(2e9)}`, options));
        expect(error).toMatchObject({ code: "QUERY_TIMEOUT" });
        expect(await server.running(mark)).toEqual([]);
        expect(await valueIn(db, sql.recall)).toBe("7s");
      });
    });

    describe("stopping", () => {
      test("a timeout ends the query and keeps the session", async () => {
        const [db, slow] = [await connect(), server.slow()];
        await db.query(sql.remember);
        const error = await failureOf(db.query(slow.sql, { timeoutMs: 1500 }));
        expect(error).toMatchObject({ code: "QUERY_TIMEOUT", jobId: expect.stringMatching(/^hawser-/) });
        // The server's own limit may be first, and then there is nothing to cancel.
        expect((error.leases ?? []).filter(({ confirmed }) => !confirmed)).toEqual([]);
        expect(await slow.running()).toEqual([]);
        expect(await valueIn(db, sql.recall)).toBe("7s");
      });

      test("an abort ends the query, keeps the session, and submits nothing more", async () => {
        const [db, slow, table] = [await connect({ write: true }), server.slow(), await newTable()];
        const abort = new AbortController();
        const script = `${sql.remember}; ${slow.sql}; insert into ${table.name} values (1)`;
        const failure = failureOf(db.query(script, { signal: abort.signal }));
        await slow.started();
        abort.abort("enough");
        const error = await failure;
        expect(error).toMatchObject({
          code: "ABORTED",
          cause: "enough",
          leases: [{ id: error.jobId, confirmed: true }],
        });
        expect(await slow.running()).toEqual([]);
        expect(await valueIn(db, sql.recall)).toBe("7s");
        expect(await table.values()).toEqual([]);
      });

      test("an abort that races with its statement never hits the next", async () => {
        const db = await connect();
        await db.query(sql.remember);
        for (let round = 0; round < 20; round++) {
          const count = `select sum(seq) from ${series(20_000)}`;
          const outcome = await db.query(count, { signal: AbortSignal.timeout(round % 10) }).catch((error) => error);
          expect([undefined, "ABORTED"]).toContain(outcome.code);
          expect(await valueIn(db, `${count}; ${sql.recall}`)).toBe("7s");
        }
      });

      test("somebody else's cancel is neither a timeout nor an abort", async () => {
        const [db, slow] = [await connect(), server.slow()];
        const failure = failureOf(db.query(slow.sql));
        await slow.started();
        await sleep(50);
        await server.sql(sql.interrupt((await slow.running())[0]));
        expect(await failure).toMatchObject({ code: "QUERY_FAILED" });
      });

      test("a call that is stopped in the queue never runs, and leaves the running one alone", async () => {
        const [db, slow, table] = [await connect({ write: true }), server.slow(), await newTable()];
        const [first, second] = [new AbortController(), new AbortController()];
        const running = failureOf(db.query(slow.sql, { signal: first.signal }));
        await slow.started();
        const insert = `insert into ${table.name} values (1)`;
        const queued = [{ timeoutMs: 50 }, { signal: second.signal }].map((stop) => failureOf(db.query(insert, stop)));
        second.abort();
        expect((await Promise.all(queued)).map(({ code, jobId }) => [code, jobId])).toEqual([
          ["QUERY_TIMEOUT", undefined],
          ["ABORTED", undefined],
        ]);
        expect(await slow.running()).toHaveLength(1);
        first.abort();
        await running;
        expect(await valueIn(db, "select 2")).toBe(2);
        expect(await table.values()).toEqual([]);
      });

      test("a timeout or an abort ends a login that gets no answer, and leaves no socket", async () => {
        const { proxy, url } = await throughProxy();
        proxy.mode = "silent";
        const codes = await inOwner(`${IMPORT_SQL}
          const stops = [{ timeoutMs: 300 }, { signal: AbortSignal.timeout(300) }];
          print(await Promise.all(stops.map((stop) => open(${js(url)}, stop).catch((error) => error.code))));`);
        expect(codes).toEqual(["QUERY_TIMEOUT", "ABORTED"]);
      });

      test("a login that gets through after the deadline submits nothing", async () => {
        const [{ proxy, url }, table] = [await throughProxy(), await newTable()];
        const db = await connect({ write: true }, url);
        const id = await valueIn(db, sql.ownId);
        proxy.cut();
        await expect.poll(sessions).not.toContain(id);
        await sleep(100);
        proxy.holdText = "app";
        const error = await failureOf(db.query(`insert into ${table.name} values (1)`, { timeoutMs: 300 }));
        expect([error.code, error.jobId]).toEqual(["QUERY_TIMEOUT", undefined]);
        proxy.holdText = undefined;
        proxy.deliver();
        expect(await valueIn(db, "select 2")).toBe(2);
        expect(await table.values()).toEqual([]);
      });

      test("close ends a running query and the session", async () => {
        const [db, slow] = [await connect(), server.slow()];
        const failure = failureOf(db.query(slow.sql));
        await slow.started();
        const [id] = await slow.running();
        await db.close();
        expect(await slow.running()).toEqual([]);
        expect(await failure).toMatchObject({ code: "DATABASE_CLOSED", leases: [{ confirmed: true }] });
        expect(await failureOf(db.query("select 1"))).toMatchObject({ code: "DATABASE_CLOSED" });
        await expect.poll(sessions).not.toContain(id);
      });
    });

    describe("connections", () => {
      test("a lost connection has its query cancelled, and the next call gets a new one", async () => {
        const [{ proxy, url }, slow] = [await throughProxy(), server.slow()];
        const db = await connect({}, url);
        const failure = failureOf(db.query(slow.sql));
        await slow.started();
        await sleep(50);
        proxy.cut();
        const error = await failure;
        expect(error).toMatchObject({ code: "CONNECTION_LOST", leases: [{ id: error.jobId, confirmed: true }] });
        expect(await slow.running()).toEqual([]);
        expect(await valueIn(db, "select 2")).toBe(2);
      });

      test.for(["begin", sql.remember])("the loss of what `%s` left is reported once", async (statement) => {
        const [{ proxy, url }, table] = [await throughProxy(), await newTable()];
        const db = await connect({ write: true }, url);
        const id = await valueIn(db, `${statement}; ${sql.ownId}`);
        proxy.cut();
        await expect.poll(sessions).not.toContain(id);
        await sleep(100);
        const error = await failureOf(db.query(`insert into ${table.name} values (1)`));
        const lost = statement === "begin" ? "an open transaction" : expect.stringMatching(/^the effect of [A-Z]/);
        expect(error).toMatchObject({ code: "STATE_LOST", stateLost: [lost] });
        await db.query(`insert into ${table.name} values (2)`);
        expect(await table.values()).toEqual([2]);
      });

      test("a refused login and a refused connection differ, and neither shows the password", async () => {
        const { proxy, url } = await throughProxy();
        proxy.mode = "refuse";
        const wrong = await failureOf(open(server.url.replace(server.password, `${server.password}x`)));
        const errors = [wrong, await failureOf(open(url))];
        expect(errors.map(({ code }) => code)).toEqual(["LOGIN_FAILED", "CONNECTION_FAILED"]);
        expect(inspect(errors, { depth: 10, showHidden: true }) + js(errors)).not.toContain(server.password);
      });

      test("a database that is left open does not keep Node alive, even after an interrupt", async () => {
        const printed = await inOwner(`${IMPORT_SQL} const db = await open(${js(server.url)});
          const { rows } = await db.query("select 1");
          const signal = AbortSignal.timeout(100);
          print([rows, await db.query(${js(server.slow().sql)}, { signal }).catch((error) => error.code)]);`);
        expect(printed).toEqual([[[1]], "ABORTED"]);
      });
    });

    describe("a client that is killed", () => {
      const startClient = (url, text) =>
        startOwner(`${IMPORT_SQL} await (await open(${js(url)}, { write: true })).query(${js(text)});`);

      test("while its query runs loses that query, and nobody else does", async () => {
        const [slow, bystander] = [server.slow(), server.slow()];
        const client = startClient(server.url, slow.sql);
        await slow.started();
        void (await connect()).query(bystander.sql).catch(() => undefined);
        await bystander.started();
        client.kill("SIGKILL");
        await expect.poll(slow.running).toEqual([]);
        expect(await bystander.running()).toHaveLength(1);
      });

      test("during the submit has its session ended, so the late submit never runs", async () => {
        const [{ proxy, url }, table] = [await throughProxy(), await newTable()];
        const before = await sessions();
        proxy.holdText = table.name;
        const client = startClient(url, `insert into ${table.name} values (1)`);
        await expect.poll(() => proxy.held.length).toBeGreaterThan(0);
        const [id, ...others] = (await sessions()).filter((session) => !before.includes(session));
        expect([typeof id, others]).toEqual(["number", []]);
        client.kill("SIGKILL");
        await expect.poll(sessions).not.toContain(id);
        proxy.deliver();
        await expect.poll(ledgerLeases).toEqual([]);
        await sleep(100);
        expect(await table.values()).toEqual([]);
      });
    });
  });
}
