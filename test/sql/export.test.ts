import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { MessageSplitter, tapRows } from "../../src/sql/server/postgres/messages.js";
import { failureOf, scratchFolder, stateFiles, works } from "../support/outside.js";
import { CLI, js, SQL_LIBRARY, startOwner, startProcess } from "../support/owner.js";

const { exportQuery, open } = await import(SQL_LIBRARY);
const ENDLESS = "select i, md5(i::text) from range(1000000000000000) t(i)";
const IMPORT = `import { exportQuery } from ${js(SQL_LIBRARY)};`;
let duck = null;
beforeAll(async () => {
  duck = await open("duckdb::memory:", { write: true });
});
afterAll(() => duck.close());

function place(from = duck) {
  const cwd = scratchFolder();
  const save = (path, sql, options = {}) => exportQuery({ from, cwd, path, sql, ...options });
  return { cwd, save, read: (name) => readFileSync(`${cwd}/${name}`, "utf8"), files: () => readdirSync(cwd).sort() };
}
const codesOf = ({ warnings }) => warnings.map(({ code }) => code);

test("the extension chooses the format, and CSV keeps formulas as text unless it is exact", async () => {
  const { cwd, save, read } = place();
  const sql = `select ? as "=h", -1.50 as n, '' as e, null as "1", 'a,"b"' as n`;
  const params = ["=1+1"];
  const saved = await save("a.CSV", sql, { params });
  expect(read("a.CSV")).toBe(`'=h,n,e,1,n\n'=1+1,-1.50,"",,"a,""b"""\n`);
  expect(saved).toMatchObject({ path: `${cwd}/a.CSV`, format: "csv", rows: 1, bytes: read("a.CSV").length });
  expect(saved.warnings).toMatchObject([{ message: expect.stringContaining("2 fields got an apostrophe") }]);
  expect(codesOf(await save("a.tsv", sql, { params, exact: true }))).toEqual([]);
  expect(read("a.tsv")).toBe(`=h\tn\te\t1\tn\n=1+1\t-1.50\t""\t\t"a,""b"""\n`);
  const object = '{"=h":"=1+1","n":"-1.50","e":"","1":null,"n_2":"a,\\"b\\""}';
  expect(codesOf(await save("a.ndjson", sql, { params }))).toEqual(["COLUMN_RENAMED"]);
  expect(read("a.ndjson")).toBe(`${object}\n`);
  await save("many.json", "select i from range(300000) t(i)");
  expect(JSON.parse(read("many.json")).filter(({ i }, at) => i === at)).toHaveLength(300000);
  for (const name of ["none.csv", "none.json", "none.jsonl"]) await save(name, "select 1 as a where false");
  expect(["none.csv", "none.json", "none.jsonl"].map(read)).toEqual(["a\n", "[]\n", ""]);
  expect(codesOf(await save("null.csv", "select null as a"))).toEqual(["MEANING_CHANGED"]);
  await save("blank.csv", "values (null), ('')", { exact: true });
  expect([read("null.csv"), read("blank.csv")]).toEqual(['a\n""\n', 'col0\n\n""\n']);
  expect((await failureOf(save("a.xlsx", "select 1"))).message).toContain(".parquet");
});

