import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { scratchFolder, works } from "../support/outside.js";
import { CLI, quoted, startProcess } from "../support/owner.js";
import { POSTGRES, startPostgres } from "../support/postgres.js";
import { startProxy } from "../support/proxy.js";

const argv = (...args) => [process.execPath, CLI, "sql", ...args];
const parsed = (ended) => ({ ...ended, json: JSON.parse(ended.stdout) });
function file(content) {
  const path = `${scratchFolder()}/file`;
  writeFileSync(path, content);
  return path;
}

test.for(["sql", "mcp"])("the help of hawser %s fits 80 columns", async (name) => {
  const { code, stdout } = await startProcess([process.execPath, CLI, name, "--help"]).ended;
  expect([code, stdout.includes("--db"), stdout.split("\n").filter((line) => line.length > 80)]).toEqual([0, true, []]);
});

const NOWHERE = ["--db", "postgres://app:hunter2@127.0.0.1:1/shop"];
test.for([
  [["--status", "a"], "--status needs a database"],
  [[...NOWHERE, "--timeout", "30", "select 1"], "--timeout needs a duration with a unit"],
  [[...NOWHERE, "--nope"], "Unknown flag --nope"],
  [[...NOWHERE, "select 1", NOWHERE[1]], "one quoted argument"],
  [[...NOWHERE, "--param", "1", "select 1; select 2"], "With --param there can be one statement"],
  [[...NOWHERE, "--file", "/dev/zero"], "over the limit of 16MiB"],
  [[...NOWHERE, "--file", process.execPath.replace(/[^/]*$/, "")], "Cannot read the SQL file"],
  [[...NOWHERE, "--status", "a", "--cancel", "a"], "not both"],
])("%j is a usage error", async ([args, message]) => {
  const { code, json, stdout } = parsed(await startProcess(argv(...args, "--format", "json")).ended);
  expect([code, json]).toMatchObject([
    125,
    { error: { code: "INVALID_OPTION", message: expect.stringContaining(message) } },
  ]);
  expect(stdout).not.toContain("hunter2");
});

test.for(["stdin", "a named pipe"])("a signal ends the wait for SQL on %s", async (from) => {
  const pipe = `${scratchFolder()}/pipe`;
  execFileSync("mkfifo", [pipe]);
  const cli = startProcess(argv(...NOWHERE, "--json", ...(from === "stdin" ? [] : ["--file", pipe])));
  await expect
    .poll(() => execFileSync("ps", ["-o", "args=", "-p", `${cli.pid}`], { encoding: "utf8" }).trim())
    .toBe("hawser sql");
  await sleep(300);
  cli.kill("SIGTERM");
  const { code, json, stderr } = parsed(await cli.ended);
  expect([code, json.error.code, stderr]).toEqual([143, "ABORTED", expect.stringContaining("cancelling")]);
});

