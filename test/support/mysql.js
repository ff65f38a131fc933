// A throw-away MySQL 9, for what MariaDB does differently. Nothing here uses hawser.
import { execFileSync, spawn } from "node:child_process";
import { join } from "node:path";
import mysql from "mysql2/promise";
import { findProgram, freePort, serverFolder, stopServer, until } from "./servers.js";

const CONDA = [join(import.meta.dirname, "../../node_modules/.cache/conda")];
// MariaDB also installs a `mysqld`, so the search is for a program that only MySQL has.
const SIBLING = findProgram("ibd2sdi", "mysql-server", CONDA, "micromamba install -c conda-forge");
export const MYSQL = SIBLING && join(SIBLING, "../mysqld");

/** `settings` are lines of my.cnf. `app` is an ordinary user with no password, who may do anything in `shop`. */
export async function startMysql(settings = []) {
  const folder = serverFolder();
  const options = { cwd: folder, env: { PATH: process.env.PATH, LC_ALL: "C" }, stdio: "ignore" };
  const small = ["innodb_redo_log_capacity=48M", "innodb_buffer_pool_size=16M", "innodb_flush_method=nosync"];
  const own = [`datadir=${folder}/data`, `tmpdir=${folder}`, "user=root", "skip_log_bin", "performance_schema=OFF"];
  const flags = (lines) => ["--no-defaults", ...[...own, ...small, ...lines].map((line) => `--${line}`)];
  execFileSync(MYSQL, flags(["initialize-insecure"]), options);
  const [port, socket] = [await freePort(), `${folder}/socket`];
  const listening = ["bind_address=127.0.0.1", `port=${port}`, `socket=${socket}`, "mysqlx=OFF"];
  const server = spawn(MYSQL, flags([...listening, ...settings]), options);
  const login = { socketPath: socket, user: "root", rowsAsArray: true, dateStrings: true };
  const admin = await until(() => mysql.createConnection(login));
  admin.on("error", () => undefined);
  /** As the superuser, in `shop`. Resolves to rows as arrays. */
  const sql = (text, values = []) => admin.query(text, values).then(([rows]) => (Array.isArray(rows) ? rows : []));
  for (const text of ["create user app", "create database shop", "grant all on shop.* to app", "use shop"]) {
    await sql(text);
  }
  return {
    port,
    folder,
    socket,
    url: `mysql://app@127.0.0.1:${port}/shop`,
    sql,
    stop: () => admin.end().then(() => stopServer(server, "SIGKILL", folder)),
  };
}