test("Parquet keeps types, values and order, and says where it cannot keep a type", async () => {
  const { cwd, save } = place();
  const same =
    `bool, tinyint, bigint, ubigint, float, double, dec_4_1, dec38_10, uuid, varchar, blob, time, date, timestamp,
    timestamp_ns, timestamp_tz, int_array, nested_int_array, struct, array_of_structs, map`.replace(/\w+/g, '"$&"');
  const sql = `select ${same}, interval '1 month 2 days 3.004 seconds' as span from test_all_types()`;
  expect(await save("same.parquet", sql)).toMatchObject({ rows: 3, warnings: [] });
  const [before, after] = [await duck.query(sql), await duck.query("from 'same.parquet'", { cwd })];
  expect([after.columns, after.rows]).toEqual([before.columns, before.rows]);

  const odd = `select 9007199254740993::hugeint + i as total, [9007199254740993::hugeint] as list, (3::hugeint << 125) + 1 as huge,
    interval '1 microsecond' as tiny, interval '-1 day' as back, timetz '01:02:03+04' as zoned, 'b'::enum('b', 'a') as label
    from range(3000) t(i)`;
  const saved = await save("odd.parquet", odd);
  const { rows, columns } = await duck.query("from 'odd.parquet' offset 2999", { cwd });
  expect(columns.slice(0, 3).map(({ type }) => type)).toEqual(["DECIMAL(38,0)", "DECIMAL(38,0)[]", "VARCHAR"]);
  expect([rows[0][0], rows[0][1].replaceAll('"', ""), ...rows[0].slice(2)]).toEqual([
    ...["9007199254743992", "[9007199254740993]", String(3n * 2n ** 125n + 1n)],
    ...["00:00:00.000001", "-1 day", "01:02:03+04", "b"],
  ]);
  expect(codesOf(saved)).toEqual([...Array(4).fill("TYPE_WIDENED"), "MEANING_CHANGED", "MEANING_CHANGED"]);
  await save("long.parquet", "from range(130000)");
  expect((await duck.query("from 'long.parquet' offset 129999", { cwd })).rows).toEqual([[129999]]);
  expect(stateFiles().filter((path) => path.includes("/export-"))).toEqual([]);
});

test("an error, a limit, a timeout and a cancel leave the old file and nothing else", async () => {
  const { cwd, save, read, files } = place();
  writeFileSync(`${cwd}/a.csv`, "old");
  const failure = async (sql, options = {}, name = "a.csv") =>
    (await failureOf(save(name, sql, { overwrite: true, ...options }))).code;
  expect(await failure("select if(i < 300000, i, error('late')) from range(400000) t(i)")).toBe("QUERY_FAILED");
  expect(await failure(ENDLESS, { maxRows: 5 })).toBe("TOO_LARGE");
  expect(await failure(ENDLESS, { maxBytes: 5000 })).toBe("TOO_LARGE");
  expect(await failure(ENDLESS, { timeoutMs: 100 })).toBe("QUERY_TIMEOUT");
  for (const name of ["a.csv", "a.parquet"]) {
    const abort = new AbortController();
    const onProgress = ({ rows }) => rows > 0 && abort.abort();
    expect(await failure(ENDLESS, { signal: abort.signal, onProgress }, name)).toBe("ABORTED");
  }
  expect(await failure("select 1", {}, "missing/a.csv")).toBe("EXPORT_FAILED");
  expect([files(), read("a.csv")]).toEqual([["a.csv"], "old"]);
});

test("a file is replaced only if asked, even if it appears meanwhile, and a folder swapped for a link is not followed", async () => {
  const { cwd, save, read, files } = place();
  const appear = ({ state }) => state === "saving" && writeFileSync(`${cwd}/a.csv`, "theirs");
  expect(await failureOf(save("a.csv", "select 1 a", { onProgress: appear }))).toMatchObject({ code: "FILE_EXISTS" });
  expect(await failureOf(save("a.csv", "select error('ran')"))).toMatchObject({ code: "FILE_EXISTS" });
  expect([files(), read("a.csv")]).toEqual([["a.csv"], "theirs"]);
  chmodSync(`${cwd}/a.csv`, 0o640);
  await save("a.csv", "select count(*) as n from read_text('a.csv')", { overwrite: true });
  expect([read("a.csv"), statSync(`${cwd}/a.csv`).mode & 0o777]).toEqual(["n\n1\n", 0o640]);

  const outside = scratchFolder();
  mkdirSync(`${cwd}/sub`);
  function swap({ state }) {
    if (state !== "saving") return;
    renameSync(`${cwd}/sub`, `${cwd}/moved`);
    symlinkSync(outside, `${cwd}/sub`);
  }
  await save("sub/b.csv", "select 1 a", { onProgress: swap });
  expect([readdirSync(outside), readdirSync(`${cwd}/moved`)]).toEqual([[], ["b.csv"]]);
});

