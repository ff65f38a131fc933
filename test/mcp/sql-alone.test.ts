// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the server expands these variables
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:http";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { open } from "../../src/entries/sql.js";
import { createTools } from "../../src/entries/tools.js";
import { refuseServerFiles } from "../../src/tools/sql/server-files.js";
import { scratchFolder } from "../support/outside.js";
import { CLI, startProcess } from "../support/owner.js";
import { newKit } from "../tools/kit.js";
import { connect } from "./client.js";

afterEach(() => void vi.unstubAllEnvs());

/** `data` is the allowed folder, with hawser's config in it. `outside` is the home folder. */
function makeFolders() {
  const root = realpathSync(scratchFolder());
  const [data, outside] = [`${root}/data`, `${root}/outside`];
  for (const folder of [`${data}/settings/hawser`, `${data}/sub`, outside]) mkdirSync(folder, { recursive: true });
  writeFileSync(`${data}/sub/sales.csv`, "n\n7\n");
  writeFileSync(`${data}/settings/hawser/config.yaml`, "# hunter2\n");
  writeFileSync(`${outside}/secret.csv`, "word\nhunter2\n");
  symlinkSync(`${outside}/secret.csv`, `${data}/sub/link.csv`);
  vi.stubEnv("HOME", outside);
  vi.stubEnv("XDG_CONFIG_HOME", `${data}/settings`);
  return { root, data, outside };
}

async function expectRefused(call, db, statements, words = "--sql-folder") {
  for (const sql of statements) {
    const { text, isError } = await call("sql", { db, sql });
    expect([sql, isError, text]).toEqual([sql, true, expect.stringContaining(words)]);
    expect(text).not.toContain("hunter2");
  }
}

test.for(["keeper", "portable"])("on the %s back end, DuckDB uses files only in the folders", async (backend) => {
  const { data, outside } = makeFolders();
  vi.stubEnv("HAWSER_CONTAINMENT", backend);
  vi.stubEnv("SHOP_URL", "duckdb::memory:");
  let requests = 0;
  const web = createServer((_, response) => response.end(`n\n${++requests}\n`)).listen(0, "127.0.0.1");
  await once(web, "listening");
  onTestFinished(() => void web.close());
  const flags = ["--tools", "sql", "--sql-folder", data, "--db", "${SHOP_URL}", "--write", "main"];
  const { call, cwd, tools, client } = await connect(flags);
  const names = tools.map(({ name }) => name);
  expect(names.filter((name) => !name.startsWith("sql"))).toEqual(["job_read", "job_stop", "job_list"]);
  expect(
    JSON.stringify([tools.map(({ description, inputSchema }) => [description, inputSchema]), client.getInstructions()]),
  ).not.toMatch(/shell|job_write|command/i);

  const copied = await call("sql", {
    sql: `set threads = 1; copy (from '${data}/sub/sales.csv') to 'a.csv';
      copy (select 1) to 'parts' (filename_pattern 'part_{i}', per_thread_output); from '*.csv'`,
  });
  expect([copied.text, existsSync(`${cwd}/a.csv`)]).toEqual([expect.stringContaining("[7]"), true]);
  expect((await call("sql_materialize", { sql: "from 'a.csv'", table: "t" })).text).toContain("Copied 1 row");
  const reads = [`from '${outside}/secret.csv'`, `from '${data}/sub/link.csv'`, "from '~/secret.csv'"];
  await expectRefused(call, "scratch", reads, `${outside}/secret.csv is outside`);
  // The kernel hides the file, and read_text does not call a missing file an error.
  const config = await call("sql", { db: "scratch", sql: `from read_text('${data}/settings/hawser/config.yaml')` });
  expect([config.rows ?? [], config.text]).toEqual([[], expect.stringContaining("hawser's config")]);
  await expectRefused(call, "main", [
    `from '${data}/../outside/secret.csv'`,
    `from read_blob('file://${outside}/secret.csv')`,
    `from glob('${outside}/*')`,
    `from 'http://127.0.0.1:${web.address().port}/a.csv'`,
    `copy (select 1) to '${outside}/new.csv'`,
    `copy (select 1) to '${data}/settings/hawser/new.csv'`,
    `attach '${outside}/new.duckdb'`,
    `export database '${outside}/dump'`,
    "copy (select 1) to '.mcp.json'",
    "copy (select 1) to ('.mcp' || '.json')",
    `copy (select ${"'a.b', ".repeat(30)} 1) to '.mcp.json'`,
    "attach '.mcp.json' as hidden",
    "copy (select 1) to 'sub' (filename_pattern '../.git/{i}', per_thread_output)",
    "install httpfs",
    "load httpfs",
    "set allowed_directories = ['/']",
    "reset enable_external_access",
    `set home_directory = '${outside}'`,
    `set file_search_path = '${outside}'`,
    `pragma profiling_output = '${outside}/profile.txt'`,
    `copy (from enable_logging(storage_path = '${outside}/logs')) to 'b.csv'`,
  ]);
  await expectRefused(call, "main", ["select getenv('HOME')", "create persistent secret (type http)"], "");

  expect((await call("sql", { sql: `from read_text('${data}/sub/l*')` })).text).not.toContain("hunter2");

  // DuckDB's own check lets both of these through.
  symlinkSync(outside, `${cwd}/door`);
  await expectRefused(
    call,
    "main",
    ["from 'door/../outside/secret.csv'"],
    backend === "keeper" ? "" : "door is a link",
  );
  expect((await call("sql", { sql: "from glob('*/*')" })).text).not.toContain("secret");
  rmSync(`${cwd}/door`);
  expect([readdirSync(outside), readdirSync(`${data}/settings/hawser`), requests]).toEqual([
    ["secret.csv"],
    ["config.yaml"],
    0,
  ]);
});

