import { statSync } from "node:fs";
import { pathToFileURL } from "node:url";
import type { DatabaseSync, DatabaseSyncInstance } from "@photostructure/sqlite";
import { debug } from "../core/debug.js";

/** The migration at index N takes the ledger from version N to N + 1. Never change a released migration. */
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
/** An attempt's fleet. A damaged record has none. */
export const FLEET = "iif(json_valid(record), json_extract(record, '$.fleet'), NULL)";
export const REPOSITORY = "iif(json_valid(record), json_extract(record, '$.gitDir'), NULL)";
export const UNDISCARDED = "state <> 'discarded'";
export const UNDISCARDED_IN_FLEET = `${UNDISCARDED} AND ${FLEET} IS NOT NULL`;
/** These only save time, and every release keeps them up to date, so they need no new version of the ledger. */
const INDEXES = `CREATE INDEX IF NOT EXISTS runs_by_state ON runs (state);
  CREATE INDEX IF NOT EXISTS attempts_by_fleet ON attempts (${FLEET});
  CREATE INDEX IF NOT EXISTS attempts_by_repository ON attempts (${REPOSITORY}) WHERE ${UNDISCARDED};
  CREATE INDEX IF NOT EXISTS fleets_by_repository ON attempts (${REPOSITORY}) WHERE ${UNDISCARDED_IN_FLEET}`;
/** The wait is short because it blocks the thread, while a client may be waiting for its lease. */
export const BUSY_WAIT_MS = 500;

export type SqliteConstructor = typeof DatabaseSync;

export function connect(driver: SqliteConstructor, path: string): DatabaseSyncInstance {
  const database = new driver(path, { timeout: BUSY_WAIT_MS });
  try {
    // A commit survives a killed process. It does not wait for the disk, so a power cut may lose the newest commits.
    database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
    if (versionOf(database) !== MIGRATIONS.length) migrate(database);
    addIndexes(database);
    return database;
  } catch (error) {
    database.close();
    throw error;
  }
}

/** Connects for one read on a disk that has no room for the WAL index, which SQLite writes even for a reader. */
export function connectWithoutWriting(driver: SqliteConstructor, path: string): DatabaseSyncInstance {
  const url = pathToFileURL(path);
  url.search = statSync(`${path}-wal`, { throwIfNoEntry: false })?.size ? "readonly_shm=1" : "immutable=1";
  return new driver(url, { timeout: BUSY_WAIT_MS, readOnly: true });
}

function addIndexes(database: DatabaseSyncInstance): void {
  try {
    database.exec(INDEXES);
  } catch (error) {
    debug("could not index the ledger", { error });
  }
}

function versionOf(database: DatabaseSyncInstance): number {
  return database.prepare("PRAGMA user_version").get().user_version;
}

function migrate(database: DatabaseSyncInstance): void {
  database.exec("BEGIN IMMEDIATE");
  const version = versionOf(database);
  if (version > MIGRATIONS.length) throw new Error(`it has version ${version}, from a newer hawser`);
  for (const migration of MIGRATIONS.slice(version)) database.exec(migration);
  database.exec(`PRAGMA user_version = ${MIGRATIONS.length}; COMMIT`);
}
