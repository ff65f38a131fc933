import { readFileSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { leasePart } from "../../src/tools/tool-result.js";
import { scratchFolder } from "../support/outside.js";
import { CLI, quoted, startProcess } from "../support/owner.js";
import { POSTGRES, startPostgres } from "../support/postgres.js";
import { startProxy } from "../support/proxy.js";
import { findProgram } from "../support/servers.js";
import { connect } from "./client.js";

const PSQL = findProgram("psql", "postgresql-client", ["/usr/lib/postgresql"]);
const URL = "postgres://app:hunter2@127.0.0.1:1/shop";
test.for([
  [["--db", `${URL}?nope=1`], "--db main: The database URL has the parameter nope"],
  [["--db", "a shop"], "--db needs a URL, NAME=URL"],
  [["--db", "shop", URL], "Write: --db NAME=URL"],
  [["--db", `shop=${URL}?nope=1`], "--db shop: The database URL has the parameter nope"],
  [["--db", `a=${URL}`, "--db", `a=${URL}`], "--db a is given twice"],
  [["--db", `a=${URL}`, "--write", "b"], "--write needs the name of a --db, and there are: a"],
  [["--guard", "shop", "--config", "/dev/null"], '--guard: /dev/null has no connection "shop"'],
])("%j is refused at the start", async ([flags, message]) => {
  const { code, stderr } = await startProcess([process.execPath, CLI, "mcp", ...flags]).ended;
  expect([code, stderr, stderr.includes("hunter2")]).toEqual([125, expect.stringContaining(message), false]);
});

test("of many leases, the unconfirmed are named first and the rest are counted", () => {
  const lease = (n) => ({ id: `job-${n}`, work: "query", confirmed: n < 30, reason: "no answer" });
  const { leases, notes } = leasePart(Array.from({ length: 31 }, (_, n) => lease(n)));
  expect([leases.length, leases[0].id]).toEqual([20, "job-30"]);
  expect([notes[0], notes.at(-1)]).toEqual([
    expect.stringContaining("may still be running"),
    expect.stringContaining("11 more"),
  ]);
});

describe.skipIf(!POSTGRES || !PSQL)("on PostgreSQL", () => {
  let server = null;
  beforeAll(async () => {
    server = await startPostgres();
  }, 60_000);
  afterAll(() => server.stop());
  async function serve(...flags) {
    const session = await connect(["--db", `shop=${server.url}`, ...flags]);
    return { ...session, sql: (sql, input = {}, request = {}) => session.call("sql", { sql, ...input }, request) };
  }
  const psql = (url, sql) => quoted([PSQL, url, "-c", sql]);

  test("without a shell, a model gets from a URL to a saved answer, and not to the server's files", async () => {
    await server.sql("create table sales as select n % 2 as shop, n as total from generate_series(1, 4) n");
    await server.sql("grant select on sales to public");
    const { call, cwd } = await connect(["--tools", "sql", "--db", server.url]);
    expect((await call("sql_schema")).text).toContain("sales");
    expect((await call("sql_schema", { table: "sales" })).text).toContain("total");
    const sql = "select shop, sum(total) as total from sales group by 1 order by 1";
    expect((await call("sql", { sql: `explain analyze ${sql}` })).text).toContain("Seq Scan on sales");
    const { jobId } = await call("sql", { sql: "select pg_sleep(60)", waitMs: 0 });
    expect((await call("job_read", { jobId, waitMs: 0 })).running).toBe(true);
    expect((await call("job_stop", { jobId })).running).toBe(false);
    for (const path of ["totals.csv", "totals.parquet"]) expect((await call("sql_export", { sql, path })).rows).toBe(2);
    expect(readFileSync(`${cwd}/totals.csv`, "utf8").split(/\r?\n/)).toEqual(["shop,total", "0,6", "1,4", ""]);
    expect((await call("sql_schema", { db: "scratch", table: "totals.parquet" })).text).toContain("total");
    for (const [tool, more] of [["sql"], ["sql_export", { path: "a.csv" }], ["sql_materialize", { table: "t" }]]) {
      const { text } = await call(tool, { sql: "select pg_read_file('PG_VERSION')", ...more });
      expect(text).toContain("which these tools do not allow");
    }
  });

  test("rows come as text and as data, and the URL is nowhere to be seen", async () => {
    const { sql, tools, shell, pid } = await serve();
    const answer = await sql("select $1::int8 as n, null as n", { params: ["9007199254740993"] });
    expect(answer).toMatchObject({ rows: [["9007199254740993", null]], truncated: false, isError: false });
    expect(answer.text).toMatch(/^"n" \w+, "n" text\n\["9007199254740993",null\]\n\[1 row, in /);
    expect(tools.find(({ name }) => name === "sql").annotations).toMatchObject({
      readOnlyHint: false,
      destructiveHint: false,
    });
    const seen = await shell(`ps -o args= -p ${pid}; env | grep -c ${server.password}`);
    expect([seen.output.replace(/ +\n/, "\n"), JSON.stringify(tools).includes(server.password)]).toEqual([
      "hawser mcp\n0\n",
      false,
    ]);
  });

  test("the descriptions stay short, however many databases there are", async () => {
    for (const count of [17, 60]) {
      const { tools } = await serve(...Array.from({ length: count }, (_, n) => `--db=db${n}=${server.url}`));
      let all = "";
      JSON.stringify(tools, (key, value) => {
        if (key === "description") all += value;
        return value;
      });
      expect(all.length).toBeLessThan(4000);
    }
  });

  test("only a database that the operator named takes writes", async () => {
    const { sql, tools } = await serve("--db", `rw=${server.url}`, "--write", "rw");
    expect(tools.find(({ name }) => name === "sql").annotations).toMatchObject({
      readOnlyHint: false,
      destructiveHint: true,
    });
    expect((await sql("select 1")).text).toContain(
      "db must be one of: shop (postgres, read-only), rw (postgres, writable)",
    );
    expect((await sql("create table t (n int); insert into t values (1)", { db: "rw" })).affectedRows).toBe(1);
    const refused = await sql("commit; insert into t values (2)", { db: "shop" });
    expect(refused).toMatchObject({ isError: true, error: { code: "READ_ONLY", jobId: expect.any(String) } });
    expect(await server.sql("select n from t")).toEqual([[1]]);
  });

  test("an answer stays within its limits, and notes what it cut", async () => {
    const { sql } = await serve("--max-output", "1KiB");
    expect(await sql("select generate_series(1, 9)", { maxRows: 2 })).toMatchObject({
      rows: [[1], [2]],
      truncated: true,
    });
    const escaped = await sql("select repeat(chr(1), 50) from generate_series(1, 9)");
    const wide = await sql(`select ${"1,".repeat(100)} 1`);
    for (const { columns, rows, truncated, note } of [escaped, wide]) {
      expect([JSON.stringify([...columns, ...rows]).length <= 1025, rows.length > 0, truncated]).toEqual([
        true,
        true,
        true,
      ]);
      expect(note).toContain("fit");
    }
    expect((await sql("select repeat('x', 9999)::int")).error.message).toMatch(/^.{1024}… \(cut\)$/);
  });

  test("a timeout cancels the query, with progress on the way", async () => {
    const [{ sql }, slow, messages] = [await serve(), server.slow(), []];
    // The first query logs in and starts the supervisor, which can use up the deadline on a busy machine.
    await sql("set search_path = other");
    // The server's own limit is the same, and could end the query first. So the query waits in the session's queue
    // for a while, which counts towards hawser's deadline only.
    const [, { error, leases }] = await Promise.all([
      sql("select pg_sleep(0.5)"),
      sql(slow.sql, { timeoutMs: 3000 }, { onprogress: ({ message }) => messages.push(message) }),
    ]);
    expect([error.code, leases, await slow.running()]).toMatchObject([
      "QUERY_TIMEOUT",
      [{ id: error.jobId, confirmed: true }],
      [],
    ]);
    expect(messages).toContain(`running, job ${error.jobId}`);
  });

  test("a slow read holds up no other, until the session has a setting; the client can cancel it", async () => {
    const { sql } = await serve();
    async function beside(check) {
      const [slow, cancel] = [server.slow(), new AbortController()];
      const call = sql(slow.sql, {}, { signal: cancel.signal }).catch(() => "cancelled");
      await slow.started();
      await check();
      cancel.abort();
      expect(await call).toBe("cancelled");
      await expect.poll(slow.running).toEqual([]);
    }
    await sql("delete from nowhere");
    await beside(async () => expect((await sql("select 1")).rows).toEqual([[1]]));
    await sql("set search_path = other");
    await beside(async () =>
      expect((await sql("show search_path", { timeoutMs: 200 })).text).toContain("while queued"),
    );
    expect((await sql("show search_path")).rows).toEqual([["other"]]);
  });

  test("a slow query becomes a job, whose rows or error come as the call would have given them", async () => {
    const { sql, call } = await serve("--wait", "100ms");
    const patient = { waitMs: 20_000 };
    await server.sql("select pg_advisory_lock(7)");
    const gate = "select pg_advisory_xact_lock_shared(7);\n";
    const [good, bad] = [`${gate}select 1 as n`, `${gate}do 'begin raise warning ''odd''; end'; select nope`];
    const jobs = [await sql(good)];
    expect((await sql("select 2", patient)).rows).toEqual([[2]]);
    jobs.push(await sql(bad));
    for (const job of jobs) expect(job).toMatchObject({ running: true, isError: false });
    expect(jobs[0].note).toContain("Its timeout is 10 min.");
    await server.sql("select pg_advisory_unlock(7)");
    const [rows, failure] = [
      await call("job_read", { jobId: jobs[0].jobId, ...patient }),
      await call("job_read", { jobId: jobs[1].jobId, ...patient }),
    ];
    expect(rows).toMatchObject({ rows: [[1]], running: false, jobId: jobs[0].jobId, queryId: expect.any(String) });
    expect(rows.text).toMatch(/^"n" integer\n\[1\]\n\[1 row, in /);
    const direct = await sql(bad, patient);
    expect(direct.error).toMatchObject({ serverCode: "42703", position: { line: 2 }, warnings: [{}] });
    expect(failure).toMatchObject({ isError: true, error: { ...direct.error, jobId: expect.any(String) } });
    expect(failure.note).toBe(direct.note.replace(direct.error.jobId, failure.error.jobId));
  });

  test.for([["job_stop"], ["a disconnect"], ["kill -9"]])("the query of a job is gone after %s", async ([end]) => {
    const [{ sql, call, client, pid }, slow] = [await serve(), server.slow()];
    const { jobId } = await sql(`set search_path = other; ${slow.sql}`, { waitMs: 0 });
    await slow.started();
    if (end === "job_stop") {
      const behind = await sql("show search_path", { waitMs: 50 });
      expect(behind.note).toContain(`waits for job ${jobId}`);
      expect((await sql("select 1", { timeoutMs: 50 })).note).toContain(`It waited for job ${jobId}.`);
      const stopped = await call("job_stop", { jobId });
      expect(await slow.running()).toEqual([]);
      expect(stopped).toMatchObject({ isError: false, outcome: { kind: "stopped" }, leases: [{ confirmed: true }] });
      expect(stopped.note).toMatch(/^Stopped\. Cancelled .* confirmed/);
      expect((await call("job_read", { jobId: behind.jobId })).rows).toEqual([["other"]]);
    } else if (end === "kill -9") process.kill(pid, "SIGKILL");
    else await client.close();
    await expect.poll(slow.running).toEqual([]);
  });

  test("when the client leaves, so do its queries and sessions", async () => {
    const { sql, client } = await serve();
    const slows = [server.slow(), server.slow()];
    for (const slow of slows) sql(slow.sql).catch(() => undefined);
    for (const slow of slows) await slow.started();
    await client.close();
    await expect.poll(() => server.sql("select pid from pg_stat_activity where usename = 'app'")).toEqual([]);
  });

  test("a named guard cancels what psql left running, in a command and in its leftovers", async () => {
    const config = `${scratchFolder()}/config.yaml`;
    writeFileSync(config, `connections:\n  shop: ${server.url}`);
    const { shell, call } = await connect(["--guard", "shop", "--config", config]);
    const slow = server.slow();
    const [timedOut] = await Promise.all([shell(psql(server.url, slow.sql), { timeoutMs: 1000 }), slow.started()]);
    expect([timedOut.outcome.kind, timedOut.leases, await slow.running()]).toMatchObject([
      "timeout",
      [{ confirmed: true }],
      [],
    ]);
    expect(timedOut.text).toContain(`Cancelled ${timedOut.leases[0].id}`);

    const { jobId } = await shell(`${psql(server.url, slow.sql)} &`, { waitMs: 0 });
    await slow.started();
    await call("job_read", { jobId, untilExit: true });
    expect([(await call("job_stop", { jobId })).leases, await slow.running()]).toMatchObject([
      [{ confirmed: true }],
      [],
    ]);
  });

  test("a cancel that could not be confirmed is named, by job_list too", async () => {
    const [proxy, slow] = [await startProxy(server.port), server.slow()];
    const url = server.url.replace(`:${server.port}/`, `:${proxy.port}/`);
    const { shell, call } = await connect(["--guard", url]);
    const { jobId } = await shell(psql(url, slow.sql), { waitMs: 0 });
    const [other, slowQuery] = [await connect(["--db", `shop=${url}`]), server.slow()];
    const query = await other.call("sql", { sql: slowQuery.sql, waitMs: 0 });
    await Promise.all([slow.started(), slowQuery.started()]);
    proxy.mode = "refuse";
    const stops = await Promise.all([call("job_stop", { jobId }), other.call("job_stop", { jobId: query.jobId })]);
    expect(stops[1].note).toMatch(/^The server has not confirmed the cancel/);
    for (const { leases, text } of [...stops, await call("job_list"), await other.call("job_list")]) {
      expect(leases).toMatchObject([{ confirmed: false, failure: "network" }]);
      expect(text).toMatch(new RegExp(`${leases[0].id} .* may still be running`));
    }
  });
});