test("a database outside the folders is served, and SQLite attaches nothing there", async () => {
  const { data, outside } = makeFolders();
  for (const url of [`sqlite:${outside}/shop.db`, `duckdb:${outside}/shop.duckdb`]) {
    await using database = await open(url, { write: true });
    await database.query("create table t as select 5 as n");
  }
  const lite = `sqlite:${outside}/shop.db`;
  const databases = {
    lite,
    writer: { url: lite, write: true },
    duck: { url: `duckdb:${outside}/shop.duckdb`, write: true },
  };
  const { call } = await newKit({ cwd: data, tools: ["sql"], databases });
  const rowsOf = async (db, sql) => (await call("sql", { db, sql })).text;
  expect(await rowsOf("duck", "insert into t values (6); select sum(n)::int from t")).toContain("[11]");
  await expectRefused(call, "duck", [`from '${outside}/secret.csv'`], "sqlFolders");
  expect(await rowsOf("writer", "vacuum; vacuum into 'copy.db'; attach 'copy.db' as c; select n from c.t")).toContain(
    "[5]",
  );
  expect(await rowsOf("lite", "attach 'file:copy.db?mode=ro' as c; select n from c.t")).toContain("[5]");

  symlinkSync(outside, `${data}/door`);
  symlinkSync(`${outside}/new.db`, `${data}/dangling.db`);
  const attaches = [`${outside}/shop.db`, "door/shop.db", "door/../outside/shop.db", "file:%2e%2e/outside/shop.db"].map(
    (path) => `attach '${path}' as other`,
  );
  await expectRefused(call, "lite", attaches, "sqlFolders");
  const writes = [
    "attach '..' || '/outside/new.db' as other",
    "attach 'dangling.db' as other",
    "attach 'settings/hawser/new.db' as other",
    "vacuum into '.mcp.json'",
    "vacuum into '..' || '/outside/new.db'",
    `pragma temp_store_directory = '${outside}'`,
  ];
  await expectRefused(call, "writer", [...attaches, ...writes], "sqlFolders");
  expect(existsSync(`${outside}/new.db`)).toBe(false);
});

