// A throw-away MySQL 9, for what MariaDB does differently. Nothing here uses hawser.
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import mysql from "mysql2/promise";
import { findProgram, freePort, serverFolder, stopServer, until } from "./servers.js";

const CONDA = [join(import.meta.dirname, "../../node_modules/.cache/conda")];
// MariaDB also installs a `mysqld`, so the search is for a program that only MySQL has.
const SIBLING = findProgram("ibd2sdi", "mysql-server", CONDA, "micromamba install -c conda-forge");
export const MYSQL = SIBLING && join(SIBLING, "../mysqld");

const RUNNING = "select id from information_schema.processlist where id <> connection_id() and instr(info, ?) > 0";
const THOUSANDS = "thousand a, thousand b, thousand c";
const countTo = (count) =>
  `with recursive c(seq) as (select 1 union all select seq + 1 from c where seq < ${count}) select seq from c`;

/** A table of the numbers up to `count`, as `seq`. Past a million they repeat, so that rows come as they are made. */
export const mysqlSeries = (count) =>
  count > 1e6 ? `(select a.seq from ${THOUSANDS}) as series` : `(${countTo(count)}) as series`;

/** `settings` are lines of my.cnf. `app` is an ordinary user who may do anything in `shop`. */
export async function startMysql(settings = []) {
  const folder = serverFolder();
  const options = { cwd: folder, env: { PATH: process.env.PATH, LC_ALL: "C" }, stdio: "ignore" };
  const small = ["innodb_redo_log_capacity=48M", "innodb_buffer_pool_size=16M", "innodb_flush_method=nosync"];
  const own = [`datadir=${folder}/data`, `tmpdir=${folder}`, "user=root", "skip_log_bin", "performance_schema=OFF"];
  const flags = (lines) => ["--no-defaults", ...[...own, ...small, ...lines].map((line) => `--${line}`)];
  execFileSync(MYSQL, flags(["initialize-insecure"]), options);
  const [port, socket] = [await freePort(), `${folder}/socket`];
  const listening = [
    "bind_address=127.0.0.1",
    `port=${port}`,
    `socket=${socket}`,
    "mysqlx=OFF",
    "cte_max_recursion_depth=1000000",
  ];
  const server = spawn(MYSQL, flags([...listening, ...settings]), options);
  const login = { socketPath: socket, user: "root", rowsAsArray: true, dateStrings: true };
  const admin = await until(() => mysql.createConnection(login));
  admin.on("error", () => undefined);
  /** As the superuser, in `shop`. Resolves to rows as arrays. */
  const sql = (text, values = []) => admin.query(text, values).then(([rows]) => (Array.isArray(rows) ? rows : []));
  const password = `pw-${randomBytes(6).toString("hex")}`;
  for (const text of [
    `create user app identified by '${password}'`,
    "create database shop",
    "grant all on shop.* to app",
    "use shop",
  ]) {
    await sql(text);
  }
  await sql(`create table thousand as ${countTo(1000)}`);
  /** The ids of the connections that are running a statement with this text in it. */
  const running = async (mark) => (await sql(RUNNING, [mark])).flat();
  return {
    password,
    running,
    /** A statement that runs for hours, known to `running` by its mark. `SLEEP` would notice a dead client. */
    slow() {
      const mark = `mark_${randomBytes(6).toString("hex")}`;
      const started = () => until(async () => (await running(mark)).length > 0);
      const text = `select sum((a.seq + b.seq + c.seq + d.seq) % 7) as ${mark} from ${THOUSANDS}, thousand d`;
      return { mark, sql: text, running: () => running(mark), started };
    },
    port,
    folder,
    socket,
    url: `mysql://app:${password}@127.0.0.1:${port}/shop`,
    sql,
    stop: () => admin.end().then(() => stopServer(server, "SIGKILL", folder)),
  };
}