test("an export changes no database, as a statement or as a file", async () => {
  const file = `${scratchFolder()}/db.csv`;
  await using db = await open(`sqlite:${file}`, { write: true });
  const { cwd, save, read, files } = place(db);
  await db.query("create table t (a); insert into t values (1)");
  const changes = ["delete from t", "drop table t", "pragma user_version = 3", "select 1; delete from t"];
  for (const sql of changes) expect((await failureOf(save("a.csv", sql))).code).toBe("INVALID_OPTION");
  const refused = await failureOf(save("a.csv", "with x as (select 1) delete from t"));
  expect(refused).toMatchObject({ code: "READ_ONLY", message: expect.not.stringContaining("--write") });
  symlinkSync(file, `${cwd}/link.csv`);
  for (const from of [db, duck]) {
    const { message } = await failureOf(save("link.csv", "select 1", { from, overwrite: true }));
    expect(message).toContain("it is a database");
  }
  await save("a.csv", "select * from t");
  expect([files(), read("a.csv")]).toEqual([["a.csv", "link.csv"], "a\n1\n"]);
});

test("a killed owner leaves no draft", async () => {
  const { cwd, files } = place();
  const owner = startOwner(
    `${IMPORT} await exportQuery(${js({ from: "duckdb::memory:", sql: ENDLESS, path: "a.csv", cwd })});`,
  );
  await expect.poll(() => files().some((name) => statSync(`${cwd}/${name}`).size > 0), { timeout: 20_000 }).toBe(true);
  owner.kill("SIGKILL");
  await expect.poll(files, { timeout: 10_000 }).toEqual([]);
});

test.skipIf(!works("unshare", "--mount"))("a full disk is named, and leaves nothing", async () => {
  const script = 'mount -t tmpfs -o size=256k none "$0" && "$@" --output "$0/a.csv"; echo "$? [$(ls -A "$0")]"';
  const argv = ["unshare", "--mount", "sh", "-c", script, scratchFolder(), process.execPath, CLI, "sql", ENDLESS];
  expect((await startProcess(argv).ended).stdout).toMatch(/EXPORT_FAILED.*the disk is full.*\n125 \[\]\n$/);
});

test("--output writes what --format csv prints", async () => {
  const { cwd, read } = place();
  const sql = "select '=a' as f, ? as p, null as n from range(1500)";
  const cli = (...flags) => startProcess([process.execPath, CLI, "sql", sql, "--param", "", ...flags], { cwd }).ended;
  const [saved, printed, stray] = await Promise.all([
    cli("--output", "a.csv", "--exact", "--format", "table"),
    cli("--format", "csv", "--exact"),
    cli("--overwrite"),
  ]);
  expect(saved.stdout).toMatch(/^Saved 1,?500 rows to \/.*a\.csv \(/);
  expect([read("a.csv"), printed.stdout]).toEqual(Array(2).fill(`f,p,n\n${'=a,"",\n'.repeat(1500)}`));
  expect(stray.stderr).toContain("--overwrite needs --output");
});

test("PostgreSQL's messages are cut alike, however their bytes arrive", () => {
  const message = (type, body) => `${type}\0\0\0${String.fromCharCode(4 + body.length)}${body}`;
  const [head, rows, tail] = [message("T", "DDD"), message("D", "one") + message("D", ""), message("C", "SELECT 2")];
  const bytes = Buffer.from(head + rows + tail);
  for (let size = 1; size <= bytes.length; size++) {
    const [socket, seen] = [{}, { parsed: "", tapped: "", count: 0 }];
    const splitter = new MessageSplitter(socket, (part) => Object.assign(seen, { parsed: seen.parsed + part }));
    tapRows(socket, (part, count) => Object.assign(seen, { tapped: seen.tapped + part, count: seen.count + count }));
    for (let at = 0; at < bytes.length; at += size) splitter.add(bytes.subarray(at, at + size));
    expect(seen).toEqual({ parsed: head + tail, tapped: rows, count: 2 });
  }
});
