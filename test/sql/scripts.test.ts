// Long scripts on DuckDB and SQLite, whose plain changes go to the helper in runs.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { headOfLiteralInsert, plainChangeAt } from "../../src/sql/changes.js";
import { DIALECTS } from "../../src/sql/lex.js";
import { database, databaseFile, ENDLESS, helperPids } from "../support/local.js";
import { failureOf } from "../support/outside.js";
import { ROOT } from "../support/programs.js";

const inserts = (count, table = "t") =>
  Array.from({ length: count }, (_, at) => `insert into ${table} values (${at + 2});\n`).join("");
const countIn = async (url) =>
  (await (await database(url, { write: true })).query("select count(*) from t")).rows[0][0];

function cli({ url, path }, script, ...flags) {
  writeFileSync(`${path}.sql`, script);
  const args = [`${ROOT}dist/lib/hawser.cjs`, "sql", "--db", url, "--write", "--file", `${path}.sql`, ...flags];
  const running = {};
  running.output = new Promise((resolve) => {
    running.child = execFile(process.execPath, args, (_, stdout) => resolve(JSON.parse(stdout)));
  });
  running.printed = "";
  running.child.stdout.on("data", (text) => (running.printed += text));
  return running;
}

test("only a statement that ends in the same place under any setting, and gives no rows, is a plain change", () => {
  const isPlain = (sql) => plainChangeAt(`${sql};`, 0, DIALECTS.duckdb) !== undefined;
  const plain = ["insert into t values ('a;''b', -1)", 'UPDATE "a;" set b = (1 / 2)', "delete from t"];
  const tails = ["returning a", "-- ", "/* /* */", "$$;$$", "E'\\';'", "(;)", "?", "'"];
  expect(plain.filter(isPlain)).toEqual(plain);
  expect([...tails.map((tail) => `delete from t ${tail}`), "select 1"].filter(isPlain)).toEqual([]);
  expect(headOfLiteralInsert("insert into s.t (a, b) values (1.5, 'x''y'), (null, x'0a')")).toMatch(/values$/);
  const commented = "insert /* it's; */ into t (a -- b;\n) values (1 /* ) */), -- ';\r\n(2)";
  expect(plainChangeAt(`${commented} /* a */ -- b\n; select 1`, 0, DIALECTS.sqlite)?.text).toBe(commented);
  expect(headOfLiteralInsert(commented)).toBe("insert   into t (a  ) values");
  expect(headOfLiteralInsert('insert into "/* a */" values (1)')).toBe('insert into "/* a */" values');
  for (const tail of ["/*! ; */", "--1"])
    expect(plainChangeAt(`delete from t ${tail}\n;`, 0, { ...DIALECTS.sqlite, mysql: true })).toBeUndefined();
  const hidden = ["(1 /* /* */ ) -- */ + f())\n", "(1 -- \r + f()\n)", "(1 /* */ + f() /* */)"];
  for (const rows of [...hidden, "(f())", "(1); drop table t", "((select 1))", "(1) returning a", "('a' || 'b')"])
    expect(headOfLiteralInsert(`insert into t values ${rows}`)).toBeUndefined();
});

describe.for(["sqlite", "duckdb"])("%s", (engine) => {
  const slow = `insert into t ${ENDLESS[engine]};\n`;

  test("each statement of a run has the result and the error that it has alone", async () => {
    const script = `create table k (a int primary key); begin;\n${inserts(40, "k")}${inserts(3, "k").replaceAll("insert", "insert or ignore")}update k set a = a + 100; insert into k values (1), (2); commit;
      ${inserts(3)}begin; insert into k values (7); insert into k values (8);\ninsert into k values (8); insert into k values (9);`;
    const db = await database((await databaseFile(engine)).url, { write: true });
    const alone = [];
    const failure = await failureOf(
      (async () => {
        for (const statement of db.statements(script))
          alone.push({ line: statement.line, ...(await db.query(statement)) });
      })(),
    );
    const file = await databaseFile(engine);
    const { results, error } = await cli(file, script).output;
    const untimed = (result) => JSON.stringify({ ...result, durationMs: 0, queuedMs: 0, executionMs: 0 });
    expect(results.map(untimed)).toEqual(alone.map(untimed));
    const { message, serverCode } = failure;
    expect(error).toMatchObject({ message, serverCode, line: alone.at(-1).line + 1, transaction: "rolled-back" });
    expect(await countIn(file.url)).toBe(4);
  });

  test("an error has its position in the whole text, and nothing after it runs", async () => {
    const db = await database((await databaseFile(engine)).url, { write: true });
    const error = await failureOf(db.query(`begin;\n${inserts(300)}  insert into t values (1,,);\n${inserts(5)}`));
    expect(error.position).toMatchObject({ line: 302, column: 27 });
    expect((await db.query("select count(*) from t")).rows).toEqual([[301]]);
    expect(await db.query(`${inserts(2)}delete from t;`)).toMatchObject({ affectedRows: 303, statementCount: 3 });

    const stopped = failureOf(db.query(`commit; ${inserts(3)}${slow}${inserts(3)}`, { timeoutMs: 1500 }));
    expect(await stopped).toMatchObject({ code: "QUERY_TIMEOUT", written: "partly" });
    expect((await db.query("select count(*) from t")).rows).toEqual([[3]]);
  });

  test.for([
    ["Ctrl-C", "", { code: "ABORTED" }, 21],
    ["a crash", "", { code: "ENGINE_EXITED", written: "unknown" }, 21],
    ["a crash", "begin; ", { code: "ENGINE_EXITED", transaction: "rolled-back" }, 1],
  ])("%s names the statement that was running (%s)", async ([ending, begin, expected, rows]) => {
    const file = await databaseFile(engine);
    const running = cli(file, `${begin}${inserts(20)}${slow}${inserts(5)}`);
    await expect.poll(() => running.printed).toContain('"line":20,');
    if (ending === "Ctrl-C") running.child.kill("SIGINT");
    else for (const pid of helperPids(running.child.pid)) process.kill(pid, "SIGKILL");
    const { results, error } = await running.output;
    expect(error).toMatchObject({ ...expected, line: 21 });
    expect(results.at(-1).line).toBe(20);
    expect(await countIn(file.url)).toBe(rows);
  });
});

test("a crash among quick inserts gives the lines that it may have been on", async () => {
  const running = cli(await databaseFile("duckdb"), `begin; ${inserts(20_000)}delete from t;`);
  await expect.poll(() => running.printed).toContain('"line":20,');
  for (const pid of helperPids(running.child.pid)) process.kill(pid, "SIGKILL");
  const { error } = await running.output;
  expect(error.message).toContain(`one of the inserts on lines ${error.line} to 20000, and which one is unknown`);
});

test("SQLite's checks are back in force after a run of quick inserts", async () => {
  const db = await database("sqlite::memory:");
  const error = await failureOf(
    db.query(`create table t (a); begin; ${inserts(9)} insert into t values (hawser_watch(0)); select 1`),
  );
  expect(error.message).toMatch(/not authorized/);
});