describe.skipIf(!POSTGRES)("on PostgreSQL", () => {
  let server = null;
  beforeAll(async () => {
    server = await startPostgres();
  }, 60_000);
  afterAll(() => server.stop());
  const start = (...args) => startProcess(argv("--db", server.url, ...args));
  const json = async (...args) => parsed(await start("--json", ...args).ended);
  const through = (proxy) => server.url.replace(`:${server.port}/`, `:${proxy.port}/`);

  test("a pipe gets JSON, SQL may begin with a comment, and parameters are bound", async () => {
    const sql = "-- it's a comment\nselect $1::int8 as n, $2 as n";
    const { code, json, stderr } = parsed(await start(sql, "--param", "-9007199254740993", "--param", "'; --").ended);
    expect([code, stderr, json.columns.map(({ name }) => name)]).toEqual([0, "", ["n", "n"]]);
    expect(json).toMatchObject({ rows: [["-9007199254740993", "'; --"]], rowCount: 1, truncated: false });
  });

  test("a write needs --write, and a file stops at its first failure", async () => {
    const refused = await json("create table t (n int)");
    expect([refused.code, Object.keys(refused.json), refused.json.error.code]).toEqual([1, ["error"], "READ_ONLY"]);
    const sql =
      "\uFEFFcreate table t (n int);\r\ninsert into t values (1);\r\n\r\nselect 1/0;\r\ninsert into t values (2)";
    const { code, json: document } = await json("--write", "--file", file(sql));
    expect([code, await server.sql("select n from t")]).toEqual([1, [[1]]]);
    expect(document).toMatchObject({
      results: [{ line: 1 }, { line: 2, affectedRows: 1 }],
      error: { code: "QUERY_FAILED", serverCode: "22012", line: 4, jobId: expect.any(String) },
    });
  });

  test("--dry-run checks every statement from stdin, runs none, and fails if one does", async () => {
    const cli = start("--json", "--write", "--dry-run");
    cli.stdin.end("create table dry (n int);\nselect n from dry;\nselec 1");
    const { code, json } = parsed(await cli.ended);
    expect([code, json.statements.map(({ status }) => status), json.error.line]).toEqual([
      1,
      ["ok", "unchecked", "failed"],
      3,
    ]);
    expect(await server.sql("select to_regclass('dry')")).toEqual([[null]]);
  });

  test("a file that is not UTF-8 is refused", async () => {
    const { code, json: document } = await json("--file", file(Buffer.from("select 'é'", "latin1")));
    expect([code, document.error.message]).toEqual([125, expect.stringContaining("not UTF-8")]);
  });

  test("a server's message cannot steer the terminal", async () => {
    const { code, stderr } = await start("select (chr(27) || '[2J')::int").ended;
    expect([code, stderr]).toEqual([1, expect.stringContaining('"\\x1b[2J" [QUERY_FAILED, 22P02')]);
  });

  test("a failure after rows leaves one document", async () => {
    const { code, json: document } = await json("select 1 / (5000 - n) from generate_series(1, 5000) n");
    expect([code, document.error.code, document.truncated]).toEqual([1, "QUERY_FAILED", true]);
    expect(document.rows).toHaveLength(document.rowCount);
  });

  test("a cut is said on stderr and in the JSON", async () => {
    const { code, json: document, stderr } = await json("--max-rows", "2", "select generate_series(1, 1e9::int)");
    expect([code, document.rows, document.cutBy]).toEqual([0, [[1], [2]], "maxRows"]);
    expect(stderr).toContain("cut after 2 rows. For more, raise --max-rows");
  });

  test("a named connection's timeout holds for each statement, and cancels the slow one", async () => {
    const slow = server.slow();
    const config = file(`connections:\n  shop:\n    url: ${server.url}\n    timeout: 2s`);
    const sql = `select pg_sleep(0.5); select current_setting('statement_timeout');\n${slow.sql}`;
    const { code, json, stderr } = parsed(await startProcess(argv("--db", "shop", "--config", config, sql)).ended);
    expect([code, json.results[1].rows, json.error.code, await slow.running()]).toEqual([
      124,
      [["2s"]],
      "QUERY_TIMEOUT",
      [],
    ]);
    expect(stderr).toContain("line 2: Timed out after 2 s");
  });

  test.for([
    ["SIGINT", 130],
    ["SIGTERM", 143],
  ])("%s cancels the query, and names its job", async ([signal, exit]) => {
    const slow = server.slow();
    const cli = start("--json", `select 1; ${slow.sql}`);
    await slow.started();
    cli.kill(signal);
    const { code, json, stderr } = parsed(await cli.ended);
    expect([code, await slow.running(), stderr]).toEqual([exit, [], expect.stringContaining("cancelling")]);
    const { jobId } = json.error;
    expect(json.error).toMatchObject({
      code: "ABORTED",
      jobIds: [json.results[0].jobId, jobId],
      leases: [{ id: jobId, confirmed: true }],
    });
  });

  test("a signal ends a login that hangs", async () => {
    const proxy = Object.assign(await startProxy(server.port), { mode: "silent" });
    const cli = startProcess(argv("--db", through(proxy), "--json", "select 1"));
    await expect.poll(() => proxy.connections).toBe(1);
    cli.kill("SIGINT");
    const { code, json } = parsed(await cli.ended);
    expect([code, json.error.code, json.error.jobIds]).toEqual([130, "ABORTED", []]);
  });

  test.for([1, 2])(
    "a cancel that is unconfirmed after %i signals is named, and left to the supervisor",
    async (signals) => {
      const [slow, proxy] = [server.slow(), await startProxy(server.port)];
      const cli = startProcess(argv("--db", through(proxy), "--json", slow.sql));
      await slow.started();
      proxy.mode = "refuse";
      cli.kill("SIGINT");
      await expect.poll(() => cli.printed("stderr")).toContain("cancelling");
      if (signals === 2) await sleep(100).then(() => cli.kill("SIGINT"));
      const { code, json, stderr } = parsed(await cli.ended);
      expect([code, json.error.code, json.error.leases[0].confirmed]).toEqual([130, "ABORTED", false]);
      expect(stderr).toMatch(new RegExp(`${json.error.jobId} .* may still be running`));
      proxy.mode = "pass";
      await expect.poll(slow.running).toEqual([]);
    },
  );

  test("--frozen-after cancels the query of a suspended program", async () => {
    const slow = server.slow();
    const cli = startProcess(argv("--db", server.url, "--json", "--frozen-after", "200ms", slow.sql));
    await slow.started();
    cli.kill("SIGSTOP");
    // Half of the default, which must not be what cancels it.
    await expect.poll(slow.running, { timeout: 5000 }).toEqual([]);
    cli.kill("SIGCONT");
    expect(parsed(await cli.ended).json.error.code).toBe("CLIENT_FROZEN");
  });

  test("with no supervisor to be had, only --allow-unsupervised submits", async () => {
    writeFileSync(`${process.env.HAWSER_HOME}/run`, "");
    const ask = async (...flags) =>
      parsed(await startProcess(argv("--db", server.url, "--json", ...flags, "select 1")).ended).json;
    expect((await ask()).error.code).toBe("SUPERVISOR_UNAVAILABLE");
    expect(await ask("--allow-unsupervised")).toMatchObject({ rows: [[1]], warnings: [{ code: "UNSUPERVISED" }] });
  });

  test.runIf(works("script", "-qe", "/dev/null", "-c"))("a terminal is told how far --into has come", async () => {
    const sql = "select generate_series(1, 200000) as n union all select 0 from pg_sleep(1.6)";
    const command = `stty cols 100; TERM=xterm ${quoted(argv("--db", server.url, "--into", "copy", sql))}`;
    const { stdout } = await startProcess(["script", "-qe", "/dev/null", "-c", command], { cwd: scratchFolder() })
      .ended;
    expect(stdout).toMatch(/\d s {2}copying {2}[1-9]\d* of 200001 rows/);
  });

  test("a reader that leaves cancels the query, quietly", async () => {
    const endless = `select generate_series(1, 1e9::int) as ${server.slow().mark}`;
    const script = `${quoted(argv("--db", server.url, "--format", "csv", endless))} | head -n 2; echo \${PIPESTATUS[0]}`;
    const { stdout, stderr } = await startProcess(["bash", "-c", script]).ended;
    expect([stdout.split("\n").slice(1), stderr, await server.running(endless)]).toEqual([["1", "141", ""], "", []]);
  });

  test.runIf(process.platform === "linux")("a reader that waits holds the server back", async () => {
    const { mark } = server.slow();
    const cli = start(`select generate_series(1, 1e9::int), repeat('x', 1000) as ${mark}`);
    cli.stdout.pause();
    const waits = "select wait_event from pg_stat_activity where state = 'active' and strpos(query, $1) > 0";
    await expect.poll(() => server.sql(waits, [mark])).toEqual([["ClientWrite"]]);
    const residentBytes = () => readFileSync(`/proc/${cli.pid}/status`, "utf8").match(/VmRSS:\s*(\d+)/)[1] * 1024;
    await sleep(300);
    const before = residentBytes();
    await sleep(700);
    expect(residentBytes() - before).toBeLessThan(8_000_000);
    cli.kill("SIGTERM");
    cli.stdout.resume();
    const { code, json } = parsed(await cli.ended);
    expect([code, json.error.code, await server.running(mark)]).toEqual([143, "ABORTED", []]);
  });

  test.runIf(works("script", "-qe", "/dev/null", "-c"))(
    "a terminal gets progress, then a table that fits",
    async () => {
      const sql = "select 7 as n, repeat('x', 99) as long from pg_sleep(1.4)";
      const command = `stty cols 30; TERM=xterm ${quoted(argv("--db", server.url, sql))}`;
      const { stdout } = await startProcess(["script", "-qe", "/dev/null", "-c", command]).ended;
      const drawn = stdout.split("\r\x1b[K");
      expect(drawn.at(-2)).toMatch(/^\d+\.\d s {2}running {2}job /);
      expect(drawn.at(-1).split("\r\n")).toEqual([
        "n | long",
        `--+-${"-".repeat(26)}`,
        `7 | ${"x".repeat(25)}…`,
        "(1 row)",
        expect.stringContaining("cut 1 value"),
        "",
      ]);
    },
  );
});