test("DuckDB keeps the kernel's sandbox for a database outside the folders, and sees that file replaced", async () => {
  const { root, data, outside } = makeFolders();
  mkdirSync(`${root}/db`);
  for (const name of ["read", "write", "next"]) {
    await using database = await open(`duckdb:${root}/db/${name}.duckdb`, { write: true });
    await database.query(`create table t as select '${name}' as word`);
  }
  writeFileSync(`${root}/db/secret.csv`, "word\nhunter2\n");
  const databases = {
    reader: `duckdb:${root}/db/read.duckdb`,
    writer: { url: `duckdb:${root}/db/write.duckdb`, write: true },
  };
  const { call } = await newKit({ cwd: data, tools: ["sql"], databases });
  const said = async (db, sql) => (await call("sql", { db, sql })).text;
  expect(await said("scratch", "from nowhere")).not.toContain("Check the path");
  expect(await said("writer", "insert into t values ('more'); checkpoint; from t")).toContain('["more"]');

  symlinkSync(outside, `${data}/door`);
  expect(await said("reader", "from t, 'sub/sales.csv'")).toContain('["read",7]');
  for (const db of ["reader", "writer"]) await expectRefused(call, db, ["from 'door/../db/secret.csv'"], "");
  await said("reader", "create temp table kept as select 1");
  renameSync(`${root}/db/next.duckdb`, `${root}/db/read.duckdb`);
  expect(await said("reader", "from t")).toContain("STATE_LOST");
  expect(await said("reader", "from t")).toContain('["next"]');
});

test("each group has its own tools, and an option that no group would obey is refused", async () => {
  const { kit } = await newKit({ tools: ["shell"] });
  expect(kit.tools.map(({ name }) => name)).toEqual(["shell", "job_read", "job_write", "job_stop", "job_list"]);
  const alone = await newKit({ tools: ["sql"] });
  expect(alone.kit.tools.find(({ name }) => name === "sql").annotations.readOnlyHint).toBe(true);
  for (const [options, message] of [
    [{ tools: [] }, "tools takes a list"],
    [{ tools: ["sql", "web"] }, 'There is no group "web"'],
    [{ tools: ["sql"], sandbox: "workspace" }, "sandbox applies only to the shell tools"],
    [{ tools: ["shell"], databases: {} }, "databases applies only to the sql tools"],
    [{ tools: ["sql"], cwd: "/" }, "SQL cannot be given /"],
    [{ sqlFolders: ["/no/such/folder"] }, "which is not a folder"],
  ])
    await expect(createTools(options)).rejects.toThrow(message);
  const { code, stderr } = await startProcess([process.execPath, CLI, "mcp", "--tools", "sql", "--host"]).ended;
  expect([code, stderr]).toEqual([125, expect.stringContaining("--host applies only to the shell tools")]);
});

test("a server's files and programs are refused, and ordinary words are not", () => {
  const isRefused = (engine) => (sql) => {
    try {
      Array.from(refuseServerFiles(engine, sql));
      return false;
    } catch {
      return true;
    }
  };
  const postgres = [
    "select pg_catalog.PG_READ_FILE /**/ ('a')",
    "select 1; copy (select 1) to program 'true'",
    "do $$ begin copy t to '/a'; end $$",
    `${"select 1;".repeat(10_000)} copy t to '/a'`,
    "copy t to stdout; copy t from e'/a'",
  ];
  const mysql = ["select load_file('a')", "select 1 into /* */ outfile 'a'", "load data local infile 'a' into table t"];
  const plain = [
    "select copy from t where a similar to 'b'",
    // Each of these would take minutes if the rest of the statement were searched again from each word or space.
    `select '${"then copy ".repeat(100_000)}x'`,
    `select 'copy t to${" ".repeat(500_000)}x'`,
    "select 'pg_read_file', load_file from t -- load_file('a')",
  ];
  expect([...postgres, ...plain].filter(isRefused("postgres"))).toEqual(postgres);
  expect([...mysql, ...plain].filter(isRefused("mysql"))).toEqual(mysql);
});
