import { closeSync, existsSync, lstatSync, openSync } from "node:fs";
import { dirname, join } from "node:path";
import { getSystemErrorName } from "node:util";
import type { DatabaseSyncInstance, StatementSyncInstance } from "@photostructure/sqlite";
import { sleep } from "../core/deadline.js";
import { errnoOf, HawserError, messageOf } from "../core/errors.js";
import { lazyImport, requirePackage } from "../core/load.js";
import { privateFolder } from "../core/state.js";

/** Each brings the ledger from the version that is its index to the next. Never change one that is released. */
const MIGRATIONS = [
  `CREATE TABLE leases (
     id TEXT PRIMARY KEY, kind TEXT NOT NULL, label TEXT NOT NULL, ref TEXT NOT NULL, source TEXT, tree TEXT,
     client TEXT NOT NULL, host TEXT NOT NULL, supervisor TEXT NOT NULL, trees TEXT NOT NULL,
     created_ms INTEGER NOT NULL, failure TEXT, reason TEXT
   ) STRICT, WITHOUT ROWID`,
  `CREATE TABLE attempts (
     id TEXT PRIMARY KEY, state TEXT NOT NULL, revision INTEGER NOT NULL, record TEXT NOT NULL
   ) STRICT;
   CREATE INDEX attempts_by_state ON attempts (state)`,
  `CREATE TABLE runs (
     id TEXT PRIMARY KEY, state TEXT NOT NULL, revision INTEGER NOT NULL, record TEXT NOT NULL
   ) STRICT;
   CREATE TABLE run_parts (
     run TEXT NOT NULL, name TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (run, name)
   ) STRICT`,
];
/** Short, because the wait blocks the thread, and a client is waiting for its lease meanwhile. */
const BUSY_WAIT_MS = 500;
/** For a service that is starting, beside others that are. */
const LOCK_WAIT_MS = 5000;
const PATIENCE_MS = 15_000;
const RETRY_PAUSE_MS = 20;
/** SQLite's own texts for SQLITE_BUSY and SQLITE_CANTOPEN. The errors of the binding's `all` have no code and no errno. */
const BUSY = "database is locked";
const CANNOT_OPEN = "unable to open database file";

const loadSqlite = lazyImport(
  () => requirePackage<typeof import("@photostructure/sqlite")>("@photostructure/sqlite"),
  "SQLite",
  "LEDGER_FAILED",
);

type Parameter = string | number | null;

/** The user's durable records. Every failure is `LEDGER_FAILED`. */
export class Ledger implements Disposable {
  readonly #path: string;
  readonly #database: DatabaseSyncInstance;
  readonly #statements = new Map<string, StatementSyncInstance>();

  static async open(home: string): Promise<Ledger> {
    const path = pathIn(home);
    try {
      const [{ DatabaseSync }] = await Promise.all([loadSqlite(), privateFolder(home, "ledger")]);
      if (lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) throw new Error("it is a symbolic link");
      return new Ledger(path, new DatabaseSync(path, { timeout: BUSY_WAIT_MS }));
    } catch (error) {
      throw failure(path, error);
    }
  }

  /** For readers, who should not make one. */
  static async openIfPresent(home: string): Promise<Ledger | undefined> {
    return existsSync(pathIn(home)) ? Ledger.open(home) : undefined;
  }

  private constructor(path: string, database: DatabaseSyncInstance) {
    this.#path = path;
    this.#database = database;
    try {
      // A commit survives any kill, and waits for no disk: a power cut may lose the newest.
      database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
      if (this.#version() !== MIGRATIONS.length) this.#migrate();
    } catch (error) {
      database.close();
      throw error;
    }
  }

  rows<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    try {
      const statement = this.#statements.get(sql) ?? this.#database.prepare(sql);
      this.#statements.set(sql, statement);
      return statement.all(...parameters) as Row[];
    } catch (error) {
      throw failure(this.#path, error);
    }
  }

  /** Keeps every other writer waiting until disposed, or until we are killed. Nothing, if the lock cannot be had. */
  tryLock(): Disposable | undefined {
    try {
      this.#database.exec(`PRAGMA busy_timeout = ${LOCK_WAIT_MS}; BEGIN IMMEDIATE`);
      return { [Symbol.dispose]: () => void this.rows("COMMIT") };
    } catch {
      return undefined;
    } finally {
      this.#database.exec(`PRAGMA busy_timeout = ${BUSY_WAIT_MS}`);
    }
  }

  [Symbol.dispose](): void {
    this.#database.close();
  }

  #version(): number {
    return this.rows<{ user_version: number }>("PRAGMA user_version")[0]?.user_version ?? 0;
  }

  #migrate(): void {
    this.#database.exec("BEGIN IMMEDIATE");
    const version = this.#version();
    if (version > MIGRATIONS.length) throw new Error(`it has version ${version}, from a newer hawser`);
    for (const migration of MIGRATIONS.slice(version)) this.#database.exec(migration);
    this.#database.exec(`PRAGMA user_version = ${MIGRATIONS.length}; COMMIT`);
  }
}

/** For a caller that can wait longer than the thread may block. A new ledger's first opens do not wait at all. */
export async function patiently<T>(use: () => T | Promise<T>): Promise<T> {
  for (const end = performance.now() + PATIENCE_MS; ; await sleep(RETRY_PAUSE_MS * Math.random())) {
    try {
      return await use();
    } catch (error) {
      if (!messageOf((error as Error).cause).includes(BUSY) || performance.now() > end) throw error;
    }
  }
}

export function pathIn(home: string): string {
  return join(home, "ledger", "ledger.db");
}

function failure(path: string, cause: unknown): HawserError {
  if (cause instanceof HawserError && cause.code === "LEDGER_FAILED" && cause.path === path) return cause;
  const errno = errnoBehind(cause, path);
  const message = `The ledger ${path} cannot be used: ${messageOf(cause).replace(/\.$/, "")}${errno ? ` (${errno})` : ""}.`;
  return new HawserError("LEDGER_FAILED", message, { cause, path, errno });
}

/** SQLite has one message for all the reasons why a file cannot be opened. */
function errnoBehind(cause: unknown, path: string): string | undefined {
  const { systemErrno } = cause as { systemErrno?: number };
  if (systemErrno) return getSystemErrorName(-systemErrno);
  try {
    // The folder, because closing the file would drop this process's locks on it.
    if (messageOf(cause) === CANNOT_OPEN) closeSync(openSync(dirname(path), "r"));
    return undefined;
  } catch (error) {
    return errnoOf(error);
  }
}
