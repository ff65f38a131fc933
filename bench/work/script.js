// ENGINE. Prints the median times of a script of 15,000 inserts in the engine's own client and in hawser, with start-up.
import { spawnSync } from "node:child_process";
import { closeSync, openSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CLI, interleave, mapValues, median, timed } from "../measure.js";

const [engine] = process.argv.slice(2);
const file = (name) => join(process.env.HAWSER_HOME, `${name}-${process.pid}`);
const inserts = Array.from({ length: 15_000 }, (_, at) => `insert into t values (${at + 1});\n`).join("");
writeFileSync(file("script"), `create table t(a int); begin;\n${inserts}commit;\n`);

const server = engine === "sqlite" || engine === "duckdb" ? undefined : await startServer();
const url = server?.url ?? `${engine}:${file("data")}`;
const library = new URL("../../dist/lib/sql.js", import.meta.url).href;
const READ = 'import { readFileSync } from "node:fs"; const sql = readFileSync(0, "utf8");';
const program = (code) => [process.execPath, "--input-type=module", "-e", `${READ} ${code}`];
const mysql = [
  "mariadb",
  "--no-defaults",
  "--skip-ssl",
  "-h127.0.0.1",
  `-P${server?.port}`,
  "-uapp",
  `-p${server?.password}`,
  "shop",
];
const CLIENTS = {
  sqlite: ["sqlite3", file("data")],
  // Debian has no DuckDB shell, so this is DuckDB's own library, given the whole text in one call.
  duckdb: program(`const { DuckDBInstance } = await import(${JSON.stringify(import.meta.resolve("@duckdb/node-api"))});
    await (await (await DuckDBInstance.create(${JSON.stringify(file("data"))})).connect()).run(sql);`),
  postgres: ["psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", file("script"), url],
  mariadb: mysql,
  // MySQL's default login needs TLS or its public key.
  mysql: mysql.map((arg) => (arg === "--skip-ssl" ? "--skip-ssl-verify-server-cert" : arg)),
};
const hawser = [process.execPath, CLI, "sql", "--db", url, "--write"];
const ways = {
  client: CLIENTS[engine],
  hawser: [...hawser, "--file", file("script")],
  stdin: hawser,
  library: program(`const { open } = await import(${JSON.stringify(library)});
    const db = await open(${JSON.stringify(url)}, { write: true }); await db.query(sql); await db.close();`),
};

async function startServer() {
  const { startPostgres, startMariadb, startMysql } = await import(`../../test/support/${engine}.js`);
  return (startPostgres ?? startMariadb ?? startMysql)();
}

async function sample(way) {
  await server?.sql("drop table if exists t");
  for (const suffix of ["", ".wal"]) rmSync(file("data") + suffix, { force: true });
  const [command, ...args] = ways[way];
  const streams = [openSync(file("script"), "r"), openSync(file("output"), "w")];
  const ms = await timed(() => {
    const { status, error, stderr } = spawnSync(command, args, { stdio: [...streams, "pipe"] });
    if (status !== 0) throw error ?? new Error(`${way} failed: ${stderr}`);
  });
  streams.forEach(closeSync);
  return ms;
}

try {
  const rounds = Number(process.argv[3] ?? (engine === "sqlite" ? 11 : 3));
  console.log(JSON.stringify(mapValues(await interleave(Object.keys(ways), rounds, sample), median)));
} finally {
  await server?.stop();
}
