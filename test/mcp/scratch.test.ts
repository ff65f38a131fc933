import { existsSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { descendantsOf, isAlive, scratchFolder, signal, stateFiles } from "../support/outside.js";
import { CLI, startProcess } from "../support/owner.js";
import { POSTGRES, startPostgres } from "../support/postgres.js";
import { connect } from "./client.js";

const helpersOf = (pid) => descendantsOf(pid).filter(({ command }) => command.startsWith("hawser-sql"));
const scratchFiles = () => stateFiles().filter((path) => path.endsWith("scratch.duckdb"));

test.skipIf(!POSTGRES)("PostgreSQL, SQLite and a CSV file in the shell's directory are joined", async () => {
  const server = await startPostgres();
  onTestFinished(() => server.stop());
  const crm = `sqlite:${scratchFolder()}/crm.db`;
  const fill = "create table people (id integer, name text); insert into people values (1, 'Ada')";
  await startProcess([process.execPath, CLI, "sql", "--db", crm, "--write", fill]).ended;
  const { call, shell } = await connect(["--db", `shop=${server.url}`, "--db", `crm=${crm}`]);
  await shell("mkdir data && cd data && printf 'id,city\\n1,London\\n' > cities.csv");
  const orders = { db: "shop", table: "orders", sql: "select $1::int id, 19.90::numeric(10,2) total", params: [1] };
  expect((await call("sql_materialize", orders)).text).toMatch(
    /^"id" INTEGER, "total" DECIMAL\(10,2\)\n\[Copied 1 row to "orders", in .*db "scratch"\.\]$/,
  );
  await call("sql_materialize", { db: "crm", table: "people", sql: "select * from people" });
  const sql = "select name, city, total from orders join people using (id) join 'cities.csv' using (id)";
  expect((await call("sql", { db: "scratch", sql })).rows).toEqual([["Ada", "London", "19.90"]]);
});

test("the scratch database is made at first use, writes no file, outlives its helper, and goes with a killed server", async () => {
  const { call, pid, cwd } = await connect();
  expect([helpersOf(pid), scratchFiles()]).toEqual([[], []]);
  expect((await call("sql", { sql: "create table t as select 7 n" })).isError).toBe(false);
  const copied = await call("sql", { sql: "copy t to 'out.csv'" });
  expect([copied.error.code, existsSync(`${cwd}/out.csv`)]).toEqual(["READ_ONLY", false]);

  const running = call("sql", { sql: "select count(*) from range(1000000000000000) t(i) where hash(i) = 1" });
  setTimeout(() => signal(helpersOf(pid)[0].pid, "SIGKILL"), 400);
  expect((await running).error).toMatchObject({ code: "ENGINE_EXITED", exit: { signal: "SIGKILL" }, stateLost: [] });
  expect((await call("sql", { sql: "from t" })).rows).toEqual([[7]]);

  const [helper] = helpersOf(pid);
  expect(scratchFiles()).toHaveLength(1);
  signal(pid, "SIGKILL");
  await expect.poll(() => [isAlive(helper.pid), scratchFiles()]).toEqual([false, []]);
});

test("the only --db stays the default, and keeps the name scratch if it has it", async () => {
  const path = `${scratchFolder()}/empty.db`;
  writeFileSync(path, "");
  const { call } = await connect(["--db", `scratch=sqlite:${path}`]);
  const { db } = await call("sql_materialize", { table: "t", sql: "select typeof(sqlite_version()) v" });
  expect([db, (await call("sql", { db, sql: "from t" })).rows]).toEqual(["scratch_2", [["text"]]]);
});
