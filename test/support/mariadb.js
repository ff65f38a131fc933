// A throw-away MariaDB, and its own view of what is running. Nothing here uses hawser.
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import mysql from "mysql2/promise";
import { findProgram, freePort, serverFolder, serverUser, stopServer, until } from "./servers.js";

export const MARIADB = findProgram("mariadbd", "mariadb-server-core mariadb-client-core");

/** `settings` are lines of my.cnf. `app` is an ordinary user with a password, who may do anything in `shop`. */
export async function startMariadb(settings = []) {
  const folder = serverFolder();
  const options = { ...serverUser(), cwd: folder, env: { PATH: process.env.PATH, LC_ALL: "C" }, stdio: "ignore" };
  const small = ["innodb_log_file_size=4M", "innodb_buffer_pool_size=16M", "innodb_flush_log_at_trx_commit=0"];
  const common = [
    "--no-defaults",
    `--datadir=${folder}/data`,
    `--tmpdir=${folder}`,
    ...small.map((line) => `--${line}`),
  ];
  const install = findProgram("mariadb-install-db", "mariadb-server-core");
  execFileSync(install, [...common, "--auth-root-authentication-method=normal", "--skip-test-db", "--force"], options);
  const port = await freePort();
  const socket = `${folder}/socket`;
  const conf = [
    "bind_address=127.0.0.1",
    `port=${port}`,
    `socket=${socket}`,
    "skip_name_resolve",
    "character_set_server=utf8mb4",
    ...settings,
  ];
  let server = null;
  let admin = null;

  async function start(database) {
    server = spawn(MARIADB, [...common, ...conf.map((line) => `--${line}`)], options);
    const login = { socketPath: socket, user: "root", database, rowsAsArray: true, dateStrings: true };
    for (const end = Date.now() + 30_000; !admin; await new Promise((resolve) => setTimeout(resolve, 30))) {
      admin = await mysql
        .createConnection(login)
        .catch((error) => (Date.now() > end ? Promise.reject(error) : undefined));
    }
    admin.on("error", () => undefined);
  }
  async function shutDown() {
    await admin.end();
    admin = null;
    server.kill("SIGTERM");
    await once(server, "exit");
  }
  /** As the superuser, in `shop`. Resolves to rows as arrays. */
  const sql = (text, values = []) => admin.query(text, values).then(([rows]) => (Array.isArray(rows) ? rows : []));
  /** The ids of the connections that are running a statement with this text in it. */
  const running = async (mark) =>
    (
      await sql("select id from information_schema.processlist where id <> connection_id() and instr(info, ?) > 0", [
        mark,
      ])
    ).flat();

  await start(undefined);
  const password = `pw-${randomBytes(6).toString("hex")}`;
  await sql(`create user app identified by '${password}'`);
  for (const text of ["create database shop", "grant all on shop.* to app", "use shop"]) await sql(text);
  return {
    port,
    folder,
    socket,
    password,
    url: `mysql://app:${password}@127.0.0.1:${port}/shop`,
    sql,
    running,
    /** A statement that runs for minutes, known to `running` by its mark. `SLEEP` would notice a dead client. */
    slow() {
      const mark = `mark_${randomBytes(6).toString("hex")}`;
      const started = () => until(async () => (await running(mark)).length > 0);
      return {
        mark,
        sql: `select sum(seq % 7) as ${mark} from seq_1_to_5000000000`,
        running: () => running(mark),
        started,
      };
    },
    restart: () => shutDown().then(() => start("shop")),
    stop: () => admin.end().then(() => stopServer(server, "SIGKILL", folder)),
  };
}
