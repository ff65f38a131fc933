import { execFileSync, spawn } from "node:child_process";
import { chownSync, readFileSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { exportQuery, open } from "../../src/entries/sql.js";
import { CsvFormat } from "../../src/sql/format/csv.js";
import { failureOf, scratchFolder } from "../support/outside.js";
import { IMPORT_SQL, inOwner, js, startOwner } from "../support/owner.js";
import { POSTGRES, startPostgres, stubborn } from "../support/postgres.js";
import { findProgram, freePort, serverFolder, serverUser, stopServer } from "../support/servers.js";

const PGBOUNCER = findProgram("pgbouncer", "pgbouncer");

describe.skipIf(!POSTGRES)("PostgreSQL", () => {
  let server = null;
  beforeAll(async () => {
    server = await startPostgres([
      "datestyle=German",
      "timezone=Asia/Kolkata",
      "extra_float_digits=0",
      "bytea_output=escape",
      "max_prepared_transactions=1",
    ]);
    await server.sql("create table notes (n int); alter table notes owner to app");
  }, 60_000);
  afterAll(() => server?.stop());

  async function database(options = {}, url = server.url) {
    const db = await open(url, options);
    onTestFinished(() => db.close());
    return db;
  }

  test("an export's CSV, which is made from the server's bytes, is that of the decoded values", async () => {
    const db = await database();
    const path = `${scratchFolder()}/a.csv`;
    const signs = [
      "a",
      ",",
      '"',
      "=",
      "+",
      "-",
      "@",
      " ",
      "\t",
      "\n",
      "\r",
      ";",
      "é",
      "＝",
      "\u00a0",
      "\ufeff",
      "1",
      "😀",
    ];
    const pick = (step) => `coalesce(($1::text[])[i / ${step} % 19], '')`;
    const moment = "timestamptz '2023-12-25 00:00+00' + i * interval '5 h 7 min 1.25 s'";
    const queries = [
      [
        `select ${pick(1)} || ${pick(19)} || ${pick(361)} as "=t", nullif(i, 3) - 9 i, i::int8 << 50 big, i / -7.0 d,
          sin(i) * 10 ^ (i % 60 - 30) f, (cos(i) * 10 ^ (i % 20 - 10))::real r, i % 2 = 0 b, ${moment} z,
          (${moment})::date, (${moment})::timestamp, (${moment})::time, i * interval '-1 min', int4send(-i), array[i, 1],
          json_build_object('a', i) from generate_series(0, 6858) i`,
        [signs],
      ],
      [
        `select t::timestamptz, t::timestamp, t::date, n::float8, n::numeric, repeat('";=', 50000) from (values ('infinity', 'NaN'),
          ('-infinity', '-0'), ('0044-03-15 01:02:03 BC', '1e21'), ('12000-01-01', '1e-7'), ('1850-01-01', '1e15'), ('0001-01-01', '0')) v(t, n)`,
      ],
      ["values (null), (''), ('a')"],
      ["select 1 as a where false"],
    ];
    for (const [zone, exact] of [
      ["UTC", true],
      ["Asia/Kolkata", false],
      ["America/Los_Angeles", false],
    ]) {
      await db.query(`set timezone = '${zone}'`);
      for (const [sql, params] of queries) {
        const { rows, columns } = await db.query(sql, { params });
        const saved = await exportQuery({ from: db, sql, params, path, exact, overwrite: true });
        const lines = readFileSync(path, "utf8").split("\n");
        const expected = new CsvFormat({ exact }).rows(rows, columns).split("\n");
        const at = expected.findIndex((line, index) => line !== lines[index]);
        expect([saved.rows, lines.length, lines[at]]).toEqual([rows.length, expected.length, expected[at]]);
      }
    }
  });
  const one = async (db, sql, params = []) => (await db.query(sql, { params })).rows[0][0];

  test("values survive JSON exactly, whatever the server's and the client's settings", async () => {
    const cases = [
      ["9007199254740991::int8", "bigint", 9007199254740991],
      ["9007199254740993::int8", "bigint", "9007199254740993"],
      ["1.10::numeric(30,12)", "numeric(30,12)", "1.100000000000"],
      ["'NaN'::numeric", "numeric", "NaN"],
      ["0.1::float8 + 0.2", "double precision", 0.30000000000000004],
      ["0.1::float4", "real", 0.1],
      ["'NaN'::float8", "double precision", "NaN"],
      ["'-Infinity'::float8", "double precision", "-Infinity"],
      ["'-0'::float8", "double precision", "-0"],
      ["true", "boolean", true],
      ["null::int", "integer", null],
      ["'é😀'::varchar(9)", "character varying(9)", "é😀"],
      ["'\\x005cff27'::bytea", "bytea", "AFz/Jw=="],
      [`'{"n": 12345678901234567890, "n": 1.0}'::json`, "json", '{"n": 12345678901234567890, "n": 1.0}'],
      ["date '2024-03-10'", "date", "2024-03-10"],
      ["date '0044-03-15 BC'", "date", "-000043-03-15"],
      ["timestamp '2024-03-10 02:30:00.000001'", "timestamp without time zone", "2024-03-10T02:30:00.000001"],
      ["timestamptz '2023-12-31 23:59:59.999999+00'", "timestamp with time zone", "2023-12-31T23:59:59.999999Z"],
      ["timestamptz '1800-01-01 00:00+00'", "timestamp with time zone", "1800-01-01T00:00:00Z"],
      ["timestamptz '294276-01-01 00:00+00'", "timestamp with time zone", "+294276-01-01T00:00:00Z"],
      ["timestamptz 'infinity'", "timestamp with time zone", "infinity"],
      ["time '24:00'", "time without time zone", "24:00:00"],
      ["array[1, null]", "integer[]", "{1,NULL}"],
    ];
    const sql = `select ${cases.map(([expression]) => `${expression} as same`)}`;
    const { columns, rows } = await inOwner(
      `${IMPORT_SQL} print(await (await open(${js(server.url)})).query(${js(sql)}))`,
      {
        env: { ...process.env, TZ: "America/New_York" },
      },
    );
    expect(columns.map(({ name, type }, index) => [name, type, rows[0][index]])).toEqual(
      cases.map(([, type, value]) => ["same", type, value]),
    );
  });

  test("parameters of every type arrive as they were", async () => {
    const db = await database();
    const odd = ['a"b', "c\\", "NULL", null, "{,}"];
    const params = [2n ** 62n, new Uint8Array([0, 255]), new Date("2024-01-02T03:04:05.678Z"), { a: [1] }, odd];
    const { rows } = await db.query("select $1::int8, $2::bytea, $3::timestamptz, $4::json, to_json($5::text[])", {
      params,
    });
    expect(rows).toEqual([
      ["4611686018427387904", "AP8=", "2024-01-02T03:04:05.678Z", '{"a":[1]}', JSON.stringify(odd)],
    ]);
    expect((await failureOf(db.query("select $1", { params: [undefined] }))).message).toMatch(/^params\[0\] must be/);
  });

  test.each([
    "commit; insert into notes values (1)",
    "set transaction read write; insert into notes values (1)",
    "set default_transaction_read_only = off; begin read write; insert into notes values (1); commit",
    "do $$ begin commit; insert into notes values (1); end $$",
    "do $$ begin reset transaction_read_only; insert into notes values (1); end $$",
    "with gone as (insert into notes values (1) returning n) select * from gone",
    "prepare transaction 'x'",
    "prepare transaction $$x$$",
    "prepare transaction E'x'",
    "prepare transaction U&'x'",
    "explain analyze insert into notes values (1)",
    { text: "commit; insert into notes values (1)", line: 1 },
  ])("read-only lets nothing through: %j", async (sql) => {
    const db = await database();
    const { code } = await failureOf(db.query(sql));
    expect(["READ_ONLY", "QUERY_FAILED"]).toContain(code);
    expect([
      await server.sql("select n from notes union all select 0 from pg_prepared_xacts"),
      await one(db, "select 1"),
    ]).toEqual([[], 1]);
  });

  test.each([false, true])("a limit or an encoding that the user sets does no harm (write: %s)", async (write) => {
    const db = await database({ write });
    expect(await one(db, "set statement_timeout = '3s'; show statement_timeout")).toBe("3s");
    expect(await one(db, "reset all; show statement_timeout")).toBe("5min");
    expect(await one(db, "set client_encoding = 'LATIN1'; select chr(233) || length('é')")).toBe("é1");
  });

  test("a check that waits for a lock times out with its job and its cancel", async () => {
    const [db, locker] = [await database(), await database({ write: true })];
    await locker.query("begin; lock table notes");
    const timedOut = await failureOf(db.check("select nonsense; select * from notes", { timeoutMs: 1500 }));
    expect(timedOut).toMatchObject({ code: "QUERY_TIMEOUT", jobId: expect.any(String) });
    const stop = new AbortController();
    const aborted = failureOf(db.check("select 1 as locked from notes", { signal: stop.signal }));
    await expect.poll(() => server.sql("select 1 from pg_locks where not granted")).toHaveLength(1);
    stop.abort();
    expect(await aborted).toMatchObject({ leases: [{ id: (await aborted).jobId, confirmed: true }] });
  });

  test("a setting lasts in a read-only session", async () => {
    const db = await database();
    expect(await one(db, "set search_path = pg_catalog; show search_path")).toBe("pg_catalog");
  });

  test.each([false, true])(
    "the server gets the call's limit, and a lower one of its own stands (write: %s)",
    async (write) => {
      const db = await database({ write });
      const limit = async (timeoutMs, from = db) =>
        (await from.query("show statement_timeout", { timeoutMs })).rows[0][0];
      expect([await limit(undefined), await limit(7000), await limit(Infinity)]).toEqual(["5min", "7s", "0"]);
      await db.query("begin; select 1", { timeoutMs: 9000 });
      await db.query("rollback", { timeoutMs: 9000 });
      expect(await limit(9000)).toBe("9s");
      const strict = await database({ write }, `${server.url}?options=-c%20statement_timeout%3D200`);
      expect(await failureOf(strict.query("select pg_sleep(9)"))).toMatchObject({
        code: "QUERY_FAILED",
        serverCode: "57014",
      });
    },
  );

  test("statements that need their own packet, bodies with semicolons, new types and COPY all work", async () => {
    const db = await database({ write: true });
    await db.query("vacuum notes");
    await db.query(
      "create function two() returns int begin atomic select 1; select case when true then 2 end; end; create type mood as enum ('ok')",
    );
    expect(await db.query("select two(), 'ok'::mood")).toMatchObject({
      rows: [[2, "ok"]],
      columns: [{}, { type: "mood" }],
    });
    expect((await db.query("copy (values (1, 'a,b')) to stdout csv")).rows).toEqual([['1,"a,b"']]);
    expect((await failureOf(db.query("copy notes from stdin"))).message).toContain("not supported");
    expect(await one(db, "select 1")).toBe(1);
  });

  test("a procedure that swallows the interrupt has its session ended", async () => {
    const db = await database();
    const { mark, running } = server.slow();
    await db.query("select 1");
    expect(await failureOf(db.query(stubborn(mark), { timeoutMs: 1500 }))).toMatchObject({
      code: "QUERY_TIMEOUT",
      leases: [{ confirmed: true }],
    });
    expect([await running(), await one(db, "select 1")]).toEqual([[], 1]);
  });

  test("the environment, the password file and a socket's folder serve as they do for psql", async () => {
    const file = `${scratchFolder()}/pgpass`;
    writeFileSync(file, `127.0.0.1:${server.port}:*:app:${server.password}\n`, { mode: 0o600 });
    expect((await failureOf(open(`postgres://app@127.0.0.1:${server.port}/shop`))).message).toContain(
      "wants a password",
    );
    for (const [name, value] of Object.entries({ PGPASSFILE: file, PGUSER: "app", PGPORT: String(server.port) }))
      vi.stubEnv(name, value);
    for (const url of ["postgresql://127.0.0.1/shop", `postgres://app@/shop?host=${server.folder}`]) {
      expect(await one(await database({}, url), "select current_user")).toBe("app");
    }
  });

  test.skipIf(!PGBOUNCER)("behind a pooler no limit leaks to others, and only the orphan is cancelled", async () => {
    const [folder, port] = [serverFolder(), await freePort()];
    const databases = `[databases]\nshop = host=127.0.0.1 port=${server.port} user=admin`;
    const settings = `[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction`;
    writeFileSync(`${folder}/ini`, `${databases}\n${settings}\n`);
    const pooler = spawn(PGBOUNCER, [`${folder}/ini`], { ...serverUser(), stdio: "ignore", env: {} });
    onTestFinished(() => stopServer(pooler, "SIGKILL", folder));
    const url = `postgres://app@127.0.0.1:${port}/shop`;
    await expect.poll(() => database({}, url).catch(() => undefined)).toBeDefined();
    expect(await one(await database({ write: true }, url), "show statement_timeout")).toBe("5min");
    expect(execFileSync("psql", [url, "-Atc", "show statement_timeout"], { encoding: "utf8" })).toBe("0\n");

    // The bystander gets the server connection on which the client logged in.
    const [orphan, bystander] = [server.slow(), server.slow()];
    const owner = startOwner(
      `${IMPORT_SQL} const db = await open(${js(url)}); await db.query("set application_name = mine"); print(1); process.stdin.on("data", () => db.query(${js(orphan.sql)}))`,
    );
    await expect.poll(owner.printed).toBe("1\n");
    void (await database({}, url)).query(bystander.sql).catch(() => undefined);
    await bystander.started();
    owner.stdin.write("go");
    await orphan.started();
    owner.kill("SIGKILL");
    await expect.poll(orphan.running).toEqual([]);
    expect(await bystander.running()).toHaveLength(1);
  });

  test("TLS is used when offered, required when asked for, and checked as sslmode says", async () => {
    const ssl = "select ssl from pg_stat_ssl where pid = pg_backend_pid()";
    expect((await failureOf(open(`${server.url}?sslmode=require`))).code).toBe("CONNECTION_FAILED");
    const [cert, key] = ["crt", "key"].map((ending) => `${server.folder}/data/server.${ending}`);
    const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"];
    execFileSync(
      "openssl",
      ["req", "-x509", "-nodes", "-newkey", "rsa:2048", ...subject, "-keyout", key, "-out", cert],
      { stdio: "ignore" },
    );
    if (serverUser().uid) chownSync(key, serverUser().uid, serverUser().gid);
    await server.sql("alter system set ssl = on");
    await server.sql("select pg_reload_conf()");
    await expect.poll(async () => one(await database(), ssl)).toBe(true);
    expect(await one(await database({}, `${server.url}?sslmode=disable`), ssl)).toBe(false);
    expect(await one(await database({}, `${server.url}?sslmode=verify-ca&sslrootcert=${cert}`), ssl)).toBe(true);
    for (const params of ["sslmode=verify-full", `sslmode=verify-full&sslrootcert=${cert}`]) {
      expect(await failureOf(open(`${server.url}?${params}`))).toMatchObject({
        code: "CONNECTION_FAILED",
        message: expect.stringMatching(/certificate|cert's/),
      });
    }
  });
});
